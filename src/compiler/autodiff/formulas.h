// Short spellings for the arithmetic of derivatives. Where it says so, NULL stands for zero.
#ifndef MESHRUN_COMPILER_AUTODIFF_FORMULAS_H
#define MESHRUN_COMPILER_AUTODIFF_FORMULAS_H

#include "compiler/passes/build.h"

// In these, either side may be NULL.

static inline mr_value *negate(const mr_builder *builder, mr_value *value) {
  return value ? mr_build_unary(builder, MR_OP_NEGATE, value) : NULL;
}

static inline mr_value *add(const mr_builder *builder, mr_value *left, mr_value *right) {
  if (!left || !right) return left ? left : right;
  return mr_build_binary(builder, MR_OP_ADD, left, right);
}

static inline mr_value *subtract(const mr_builder *builder, mr_value *left, mr_value *right) {
  if (!left || !right) return left ? left : negate(builder, right);
  return mr_build_binary(builder, MR_OP_SUBTRACT, left, right);
}

static inline mr_value *multiply(const mr_builder *builder, mr_value *left, mr_value *right) {
  return left && right ? mr_build_binary(builder, MR_OP_MULTIPLY, left, right) : NULL;
}

// In these, `value` may be NULL.

static inline mr_value *divide(const mr_builder *builder, mr_value *value, mr_value *divisor) {
  return value ? mr_build_binary(builder, MR_OP_DIVIDE, value, divisor) : NULL;
}

static inline mr_value *scale(const mr_builder *builder, mr_value *value, double factor) {
  return value ? multiply(builder, value, mr_build_like(builder, value, factor)) : NULL;
}

static inline mr_value *only_where(const mr_builder *builder, mr_value *condition,
                                   mr_value *value) {
  if (!value) return NULL;
  return mr_build_select(builder, condition, value, mr_build_like(builder, value, 0));
}

// In these, nothing may.

static inline mr_value *offset(const mr_builder *builder, mr_value *value, double number) {
  return add(builder, value, mr_build_like(builder, value, number));
}

static inline mr_value *square(const mr_builder *builder, mr_value *value) {
  return multiply(builder, value, value);
}

static inline mr_value *compare_to(const mr_builder *builder, mr_value *value,
                                   const char *direction, double number) {
  return mr_build_compare(builder, direction, value, mr_build_like(builder, value, number));
}

// `value`, with `number` wherever the condition holds.
static inline mr_value *replace_where(const mr_builder *builder, mr_value *condition,
                                      mr_value *value, double number) {
  return mr_build_select(builder, condition, mr_build_like(builder, value, number), value);
}

static inline mr_value *scalar_zero(const mr_builder *builder, const mr_value *model) {
  return mr_build_real(builder, model->type->element, MR_NO_INTEGERS, 0);
}

static inline mr_value *sum_over(const mr_builder *builder, mr_value *value, mr_integers axes) {
  if (axes.count == 0) return value;
  return mr_build_reduce(builder, MR_OP_ADD, value, scalar_zero(builder, value), axes);
}

static inline mr_value *sum_all(const mr_builder *builder, mr_value *value) {
  mr_axes axes = mr_other_axes(mr_rank(value), MR_NO_INTEGERS, MR_NO_INTEGERS);
  return sum_over(builder, value, mr_axes_list(&axes));
}

static inline mr_value *conjugate(const mr_builder *builder, mr_value *value) {
  if (!mr_is_complex(value->type->element)) return value;
  mr_value *real = mr_build_unary(builder, MR_OP_REAL, value);
  mr_value *imaginary = mr_build_unary(builder, MR_OP_IMAG, value);
  return mr_build_binary(builder, MR_OP_COMPLEX, real, negate(builder, imaginary));
}

// A complex value that becomes real loses its imaginary part.
static inline mr_value *convert_like(const mr_builder *builder, mr_value *value,
                                     const mr_value *model) {
  mr_element_type element = model->type->element;
  if (mr_is_complex(value->type->element) && !mr_is_complex(element)) {
    value = mr_build_unary(builder, MR_OP_REAL, value);
  }
  return mr_build_convert(builder, value, element);
}

#endif
