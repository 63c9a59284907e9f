// Derivatives of matrix products and Fourier transforms.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"

typedef struct dot_side {
  mr_integers batch;
  mr_integers contracting;
  mr_axes free;
  int first_in_result;  // Where its free axes start.
} dot_side;

static void describe_sides(const mr_op *op, dot_side *out_sides) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  out_sides[0] = (dot_side){axes.left_batch, axes.left_contracting};
  out_sides[1] = (dot_side){axes.right_batch, axes.right_contracting};
  int next = axes.left_batch.count;
  for (int i = 0; i < 2; i++) {
    dot_side *side = &out_sides[i];
    side->free = mr_other_axes(mr_rank(op->operands[i]), side->batch, side->contracting);
    side->first_in_result = next;
    next += side->free.count;
  }
}

static mr_axes count_from(int first, int count) {
  mr_axes axes = {0};
  for (int i = 0; i < count; i++) mr_axes_add(&axes, first + i);
  return axes;
}

static void append(mr_axes *axes, const mr_axes *more) {
  for (int i = 0; i < more->count; i++) mr_axes_add(axes, more->items[i]);
}

// The cotangent stays on the side of the operand that it is for, which for a plain product of
// matrices needs no transposition afterwards.
static mr_value *dot_cotangent(const mr_derivation *at, const dot_side *sides, int wanted) {
  const mr_builder *builder = at->builder;
  const dot_side *own = &sides[wanted];
  const dot_side *other = &sides[!wanted];
  mr_value *cotangent = at->given[0];
  mr_value *factor = mr_build_convert(builder, at->op->operands[!wanted], cotangent->type->element);
  mr_axes batch = count_from(0, own->batch.count);
  mr_axes summed = count_from(other->first_in_result, other->free.count);
  mr_axes contracted = {0};  // The operand's axes, in the order that the factor has them.
  for (int axis = 0; axis < mr_rank(factor); axis++) {
    int position = mr_integers_find(other->contracting, axis);
    if (position >= 0) mr_axes_add(&contracted, own->contracting.items[position]);
  }
  mr_integers shared[] = {mr_axes_list(&batch), other->batch};
  mr_integers sums[] = {mr_axes_list(&summed), mr_axes_list(&other->free)};
  mr_value *operands[] = {cotangent, factor};
  mr_dot_axes axes = {shared[wanted], shared[!wanted], sums[wanted], sums[!wanted]};
  mr_value *product =
      mr_build_dot(builder, operands[wanted], operands[!wanted], axes, cotangent->type->element);
  mr_op_set_attribute(builder->module, product->producer, "precision_config",
                      mr_get(at->op->attributes, "precision_config"));

  mr_axes found = mr_axes_from(own->batch);
  append(&found, wanted ? &contracted : &own->free);
  append(&found, wanted ? &own->free : &contracted);
  mr_axes order = {0};
  for (int axis = 0; axis < found.count; axis++) {
    mr_axes_add(&order, mr_integers_find(mr_axes_list(&found), axis));
  }
  return mr_build_transpose(builder, product, mr_axes_list(&order));
}

static mr_status reverse_dot(const mr_derivation *at) {
  dot_side sides[2];
  describe_sides(at->op, sides);
  for (int side = 0; side < 2; side++) {
    if (mr_wants(at, side)) mr_contribute(at, side, dot_cotangent(at, sides, side));
  }
  return MR_OK;
}

// Most frequencies of a real transform stand for a pair in the whole spectrum.
static mr_value *spectrum_weights(const mr_builder *builder, const mr_value *spectrum,
                                  int64_t length, double single, double paired) {
  mr_integers shape = mr_shape(spectrum);
  mr_value *frequency = mr_build_iota(builder, MR_I64, shape, shape.count - 1);
  mr_value *is_single = compare_to(builder, frequency, "EQ", 0);
  if (length % 2 == 0) {
    mr_value *is_last = compare_to(builder, frequency, "EQ", (double)length / 2);
    is_single = mr_build_binary(builder, MR_OP_OR, is_single, is_last);
  }
  mr_value *weights = mr_build_real(builder, mr_real_type(spectrum->type->element), shape, paired);
  return replace_where(builder, is_single, weights, single);
}

static mr_value *weigh_conjugate(const mr_builder *builder, mr_value *spectrum, mr_value *weights) {
  mr_value *real = multiply(builder, mr_build_unary(builder, MR_OP_REAL, spectrum), weights);
  mr_value *imaginary = multiply(builder, mr_build_unary(builder, MR_OP_IMAG, spectrum), weights);
  return mr_build_binary(builder, MR_OP_COMPLEX, real, negate(builder, imaginary));
}

static mr_value *transform_back(const mr_derivation *at, const char *kind, mr_value *value) {
  mr_arena *arena = at->builder->module->arena;
  mr_value *result =
      mr_build_value(at->builder, MR_OP_FFT, 1, &value, at->op->operands[0]->type, "fft_type",
                     mr_enum_attribute(arena, "stablehlo.fft_type", kind));
  mr_set_integers(at->builder, result->producer, "fft_length",
                  mr_get_integers(at->op->attributes, "fft_length"));
  return result;
}

// The matrix of a complex transform is symmetric. The real ones transpose into each other.
static mr_status reverse_fft(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  mr_integers lengths = mr_get_integers(op->attributes, "fft_length");
  int64_t length = lengths.items[lengths.count - 1];
  double size = (double)mr_integers_product(lengths);
  mr_value *cotangent = at->given[0];
  if (mr_get_text_is(op->attributes, "fft_type", "RFFT")) {
    mr_value *weights = spectrum_weights(builder, cotangent, length, size, size / 2);
    cotangent = transform_back(at, "IRFFT", weigh_conjugate(builder, cotangent, weights));
  } else if (mr_get_text_is(op->attributes, "fft_type", "IRFFT")) {
    mr_value *weights = spectrum_weights(builder, op->operands[0], length, 1 / size, 2 / size);
    cotangent = weigh_conjugate(builder, transform_back(at, "RFFT", cotangent), weights);
  } else {
    cotangent = mr_build_again(builder, op, &cotangent)->results[0];
  }
  mr_contribute(at, 0, cotangent);
  return MR_OK;
}

const mr_op_derivative mr_product_derivatives[] = {
    {MR_OP_DOT_GENERAL, mr_forward_bilinear, reverse_dot},
    {MR_OP_FFT, mr_forward_linear, reverse_fft},
    {0},
};
