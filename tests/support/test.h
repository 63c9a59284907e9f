// cmocka, with assertions on statuses and tests that get an arena.
#ifndef MESHRUN_TESTS_SUPPORT_TEST_H
#define MESHRUN_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "support/random_numbers.h"

// Both take the status.
#define assert_ok(status) mr_test_expect_ok(status, __FILE__, __LINE__)
#define assert_error(status, message_part) \
  mr_test_expect_error(status, message_part, __FILE__, __LINE__)

// Lists `void function(mr_arena *arena)` as a test, which runs under a guard.
#define arena_test(function)                                                                  \
  {                                                                                           \
    .name = #function, .test_func = mr_test_run_in_arena, .initial_state = &(mr_arena_test) { \
      function                                                                                \
    }                                                                                         \
  }

typedef struct mr_arena_test {
  void (*function)(mr_arena *arena);
  mr_arena *arena;
} mr_arena_test;

void mr_test_run_in_arena(void **state);
void mr_test_expect_ok(mr_status status, const char *file, int line);
void mr_test_expect_error(mr_status status, const char *message_part, const char *file, int line);

#endif
