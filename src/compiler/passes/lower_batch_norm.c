// Batch normalisation, as reductions and elementwise ops in the order of the specification.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

typedef struct norm {
  const mr_builder *builder;
  const mr_op *op;
  int64_t feature_axis;
} norm;

static norm norm_of(const mr_builder *builder, const mr_op *op) {
  return (norm){builder, op, mr_get_integer(op->attributes, "feature_index", 0)};
}

// Either operand may have one element a feature, and is then spread over the batch.
static mr_value *apply(const norm *norm, mr_opcode opcode, mr_value *left, mr_value *right) {
  mr_integers axes = MR_INTEGERS(norm->feature_axis);
  if (mr_rank(left) < mr_rank(right)) {
    left = mr_build_broadcast(norm->builder, left, mr_shape(right), axes);
  } else if (mr_rank(right) < mr_rank(left)) {
    right = mr_build_broadcast(norm->builder, right, mr_shape(left), axes);
  }
  return mr_build_binary(norm->builder, opcode, left, right);
}

static mr_value *sum(const norm *norm, mr_value *value) {
  mr_axes axes = mr_other_axes(mr_rank(value), MR_INTEGERS(norm->feature_axis), MR_NO_INTEGERS);
  mr_value *zero = mr_build_real(norm->builder, value->type->element, MR_NO_INTEGERS, 0);
  return mr_build_reduce(norm->builder, MR_OP_ADD, value, zero, mr_axes_list(&axes));
}

static mr_value *batch_size(const norm *norm) {
  const mr_value *scale = norm->op->operands[1];
  int64_t size = mr_element_count(norm->op->operands[0]) / mr_max(mr_element_count(scale), 1);
  return mr_build_like(norm->builder, scale, (double)size);
}

static mr_value *plus_epsilon(const norm *norm, mr_value *variance) {
  double epsilon = mr_get_real(norm->op->attributes, "epsilon", 0);
  return apply(norm, MR_OP_ADD, variance, mr_build_like(norm->builder, variance, epsilon));
}

static mr_value *normalize(const norm *norm, mr_value *centered, mr_value *variance) {
  mr_value *deviation = mr_build_unary(norm->builder, MR_OP_SQRT, plus_epsilon(norm, variance));
  mr_value *normalized = apply(norm, MR_OP_DIVIDE, centered, deviation);
  mr_value *scaled = apply(norm, MR_OP_MULTIPLY, norm->op->operands[1], normalized);
  return apply(norm, MR_OP_ADD, scaled, norm->op->operands[2]);
}

static mr_status lower_inference(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  norm norm = norm_of(builder, op);
  mr_value *centered = apply(&norm, MR_OP_SUBTRACT, op->operands[0], op->operands[3]);
  return mr_replace_with(op, normalize(&norm, centered, op->operands[4]));
}

static mr_status lower_training(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  norm norm = norm_of(builder, op);
  mr_value *size = batch_size(&norm);
  mr_value *mean = apply(&norm, MR_OP_DIVIDE, sum(&norm, op->operands[0]), size);
  mr_value *centered = apply(&norm, MR_OP_SUBTRACT, op->operands[0], mean);
  mr_value *squares = apply(&norm, MR_OP_MULTIPLY, centered, centered);
  mr_value *variance = apply(&norm, MR_OP_DIVIDE, sum(&norm, squares), size);
  mr_op_replace(op, (mr_value *[]){normalize(&norm, centered, variance), mean, variance});
  return MR_OK;
}

static mr_status lower_gradient(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  norm norm = norm_of(builder, op);
  mr_value *gradient = op->operands[4];
  mr_value *size = batch_size(&norm);
  mr_value *centered = apply(&norm, MR_OP_SUBTRACT, op->operands[0], op->operands[2]);
  mr_value *variance = plus_epsilon(&norm, op->operands[3]);
  mr_value *deviation = mr_build_unary(builder, MR_OP_SQRT, variance);
  mr_value *total = sum(&norm, gradient);
  mr_value *covariance = sum(&norm, apply(&norm, MR_OP_MULTIPLY, gradient, centered));

  mr_value *through_variance = apply(&norm, MR_OP_MULTIPLY, covariance, centered);
  through_variance = apply(&norm, MR_OP_DIVIDE, through_variance, variance);
  mr_value *flow = apply(&norm, MR_OP_MULTIPLY, gradient, size);
  flow = apply(&norm, MR_OP_SUBTRACT, flow, total);
  flow = apply(&norm, MR_OP_SUBTRACT, flow, through_variance);
  mr_value *factor = apply(&norm, MR_OP_DIVIDE, op->operands[1], deviation);
  factor = apply(&norm, MR_OP_DIVIDE, factor, size);
  mr_value *for_operand = apply(&norm, MR_OP_MULTIPLY, factor, flow);
  mr_value *for_scale = apply(&norm, MR_OP_DIVIDE, covariance, deviation);
  mr_op_replace(op, (mr_value *[]){for_operand, for_scale, total});
  return MR_OK;
}

static const mr_rule rules[] = {
    {"inference", MR_OP_BATCH_NORM_INFERENCE, lower_inference},
    {"training", MR_OP_BATCH_NORM_TRAINING, lower_training},
    {"gradient", MR_OP_BATCH_NORM_GRAD, lower_gradient},
};

mr_status mr_lower_batch_norm(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
