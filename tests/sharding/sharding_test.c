#include "sharding/sharding.h"

#include "support/random_shardings.h"
#include "support/test.h"

static mr_status parse(mr_arena *arena, const char *text, const mr_sharding **out_sharding) {
  const mr_mesh *mesh = NULL;
  assert_ok(mr_mesh_parse(arena, "m", "#sdy.mesh<[\"x\"=4, \"y\"=3]>", &mesh));
  return mr_sharding_parse(arena, (mr_meshes){&mesh, 1}, text, out_sharding);
}

static const mr_sharding *sharding_of(mr_arena *arena, const char *text) {
  const mr_sharding *sharding = NULL;
  assert_ok(parse(arena, text, &sharding));
  return sharding;
}

static void test_text_is_printed_as_it_was_read(mr_arena *arena) {
  static const char *const texts[] = {
      "#sdy.sharding<@m, []>",
      "#sdy.sharding<@m, [{\"x\":(2)2, ?}p1, {?}, {\"y\"}p0], replicated={\"x\":(1)2}>",
      "#sdy.sharding<@m, [{}], unreduced=max{\"x\"}, manual={\"y\"}, memory_kind=\"pinned_host\">",
      "#sdy.sharding<mesh<[\"a\\22\"=2], device_ids=[7, 3]>, [{\"a\\22\"}]>",
      "#sdy.sharding<mesh<[], device_ids=[5]>, []>",
  };
  for (size_t i = 0; i < MR_COUNT_OF(texts); i++) {
    assert_string_equal(mr_sharding_text(arena, sharding_of(arena, texts[i]), MR_MESH_BY_NAME),
                        texts[i]);
  }
}

static void test_bad_text_is_refused(mr_arena *arena) {
  static const char *const cases[][2] = {
      {"<@other, []>", "there is no mesh @other"},
      {"<@m, [{\"z\"}]>", "has no axis \"z\""},
      {"<@m, [{\"x\"}, {\"x\":(2)2}]>", "the axis \"x\" is used twice"},
      {"<@m, [{\"y\"}], unreduced={\"y\"}>", "the axis \"y\" is used twice"},
      {"<@m, [{\"x\":(1)3}]>", "does not divide an axis of size 4"},
      {"<@m, [{\"x\"}", "expected ',' or ']'"},
      {"<@m, []> and more", "expected the end"},
      {"<mesh<[\"a\"=0]>, []>", "has size 0"},
      {"<mesh<[\"a\"=65536, \"b\"=65536]>, []>", "more than 1048576 devices"},
      {"<mesh<[\"a\"=2], device_ids=[0]>, []>", "2 devices, but 1 ids"},
      {"<mesh<[\"a\"=2], device_ids=[99999, 99999]>, []>", "lists device 99999 twice"},
  };
  const mr_sharding *sharding = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    assert_error(parse(arena, cases[i][0], &sharding), cases[i][1]);
  }
  assert_error(mr_sharding_check(sharding_of(arena, "<@m, [{\"x\"}]>"), MR_INTEGERS(4, 4)),
               "the sharding has 1 dimensions, but the array has 2");
}

static void test_the_last_tiles_are_short_or_empty(mr_arena *arena) {
  const mr_sharding *sharding = sharding_of(arena, "<@m, [{\"x\"}, {\"y\"}]>");
  static const int64_t expected[][5] = {
      {0, 0, 0, 2, 3}, {5, 2, 6, 2, 1}, {7, 4, 3, 1, 3}, {9, 5, 0, 0, 3}};
  for (size_t i = 0; i < MR_COUNT_OF(expected); i++) {
    int64_t found[4];
    mr_index_domain(sharding, MR_INTEGERS(5, 7), (int)expected[i][0], found, found + 2);
    assert_memory_equal(found, &expected[i][1], sizeof found);
  }
}

static void test_equivalence_looks_past_the_spelling(mr_arena *arena) {
  const mr_sharding *flat = sharding_of(arena, "<mesh<[\"a\"=12]>, [{\"a\"}]>");
  assert_true(mr_sharding_equivalent(flat, sharding_of(arena, "<@m, [{\"x\", \"y\"}]>")));
  assert_false(mr_sharding_equal(flat, sharding_of(arena, "<@m, [{\"x\", \"y\"}]>")));
  assert_false(mr_sharding_equivalent(flat, sharding_of(arena, "<@m, [{\"y\", \"x\"}]>")));
}

static void test_random_shardings_survive_their_text(mr_arena *arena) {
  uint64_t seed = 1;
  for (int i = 0; i < 2000; i++) {
    const mr_mesh *mesh = mr_random_mesh(arena, &seed, 1 + i % 24);
    const mr_sharding *sharding = mr_random_sharding(arena, &seed, mesh, i % 5);
    const mr_sharding *read = sharding_of(arena, mr_sharding_text(arena, sharding, MR_MESH_INLINE));
    assert_true(mr_sharding_equal(sharding, mr_sharding_clone(arena, read)));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_text_is_printed_as_it_was_read),
      arena_test(test_bad_text_is_refused),
      arena_test(test_the_last_tiles_are_short_or_empty),
      arena_test(test_equivalence_looks_past_the_spelling),
      arena_test(test_random_shardings_survive_their_text),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
