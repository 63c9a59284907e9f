#include "base/arena.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/list.h"
#include "base/map.h"
#include "support/test.h"

static void containers_keep_their_items_while_growing(mr_arena *arena) {
  MR_LIST(int) list = {0};
  mr_map map = {0};
  mr_writer writer = {.arena = arena};
  for (int i = 0; i < 1000; i++) {
    const char *key = mr_arena_format(arena, "%12d", i);
    MR_PUSH(arena, &list, i * i);
    *mr_map_slot(arena, &map, key, 12) = (void *)key;
    mr_write_format(&writer, "%03d", i);
  }
  assert_int_equal(list.items[999], 999 * 999);
  assert_string_equal(mr_map_find(&map, "          17", 12), "          17");
  assert_null(mr_map_find(&map, "17", 2));
  assert_string_equal(mr_writer_text(&writer) + 2994, "998999");
}

typedef struct budget {
  int allocations_left;
  int live;
} budget;

static void *allocate_within_budget(void *state, size_t size, size_t alignment) {
  (void)alignment;
  budget *budget = state;
  if (budget->allocations_left-- <= 0) return NULL;
  budget->live++;
  return malloc(size);
}

static void deallocate_counted(void *state, void *pointer) {
  ((budget *)state)->live--;
  free(pointer);
}

static mr_status use_children(void *arena) {
  mr_arena *child = mr_arena_create_child(arena);
  mr_arena_defer(child, free, malloc(1));
  mr_arena_allocate(mr_arena_create_child(child), 1, 1 << 16);
  return MR_OK;
}

static void exhaustion_is_an_error_and_leaks_nothing(void **state) {
  (void)state;
  for (int allowed = 1; allowed < 5; allowed++) {
    budget budget = {allowed, 0};
    mr_allocator allocator = {&budget, allocate_within_budget, deallocate_counted};
    mr_arena *arena = mr_arena_create(&allocator);
    assert_error(mr_guard(use_children, arena), "out of memory");
    mr_arena_destroy(arena);
    assert_int_equal(budget.live, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(containers_keep_their_items_while_growing),
      cmocka_unit_test(exhaustion_is_an_error_and_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
