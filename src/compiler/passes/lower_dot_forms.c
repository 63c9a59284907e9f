// Brings products to one form: both operands of one type, no algorithm and no ragged axis.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static bool is_higher(mr_element_type a, mr_element_type b) {
  int kind_a = mr_is_complex(a) ? 2 : mr_is_float(a);
  int kind_b = mr_is_complex(b) ? 2 : mr_is_float(b);
  return kind_a != kind_b ? kind_a > kind_b : mr_traits(a)->bits > mr_traits(b)->bits;
}

// A type that holds both operands, and in which the result loses nothing.
static mr_element_type common_type(mr_element_type left, mr_element_type right,
                                   mr_element_type result) {
  mr_element_type type = result;
  if (is_higher(left, type)) type = left;
  if (is_higher(right, type)) type = right;
  return mr_is_float(type) && mr_traits(type)->bits < 32 ? MR_F32 : type;
}

// An algorithm names the least precision that will do, so the operands' own is enough for the
// products. Only a wider accumulator has to be honoured.
static mr_status lower_types(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  const mr_type *type = op->results[0]->type;
  mr_element_type left = op->operands[0]->type->element;
  mr_element_type right = op->operands[1]->type->element;
  const mr_attribute *algorithm = mr_get(op->attributes, "algorithm");
  const mr_attribute *accumulator = mr_get(algorithm, "accumulation_type");
  if (algorithm) mr_op_set_attribute(builder->module, op, "algorithm", NULL);
  bool needs_f64 = accumulator && accumulator->type && accumulator->type->element == MR_F64 &&
                   mr_is_float(type->element) && type->element != MR_F64;
  if (left == right && !needs_f64 && !is_higher(left, type->element)) return MR_OK;

  mr_element_type working = needs_f64 ? MR_F64 : common_type(left, right, type->element);
  mr_value *operands[2];
  for (int i = 0; i < 2; i++) operands[i] = mr_build_convert(builder, op->operands[i], working);
  mr_value *product = mr_build_similar(builder, op, operands, type->shape);
  product->type = mr_type_with_element(builder->module->arena, type, working);
  return mr_replace_with(op, mr_build_convert(builder, product, type->element));
}

typedef struct ragged {
  mr_builder body;
  mr_value *start;  // Of the current group, with the shape of the group sizes less their last axis.
  mr_value *limit;
} ragged;

// Keeps `value` where the index along `axis` is in the group. The bounds lie on `bound_axes`.
static mr_value *mask_group(const ragged *ragged, mr_value *value, mr_value *otherwise,
                            int64_t axis, mr_integers bound_axes) {
  const mr_builder *body = &ragged->body;
  mr_integers shape = mr_shape(value);
  bound_axes.count = mr_rank(ragged->start);
  mr_value *index = mr_build_iota(body, MR_I64, shape, (int)axis);
  mr_value *is_after = mr_build_compare(body, "GE", index,
                                        mr_build_broadcast(body, ragged->start, shape, bound_axes));
  mr_value *is_before = mr_build_compare(
      body, "LT", index, mr_build_broadcast(body, ragged->limit, shape, bound_axes));
  return mr_build_select(body, mr_build_binary(body, MR_OP_AND, is_after, is_before), value,
                         otherwise);
}

static mr_axes joined(mr_integers first, mr_integers second) {
  mr_axes axes = mr_axes_from(first);
  for (int i = 0; i < second.count; i++) mr_axes_add(&axes, second.items[i]);
  return axes;
}

static mr_axes without_axis(mr_integers axes, int64_t removed) {
  mr_axes shifted = mr_axes_from(axes);
  for (int i = 0; i < shifted.count; i++) shifted.items[i] -= shifted.items[i] > removed;
  return shifted;
}

// Each group of rows has its own right operand.
static mr_value *step_over_rows(const ragged *ragged, const mr_op *op, mr_dot_axes axes,
                                int64_t ragged_axis, int64_t group_axis) {
  mr_value **carries = ragged->body.block->arguments.items;
  mr_value *left = op->operands[0];
  mr_value *right = mr_build_slice_at(&ragged->body, op->operands[1], (int)group_axis, carries[0]);
  mr_axes batch = without_axis(axes.right_batch, group_axis);
  mr_axes contracting = without_axis(axes.right_contracting, group_axis);
  axes.right_batch = mr_axes_list(&batch);
  axes.right_contracting = mr_axes_list(&contracting);
  mr_value *product = mr_build_dot(&ragged->body, left, right, axes, carries[1]->type->element);
  mr_axes free_axes = mr_other_axes(mr_rank(left), axes.left_batch, axes.left_contracting);
  mr_axes leading = mr_other_axes(mr_rank(product), MR_NO_INTEGERS, MR_NO_INTEGERS);
  return mask_group(ragged, product, carries[1],
                    batch.count + mr_integers_find(mr_axes_list(&free_axes), ragged_axis),
                    mr_axes_list(&leading));
}

// Each group of the contracted axis gives its own result.
static mr_value *step_over_contraction(const ragged *ragged, const mr_op *op, mr_dot_axes axes,
                                       int64_t ragged_axis) {
  const mr_builder *body = &ragged->body;
  mr_value **carries = body->block->arguments.items;
  mr_axes orders[] = {joined(axes.left_batch, axes.left_contracting),
                      joined(axes.right_batch, axes.right_contracting)};
  int position = mr_integers_find(mr_axes_list(&orders[0]), ragged_axis);
  mr_value *masked[2];
  for (int i = 0; i < 2; i++) {
    masked[i] = mask_group(ragged, op->operands[i], mr_build_like(body, op->operands[i], 0),
                           orders[i].items[position], mr_axes_list(&orders[i]));
  }
  mr_value *product = mr_build_dot(body, masked[0], masked[1], axes, carries[1]->type->element);
  return mr_build_update_at(body, carries[1], 0, carries[0], product);
}

static mr_status lower_ragged(const mr_builder *builder, mr_op *op) {
  const mr_attribute *numbers = mr_get(op->attributes, "ragged_dot_dimension_numbers");
  mr_integers ragged_axes = mr_get_integers(numbers, "lhs_ragged_dimensions");
  mr_integers group_axes = mr_get_integers(numbers, "rhs_group_dimensions");
  if (!mr_op_is_plain(op) || ragged_axes.count != 1) return MR_OK;
  mr_dot_axes axes = mr_dot_axes_from(numbers);
  const mr_type *type = op->results[0]->type;
  int64_t axis = ragged_axes.items[0];
  if (mr_integers_contain(axes.left_batch, axis)) {
    return mr_replace_with(
        op, mr_build_dot(builder, op->operands[0], op->operands[1], axes, type->element));
  }
  mr_value *sizes = mr_build_convert(builder, op->operands[2], MR_I64);
  int last = mr_rank(sizes) - 1;
  mr_value *carries[] = {
      mr_build_zeros(builder, type),
      mr_build_integer(builder, MR_I64, (mr_integers){mr_shape(sizes).items, last}, 0)};
  if (mr_dimension(sizes, last) == 0) return mr_replace_with(op, carries[0]);

  ragged ragged;
  mr_op *loop = mr_build_counted_loop(builder, mr_dimension(sizes, last), 2, carries, &ragged.body);
  mr_value **arguments = ragged.body.block->arguments.items;
  ragged.start = arguments[2];
  ragged.limit = mr_build_binary(&ragged.body, MR_OP_ADD, ragged.start,
                                 mr_build_slice_at(&ragged.body, sizes, last, arguments[0]));
  carries[0] = group_axes.count ? step_over_rows(&ragged, op, axes, axis, group_axes.items[0])
                                : step_over_contraction(&ragged, op, axes, axis);
  carries[1] = ragged.limit;
  mr_finish_counted_loop(&ragged.body, carries);
  return mr_replace_with(op, loop->results[1]);
}

static const mr_rule rules[] = {
    {"dot-types", MR_OP_DOT_GENERAL, lower_types},
    {"convolution-types", MR_OP_CONVOLUTION, lower_types},
    {"ragged-dot", MR_OP_RAGGED_DOT, lower_ragged},
};

mr_status mr_lower_dot_forms(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
