// Rules for linear algebra, Fourier transforms, batch normalisation and random numbers.
#include <string.h>

#include "ir/verify/checker.h"

static mr_status expect_square_matrices(const mr_checker *check) {
  mr_integers shape = check->in[0]->shape;
  MR_REQUIRE(shape.count >= 2 &&
                 mr_sizes_compatible(shape.items[shape.count - 2], shape.items[shape.count - 1]),
             "expected square matrices, but found %s", mr_show_type(check, check->in[0]));
  return MR_OK;
}

static mr_status verify_cholesky(const mr_checker *check) {
  MR_TRY(expect_square_matrices(check));
  return mr_expect_type(check, "the result", check->out[0], check->in[0]);
}

static mr_status verify_triangular_solve(const mr_checker *check) {
  MR_TRY(expect_square_matrices(check));
  mr_sizes shape = mr_sizes_of(check->in[0]->shape);
  shape.items[shape.count - (mr_checked_integer(check, "left_side") ? 1 : 2)] = MR_DYNAMIC;
  MR_TRY(mr_expect_shape(check, "the right-hand side", check->in[1], mr_sizes_list(&shape)));
  MR_TRY(mr_expect_element(check, "the right-hand side", check->in[1], check->in[0]));
  return mr_expect_type(check, "the result", check->out[0], check->in[1]);
}

static mr_status verify_fft(const mr_checker *check) {
  const char *kind = mr_get_text(check->op->attributes, "fft_type", "");
  bool is_inverse = kind[0] == 'I';
  bool is_real = strchr(kind, 'R');
  const mr_type *signal = is_inverse ? check->out[0] : check->in[0];
  const mr_type *spectrum = is_inverse ? check->in[0] : check->out[0];
  mr_element_type expected = is_real ? mr_real_type(spectrum->element) : spectrum->element;
  MR_REQUIRE(mr_is_complex(spectrum->element) && signal->element == expected,
             "expected %s to relate a %s signal and a complex spectrum of one precision, but found "
             "%s and %s",
             kind, is_real ? "real" : "complex", mr_show_type(check, signal),
             mr_show_type(check, spectrum));
  mr_integers lengths = mr_checked_list(check, "fft_length");
  mr_sizes shape = mr_sizes_of(signal->shape);
  MR_REQUIRE(lengths.count >= 1 && lengths.count <= mr_min(shape.count, 3),
             "expected fft_length to have from 1 to 3 entries, and at most the rank, but found %s",
             mr_show_list(check, lengths));
  MR_TRY(mr_expect_list(check, "fft_length", lengths.count, 0));
  memcpy(shape.items + shape.count - lengths.count, lengths.items, lengths.count * sizeof(int64_t));
  MR_TRY(mr_expect_shape(check, "the signal", signal, mr_sizes_list(&shape)));
  int64_t *last = &shape.items[shape.count - 1];
  if (is_real && *last > 0) *last = *last / 2 + 1;
  return mr_expect_shape(check, "the spectrum", spectrum, mr_sizes_list(&shape));
}

// The first result and a gradient's last operand are like the operand. The rest go by feature.
static mr_status verify_batch_norm(const mr_checker *check) {
  const mr_op *op = check->op;
  const mr_type *operand = check->in[0];
  int64_t axis = mr_checked_integer(check, "feature_index");
  MR_TRY(mr_expect_axis(check, "feature_index", axis, operand->shape.count));
  for (int i = 1; i < op->operand_count + op->result_count; i++) {
    bool is_whole = i == op->operand_count || (i == 4 && op->opcode == MR_OP_BATCH_NORM_GRAD);
    const char *what = is_whole ? "the normalised values" : "the values for each feature";
    MR_TRY(mr_expect_element(check, what, check->in[i], operand));
    MR_TRY(mr_expect_shape(check, what, check->in[i],
                           is_whole ? operand->shape : MR_INTEGERS(operand->shape.items[axis])));
  }
  return MR_OK;
}

static mr_status verify_rng(const mr_checker *check) {
  const mr_type *result = check->out[0];
  bool is_normal = mr_get_text_is(check->op->attributes, "rng_distribution", "NORMAL");
  MR_REQUIRE(is_normal ? mr_is_float(result->element) : !mr_is_complex(result->element),
             "expected a result of %s, but found %s", is_normal ? "floats" : "real numbers",
             mr_show_type(check, result));
  MR_TRY(mr_expect_scalar(check, "the first parameter", check->in[0], result->element));
  MR_TRY(mr_expect_scalar(check, "the second parameter", check->in[1], result->element));
  MR_TRY(
      mr_expect_shape(check, "the list of sizes", check->in[2], MR_INTEGERS(result->shape.count)));
  mr_sizes shape = mr_stated_sizes(check, 2, result->shape.count);
  return mr_expect_shape(check, "the result", result, mr_sizes_list(&shape));
}

static mr_status verify_rng_bit_generator(const mr_checker *check) {
  const mr_type *state = check->in[0];
  MR_TRY(mr_expect_type(check, "the new state", check->out[0], state));
  MR_REQUIRE(!mr_is_complex(check->out[1]->element) && mr_type_is_static(check->out[1]),
             "expected a static output of integers or floats, but found %s",
             mr_show_type(check, check->out[1]));
  return MR_OK;
}

const mr_op_rule mr_numerical_rules[] = {
    {MR_OP_BATCH_NORM_GRAD, "FFFFF", "FFF", verify_batch_norm, "epsilon feature_index"},
    {MR_OP_BATCH_NORM_INFERENCE, "FFFFF", "F", verify_batch_norm, "epsilon feature_index"},
    {MR_OP_BATCH_NORM_TRAINING, "FFF", "FFF", verify_batch_norm, "epsilon feature_index"},
    {MR_OP_CHOLESKY, "C", "C", verify_cholesky, "lower?"},
    {MR_OP_FFT, "c", "c", verify_fft, "fft_type fft_length"},
    {MR_OP_RNG, "tti", "t", verify_rng, "rng_distribution"},
    {MR_OP_RNG_BIT_GENERATOR, "n", "nn", verify_rng_bit_generator, "rng_algorithm"},
    {MR_OP_TRIANGULAR_SOLVE, "CC", "C", verify_triangular_solve,
     "left_side? lower? unit_diagonal? transpose_a?"},
    {0},
};
