// Quantized types. An op that computes on them does so on the expressed values, and quantizes its
// results; one that only moves elements moves the stored integers.
#include "compiler/passes/build.h"
#include "compiler/passes/transforms.h"

static const mr_quantization *quantization_of(const mr_value *value) {
  return value->type->quantization;
}

static bool any_is_quantized(int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (quantization_of(values[i])) return true;
  }
  return false;
}

// The scales or the zero points, spread over a tensor of the quantized type's shape.
static mr_value *build_parameter(const mr_builder *builder, const mr_type *type,
                                 mr_element_type element, bool is_scale) {
  const mr_quantization *quantization = type->quantization;
  mr_arena *arena = builder->module->arena;
  void *data = mr_arena_allocate(arena, quantization->count, mr_element_type_size(element));
  for (int i = 0; i < quantization->count; i++) {
    double value = is_scale ? quantization->scales[i] : (double)quantization->zero_points[i];
    mr_store_bits(element, data, i, mr_float_encode(element, value));
  }
  const mr_type *list_type = mr_tensor_type(arena, element, MR_INTEGERS(quantization->count));
  mr_value *list = mr_build_constant(builder, mr_dense_attribute(arena, list_type, data));
  if (quantization->dimension < 0) return mr_build_filled(builder, list, type->shape);
  return mr_build_broadcast(builder, list, type->shape, MR_INTEGERS(quantization->dimension));
}

// The zero point is subtracted in a type that holds every stored value exactly.
static mr_value *dequantize(const mr_builder *builder, mr_value *value) {
  const mr_type *type = value->type;
  if (!type->quantization) return value;
  mr_element_type expressed = type->quantization->expressed;
  mr_element_type exact = mr_traits(type->element)->bits <= 16 ? MR_F32 : MR_F64;
  mr_value *steps = mr_build_convert(builder, value, exact);
  steps =
      mr_build_binary(builder, MR_OP_SUBTRACT, steps, build_parameter(builder, type, exact, false));
  steps = mr_build_convert(builder, steps, expressed);
  return mr_build_binary(builder, MR_OP_MULTIPLY, steps,
                         build_parameter(builder, type, expressed, true));
}

// The result keeps the quantized type until every user has read its parameters.
static mr_value *quantize(const mr_builder *builder, mr_value *value, const mr_type *type) {
  const mr_quantization *quantization = type->quantization;
  if (!quantization) return value;
  mr_element_type expressed = quantization->expressed;
  value = mr_build_convert(builder, value, expressed);
  value = mr_build_binary(builder, MR_OP_DIVIDE, value,
                          build_parameter(builder, type, expressed, true));
  value =
      mr_build_binary(builder, MR_OP_ADD, value, build_parameter(builder, type, expressed, false));
  // The bounds of the storage need not be values of the expressed type.
  value = mr_build_convert(builder, value, mr_traits(type->element)->bits <= 16 ? MR_F32 : MR_F64);
  value = mr_build_with_integer(builder, MR_OP_MAXIMUM, value, quantization->storage_min);
  value = mr_build_with_integer(builder, MR_OP_MINIMUM, value, quantization->storage_max);
  value = mr_build_unary(builder, MR_OP_ROUND_NEAREST_EVEN, value);
  value = mr_build_convert(builder, value, type->element);
  value->type = type;
  return value;
}

static bool have_same_scale(const mr_value *a, const mr_value *b) {
  const mr_quantization *first = quantization_of(a);
  const mr_quantization *second = quantization_of(b);
  if (!first || !second || first->dimension >= 0) return true;
  return first->scales[0] == second->scales[0] && first->zero_points[0] == second->zero_points[0];
}

static bool computes(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_BATCH_NORM_GRAD:
    case MR_OP_BATCH_NORM_INFERENCE:
    case MR_OP_BATCH_NORM_TRAINING:
    case MR_OP_CHOLESKY:
    case MR_OP_CONVOLUTION:
    case MR_OP_DOT_GENERAL:
    case MR_OP_IOTA:
    case MR_OP_TRIANGULAR_SOLVE:
      return true;
    default:
      if (!mr_opcode_has_trait(op->opcode, MR_INDEX_MAP)) {
        return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE);
      }
      for (int i = 0; i < op->operand_count; i++) {
        if (!have_same_scale(op->operands[i], op->results[0])) return true;
      }
      return false;
  }
}

// A region may take a wider quantized type than the op's operands have.
static void requantize_for_region(const mr_builder *builder, mr_op *op) {
  bool is_reduction = op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW;
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *operand = op->operands[i];
    int count = op->result_count;
    int position = is_reduction ? i % count : i;
    if (op->opcode == MR_OP_SCATTER && i >= count) position = i - count - 1;
    if (position < 0 || !quantization_of(operand)) continue;
    const mr_value *argument = op->regions[0]->arguments.items[position];
    if (operand->type->element == argument->type->element && have_same_scale(operand, argument)) {
      continue;
    }
    const mr_type *type =
        mr_type_with_shape(builder->module->arena, argument->type, mr_shape(operand));
    mr_op_set_operand(op, i, quantize(builder, dequantize(builder, operand), type));
  }
}

static void compute_on_expressed(const mr_builder *builder, mr_op *op) {
  mr_arena *arena = builder->module->arena;
  mr_value **values = MR_NEW_ARRAY(arena, mr_value *, op->operand_count + op->result_count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, op->result_count);
  for (int i = 0; i < op->operand_count; i++) values[i] = dequantize(builder, op->operands[i]);
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    types[i] = type->quantization ? mr_type_with_element(arena, type, type->quantization->expressed)
                                  : type;
  }
  if (op->opcode != MR_OP_UNIFORM_QUANTIZE && op->opcode != MR_OP_UNIFORM_DEQUANTIZE) {
    mr_op *plain =
        mr_build_op(builder, op->opcode, op->operand_count, values, op->result_count, types);
    plain->attributes = op->attributes;
    if (op->opcode == MR_OP_COMPARE)
      mr_op_set_attribute(builder->module, plain, "compare_type", NULL);
    for (int i = 0; i < op->result_count; i++) values[i] = plain->results[i];
  }
  for (int i = 0; i < op->result_count; i++) {
    values[i] = quantize(builder, values[i], op->results[i]->type);
  }
  mr_op_replace(op, values);
}

static void lower_block(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) lower_block(module, op->regions[i]);
    if (!any_is_quantized(op->operand_count, op->operands) &&
        !any_is_quantized(op->result_count, op->results)) {
      continue;
    }
    mr_builder builder = mr_builder_before(module, op);
    if (op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW ||
        op->opcode == MR_OP_SCATTER) {
      requantize_for_region(&builder, op);
    } else if (computes(op)) {
      compute_on_expressed(&builder, op);
    }
  }
}

static const mr_type *storage_type(mr_arena *arena, const mr_type *type) {
  return type->quantization ? mr_tensor_type(arena, type->element, type->shape) : type;
}

static void strip_block(mr_module *module, mr_block *block) {
  mr_arena *arena = module->arena;
  for (int i = 0; i < block->arguments.count; i++) {
    block->arguments.items[i]->type = storage_type(arena, block->arguments.items[i]->type);
  }
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) strip_block(module, op->regions[i]);
    if (!any_is_quantized(op->result_count, op->results)) continue;
    for (int i = 0; i < op->result_count; i++) {
      op->results[i]->type = storage_type(arena, op->results[i]->type);
    }
    if (op->opcode != MR_OP_CONSTANT) continue;
    mr_attribute *dense = mr_arena_copy(arena, mr_value_constant(op->results[0]), sizeof *dense);
    dense->type = op->results[0]->type;
    mr_op_set_attribute(module, op, "value", dense);
  }
}

mr_status mr_lower_quantized(mr_module *module) {
  for (int i = 0; i < module->functions.count; i++) {
    mr_function *function = module->functions.items[i];
    lower_block(module, function->body);
    strip_block(module, function->body);
    for (int j = 0; j < function->results.count; j++) {
      function->results.items[j].type =
          storage_type(module->arena, function->results.items[j].type);
    }
  }
  return MR_OK;
}
