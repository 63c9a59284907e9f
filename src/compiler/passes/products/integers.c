// Integer and boolean products run on the float kernels, where those hold every partial sum
// exactly.
#include "compiler/passes/products/rules.h"
#include "kernels/products/contraction.h"

enum { F32_BITS = 24, F64_BITS = 53 };

// The bits in the magnitude of one product, or more than any float holds.
static int count_product_bits(const mr_op *op) {
  int bits = 0;
  for (int side = 0; side < 2; side++) {
    const mr_type *type = op->operands[side]->type;
    if (type->element == MR_BOOL) continue;
    if (type->quantization || !mr_is_integer(type->element)) return F64_BITS + 1;
    bits += mr_traits(type->element)->bits - mr_is_signed(type->element);
  }
  return bits;
}

static int64_t exact_depth(const mr_op *op, int float_bits) {
  int spare_bits = float_bits - count_product_bits(op);
  return spare_bits < 0 ? 0 : INT64_C(1) << spare_bits;
}

// Into how many equal runs to cut a sum that is too long for f32, or 0 if it cannot be done well.
static int64_t count_runs(const mr_op *op, int64_t depth) {
  enum { LEAST_RUN = 256, MOST_RUNS = 16 };
  int64_t longest = exact_depth(op, F32_BITS);
  int rank = (int)mr_max(mr_rank(op->operands[0]), mr_rank(op->operands[1]));
  if (longest < LEAST_RUN || mr_op_dot_axes(op).left_contracting.count != 1 ||
      mr_max(rank, mr_rank(op->results[0])) == MR_MAX_RANK)
    return 0;
  for (int64_t runs = mr_divide_up(depth, longest); runs <= MOST_RUNS; runs++) {
    if (depth % (runs * MR_NARROW_DEPTH) == 0 && depth / runs >= LEAST_RUN) return runs;
  }
  return 0;
}

// Splits axis `depth` in two. The first part goes before the rest of the batch.
static mr_value *split_depth(const mr_builder *builder, mr_value *operand, int64_t depth,
                             int64_t runs, mr_integers batch, int64_t *out_batch) {
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < mr_rank(operand); i++) sizes[i + (i >= depth)] = mr_dimension(operand, i);
  sizes[depth] = runs;
  sizes[depth + 1] = mr_dimension(operand, depth) / runs;
  out_batch[0] = depth;
  for (int i = 0; i < batch.count; i++)
    out_batch[i + 1] = batch.items[i] + (batch.items[i] > depth);
  return mr_build_reshape(builder, operand, (mr_integers){sizes, mr_rank(operand) + 1});
}

// Narrowing an integer wraps around, as the sum would have. A count of flags becomes a flag.
static mr_value *build_in_floats(const mr_builder *builder, mr_value *left, mr_value *right,
                                 mr_dot_axes axes, mr_element_type real, mr_element_type result) {
  left = mr_build_convert(builder, left, real);
  right = mr_build_convert(builder, right, real);
  mr_value *product = mr_build_dot(builder, left, right, axes, real);
  product = mr_build_convert(builder, product, real == MR_F32 ? MR_I32 : MR_I64);
  return mr_build_convert(builder, product, result);
}

static mr_value *build_in_runs(const mr_builder *builder, const mr_op *op, int64_t runs) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  int64_t left_depth = axes.left_contracting.items[0];
  int64_t right_depth = axes.right_contracting.items[0];
  int64_t left_batch[MR_MAX_RANK];
  int64_t right_batch[MR_MAX_RANK];
  mr_value *left =
      split_depth(builder, op->operands[0], left_depth, runs, axes.left_batch, left_batch);
  mr_value *right =
      split_depth(builder, op->operands[1], right_depth, runs, axes.right_batch, right_batch);
  int count = axes.left_batch.count + 1;
  mr_dot_axes split = {{left_batch, count},
                       {right_batch, count},
                       MR_INTEGERS(left_depth + 1),
                       MR_INTEGERS(right_depth + 1)};
  mr_element_type type = op->results[0]->type->element;
  mr_value *sums = build_in_floats(builder, left, right, split, MR_F32, type);
  mr_value *zero = mr_build_integer(builder, type, MR_NO_INTEGERS, 0);
  return mr_build_reduce(builder, MR_OP_ADD, sums, zero, MR_INTEGERS(0));
}

mr_value *mr_build_integer_product(const mr_builder *builder, const mr_op *op, int64_t depth) {
  if (depth > exact_depth(op, F64_BITS)) return NULL;
  bool fits_f32 = depth <= exact_depth(op, F32_BITS);
  int64_t runs = fits_f32 ? 0 : count_runs(op, depth);
  if (runs) return build_in_runs(builder, op, runs);
  return build_in_floats(builder, op->operands[0], op->operands[1], mr_op_dot_axes(op),
                         fits_f32 ? MR_F32 : MR_F64, op->results[0]->type->element);
}
