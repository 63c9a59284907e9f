#include "support/test.h"

#include <string.h>

static mr_status run_guarded(void *state) {
  mr_arena_test *test = state;
  test->function(test->arena);
  return MR_OK;
}

void mr_test_run_in_arena(void **state) {
  mr_arena_test *test = *state;
  test->arena = mr_arena_create(NULL);
  assert_non_null(test->arena);
  mr_status status = mr_guard(run_guarded, test);
  mr_arena_destroy(test->arena);
  assert_ok(status);
}

void mr_test_expect_ok(mr_status status, const char *file, int line) {
  if (!status) return;
  print_error("unexpected error: %s\n", mr_status_message(status));
  mr_status_destroy(status);
  _fail(file, line);
}

void mr_test_expect_error(mr_status status, const char *message_part, const char *file, int line) {
  int matches = status && strstr(mr_status_message(status), message_part);
  if (!matches) print_error("expected '%s', got '%s'\n", message_part, mr_status_message(status));
  mr_status_destroy(status);
  if (!matches) _fail(file, line);
}
