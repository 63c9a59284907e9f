#include "compiler/passes/products/call.h"

#include <string.h>

#include "ir/geometry.h"

mr_element_type mr_kernel_real_type(const mr_op *op) {
  const mr_type *types[] = {op->results[0]->type, op->operands[0]->type, op->operands[1]->type};
  mr_element_type real = MR_F32;
  for (size_t i = 0; i < MR_COUNT_OF(types); i++) {
    const mr_type *type = types[i];
    if (type->quantization || mr_is_complex(type->element) || mr_type_element_count(type) == 0)
      return MR_INVALID_ELEMENT;
    if (type->element == MR_F64) real = MR_F64;
  }
  return mr_is_float(types[0]->element) ? real : MR_INVALID_ELEMENT;
}

bool mr_is_large_convolution(const mr_op *op) {
  enum { LEAST_WORK = 1 << 15 };  // In multiply-adds.
  if (!mr_kernel_real_type(op)) return false;
  const mr_value *weights = op->operands[1];
  int64_t outputs = mr_dimension(weights, mr_op_convolution_layout(op).kernel_output_feature);
  int64_t depth = mr_type_element_count(weights->type) / outputs;
  return mr_type_element_count(op->results[0]->type) >= mr_divide_up(LEAST_WORK, depth);
}

bool mr_asks_for_precision(const mr_op *op) {
  const mr_attribute *config = mr_get(op->attributes, "precision_config");
  for (int i = 0; config && i < config->count; i++) {
    const mr_attribute *precision = config->fields[i].value;
    if (precision->kind == MR_ATTRIBUTE_ENUM && strcmp(precision->text, "DEFAULT") != 0)
      return true;
  }
  return false;
}

mr_contraction mr_unit_contraction(mr_element_type type) {
  const mr_axes unit = {.count = 1, .sizes = {1}};
  return (mr_contraction){.type = type,
                          .b_type = type,
                          .a_batch = unit,
                          .b_batch = unit,
                          .c_batch = unit,
                          .a_rows = unit,
                          .a_depth = unit,
                          .columns = 1};
}

static bool can_merge(const mr_axes *axes, int64_t size, int64_t stride) {
  int64_t last = axes->count - 1;
  return axes->sizes[last] == 1 || axes->strides[last] == size * stride;
}

static bool add_axis(mr_axes *axes, int64_t size, int64_t stride, bool merges) {
  if (size == 1) return true;
  if (!merges) {
    if (axes->count == MR_MAX_AXES) return false;
    axes->sizes[axes->count++] = 1;
  }
  axes->sizes[axes->count - 1] *= size;
  axes->strides[axes->count - 1] = stride;
  return true;
}

bool mr_append_axis(mr_axes *axes, int64_t size, int64_t stride) {
  return add_axis(axes, size, stride, can_merge(axes, size, stride));
}

bool mr_append_batch(mr_contraction *shape, int64_t size, int64_t a_stride, int64_t b_stride,
                     int64_t c_stride) {
  bool merges = can_merge(&shape->a_batch, size, a_stride) &&
                can_merge(&shape->b_batch, size, b_stride) &&
                can_merge(&shape->c_batch, size, c_stride);
  return add_axis(&shape->a_batch, size, a_stride, merges) &&
         add_axis(&shape->b_batch, size, b_stride, merges) &&
         add_axis(&shape->c_batch, size, c_stride, merges);
}

mr_value *mr_build_product_call(const mr_builder *builder, const char *kernel, mr_bytes parameters,
                                int operand_count, mr_value *const *operands, const mr_type *type,
                                int64_t epilogue_columns) {
  mr_op *call =
      mr_build_kernel_call(builder, kernel, parameters, operand_count, operands, 1, &type);
  if (epilogue_columns > 0)
    mr_op_set_attribute(builder->module, call, "epilogue_columns",
                        mr_integer_attribute(builder->module->arena, MR_I64, epilogue_columns));
  return call->results[0];
}

static mr_value *dynamic_offset(const mr_builder *builder, const mr_view *view) {
  if (view->dynamic_offset) return view->dynamic_offset;
  return mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, 0);
}

static mr_value *build_call(const mr_builder *builder, mr_contraction shape, const mr_view *a,
                            const mr_view *b, mr_integers result_shape, bool takes_epilogue) {
  shape.b_type = b->base->type->element;
  shape.a_offset = a->offset;
  shape.b_offset = b->offset;
  shape.has_offsets = a->dynamic_offset || b->dynamic_offset;
  mr_value *operands[4] = {a->base, b->base};
  if (shape.has_offsets) {
    operands[2] = dynamic_offset(builder, a);
    operands[3] = dynamic_offset(builder, b);
  }
  const mr_type *type = mr_tensor_type(builder->module->arena, shape.type, result_shape);
  return mr_build_product_call(builder, "mr_contraction_kernel", (mr_bytes){&shape, sizeof(shape)},
                               shape.has_offsets ? 4 : 2, operands, type,
                               takes_epilogue ? shape.c_row_stride : 0);
}

// A small result with long sums has too few blocks for the threads, and each would read most of
// both operands. Its depth is cut instead, into a number of parts that depends on the shape alone.
static int64_t count_depth_parts(const mr_contraction *shape) {
  enum { SMALL_RESULT = 128 * 128, NARROW_ROW = 256, LEAST_PART_DEPTH = 1024, MOST_PARTS = 16 };
  int64_t rows = mr_axes_size(&shape->a_rows);
  if (mr_axes_size(&shape->c_batch) > 1 || rows * shape->columns > SMALL_RESULT ||
      shape->columns > NARROW_ROW)
    return 1;
  int64_t parts = mr_min(MOST_PARTS, mr_axes_size(&shape->a_depth) / LEAST_PART_DEPTH);
  while (parts >= 4 && shape->a_depth.sizes[0] % parts != 0) parts--;
  return parts >= 4 ? parts : 1;
}

// Whether A is B's transpose, and is large enough that half the work outweighs mirroring the rest.
static bool is_worth_mirroring(const mr_contraction *shape, const mr_view *a, const mr_view *b) {
  enum { LEAST_SIDE = 192, LEAST_DEPTH = 128 };
  const mr_axes *rows = &shape->a_rows;
  const mr_axes *depth = &shape->a_depth;
  bool is_same = a->base == b->base && a->offset == b->offset && !a->dynamic_offset &&
                 !b->dynamic_offset && !memcmp(&shape->a_batch, &shape->b_batch, sizeof(mr_axes));
  return is_same && rows->count == 1 && rows->sizes[0] == shape->columns &&
         rows->strides[0] == shape->b_column_stride && depth->count == 1 &&
         depth->strides[0] == shape->b_depth_stride && shape->c_row_stride == shape->columns &&
         shape->columns >= LEAST_SIDE && depth->sizes[0] >= LEAST_DEPTH;
}

static mr_value *build_symmetric(const mr_builder *builder, mr_contraction shape, const mr_view *a,
                                 const mr_view *b) {
  shape.needs_only_lower = true;
  mr_integers sizes = MR_INTEGERS(mr_axes_size(&shape.c_batch), shape.columns, shape.columns);
  mr_value *lower = build_call(builder, shape, a, b, sizes, false);
  mr_value *is_lower = mr_build_compare(builder, "GE", mr_build_iota(builder, MR_I32, sizes, 1),
                                        mr_build_iota(builder, MR_I32, sizes, 2));
  return mr_build_select(builder, is_lower, lower,
                         mr_build_transpose(builder, lower, MR_INTEGERS(0, 2, 1)));
}

mr_value *mr_build_contraction(const mr_builder *builder, mr_contraction shape, const mr_view *a,
                               const mr_view *b, mr_integers result_shape) {
  if (is_worth_mirroring(&shape, a, b))
    return mr_build_reshape(builder, build_symmetric(builder, shape, a, b), result_shape);
  int64_t parts = shape.has_narrow_a ? 1 : count_depth_parts(&shape);
  if (parts == 1) {
    bool is_aligned =
        shape.c_row_stride == shape.columns || shape.columns % MR_EPILOGUE_COLUMNS == 0;
    return build_call(builder, shape, a, b, result_shape, is_aligned);
  }
  int64_t count = mr_integers_product(result_shape);
  shape.a_depth.sizes[0] /= parts;
  mr_append_batch(&shape, parts, shape.a_depth.sizes[0] * shape.a_depth.strides[0],
                  mr_axes_size(&shape.a_depth) * shape.b_depth_stride, count);
  mr_value *partial = build_call(builder, shape, a, b, MR_INTEGERS(parts, count), false);
  mr_value *zero = mr_build_real(builder, shape.type, MR_NO_INTEGERS, 0);
  mr_value *total = mr_build_reduce(builder, MR_OP_ADD, partial, zero, MR_INTEGERS(0));
  return mr_build_reshape(builder, total, result_shape);
}
