// An FFT becomes passes of mr_fft_pass, one axis at a time. A pass fills its vectors with different
// rows or columns, so a lone or very long row is folded into a matrix and takes two passes.
#include <inttypes.h>
#include <math.h>

#include "compiler/passes/sequences/fft_plan.h"
#include "compiler/passes/sequences/rows.h"
#include "compiler/passes/sequences/rules.h"
#include "kernels/sequences/kernels.h"

enum {
  LONGEST_TRANSFORM = 1 << 27,
  LONGEST_CACHED_PASS = 4096,  // Its vectors fit in a core's second cache.
  SHORTEST_FOLDED_ROW = 64,
  PLANNED_VECTOR_BYTES = 32,  // Plans may not depend on the instruction set.
};

typedef struct transform {
  const mr_builder *builder;
  const mr_value *preserved;  // The op's operand, unless overwriting it is sure to need no copy.
  mr_element_type complex_type;
  int64_t real_size;
  bool is_inverse;
} transform;

// `request` needs the form, the three sizes and the divisor.
static mr_value *call_pass(const transform *fft, mr_value *operand, mr_fft_parameters request,
                           const mr_type *type) {
  const mr_builder *builder = fft->builder;
  mr_arena *arena = builder->module->arena;
  request.real_size = fft->real_size;
  mr_fft_plan plan = mr_plan_fft(arena, request, fft->is_inverse);
  mr_value *operands[3] = {operand, mr_build_constant(builder, plan.roots)};
  operands[2] = mr_build_constant(builder, plan.slots);
  mr_bytes bytes = {&plan.parameters, sizeof plan.parameters};
  mr_op *call = mr_build_kernel_call(builder, "mr_fft_pass", bytes, 3, operands, 1, &type);
  bool works_in_place = request.form == MR_FFT_ROWS || request.form == MR_FFT_COLUMNS;
  if (works_in_place && operand != fft->preserved && mr_type_equal(operand->type, type)) {
    mr_op_set_attribute(builder->module, call, "aliases",
                        mr_integers_attribute(arena, MR_INTEGERS(0)));
  }
  return call->results[0];
}

static double lane_waste(const transform *fft, int64_t count) {
  return (double)mr_round_up(count, PLANNED_VECTOR_BYTES / fft->real_size) / (double)count;
}

// The height of the matrix into which to fold each of `count` sequences, or 0 to leave them.
static int64_t choose_fold(const transform *fft, int64_t count, int64_t length) {
  if (length < SHORTEST_FOLDED_ROW) return 0;
  double least_cost = length > LONGEST_CACHED_PASS ? INFINITY : 1.3 * lane_waste(fft, count);
  int64_t best = 0;
  for (int64_t height = 2; height * height <= length; height++) {
    if (length % height) continue;
    int64_t width = length / height;
    double skew = 0.02 * log2((double)width / (double)height);
    double cost = lane_waste(fft, height) + lane_waste(fft, width) + skew;
    if (cost >= least_cost) continue;
    least_cost = cost;
    best = height;
  }
  return best;
}

static bool takes_one_pass(const transform *fft, int64_t count, int64_t length) {
  return mr_fft_has_small_factors(length) && !choose_fold(fft, count, length);
}

// For a length with small factors. Rows of reals stand for pairs, in the operand or in `type`.
static mr_value *transform_factored_rows(const transform *fft, mr_value *rows, int64_t length,
                                         int64_t divisor, const mr_type *type) {
  int64_t count = mr_row_count(rows);
  int64_t height = choose_fold(fft, count, length);
  mr_fft_parameters pass = {MR_FFT_ROWS, .outer = count, .length = length, .inner = 1,
                            .divisor = divisor};
  if (!height) return call_pass(fft, rows, pass, type);
  mr_fft_parameters first = {MR_FFT_FIRST_HALF, .outer = count, .length = height,
                             .inner = length / height, .divisor = 1};
  pass.form = MR_FFT_COLUMNS;
  pass.length = first.inner;
  pass.inner = height;
  return call_pass(fft, call_pass(fft, rows, first, type), pass, type);
}

// Multiplies each row by a constant one.
static mr_value *multiply_rows(const transform *fft, mr_value *rows,
                               const double complex *factors) {
  const mr_builder *builder = fft->builder;
  const mr_attribute *table =
      mr_complex_table(builder->module->arena, fft->real_size, factors, mr_row_length(rows));
  mr_value *spread = mr_build_broadcast(builder, mr_build_constant(builder, table), mr_shape(rows),
                                        MR_INTEGERS(mr_rank(rows) - 1));
  return mr_build_binary(builder, MR_OP_MULTIPLY, rows, spread);
}

// The least of 64, 80, 96, 128, 160, ... that holds the convolution.
static int64_t convolution_length(int64_t length) {
  for (int64_t unit = 16;; unit *= 2) {
    for (int64_t factor = 4; factor <= 6; factor++) {
      if (factor * unit >= 2 * length - 1) return factor * unit;
    }
  }
}

// Transforms one row in place, while compiling. The baseline gives the same bits on every host.
static void transform_now(mr_arena *scratch, double complex *values, int64_t length,
                          int64_t divisor) {
  mr_fft_parameters request = {MR_FFT_ROWS, sizeof(double), 1, length, 1, divisor};
  mr_fft_plan plan = mr_plan_fft(scratch, request, false);
  void *buffers[] = {values, (void *)plan.roots->data, (void *)plan.slots->data, values};
  mr_context context;
  mr_context_initialize(&context, mr_arena_allocator(scratch), NULL);
  context.isa = MR_ISA_PORTABLE;
  mr_status status = mr_fft_pass(&context, &(mr_kernel_call){&plan.parameters, buffers});
  mr_context_finalize(&context);
  mr_status_destroy(status);
  if (status) mr_guard_out_of_memory();
}

// Bluestein's method: a transform of any length is a convolution with a chirp.
static mr_value *transform_by_chirp(const transform *fft, mr_value *rows) {
  const mr_builder *builder = fft->builder;
  int64_t length = mr_row_length(rows);
  int64_t padded = convolution_length(length);
  mr_arena *scratch = mr_arena_create_child(builder->module->arena);
  double complex *chirp = MR_NEW_ARRAY(scratch, double complex, length);
  double complex *filter = MR_NEW_ARRAY(scratch, double complex, padded);
  for (int64_t i = 0; i < length; i++) {
    chirp[i] = mr_unit_root(fft->is_inverse ? -i * i : i * i, 2 * length);
    filter[i] = filter[(padded - i) % padded] = conj(chirp[i]);
  }
  transform_now(scratch, filter, padded, fft->is_inverse ? padded * length : padded);
  transform step = *fft;
  rows = mr_extend_rows(builder, multiply_rows(fft, rows, chirp), padded);
  step.is_inverse = false;
  rows = transform_factored_rows(&step, rows, padded, 1, rows->type);
  step.is_inverse = true;
  rows = transform_factored_rows(&step, multiply_rows(fft, rows, filter), padded, 1, rows->type);
  rows = multiply_rows(fft, mr_slice_rows(builder, rows, 0, length), chirp);
  mr_arena_destroy(scratch);
  return rows;
}

static mr_value *transform_rows(const transform *fft, mr_value *rows) {
  int64_t length = mr_row_length(rows);
  if (!mr_fft_has_small_factors(length)) return transform_by_chirp(fft, rows);
  return transform_factored_rows(fft, rows, length, fft->is_inverse ? length : 1, rows->type);
}

static mr_value *transform_axis(const transform *fft, mr_value *values, int axis) {
  mr_integers shape = mr_shape(values);
  int64_t length = shape.items[axis];
  if (length == 1) return values;
  int64_t outer = mr_integers_product((mr_integers){shape.items, axis});
  int64_t inner = mr_integers_product(shape) / outer / length;
  if (inner > 2 && takes_one_pass(fft, inner, length)) {
    mr_fft_parameters pass = {MR_FFT_COLUMNS, .outer = outer, .length = length, .inner = inner,
                              .divisor = fft->is_inverse ? length : 1};
    return call_pass(fft, values, pass, values->type);
  }
  mr_value *rows = mr_move_axis(fft->builder, values, axis, shape.count - 1);
  return mr_move_axis(fft->builder, transform_rows(fft, rows), shape.count - 1, axis);
}

// Between points 0 to n of the spectrum of 2n reals, and those of the same reals taken as n pairs.
static mr_value *untangle(const transform *fft, mr_value *rows) {
  const mr_builder *builder = fft->builder;
  int64_t half = mr_row_length(rows) - 1;
  mr_arena *scratch = mr_arena_create_child(builder->module->arena);
  double complex *weights = MR_NEW_ARRAY(scratch, double complex, half + 1);
  for (int64_t k = 0; k <= half; k++) {
    double complex root = mr_unit_root(k, 2 * half);
    double imaginary = fft->is_inverse ? creal(root) : -creal(root);
    weights[k] = __builtin_complex((1 + cimag(root)) / 2, imaginary / 2);
  }
  mr_value *mirrored = mr_mirror_rows(builder, rows);
  rows = multiply_rows(fft, mr_build_binary(builder, MR_OP_SUBTRACT, rows, mirrored), weights);
  mr_arena_destroy(scratch);
  return mr_build_binary(builder, MR_OP_ADD, mirrored, rows);
}

// The complex length that a pass over rows of this many reals runs.
static int64_t pass_length(int64_t real_count) {
  return real_count % 2 ? real_count : real_count / 2;
}

static mr_value *transform_from_reals(const transform *fft, mr_value *rows) {
  const mr_builder *builder = fft->builder;
  int64_t count = mr_row_length(rows);
  int64_t length = pass_length(count);
  if (takes_one_pass(fft, mr_row_count(rows), length)) {
    mr_fft_parameters pass = {count % 2 ? MR_FFT_FROM_ODD_REALS : MR_FFT_FROM_EVEN_REALS,
                              .outer = mr_row_count(rows), .length = length, .inner = 1,
                              .divisor = 1};
    return call_pass(fft, rows, pass,
                     mr_rows_type(builder, rows, fft->complex_type, count / 2 + 1));
  }
  if (count % 2 || !mr_fft_has_small_factors(length)) {
    rows = mr_build_binary(builder, MR_OP_COMPLEX, rows, mr_build_like(builder, rows, 0));
    return mr_slice_rows(builder, transform_rows(fft, rows), 0, count / 2 + 1);
  }
  const mr_type *pairs = mr_rows_type(builder, rows, fft->complex_type, length);
  rows = transform_factored_rows(fft, rows, length, 1, pairs);
  return untangle(fft, mr_join_rows(builder, rows, mr_slice_rows(builder, rows, 0, 1)));
}

// Drops the imaginary parts that the spectrum of `count` reals cannot have.
static mr_value *make_ends_real(const mr_builder *builder, mr_value *rows, int64_t count) {
  mr_value *positions = mr_build_iota(builder, MR_I32, mr_shape(rows), mr_rank(rows) - 1);
  mr_value *is_first =
      mr_build_compare(builder, "EQ", positions, mr_build_like(builder, positions, 0));
  mr_value *middle = mr_build_like(builder, positions, count % 2 ? 0 : (double)count / 2);
  mr_value *is_middle = mr_build_compare(builder, "EQ", positions, middle);
  mr_value *is_end = mr_build_binary(builder, MR_OP_OR, is_first, is_middle);
  mr_value *imaginary = mr_build_unary(builder, MR_OP_IMAG, rows);
  imaginary = mr_build_select(builder, is_end, mr_build_like(builder, imaginary, 0), imaginary);
  return mr_build_binary(builder, MR_OP_COMPLEX, mr_build_unary(builder, MR_OP_REAL, rows),
                         imaginary);
}

static mr_value *transform_to_reals(const transform *fft, mr_value *rows, const mr_type *type) {
  const mr_builder *builder = fft->builder;
  int64_t count = type->shape.items[type->shape.count - 1];
  int64_t length = pass_length(count);
  if (takes_one_pass(fft, mr_row_count(rows), length)) {
    mr_fft_parameters pass = {count % 2 ? MR_FFT_TO_ODD_REALS : MR_FFT_TO_EVEN_REALS,
                              .outer = mr_row_count(rows), .length = length, .inner = 1,
                              .divisor = count};
    return call_pass(fft, rows, pass, type);
  }
  rows = make_ends_real(builder, rows, count);
  if (count % 2 || !mr_fft_has_small_factors(length)) {
    mr_value *rest = mr_mirror_rows(builder, mr_slice_rows(builder, rows, 1, (count + 1) / 2));
    return mr_build_unary(builder, MR_OP_REAL,
                          transform_rows(fft, mr_join_rows(builder, rows, rest)));
  }
  rows = mr_slice_rows(builder, untangle(fft, rows), 0, length);
  return transform_factored_rows(fft, rows, length, length, type);
}

static bool is_made_for(const mr_op *op, const mr_value *value) {
  const mr_op *producer = value->producer;
  return producer && producer->block == op->block && mr_value_has_one_use(value) &&
         mr_opcode_has_trait(producer->opcode, MR_ELEMENTWISE);
}

mr_status mr_lower_fft(const mr_builder *builder, mr_op *op) {
  mr_value *values = op->operands[0];
  const mr_type *type = op->results[0]->type;
  if (mr_type_element_count(values->type) == 0 || mr_type_element_count(type) == 0) {
    mr_op_replace(op, (mr_value *[]){mr_build_like(builder, op->results[0], 0)});
    return MR_OK;
  }
  mr_integers lengths = mr_get_integers(op->attributes, "fft_length");
  int last = mr_rank(values) - 1;
  int first = last + 1 - lengths.count;
  for (int axis = first; axis <= last; axis++) {
    int64_t length = mr_max(mr_dimension(values, axis), type->shape.items[axis]);
    if (length <= LONGEST_TRANSFORM) continue;
    return mr_op_error(op, MR_UNIMPLEMENTED, "its length is %" PRId64 ", and the limit is %d",
                       length, LONGEST_TRANSFORM);
  }
  bool from_reals = !mr_is_complex(values->type->element);
  bool to_reals = !mr_is_complex(type->element);
  transform fft = {.builder = builder,
                   .preserved = is_made_for(op, values) ? NULL : values,
                   .complex_type = from_reals ? type->element : values->type->element,
                   .real_size = mr_traits(mr_real_type(type->element))->size,
                   .is_inverse = to_reals || mr_get_text_is(op->attributes, "fft_type", "IFFT")};
  if (!to_reals) {
    values = from_reals ? transform_from_reals(&fft, values) : transform_axis(&fft, values, last);
  }
  for (int axis = last - 1; axis >= first; axis--) values = transform_axis(&fft, values, axis);
  if (to_reals) values = transform_to_reals(&fft, values, type);
  mr_op_replace(op, &values);
  return MR_OK;
}
