#include "eval/eval.h"

#include "eval/ops/ops.h"

enum {
  DEEPEST_NESTING = 1000,
  FOLDING_ITERATIONS = 100000,  // Loop iterations, so that compiling an endless loop ends.
};

typedef struct preparer {
  mr_evaluation evaluation;
  const mr_module *module;
  bool is_folding;
  int depth;
  mr_map tensors;   // By value.
  mr_map routines;  // By function.
} preparer;

static mr_status prepare_block(preparer *state, const mr_block *block, const mr_routine **out);

static mr_step_function find_step_function(const mr_op *op) {
  static mr_step_function (*const families[])(const mr_op *) = {
      mr_elementwise_step, mr_movement_step,  mr_indexing_step,  mr_reduction_step,
      mr_sorting_step,     mr_product_step,   mr_numerical_step, mr_random_step,
      mr_control_step,     mr_batch_norm_step};
  for (size_t i = 0; i < MR_COUNT_OF(families); i++) {
    mr_step_function function = families[i](op);
    if (function) return function;
  }
  return NULL;
}

static bool is_evaluable(const mr_type *type) {
  for (int i = 0; i < type->member_count; i++) {
    if (!is_evaluable(type->members[i])) return false;
  }
  if (type->kind == MR_TYPE_TOKEN || type->kind == MR_TYPE_TUPLE) return true;
  return type->kind == MR_TYPE_TENSOR && mr_type_is_static(type);
}

static mr_status define_values(preparer *state, int count, mr_value *const *values,
                               mr_tensor **out_tensors) {
  mr_arena *arena = state->evaluation.arena;
  mr_tensor *tensors = MR_NEW_ARRAY(arena, mr_tensor, count);
  for (int i = 0; i < count; i++) {
    if (!is_evaluable(values[i]->type)) {
      return mr_status_create(MR_UNIMPLEMENTED, "the evaluator needs static shapes, but found %s",
                              mr_type_text(arena, values[i]->type));
    }
    const mr_attribute *constant = mr_value_constant(values[i]);
    if (constant && !constant->is_splat) {
      tensors[i] = mr_tensor_view(values[i]->type, constant->data);
    } else {
      tensors[i] = mr_tensor_create(arena, values[i]->type);
      if (constant) mr_dense_expand(constant, tensors[i].data);
    }
    mr_map_put(arena, &state->tensors, values[i], &tensors[i]);
  }
  *out_tensors = tensors;
  return MR_OK;
}

static mr_status find_operands(preparer *state, const mr_op *op, mr_tensor **out_tensors) {
  *out_tensors = MR_NEW_ARRAY(state->evaluation.arena, mr_tensor, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    mr_tensor *tensor = mr_map_get(&state->tensors, op->operands[i]);
    if (!tensor && mr_value_constant(op->operands[i])) {
      MR_TRY(define_values(state, 1, &op->operands[i], &tensor));
    }
    if (!tensor) return mr_op_error(op, MR_UNIMPLEMENTED, "it uses a value that is not known");
    (*out_tensors)[i] = *tensor;
  }
  return MR_OK;
}

static mr_status prepare_function(preparer *state, const mr_function *function,
                                  const mr_routine **out_routine) {
  *out_routine = mr_map_get(&state->routines, function);
  if (*out_routine) return MR_OK;
  if (!function->body->last) {
    return mr_status_create(MR_UNIMPLEMENTED, "@%s has no body", function->name);
  }
  MR_TRY(prepare_block(state, function->body, out_routine));
  mr_map_put(state->evaluation.arena, &state->routines, function, *out_routine);
  return MR_OK;
}

static mr_status prepare_regions(preparer *state, mr_step *step) {
  const mr_op *op = step->op;
  step->regions = MR_NEW_ARRAY(state->evaluation.arena, const mr_routine *, op->region_count + 1);
  if (op->opcode == MR_OP_CALL || op->opcode == MR_OP_COMPOSITE) {
    const char *attribute = op->opcode == MR_OP_CALL ? "callee" : "decomposition";
    const char *name = mr_get_text(op->attributes, attribute, "");
    return prepare_function(state, mr_module_find_function(state->module, name), step->regions);
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_TRY(prepare_block(state, op->regions[i], &step->regions[i]));
  }
  return MR_OK;
}

// Arithmetic on quantized tensors is done on the floats that they stand for. Ops with regions
// convert each element as they hand it over.
static bool works_on_expressed_values(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_CONVERT:
    case MR_OP_UNIFORM_QUANTIZE:
    case MR_OP_UNIFORM_DEQUANTIZE:
      return false;
    case MR_OP_IOTA:
    case MR_OP_DYNAMIC_IOTA:
      return true;
    default:
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) || mr_product_step(op) ||
             mr_numerical_step(op) || mr_batch_norm_step(op);
  }
}

// Gives float stand-ins for the quantized ones among `tensors`.
static mr_tensor *expressed_tensors(mr_arena *arena, int count, const mr_tensor *tensors) {
  mr_tensor *expressed = mr_arena_copy(arena, tensors, (size_t)count * sizeof *tensors);
  for (int i = 0; i < count; i++) {
    const mr_type *type = tensors[i].type;
    if (!type->quantization) continue;
    type = mr_type_with_element(arena, type, type->quantization->expressed);
    expressed[i] = mr_tensor_create(arena, type);
  }
  return expressed;
}

static void add_conversions(mr_routine *routine, const mr_op *op, int count, const mr_tensor *from,
                            const mr_tensor *to) {
  for (int i = 0; i < count; i++) {
    if (from[i].type == to[i].type) continue;
    mr_step step = {mr_evaluate_conversion, routine->evaluation, op, &from[i], &to[i]};
    MR_PUSH(routine->evaluation->arena, &routine->steps, step);
  }
}

static mr_status prepare_op(preparer *state, mr_routine *routine, const mr_op *op) {
  mr_arena *arena = state->evaluation.arena;
  mr_tensor *in = NULL;
  mr_tensor *out = NULL;
  if (op->opcode == MR_OP_CONSTANT) return define_values(state, 1, op->results, &out);
  mr_step step = {find_step_function(op), &state->evaluation, op};
  if (!step.run) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "the evaluator cannot run %s",
                       mr_get_text(op->attributes, "call_target_name", "this op"));
  }
  if (state->is_folding && mr_opcode_has_trait(op->opcode, MR_SIDE_EFFECT | MR_DEVICE_DEPENDENT)) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "its result is not known before the program runs");
  }
  MR_TRY(find_operands(state, op, &in));
  MR_TRY(define_values(state, op->result_count, op->results, &out));
  MR_TRY(prepare_regions(state, &step));
  bool expresses = works_on_expressed_values(op);
  step.in = expresses ? expressed_tensors(arena, op->operand_count, in) : in;
  step.out = expresses ? expressed_tensors(arena, op->result_count, out) : out;
  add_conversions(routine, op, op->operand_count, in, step.in);
  MR_PUSH(arena, &routine->steps, step);
  add_conversions(routine, op, op->result_count, step.out, out);
  return MR_OK;
}

static mr_status prepare_block(preparer *state, const mr_block *block, const mr_routine **out) {
  if (++state->depth > DEEPEST_NESTING) {
    return mr_status_create(MR_UNIMPLEMENTED, "calls are recursive or nested too deeply");
  }
  mr_routine *routine = MR_NEW(state->evaluation.arena, mr_routine);
  routine->evaluation = &state->evaluation;
  routine->block = block;
  MR_TRY(define_values(state, block->arguments.count, block->arguments.items, &routine->arguments));
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    MR_TRY(prepare_op(state, routine, op));
  }
  state->depth--;
  *out = routine;
  return find_operands(state, block->last, &routine->results);
}

static mr_status load_inputs(mr_arena *arena, int count, const mr_attribute *const *inputs,
                             const mr_tensor *tensors) {
  for (int i = 0; i < count; i++) {
    const mr_type *type = tensors[i].type;
    if (type->kind == MR_TYPE_TOKEN) continue;
    if (inputs[i]->kind != MR_ATTRIBUTE_DENSE || inputs[i]->type->element != type->element ||
        !mr_integers_equal(inputs[i]->type->shape, type->shape)) {
      return mr_status_create(MR_INVALID_ARGUMENT, "expected input %d to be a dense %s", i,
                              mr_type_text(arena, type));
    }
    mr_dense_expand(inputs[i], tensors[i].data);
  }
  return MR_OK;
}

static mr_status store_results(mr_arena *arena, int count, const mr_tensor *tensors,
                               const mr_attribute **out_results) {
  for (int i = 0; i < count; i++) {
    const mr_tensor *tensor = &tensors[i];
    if (tensor->type->kind == MR_TYPE_TUPLE) {
      return mr_status_create(MR_UNIMPLEMENTED, "result %d is a tuple, which is no constant", i);
    }
    // Looking first keeps a large tensor of equal elements from taking up room.
    const mr_attribute *dense = mr_dense_attribute(arena, tensor->type, tensor->data);
    const void *data = mr_arena_copy(arena, dense->data, dense->size);
    out_results[i] = dense->is_splat ? mr_splat_attribute(arena, tensor->type, data)
                                     : mr_dense_attribute(arena, tensor->type, data);
  }
  return MR_OK;
}

static mr_status run_function(preparer *state, mr_arena *arena, const mr_function *function,
                              const mr_attribute *const *arguments,
                              const mr_attribute **out_results) {
  const mr_routine *routine = NULL;
  MR_TRY(prepare_function(state, function, &routine));
  int argument_count = function->body->arguments.count;
  MR_TRY(load_inputs(state->evaluation.arena, argument_count, arguments, routine->arguments));
  mr_routine_run(routine);
  MR_TRY(state->evaluation.status);
  return store_results(arena, function->results.count, routine->results, out_results);
}

mr_status mr_evaluate_function(mr_arena *arena, const mr_module *module,
                               const mr_function *function, const mr_attribute *const *arguments,
                               const mr_attribute **out_results) {
  preparer state = {{mr_arena_create_child(arena), .iterations_left = INT64_MAX}, module};
  mr_status status = run_function(&state, arena, function, arguments, out_results);
  mr_arena_destroy(state.evaluation.arena);
  return status;
}

static mr_status run_op(preparer *state, mr_arena *arena, const mr_op *op,
                        const mr_attribute *const *operands, const mr_attribute **out_results) {
  mr_arena *scratch = state->evaluation.arena;
  mr_tensor *inputs = MR_NEW_ARRAY(scratch, mr_tensor, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    const mr_type *type = op->operands[i]->type;
    if (!is_evaluable(type)) type = operands[i]->type;
    inputs[i] = mr_tensor_create(scratch, type);
    mr_map_put(scratch, &state->tensors, op->operands[i], &inputs[i]);
  }
  MR_TRY(load_inputs(scratch, op->operand_count, operands, inputs));
  mr_routine routine = {&state->evaluation};
  MR_TRY(prepare_op(state, &routine, op));
  mr_routine_run(&routine);
  MR_TRY(state->evaluation.status);
  for (int i = 0; i < op->result_count; i++) {
    MR_TRY(store_results(arena, 1, mr_map_get(&state->tensors, op->results[i]), &out_results[i]));
  }
  return MR_OK;
}

mr_status mr_evaluate_op(mr_arena *arena, const mr_module *module, const mr_op *op,
                         const mr_attribute *const *operands, const mr_attribute **out_results) {
  preparer state = {{mr_arena_create_child(arena), .iterations_left = FOLDING_ITERATIONS}, module};
  state.is_folding = true;
  mr_status status = run_op(&state, arena, op, operands, out_results);
  mr_arena_destroy(state.evaluation.arena);
  return status;
}
