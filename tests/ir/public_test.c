// The API of meshrun/ir.h: editing, linking, users' passes, and what misuse gives.
#include <string.h>

#include "meshrun/meshrun.h"
#include "support/test.h"

#define SCALAR "tensor<f32>"
#define UNARY "(" SCALAR ") -> " SCALAR

static void destroy_module(void *module) {
  mr_ir_module_destroy(module);
}

static mr_ir_module *parse(mr_arena *arena, const char *text) {
  mr_ir_module *module = NULL;
  assert_ok(mr_ir_module_parse(text, strlen(text), NULL, &module));
  mr_arena_defer(arena, destroy_module, module);
  return module;
}

static const char *print(mr_arena *arena, mr_ir_module *module) {
  mr_blob blob = {0};
  assert_ok(mr_ir_module_print(module, false, &blob));
  const char *text = mr_arena_copy_text(arena, blob.data, blob.size);
  mr_blob_destroy(&blob);
  return text;
}

static const char square[] = "func.func @main(%x: " SCALAR ") -> " SCALAR
                             " {\n"
                             "  %0 = stablehlo.multiply %x, %x : " SCALAR
                             "\n"
                             "  return %0 : " SCALAR
                             "\n"
                             "}";

static mr_ir_block main_body(mr_ir_module *module) {
  return mr_ir_function_body(mr_ir_find_function(module, NULL));
}

static void test_ops_are_edited(mr_arena *arena) {
  mr_ir_module *module = parse(arena, square);
  mr_ir_op product = mr_ir_first_op(main_body(module));
  mr_ir_value result = mr_ir_op_result(product, 0);
  mr_ir_op sine =
      mr_ir_parse_op(mr_ir_after(product), "%y = stablehlo.sine %arg0 : " SCALAR, &result, 1);
  mr_ir_replace_uses(result, mr_ir_op_result(sine, 0));
  mr_ir_op copy = mr_ir_clone_op(mr_ir_after(sine), product);
  mr_ir_set_operand(sine, 0, mr_ir_op_result(copy, 0));
  mr_ir_set_location(sine, "model.c", 12, 3);
  assert_error(mr_ir_module_verify(module),
               "model.c:12:3: stablehlo.sine: operand 0 is not defined");
  mr_ir_move_op(mr_ir_before(sine), copy);
  mr_ir_erase_op(product);
  assert_ok(mr_ir_module_verify(module));
  assert_non_null(
      strstr(print(arena, module), "%1 = stablehlo.sine %0 : " SCALAR "\n    return %1"));
  assert_string_equal(mr_ir_function_name(mr_ir_op_function(sine)), "main");
  assert_ptr_equal(mr_ir_value_user(mr_ir_op_result(copy, 0), 0).item, sine.item);
}

#define assert_refused(call, message)                       \
  do {                                                      \
    (void)(call);                                           \
    assert_error(mr_ir_module_take_error(module), message); \
  } while (0)

static void test_misuse_changes_nothing(mr_arena *arena) {
  mr_ir_module *module = parse(arena, square);
  const char *before = print(arena, module);
  mr_ir_block body = main_body(module);
  mr_ir_place end = mr_ir_at_end(body);
  mr_ir_op op = mr_ir_first_op(body);
  mr_ir_value x = mr_ir_block_argument(body, 0);
  mr_ir_value foreign = mr_ir_block_argument(main_body(parse(arena, square)), 0);
  mr_ir_type type = mr_ir_value_type(x);
  mr_ir_attribute one = mr_ir_integer_attribute(module, MR_I32, 1);

  assert_refused(mr_ir_build_op(end, "stablehlo.ad", &x, 1, &type, 1), "unknown op 'stablehlo.ad'");
  assert_refused(mr_ir_build_op(end, "stablehlo.abs", &foreign, 1, &type, 1), "another module");
  assert_refused(mr_ir_build_op(end, "stablehlo.abs", NULL, 1, &type, 1), "is NULL");
  assert_refused(mr_ir_build_op(end, "stablehlo.abs", &x, -1, &type, 1), "cannot have -1 items");
  assert_refused(mr_ir_build_op(end, NULL, &x, 1, &type, 1), "name is missing");
  assert_refused(mr_ir_parse_op(end, "stablehlo.abs %arg1 : " SCALAR, &x, 1),
                 "%arg1 is not defined");
  assert_refused(mr_ir_parse_op(end, "stablehlo.abs %arg0 : " SCALAR " more", &x, 1),
                 "the op's end");
  assert_refused(mr_ir_parse_op(end, square, NULL, 0), "unknown op 'func.func'");
  assert_refused(mr_ir_build_constant(end, one), "needs a dense attribute");
  assert_refused(mr_ir_op_result(op, 1), "there is no result 1");
  assert_refused(mr_ir_op_name(mr_ir_value_producer(x)), "the op is null");
  assert_refused(mr_ir_erase_op(op), "while a func.return uses it");
  assert_refused(mr_ir_add_function(module, "main", true, NULL, 0, NULL, 0), "@main already");
  assert_refused(mr_ir_set_module_attribute(module, "sym_name", one), "is reserved");
  assert_refused(mr_ir_set_result_attribute(mr_ir_op_function(op), 1, "a.b", one), "no result 1");
  assert_refused(mr_ir_tensor_type(module, (mr_array_type){MR_F32, 1, (int64_t[]){-2}}),
                 "negative");
  assert_refused(mr_ir_tensor_type(module, (mr_array_type){0}), "element type");
  assert_refused(mr_ir_parse_type(module, "1 : i32"), "is not a type");
  assert_refused(mr_ir_integer_attribute(module, MR_I8, 300), "300 does not fit in i8");
  assert_refused(mr_ir_complex_attribute(module, MR_F32, 1, 2), "a complex element type");
  assert_refused(mr_ir_dense_attribute(type, "abc", 3), "3 bytes are neither");
  assert_refused(mr_ir_compound_attribute(module, (const char *[]){"a", "a"},
                                          (mr_ir_attribute[]){one, one}, 2),
                 "given twice");
  assert_string_equal(print(arena, module), before);
  assert_null(mr_ir_value_user(x, 2).item);

  assert_null(mr_ir_build_op((mr_ir_place){0}, "stablehlo.abs", &x, 1, &type, 1).item);
  assert_null(mr_ir_parse_type(NULL, SCALAR).item);
  assert_error(mr_ir_module_verify(NULL), "NULL");
  assert_error(mr_ir_module_link(module, module, NULL, NULL), "into itself");
  assert_error(mr_ir_module_run_passes(module, "cse,no-such-pass"), "unknown pass");
  assert_string_equal(mr_ir_op_name(op), "stablehlo.multiply");
  assert_ok(mr_ir_module_run_passes(module, "cse"));
  assert_refused(mr_ir_value_type(x), "passes have run");
}

static void test_nesting_is_bounded(mr_arena *arena) {
  mr_ir_module *module = parse(arena, square);
  mr_ir_op outer = mr_ir_build_op(mr_ir_at_end(main_body(module)), "my.region", NULL, 0, NULL, 0);
  mr_ir_block block = mr_ir_add_region(outer, NULL, 0);
  assert_refused(mr_ir_move_op(mr_ir_at_end(block), outer), "into its own region");
  for (int i = 0; i < 100000; i++) {
    block = mr_ir_add_region(mr_ir_build_op(mr_ir_at_end(block), "my.region", NULL, 0, NULL, 0),
                             NULL, 0);
  }
  assert_error(mr_ir_module_take_error(module), "regions nest more than");
  mr_ir_attribute attribute = mr_ir_compound_attribute(module, NULL, NULL, 0);
  for (int i = 0; i < 100000; i++)
    attribute = mr_ir_compound_attribute(module, NULL, &attribute, 1);
  assert_error(mr_ir_module_take_error(module), "attributes nest more than");
}

// Its main calls @helper, which calls the function that is only declared.
static mr_ir_module *parse_part(mr_arena *arena, const char *mesh, const char *defined,
                                const char *declared) {
  return parse(arena,
               mr_arena_format(arena,
                               "sdy.mesh @mesh = <[%s]>\n"
                               "func.func private @%s" UNARY "\n"
                               "func.func @%s(%%x: " SCALAR ") -> " SCALAR " {\n"
                               "  %%0 = sdy.sharding_constraint %%x <@mesh, []> : " SCALAR "\n"
                               "  return %%0 : " SCALAR "\n"
                               "}\n"
                               "func.func @helper(%%x: " SCALAR ") -> " SCALAR " {\n"
                               "  %%0 = call @%s(%%x) : " UNARY "\n"
                               "  return %%0 : " SCALAR "\n"
                               "}\n"
                               "func.func @main(%%x: " SCALAR ") -> " SCALAR " {\n"
                               "  %%0 = call @helper(%%x) : " UNARY "\n"
                               "  return %%0 : " SCALAR "\n"
                               "}",
                               mesh, declared, defined, declared));
}

static const char *first_op_text(mr_ir_function function) {
  return mr_ir_op_text(mr_ir_first_op(mr_ir_function_body(function)));
}

static void test_linking_resolves_and_renames(mr_arena *arena) {
  mr_ir_module *module = parse_part(arena, "\"x\"=2", "first", "second");
  mr_ir_function second = mr_ir_find_function(module, "second");
  mr_ir_function entry = {0};
  mr_arena *brief = mr_arena_create_child(arena);
  assert_ok(
      mr_ir_module_link(module, parse_part(brief, "\"y\"=2", "second", "first"), NULL, &entry));
  mr_arena_destroy(brief);
  assert_ok(mr_ir_module_verify(module));
  assert_int_equal(mr_ir_function_count(module), 6);
  assert_string_equal(mr_ir_function_name(entry), "main_1");
  assert_false(mr_ir_function_is_public(entry) || mr_ir_function_is_public(second));
  assert_non_null(strstr(first_op_text(entry), "call @helper_1("));
  assert_non_null(strstr(first_op_text(mr_ir_find_function(module, "helper_1")), "call @first("));
  assert_non_null(strstr(first_op_text(second), "<@mesh_1, []>"));
  assert_non_null(strstr(first_op_text(mr_ir_find_function(module, "first")), "<@mesh, []>"));

  const char *before = print(arena, module);
  mr_ir_module *unfit = parse(arena, "func.func private @first(tensor<f64>) -> " SCALAR);
  assert_error(mr_ir_module_link(module, unfit, NULL, NULL), "@first is (" SCALAR ") -> (");
  assert_error(mr_ir_module_link(module, unfit, "absent", &entry), "no function @absent");
  assert_string_equal(print(arena, module), before);
}

static mr_status erase_return(mr_ir_op op, void *state) {
  ++*(int *)state;
  mr_ir_erase_op(mr_ir_next_op(op));
  return MR_OK;
}

static mr_status break_module(mr_ir_module *module, void *state) {
  return mr_ir_walk(module, erase_return, state);
}

static mr_status run_itself(mr_ir_module *module, void *name) {
  return mr_ir_module_run_passes(module, name);
}

static mr_status destroy_lent(mr_ir_module *module, void *state) {
  (void)state;
  mr_ir_module_destroy(module);
  return MR_OK;
}

static void test_bad_passes_give_errors(mr_arena *arena) {
  mr_ir_module *module = parse(arena, square);
  int visits = 0;
  assert_ok(mr_pass_register("break", "erase the return", break_module, &visits));
  assert_ok(mr_pass_register("again", NULL, run_itself, "again"));
  assert_ok(mr_pass_register("destroy", NULL, destroy_lent, NULL));
  assert_error(mr_pass_register("break", NULL, break_module, NULL), "already");
  assert_error(mr_pass_register("inline", NULL, break_module, NULL), "already");
  assert_error(mr_pass_register("a,b", NULL, break_module, NULL), "without commas");
  int index = 0;
  while (strcmp(mr_pass_name(index), "break") != 0) index++;
  assert_string_equal(mr_pass_summary(index), "erase the return");

  assert_error(mr_ir_module_run_passes(module, "break"), "the pass 'break': what it left");
  assert_int_equal(visits, 1);
  assert_error(mr_ir_module_run_passes(module, "again"), "more than 32 deep");
  assert_error(mr_ir_module_run_passes(module, "destroy"), "cannot destroy");
  assert_ok(mr_ir_module_verify(module));
  assert_ok(mr_pass_unregister("again"));
  assert_ok(mr_pass_unregister("break"));
  assert_ok(mr_pass_unregister("destroy"));
  assert_error(mr_pass_unregister("break"), "no pass 'break'");
  assert_null(mr_pass_name(index));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_ops_are_edited),         arena_test(test_misuse_changes_nothing),
      arena_test(test_nesting_is_bounded),     arena_test(test_linking_resolves_and_renames),
      arena_test(test_bad_passes_give_errors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
