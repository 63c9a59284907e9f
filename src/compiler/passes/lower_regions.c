// Expands map and chlo.scan, and turns the branches inside scalar regions into selects.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/geometry.h"

static bool is_in_scalar_region(const mr_op *op) {
  const mr_op *owner = op->block->parent;
  while (owner && owner->opcode == MR_OP_CASE) owner = owner->block->parent;
  return owner && mr_op_has_scalar_regions(owner);
}

// Every branch will run, so none may have an effect or a loop that might not end.
static mr_status lower_scalar_case(const mr_builder *builder, mr_op *op) {
  if (!is_in_scalar_region(op) || !mr_op_is_plain(op) || !mr_op_is_pure(op)) return MR_OK;
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (mr_op_is_control_flow(inner)) return MR_OK;
    }
  }
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, 2 * op->result_count);
  mr_value **candidates = results + op->result_count;
  mr_value *index = op->operands[0];
  mr_build_inlined(builder, op->regions[op->region_count - 1], NULL, results);
  for (int i = 0; i < op->region_count - 1; i++) {
    mr_build_inlined(builder, op->regions[i], NULL, candidates);
    mr_value *is_taken = mr_build_compare(builder, "EQ", index, mr_build_like(builder, index, i));
    for (int j = 0; j < op->result_count; j++) {
      results[j] = mr_build_select(builder, is_taken, candidates[j], results[j]);
    }
  }
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_value *map_in_loop(const mr_builder *builder, const mr_op *op) {
  const mr_type *type = op->results[0]->type;
  mr_integers flat_shape = MR_INTEGERS(mr_type_element_count(type));
  if (flat_shape.items[0] == 0) return mr_build_zeros(builder, type);
  mr_value *output = mr_build_real(builder, type->element, flat_shape, 0);
  mr_builder body;
  mr_op *loop = mr_build_counted_loop(builder, flat_shape.items[0], 1, &output, &body);
  mr_value **carries = body.block->arguments.items;
  mr_value **arguments = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *flat = mr_build_reshape(&body, op->operands[i], flat_shape);
    arguments[i] = mr_build_slice_at(&body, flat, 0, carries[0]);
  }
  mr_value *element = NULL;
  mr_build_inlined(&body, op->regions[0], arguments, &element);
  output = mr_build_update_at(&body, carries[1], 0, carries[0], element);
  mr_finish_counted_loop(&body, &output);
  return mr_build_reshape(builder, loop->results[1], type->shape);
}

static mr_status lower_map(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  if (!mr_region_is_elementwise(op->regions[0]))
    return mr_replace_with(op, map_in_loop(builder, op));
  mr_value *result = NULL;
  mr_build_mapped(builder, op->regions[0], mr_shape(op->results[0]), op->operands, &result);
  return mr_replace_with(op, result);
}

// The body takes slices of the inputs and the carries, and gives slices of the outputs and the next
// carries.
static mr_status lower_scan(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  mr_arena *arena = builder->module->arena;
  int input_count = mr_op_scan_input_count(op);
  int output_count = op->result_count - (op->operand_count - input_count);
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  int64_t length = mr_dimension(input_count ? op->operands[0] : op->results[0], axis);
  mr_value **values = MR_NEW_ARRAY(arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    values[i] = i < output_count ? mr_build_zeros(builder, op->results[i]->type)
                                 : op->operands[input_count + i - output_count];
  }
  if (length == 0) {
    mr_op_replace(op, values);
    return MR_OK;
  }
  mr_builder body;
  mr_op *loop = mr_build_counted_loop(builder, length, op->result_count, values, &body);
  mr_value *position = body.block->arguments.items[0];
  mr_value **carries = body.block->arguments.items + 1;
  if (mr_get_integer(op->attributes, "is_reverse", false)) {
    mr_value *last = mr_build_integer(&body, MR_I64, MR_NO_INTEGERS, length - 1);
    position = mr_build_binary(&body, MR_OP_SUBTRACT, last, position);
  }
  mr_value **arguments = MR_NEW_ARRAY(arena, mr_value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    arguments[i] = i < input_count ? mr_build_slice_at(&body, op->operands[i], axis, position)
                                   : carries[output_count + i - input_count];
  }
  mr_build_inlined(&body, op->regions[0], arguments, values);
  for (int i = 0; i < output_count; i++) {
    values[i] = mr_build_update_at(&body, carries[i], axis, position, values[i]);
  }
  mr_finish_counted_loop(&body, values);
  mr_op_replace(op, loop->results + 1);
  return MR_OK;
}

static const mr_rule rules[] = {
    {"scalar-case", MR_OP_CASE, lower_scalar_case},
    {"map", MR_OP_MAP, lower_map},
    {"scan", MR_OP_CHLO_SCAN, lower_scan},
};

mr_status mr_lower_regions(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
