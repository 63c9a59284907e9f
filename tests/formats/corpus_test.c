// Every program of the public corpus reads, and reads back from what is printed and written.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/verify.h"
#include "support/formats.h"
#include "support/test.h"

typedef void (*file_check)(mr_arena *arena, const char *path);

static void for_each_file(mr_arena *arena, const char *pattern, file_check check) {
  const char *corpus = getenv("MESHRUN_CORPUS");
  const char *full = mr_arena_format(arena, "%s/%s", corpus ? corpus : "../shared", pattern);
  glob_t found;
  if (glob(full, 0, NULL, &found) != 0) {
    print_message("Skipped: nothing matches %s; set MESHRUN_CORPUS.\n", full);
    skip();
  }
  for (size_t i = 0; i < found.gl_pathc; i++) {
    mr_arena *child = mr_arena_create_child(arena);
    check(child, found.gl_pathv[i]);
    mr_arena_destroy(child);
  }
  globfree(&found);
}

static mr_module *check_program(mr_arena *arena, mr_bytes contents, const char *path) {
  mr_module *module = mr_sample_read(arena, contents, path);
  assert_ok(mr_verify_module(module));
  const char *text = mr_sample_print(arena, module, true);
  mr_assert_same_module(module, mr_sample_read(arena, mr_sample_text(text), path));
  return module;
}

static void check_text_file(mr_arena *arena, const char *path) {
  for (const char *start = mr_sample_file(arena, path).data; start;) {
    const char *end = strstr(start, "\n// -----");
    mr_bytes part = {start, end ? (size_t)(end - start) : strlen(start)};
    check_program(arena, part, path);
    start = end ? end + 1 : NULL;
  }
}

// The name ends as in ".1_13_0.mlir.bc".
static void check_bytecode_file(mr_arena *arena, const char *path) {
  mr_module *module = check_program(arena, mr_sample_file(arena, path), path);
  char *rest = strchr(strrchr(path, '/'), '.');
  mr_stablehlo_version version = {(int)strtol(rest + 1, &rest, 10)};
  version.minor = (int)strtol(rest + 1, NULL, 10);
  mr_assert_same_module(module,
                        mr_sample_read(arena, mr_sample_write(arena, module, version), path));
}

static void test_text(mr_arena *arena) {
  for_each_file(arena, "stablehlo/*/*.mlir", check_text_file);
  for_each_file(arena, "stablehlo/*/*/*.mlir", check_text_file);
}

static void test_pipelines(mr_arena *arena) {
  for_each_file(arena, "pipelines/*/program.mlir", check_text_file);
}

static void test_bytecode_of_every_version(mr_arena *arena) {
  for_each_file(arena, "stablehlo/versions/*.bc", check_bytecode_file);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_text),
      arena_test(test_pipelines),
      arena_test(test_bytecode_of_every_version),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
