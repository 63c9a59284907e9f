// Rules for loops, branches, calls, tuples and tokens.
#include <ctype.h>
#include <string.h>

#include "ir/verify/checker.h"

enum { TYPED_FFI_VERSION = 4 };

static mr_status verify_results_like_operands(const mr_checker *check) {
  const mr_op *op = check->op;
  return mr_expect_values(check, "results", op->result_count, op->results, op->operand_count,
                          check->in);
}

static mr_status expect_arguments(const mr_checker *check, const char *what,
                                  const mr_block *block) {
  return mr_expect_values(check, what, block->arguments.count, block->arguments.items,
                          check->op->operand_count, check->in);
}

static mr_status expect_returned(const mr_checker *check, const char *what, const mr_block *block) {
  return mr_expect_values(check, what, block->last->operand_count, block->last->operands,
                          check->op->result_count, check->out);
}

static mr_status verify_while(const mr_checker *check) {
  const mr_block *condition = check->op->regions[0];
  MR_TRY(verify_results_like_operands(check));
  MR_TRY(expect_arguments(check, "condition's arguments", condition));
  MR_TRY(mr_expect_count(check, "the condition's results", condition->last->operand_count, 1));
  MR_TRY(mr_expect_scalar(check, "the condition's result", condition->last->operands[0]->type,
                          MR_BOOL));
  MR_TRY(expect_arguments(check, "body's arguments", check->op->regions[1]));
  return expect_returned(check, "body's results", check->op->regions[1]);
}

static mr_status verify_branches(const mr_checker *check) {
  const mr_op *op = check->op;
  MR_TRY(mr_expect_scalar(check, "the selector", check->in[0],
                          op->opcode == MR_OP_IF ? MR_BOOL : MR_I32));
  MR_REQUIRE(op->region_count > 0, "expected at least one branch, but found none");
  for (int i = 0; i < op->region_count; i++) {
    MR_TRY(mr_expect_count(check, "a branch's arguments", op->regions[i]->arguments.count, 0));
    MR_TRY(expect_returned(check, "branch's results", op->regions[i]));
  }
  return MR_OK;
}

static mr_status expect_callable(const mr_checker *check, const char *attribute) {
  const char *name = mr_get_text(check->op->attributes, attribute, "");
  const mr_function *callee = mr_module_find_function(check->module, name);
  MR_REQUIRE(callee, "expected a function @%s, but found none", name);
  MR_TRY(
      mr_expect_count(check, "operands", check->op->operand_count, callee->body->arguments.count));
  for (int i = 0; i < check->op->operand_count; i++) {
    MR_TRY(
        mr_expect_type(check, "the operand", check->in[i], callee->body->arguments.items[i]->type));
  }
  MR_TRY(mr_expect_count(check, "results", check->op->result_count, callee->results.count));
  for (int i = 0; i < callee->results.count; i++) {
    MR_TRY(mr_expect_type(check, "the result", check->out[i], callee->results.items[i].type));
  }
  return MR_OK;
}

static mr_status verify_call(const mr_checker *check) {
  return expect_callable(check, "callee");
}

static mr_status verify_composite(const mr_checker *check) {
  const char *name = mr_get_text(check->op->attributes, "name", "");
  const char *dot = strchr(name, '.');
  bool is_sound = dot && !strstr(name, "..") && (isalpha((unsigned char)*name) || *name == '_');
  for (const char *letter = name; *letter; letter++) {
    is_sound &= isalnum((unsigned char)*letter) || strchr(letter[1] ? "_$." : "_$", *letter);
  }
  MR_REQUIRE(is_sound, "expected a name with a namespace, such as \"my.op\", but found \"%s\"",
             name);
  return expect_callable(check, "decomposition");
}

static mr_status verify_layouts(const mr_checker *check, const char *name, int count,
                                const mr_type *const *types) {
  const mr_attribute *layouts = mr_get(check->op->attributes, name);
  if (!layouts) return MR_OK;
  MR_TRY(mr_expect_count(check, name, layouts->count, count));
  for (int i = 0; i < count; i++) {
    const mr_attribute *layout = layouts->fields[i].value;
    mr_sizes axes = {types[i]->shape.count};
    MR_REQUIRE(types[i]->kind != MR_TYPE_TUPLE && layout->kind == MR_ATTRIBUTE_DENSE &&
                   layout->type->element == MR_I64 &&
                   mr_integers_equal(layout->type->shape, MR_INTEGERS(axes.count)),
               "expected entry %d of %s to list the axes of %s", i, name,
               mr_show_type(check, types[i]));
    for (int k = 0; k < axes.count; k++) {
      axes.items[k] = mr_load_integer(MR_I64, mr_dense_element(layout, k), 0);
    }
    MR_TRY(mr_expect_axes(check, name, mr_sizes_list(&axes), axes.count));
  }
  return MR_OK;
}

static mr_status follow_tuple_indices(const mr_checker *check, const mr_attribute *alias,
                                      const char *name, const mr_type **type) {
  mr_integers path = mr_get_integers(alias, name);
  for (int i = 0; i < path.count; i++) {
    MR_TRY(mr_expect_axis(check, name, path.items[i], (*type)->member_count));
    *type = (*type)->members[path.items[i]];
  }
  return MR_OK;
}

static mr_status verify_custom_call(const mr_checker *check) {
  const mr_op *op = check->op;
  mr_type several = {MR_TYPE_TUPLE, .members = check->out, .member_count = op->result_count};
  const mr_type *output = op->result_count == 1 ? check->out[0] : &several;
  const mr_type *listed = output->kind == MR_TYPE_TUPLE ? output : &several;
  MR_REQUIRE(
      !mr_get(op->attributes, "operand_layouts") == !mr_get(op->attributes, "result_layouts"),
      "expected layouts for both the operands and the results, or for neither");
  const mr_attribute *config = mr_get(op->attributes, "backend_config");
  bool is_typed = mr_get_integer(op->attributes, "api_version", 1) == TYPED_FFI_VERSION;
  bool is_dictionary = config && config->kind == MR_ATTRIBUTE_DICTIONARY;
  MR_REQUIRE(!config || (is_dictionary
                             ? is_typed
                             : config->kind == MR_ATTRIBUTE_STRING && (!is_typed || !config->size)),
             "expected backend_config to be a %s under this api_version",
             is_typed ? "dictionary" : "string");
  MR_TRY(verify_layouts(check, "operand_layouts", op->operand_count, check->in));
  MR_TRY(verify_layouts(check, "result_layouts", listed->member_count, listed->members));
  const mr_attribute *aliases = mr_get(op->attributes, "output_operand_aliases");
  for (int i = 0; aliases && i < aliases->count; i++) {
    const mr_attribute *alias = aliases->fields[i].value;
    MR_REQUIRE(alias->kind == MR_ATTRIBUTE_STRUCT, "expected a #stablehlo.output_operand_alias");
    int64_t index = mr_get_integer(alias, "operand_index", 0);
    MR_TRY(mr_expect_axis(check, "operand_index", index, op->operand_count));
    const mr_type *operand = check->in[index];
    const mr_type *result = output;
    MR_TRY(follow_tuple_indices(check, alias, "operand_tuple_indices", &operand));
    MR_TRY(follow_tuple_indices(check, alias, "output_tuple_indices", &result));
    MR_TRY(mr_expect_type(check, "the aliased result", result, operand));
  }
  return MR_OK;
}

static mr_status verify_kernel_call(const mr_checker *check) {
  const mr_op *op = check->op;
  MR_REQUIRE(op->region_count <= 1, "expected at most one region, but found %d", op->region_count);
  MR_TRY(mr_expect_list(check, "aliases", op->result_count, -1));
  mr_integers aliases = mr_checked_list(check, "aliases");
  for (int i = 0; i < aliases.count; i++) {
    if (aliases.items[i] < 0) continue;
    MR_TRY(mr_expect_axis(check, "aliases", aliases.items[i], op->operand_count));
    const mr_type *operand = check->in[aliases.items[i]];
    MR_REQUIRE(mr_type_is_static(operand) && mr_type_is_static(check->out[i]) &&
                   mr_type_byte_size(operand) == mr_type_byte_size(check->out[i]),
               "expected result %d to be as large as %s, but found %s", i,
               mr_show_type(check, operand), mr_show_type(check, check->out[i]));
  }
  return MR_OK;
}

static mr_status verify_tuple(const mr_checker *check) {
  mr_type expected = {MR_TYPE_TUPLE, .members = check->in,
                      .member_count = check->op->operand_count};
  return mr_expect_type(check, "the result", check->out[0], &expected);
}

static mr_status verify_get_tuple_element(const mr_checker *check) {
  const mr_type *tuple = check->in[0];
  int64_t index = mr_checked_integer(check, "index");
  MR_REQUIRE(tuple->kind == MR_TYPE_TUPLE, "expected a tuple, but found %s",
             mr_show_type(check, tuple));
  MR_TRY(mr_expect_axis(check, "index", index, tuple->member_count));
  return mr_expect_type(check, "the result", check->out[0], tuple->members[index]);
}

const mr_op_rule mr_control_rules[] = {
    {MR_OP_AFTER_ALL, "k*", "k"},
    {MR_OP_CALL, "a*", "a*", verify_call, "callee"},
    {MR_OP_CASE, "i", "a*", verify_branches, NULL, MR_ANY_REGIONS},
    {MR_OP_COMPOSITE, "a*", "a*", verify_composite,
     "name decomposition composite_attributes? version?", MR_ANY_REGIONS},
    {MR_OP_CREATE_TOKEN, "", "k"},
    {MR_OP_CUSTOM_CALL, "a*", "a*", verify_custom_call,
     "call_target_name has_side_effect? called_computations? operand_layouts? result_layouts? "
     "output_operand_aliases?"},
    {MR_OP_FUNCTION_RETURN, "a*", ""},
    {MR_OP_GET_TUPLE_ELEMENT, "a", "a", verify_get_tuple_element, "index"},
    {MR_OP_IF, "b", "a*", verify_branches, NULL, 2},
    {MR_OP_KERNEL_CALL, "a*", "a*", verify_kernel_call,
     "kernel parameters? aliases? epilogue_columns? has_side_effect? computes? flops?",
     MR_ANY_REGIONS},
    {MR_OP_OPTIMIZATION_BARRIER, "a*", "a*", verify_results_like_operands},
    {MR_OP_RETURN, "a*", ""},
    {MR_OP_TUPLE, "a*", "a", verify_tuple},
    {MR_OP_WHILE, "a*", "a*", verify_while, NULL, 2},
    {0},
};
