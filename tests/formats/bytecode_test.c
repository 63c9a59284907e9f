// With the arguments FILE PLATFORM OUTPUT, this instead converts a program for test_formats.py.
// OUTPUT is "text", or a version of StableHLO such as 1.13.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/program.h"
#include "support/formats.h"
#include "support/test.h"

static void test_bytecode_reads_back_with_its_locations(mr_arena *arena) {
  mr_module *module =
      mr_sample_read(arena, mr_sample_file(arena, MR_FORMAT_SAMPLES "forms.mlir"), "t");
  const mr_stablehlo_version targets[] = {{1, 11, 0}, {1, 13, 3}, MR_NEWEST_STABLEHLO, {7, 0, 0}};
  for (size_t i = 0; i < MR_COUNT_OF(targets); i++) {
    mr_module *again = mr_sample_read(arena, mr_sample_write(arena, module, targets[i]), "again");
    mr_assert_same_module(module, again);
    assert_string_equal(mr_sample_print(arena, module, true), mr_sample_print(arena, again, true));
  }
}

#define S "tensor<f32>"

static mr_module *read_body(mr_arena *arena, const char *body) {
  const char *text = mr_arena_format(arena, "func.func @main(%%a: " S ") {\n%s\nreturn }", body);
  return mr_sample_read(arena, mr_sample_text(text), "t");
}

static void test_what_a_version_lacks_is_named(mr_arena *arena) {
  static const struct {
    const char *body;
    mr_stablehlo_version target;
    const char *message;
  } cases[] = {
      {"stablehlo.fma %a, %a, %a : " S,
       {1, 13, 3},
       "t:2:1: stablehlo.fma: StableHLO 1.13.3 lacks this op"},
      {"chlo.erf %a : " S " -> " S, {1, 25, 0}, "chlo.erf: StableHLO 1.25.0 lacks this op"},
      {"sdy.reshard %a <@m, []> : " S, {1, 10, 0}, "sdy.reshard: StableHLO 1.10.0 lacks this op"},
      {"stablehlo.convert %a : (" S ") -> tensor<f4E2M1FN>", {1, 7, 0}, "lacks f4E2M1FN"},
      {"stablehlo.log %a {result_accuracy = #stablehlo.result_accuracy<mode = "
       "#stablehlo.result_accuracy_mode<HIGHEST>>} : " S,
       {1, 9, 0},
       "lacks result_accuracy"},
      {"", {0, 8, 0}, "older than the first"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_writer writer = {.arena = arena};
    assert_error(mr_write_bytecode(&writer, read_body(arena, cases[i].body), cases[i].target),
                 cases[i].message);
    assert_int_equal(writer.size, 0);
  }
}

static void test_an_op_of_a_later_version_is_kept_by_name(mr_arena *arena) {
  mr_module *module = read_body(arena, "stablehlo.abs %a : " S "\nstablehlo.floor %a : " S);
  mr_bytes bytes = mr_sample_write(arena, module, MR_NEWEST_STABLEHLO);
  char *name = memmem(bytes.data, bytes.size, "abs_v1", 6);
  name[5] = '7';
  const mr_op *first = mr_module_entry(mr_sample_read(arena, bytes, "t"))->body->first;
  assert_int_equal(first->opcode, MR_OP_UNKNOWN);
  assert_string_equal(first->name, "vhlo.abs_v7");
  assert_int_equal(first->next->opcode, MR_OP_FLOOR);
}

typedef struct conversion {
  mr_arena *arena;
  char **arguments;
} conversion;

static mr_status convert(void *state) {
  mr_arena *arena = ((conversion *)state)->arena;
  char **arguments = ((conversion *)state)->arguments;
  mr_module *module = NULL;
  mr_read_options options = {arguments[0], arguments[1]};
  MR_TRY(mr_read_program(arena, mr_sample_file(arena, arguments[0]), options, &module));
  mr_writer out = {.arena = arena};
  if (strcmp(arguments[2], "text") == 0) {
    mr_write_text(&out, mr_sample_print(arena, module, true));
  } else {
    char *rest = NULL;
    mr_stablehlo_version target = {(int)strtol(arguments[2], &rest, 10)};
    target.minor = (int)strtol(rest + 1, NULL, 10);
    MR_TRY(mr_write_bytecode(&out, module, target));
  }
  return fwrite(out.data, out.size, 1, stdout) ? MR_OK : mr_status_create(MR_UNKNOWN, "no output");
}

static int run_conversion(char **arguments) {
  conversion state = {mr_arena_create(NULL), arguments};
  mr_status status = mr_guard(convert, &state);
  int exit_status = status ? 2 : 0;
  if (status) (void)fprintf(stderr, "%s\n", mr_status_message(status));
  mr_status_destroy(status);
  mr_arena_destroy(state.arena);
  return exit_status;
}

int main(int argument_count, char **arguments) {
  if (argument_count == 4) return run_conversion(arguments + 1);
  const struct CMUnitTest tests[] = {
      arena_test(test_bytecode_reads_back_with_its_locations),
      arena_test(test_what_a_version_lacks_is_named),
      arena_test(test_an_op_of_a_later_version_is_kept_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
