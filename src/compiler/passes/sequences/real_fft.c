// Users often spell a real transform as a complex one: fft2(image), or ifft2(spectrum).real.
// The spectrum of reals is its own mirror image, so half of the work is enough.
#include "compiler/passes/build.h"
#include "compiler/passes/sequences/rows.h"
#include "compiler/passes/sequences/rules.h"

enum { SHORTEST_ROW = 32, FEWEST_ELEMENTS = 4000, DEEPEST_FILTER = 5, MOST_OPERANDS = 3 };

// On the concatenation of half a spectrum and its mirror image: how many axes were transformed.
#define MIRRORED_AXES "mirrored_axes"

static int count_axes(const mr_op *fft) {
  return mr_get_integers(fft->attributes, "fft_length").count;
}

// Along one axis only, mirroring costs about as much as is saved.
static bool is_worth_halving(const mr_op *op, const char *fft_type) {
  const mr_value *operand = op->operands[0];
  return mr_get_text_is(op->attributes, "fft_type", fft_type) && count_axes(op) > 1 &&
         mr_row_length(operand) >= SHORTEST_ROW && mr_row_length(operand) % 2 == 0 &&
         mr_type_element_count(operand->type) >= FEWEST_ELEMENTS;
}

// Moves the slice at each frequency of `axis` to the opposite frequency.
static mr_value *negate_frequencies(const mr_builder *builder, mr_value *value, int axis) {
  mr_arena *arena = builder->module->arena;
  int rank = mr_rank(value);
  int64_t length = mr_dimension(value, axis);
  int32_t *opposites = MR_NEW_ARRAY(arena, int32_t, length);
  for (int64_t i = 1; i < length; i++) opposites[i] = (int32_t)(length - i);
  const mr_type *type = mr_tensor_type(arena, MR_I32, MR_INTEGERS(length));
  mr_value *indices = mr_build_constant(builder, mr_dense_attribute(arena, type, opposites));
  int64_t other_axes[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    other_axes[i] = i + (i >= axis);
    sizes[i] = i == axis ? 1 : mr_dimension(value, i);
  }
  const mr_attribute *taken = mr_integers_attribute(arena, MR_INTEGERS(axis));
  mr_field fields[] = {
      {"collapsed_slice_dims", taken},
      {"start_index_map", taken},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, 1)},
      {"offset_dims", mr_integers_attribute(arena, (mr_integers){other_axes, rank - 1})}};
  value = mr_build_value(builder, MR_OP_GATHER, 2, (mr_value *[]){value, indices}, value->type,
                         "dimension_numbers",
                         mr_struct_attribute(arena, "stablehlo.gather", 4, fields));
  mr_op_set_attribute(builder->module, value->producer, "slice_sizes",
                      mr_integers_attribute(arena, (mr_integers){sizes, rank}));
  return value;
}

// Reverses a band of a spectrum's columns, along all the axes that `op` transforms.
static mr_value *opposite_columns(const mr_builder *builder, const mr_op *op, mr_value *spectrum,
                                  int64_t start, int64_t limit) {
  int rank = mr_rank(spectrum);
  for (int axis = rank - count_axes(op); axis < rank - 1; axis++) {
    if (mr_dimension(spectrum, axis) > 2) spectrum = negate_frequencies(builder, spectrum, axis);
  }
  return mr_reverse_rows(builder, mr_slice_rows(builder, spectrum, start, limit));
}

static mr_value *build_fft_like(const mr_builder *builder, const mr_op *op, const char *fft_type,
                                mr_value *operand, const mr_type *type) {
  mr_value *result = mr_build_value(builder, MR_OP_FFT, 1, &operand, type, "fft_length",
                                    mr_get(op->attributes, "fft_length"));
  mr_op_set_attribute(builder->module, result->producer, "fft_type",
                      mr_enum_attribute(builder->module->arena, "stablehlo.fft_type", fft_type));
  return result;
}

mr_status mr_halve_fft_of_reals(const mr_builder *builder, mr_op *op) {
  const mr_op *convert = mr_value_made_by(op->operands[0], MR_OP_CONVERT);
  if (!convert || mr_is_complex(convert->operands[0]->type->element)) return MR_OK;
  if (!is_worth_halving(op, "FFT")) return MR_OK;
  mr_element_type element = op->results[0]->type->element;
  mr_value *reals = mr_build_convert(builder, convert->operands[0], mr_real_type(element));
  int64_t middle = mr_row_length(reals) / 2;
  const mr_type *half_type = mr_rows_type(builder, reals, element, middle + 1);
  mr_value *half = build_fft_like(builder, op, "RFFT", reals, half_type);
  mr_value *mirrored = mr_conjugate(builder, opposite_columns(builder, op, half, 1, middle));
  mr_value *whole = mr_join_rows(builder, half, mirrored);
  mr_set_integer(builder, whole->producer, MIRRORED_AXES, count_axes(op));
  mr_op_replace(op, &whole);
  return MR_OK;
}

// Whether it is the spectrum of reals along the axes that `op` transforms.
static bool is_own_mirror(const mr_op *op, const mr_value *value) {
  const mr_op *join = mr_value_made_by(value, MR_OP_CONCATENATE);
  return join && mr_get_integer(join->attributes, MIRRORED_AXES, 0) == count_axes(op);
}

// Mirroring changes the sign of the zeros in a spectrum, so ops with a branch cut are not listed.
static bool is_arithmetic(mr_opcode opcode) {
  switch (opcode) {
    case MR_OP_ADD:
    case MR_OP_SUBTRACT:
    case MR_OP_MULTIPLY:
    case MR_OP_DIVIDE:
    case MR_OP_NEGATE:
    case MR_OP_REAL:
    case MR_OP_IMAG:
    case MR_OP_COMPLEX:
    case MR_OP_SELECT:
      return true;
    default:
      return false;
  }
}

// Whether it is such a spectrum after some arithmetic, as in a filter or a spectral solver.
static bool is_filtered_spectrum(const mr_op *op, const mr_value *value, int depth) {
  if (is_own_mirror(op, value)) return true;
  const mr_op *step = value->producer;
  if (!step || depth == 0 || !is_arithmetic(step->opcode)) return false;
  for (int i = 0; i < step->operand_count; i++) {
    if (is_filtered_spectrum(op, step->operands[i], depth - 1)) return true;
  }
  return false;
}

// The first half of a spectrum's columns, or the values at the opposite frequencies. Arithmetic
// is done on the halves, so that the whole spectrum of reals is never made.
static mr_value *build_half(const mr_builder *builder, const mr_op *op, mr_value *whole,
                            bool is_opposite, int depth) {
  if (mr_rank(whole) == 0) return whole;
  const mr_op *step = whole->producer;
  if (is_own_mirror(op, whole))
    return is_opposite ? mr_conjugate(builder, step->operands[0]) : step->operands[0];
  int64_t length = mr_row_length(whole);
  if (is_filtered_spectrum(op, whole, depth)) {
    mr_value *halves[MOST_OPERANDS];
    for (int i = 0; i < step->operand_count; i++)
      halves[i] = build_half(builder, op, step->operands[i], is_opposite, depth - 1);
    const mr_type *type = mr_rows_type(builder, whole, whole->type->element, length / 2 + 1);
    return mr_build_similar(builder, step, halves, type->shape);
  }
  if (!is_opposite) return mr_slice_rows(builder, whole, 0, length / 2 + 1);
  return mr_join_rows(builder, opposite_columns(builder, op, whole, 0, 1),
                      opposite_columns(builder, op, whole, length / 2, length));
}

mr_status mr_halve_fft_to_reals(const mr_builder *builder, mr_op *op) {
  if (!is_worth_halving(op, "IFFT")) return MR_OK;
  MR_FOR_EACH_USE (use, op->results[0]) {
    if (use->op->opcode != MR_OP_REAL) return MR_OK;
  }
  // The real part is the transform of the mean of the spectrum and its mirror image.
  mr_value *whole = op->operands[0];
  int64_t length = mr_row_length(whole);
  mr_value *mirrored = mr_conjugate(builder, build_half(builder, op, whole, true, DEEPEST_FILTER));
  mr_value *sum = mr_build_binary(builder, MR_OP_ADD, mirrored,
                                  build_half(builder, op, whole, false, DEEPEST_FILTER));
  mr_value *parts[2];
  for (int i = 0; i < 2; i++) {
    mr_value *part = mr_build_unary(builder, i ? MR_OP_IMAG : MR_OP_REAL, sum);
    parts[i] = mr_build_binary(builder, MR_OP_MULTIPLY, part, mr_build_like(builder, part, 0.5));
  }
  mr_value *half = mr_build_binary(builder, MR_OP_COMPLEX, parts[0], parts[1]);
  const mr_type *type = mr_rows_type(builder, whole, parts[0]->type->element, length);
  mr_value *reals = build_fft_like(builder, op, "IRFFT", half, type);
  MR_FOR_EACH_USE (use, op->results[0]) mr_value_replace_uses(use->op->results[0], reals);
  mr_op_replace(op, &whole);  // Its users are dead now.
  return MR_OK;
}
