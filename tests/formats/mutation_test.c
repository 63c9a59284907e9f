// Damaged files of each format give a module or an error, and never a crash or a hang.
#include <stdlib.h>
#include <string.h>

#include "formats/program.h"
#include "support/formats.h"
#include "support/test.h"

enum { MUTANTS = 1500, TRUNCATIONS = 400 };

// The copy has exactly the file's size, so that a sanitizer sees any read past its end.
static bool is_accepted(mr_arena *parent, const void *data, size_t size) {
  mr_arena *arena = mr_arena_create_child(parent);
  void *exact = memcpy(malloc(size ? size : 1), data, size);
  mr_module *module = NULL;
  mr_status status =
      mr_read_program(arena, (mr_bytes){exact, size}, (mr_read_options){"t"}, &module);
  free(exact);
  if (status) {
    assert_int_equal(mr_status_get_code(status), MR_INVALID_ARGUMENT);
  } else {
    assert_non_null(strstr(mr_sample_print(arena, module, true), "module"));
  }
  bool is_ok = !status;
  mr_status_destroy(status);
  mr_arena_destroy(arena);
  return is_ok;
}

static void mutate(uint64_t *seed, uint8_t *bytes, int64_t size) {
  int64_t at = mr_test_random_between(seed, 0, size - 1);
  int64_t from = mr_test_random_between(seed, 0, size - 1);
  int64_t length = mr_min(mr_test_random_between(seed, 1, 24), size - mr_max(at, from));
  switch (mr_test_random(seed) % 4) {
    case 0:
      bytes[at] ^= 1U << mr_test_random(seed) % 8;
      break;
    case 1:
      bytes[at] = (uint8_t)mr_test_random(seed);
      break;
    case 2:
      bytes[at] = bytes[from];
      break;
    default:
      memmove(bytes + at, bytes + from, (size_t)length);
  }
}

static void damage(mr_arena *arena, mr_bytes original) {
  assert_true(is_accepted(arena, original.data, original.size));
  for (size_t i = 0; i < TRUNCATIONS; i++) {
    is_accepted(arena, original.data, original.size * i / TRUNCATIONS);
  }
  uint8_t *mutant = MR_NEW_ARRAY(arena, uint8_t, original.size);
  uint64_t seed = original.size;
  int refused = 0;
  for (int i = 0; i < MUTANTS; i++) {
    memcpy(mutant, original.data, original.size);
    for (int changes = 1 + i % 3; changes > 0; changes--)
      mutate(&seed, mutant, (int64_t)original.size);
    refused += !is_accepted(arena, mutant, original.size);
  }
  assert_in_range(refused, MUTANTS / 4, MUTANTS - 1);
}

static void test_text(mr_arena *arena) {
  damage(arena, mr_sample_file(arena, MR_FORMAT_SAMPLES "forms.mlir"));
}

static void test_bytecode(mr_arena *arena) {
  mr_module *module =
      mr_sample_read(arena, mr_sample_file(arena, MR_FORMAT_SAMPLES "forms.mlir"), "t");
  damage(arena, mr_sample_write(arena, module, MR_NEWEST_STABLEHLO));
}

static void test_export(mr_arena *arena) {
  damage(arena, mr_sample_file(arena, MR_FORMAT_SAMPLES "sharded.jaxexport"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_text),
      arena_test(test_bytecode),
      arena_test(test_export),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
