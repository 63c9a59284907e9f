#include "compiler/check/extract.h"

#include <string.h>

#include "ir/builder.h"

enum { MOST_INLINED_OPS = 1 << 20 };

typedef struct extractor {
  mr_module *module;
  mr_function *test;
  mr_test_program *program;
  MR_LIST(mr_value *) results;
} extractor;

static const char *check_name(const mr_op *op) {
  return op->opcode == MR_OP_CUSTOM_CALL ? mr_get_text(op->attributes, "call_target_name", "")
                                         : op->name;
}

bool mr_is_check(const mr_op *op) {
  return strncmp(check_name(op), "check.", strlen("check.")) == 0;
}

// Brings the constants and checks of helper functions into the test's own body.
static mr_status inline_calls(mr_module *module, mr_function *test) {
  int op_limit = module->op_count + MOST_INLINED_OPS;
  for (mr_op *op = test->body->first; op;) {
    const char *name = op->opcode == MR_OP_CALL ? mr_get_text(op->attributes, "callee", "") : NULL;
    const mr_function *callee = name ? mr_module_find_function(module, name) : NULL;
    if (!callee || !callee->body->last) {
      op = op->next;
      continue;
    }
    if (callee == test || ++module->op_count > op_limit) {
      return mr_op_error(op, MR_UNIMPLEMENTED, "calls are recursive, or expand to too many ops");
    }
    mr_op *previous = op->previous;
    mr_builder builder = mr_builder_before(module, op);
    mr_value **results = MR_NEW_ARRAY(module->arena, mr_value *, op->result_count);
    mr_build_inlined(&builder, callee->body, op->operands, results);
    mr_op_replace(op, results);
    op = previous ? previous->next : test->body->first;
  }
  return MR_OK;
}

// Quantized tensors enter and leave a program as their stored integers.
static const mr_type *stored_type(mr_arena *arena, const mr_type *type) {
  return type->quantization ? mr_type_with_element(arena, type, type->element) : type;
}

static mr_value *reinterpret(mr_module *module, mr_op *before, mr_value *value,
                             const mr_type *type) {
  if (value->type == type) return value;
  mr_builder builder = mr_builder_before(module, before);
  return mr_build_value(&builder, MR_OP_BITCAST_CONVERT, 1, &value, type, NULL, NULL);
}

static mr_checked_value add_result(extractor *state, mr_value *value) {
  mr_arena *arena = state->module->arena;
  value =
      reinterpret(state->module, state->test->body->last, value, stored_type(arena, value->type));
  MR_PUSH(arena, &state->results, value);
  return (mr_checked_value){.result = state->results.count - 1};
}

// As custom calls the checks have fixed tolerances, and the second rule.
static bool read_tolerance(const mr_op *op, mr_expectation *expectation) {
  const char *name = check_name(op) + strlen("check.");
  bool is_call = op->opcode == MR_OP_CUSTOM_CALL;
  mr_tolerance *tolerance = &expectation->tolerance;
  if (strcmp(name, "expect_eq") == 0 || strcmp(name, "expect_eq_const") == 0) return true;
  expectation->has_second_rule = is_call;
  if (strcmp(name, "expect_close") == 0) {
    tolerance->least_ulps = (uint64_t)mr_get_integer(op->attributes, "min_ulp_difference", 0);
    tolerance->most_ulps =
        (uint64_t)mr_get_integer(op->attributes, "max_ulp_difference", is_call ? 3 : 1);
  } else if (strcmp(name, "expect_almost_eq") == 0 || strcmp(name, "expect_almost_eq_const") == 0) {
    tolerance->absolute = mr_get_real(op->attributes, "tolerance", is_call ? 1e-3 : 1e-4);
  } else {
    tolerance->absolute = 1e-4;
    return strcmp(name, "eq") == 0;
  }
  return true;
}

static mr_status take_check(extractor *state, mr_op *op) {
  mr_arena *arena = state->module->arena;
  mr_expectation expectation = {mr_location_text(arena, op->location)};
  if (!read_tolerance(op, &expectation)) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "there is no check named %s", check_name(op));
  }
  const mr_attribute *stated = mr_get(op->attributes, "value");
  bool is_sound =
      op->operand_count == (stated ? 1 : 2) && (!stated || stated->kind == MR_ATTRIBUTE_DENSE);
  for (int i = 0; i < op->operand_count; i++)
    is_sound &= op->operands[i]->type->kind == MR_TYPE_TENSOR;
  if (!is_sound || op->result_count > 1) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected two tensors to compare");
  }
  // Some files give the expected value first.
  int actual = !stated && mr_value_constant(op->operands[0]) && !mr_value_constant(op->operands[1]);
  expectation.actual = add_result(state, op->operands[actual]);
  expectation.expected.constant = stated ? stated : mr_value_constant(op->operands[!actual]);
  if (!expectation.expected.constant)
    expectation.expected = add_result(state, op->operands[!actual]);
  MR_PUSH(arena, &state->program->expectations, expectation);
  mr_builder builder = mr_builder_before(state->module, op);
  mr_value *passed =
      op->result_count ? mr_build_integer(&builder, MR_BOOL, MR_NO_INTEGERS, 1) : NULL;
  mr_op_replace(op, &passed);
  return MR_OK;
}

// A test without checks still has to run, so it keeps the tensors that it returns.
static void return_results(extractor *state) {
  mr_op *terminator = state->test->body->last;
  for (int i = 0; !state->program->expectations.count && i < terminator->operand_count; i++) {
    if (terminator->operands[i]->type->kind == MR_TYPE_TENSOR)
      add_result(state, terminator->operands[i]);
  }
  mr_op_set_operands(state->module, terminator, state->results.count, state->results.items);
  state->test->results.count = 0;
  for (int i = 0; i < state->results.count; i++) {
    mr_function_add_result(state->module, state->test, state->results.items[i]->type, NULL);
  }
}

static bool decides_shape(const mr_op *op, int operand) {
  switch (op->opcode) {
    case MR_OP_DYNAMIC_IOTA:
      return true;
    case MR_OP_DYNAMIC_BROADCAST_IN_DIM:
    case MR_OP_DYNAMIC_RESHAPE:
    case MR_OP_REAL_DYNAMIC_SLICE:
    case MR_OP_SET_DIMENSION_SIZE:
      return operand >= 1;
    case MR_OP_DYNAMIC_CONV:
    case MR_OP_DYNAMIC_GATHER:
    case MR_OP_DYNAMIC_PAD:
    case MR_OP_RNG:
      return operand >= 2;
    case MR_OP_CUSTOM_CALL:
      return strncmp(check_name(op), "stablehlo.dynamic_", strlen("stablehlo.dynamic_")) == 0
                 ? operand > 0 && mr_is_integer(op->operands[operand]->type->element)
                 : strcmp(check_name(op), "shape_assertion") == 0;
    default:
      return false;
  }
}

static void mark_shape_inputs(const mr_block *block, bool *feeds_shape) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; i < op->region_count; i++) mark_shape_inputs(op->regions[i], feeds_shape);
    bool is_needed = false;
    for (int i = 0; i < op->result_count; i++) is_needed |= feeds_shape[op->results[i]->id];
    is_needed &= op->opcode != MR_OP_GET_DIMENSION_SIZE;
    for (int i = 0; i < op->operand_count; i++) {
      feeds_shape[op->operands[i]->id] |= is_needed || decides_shape(op, i);
    }
  }
}

// A constant of equal elements stays, as an initial value or a factor would in a real program,
// unless an op could then be folded.
static bool is_input(const mr_op *constant) {
  const mr_value *value = constant->results[0];
  if (!mr_value_constant(value)->is_splat) return value->uses;
  MR_FOR_EACH_USE (use, value) {
    bool could_fold = use->op->block == constant->block;
    for (int i = 0; i < use->op->operand_count; i++) {
      could_fold &= mr_value_constant(use->op->operands[i]) != NULL;
    }
    if (could_fold) return true;
  }
  return false;
}

static void lift_constant(extractor *state, mr_op *op) {
  mr_module *module = state->module;
  const mr_type *type = op->results[0]->type;
  mr_attribute *data =
      mr_arena_copy(module->arena, mr_value_constant(op->results[0]), sizeof *data);
  data->type = stored_type(module->arena, type);
  MR_PUSH(module->arena, &state->program->arguments, data);
  mr_value *argument = mr_function_add_argument(module, state->test, data->type, NULL);
  argument = reinterpret(module, op, argument, type);
  mr_op_replace(op, &argument);
}

static void lift_constants(extractor *state) {
  bool *feeds_shape = MR_NEW_ARRAY(state->module->arena, bool, state->module->value_count);
  mark_shape_inputs(state->test->body, feeds_shape);
  // Those of unequal elements go first, and spare the others that they are used with.
  for (int takes_splats = 0; takes_splats < 2; takes_splats++) {
    MR_FOR_EACH_OP (op, state->test->body) {
      if (op->opcode != MR_OP_CONSTANT || feeds_shape[op->results[0]->id]) continue;
      if (mr_value_constant(op->results[0])->is_splat && !takes_splats) continue;
      if (is_input(op)) lift_constant(state, op);
    }
  }
}

mr_status mr_extract_test(mr_module *module, mr_function *test, mr_test_program *out_program) {
  *out_program = (mr_test_program){0};
  extractor state = {module, test, out_program};
  MR_TRY(inline_calls(module, test));
  MR_FOR_EACH_OP (op, test->body) {
    if (mr_is_check(op)) MR_TRY(take_check(&state, op));
  }
  return_results(&state);
  lift_constants(&state);
  for (int i = 0; i < module->functions.count; i++) {
    module->functions.items[i]->is_public = module->functions.items[i] == test;
  }
  return MR_OK;
}
