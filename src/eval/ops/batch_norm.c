// The three batch normalisations, one feature at a time.
#include <math.h>

#include "eval/ops/ops.h"

// The elements of the first operand that belong to one feature.
typedef struct feature {
  int64_t index;
  int64_t count;
  int64_t feature_count;
  int64_t stride;
} feature;

static int64_t member(const feature *of, int64_t k) {
  return (k / of->stride * of->feature_count + of->index) * of->stride + k % of->stride;
}

static long double real_at(const mr_tensor *tensor, int64_t index) {
  return mr_tensor_get(tensor, index).real;
}

static long double deviation(const mr_step *step, long double variance) {
  return sqrtl(variance + mr_get_real(step->op->attributes, "epsilon", 0));
}

static void normalize(const mr_step *step, const feature *of, long double mean,
                      long double variance) {
  long double scale = real_at(&step->in[1], of->index) / deviation(step, variance);
  long double offset = real_at(&step->in[2], of->index);
  for (int64_t k = 0; k < of->count; k++) {
    long double centred = real_at(step->in, member(of, k)) - mean;
    mr_tensor_set_wide(step->out, member(of, k), centred * scale + offset);
  }
}

static void train(const mr_step *step, const feature *of) {
  long double sum = 0;
  for (int64_t k = 0; k < of->count; k++) sum += real_at(step->in, member(of, k));
  long double mean = sum / of->count;
  long double squares = 0;
  for (int64_t k = 0; k < of->count; k++) {
    long double centred = real_at(step->in, member(of, k)) - mean;
    squares += centred * centred;
  }
  normalize(step, of, mean, squares / of->count);
  mr_tensor_set_wide(&step->out[1], of->index, mean);
  mr_tensor_set_wide(&step->out[2], of->index, squares / of->count);
}

static void differentiate(const mr_step *step, const feature *of) {
  long double mean = real_at(&step->in[2], of->index);
  long double spread = deviation(step, real_at(&step->in[3], of->index));
  long double offset_gradient = 0;
  long double scale_gradient = 0;
  for (int64_t k = 0; k < of->count; k++) {
    long double gradient = real_at(&step->in[4], member(of, k));
    offset_gradient += gradient;
    scale_gradient += gradient * (real_at(step->in, member(of, k)) - mean) / spread;
  }
  long double scale = real_at(&step->in[1], of->index) / spread;
  for (int64_t k = 0; k < of->count; k++) {
    long double normalized = (real_at(step->in, member(of, k)) - mean) / spread;
    long double shared = (offset_gradient + normalized * scale_gradient) / of->count;
    long double gradient = real_at(&step->in[4], member(of, k));
    mr_tensor_set_wide(step->out, member(of, k), scale * (gradient - shared));
  }
  mr_tensor_set_wide(&step->out[1], of->index, scale_gradient);
  mr_tensor_set_wide(&step->out[2], of->index, offset_gradient);
}

static void evaluate_batch_norm(const mr_step *step) {
  int64_t strides[MR_MAX_RANK];
  mr_row_major_strides(step->in->type->shape, strides);
  int64_t feature_count = step->in[1].count;
  for (int64_t i = 0; i < feature_count; i++) {
    feature of = {i, step->in->count / feature_count, feature_count,
                  strides[mr_step_integer(step, "feature_index")]};
    if (step->op->opcode == MR_OP_BATCH_NORM_INFERENCE) {
      normalize(step, &of, real_at(&step->in[3], i), real_at(&step->in[4], i));
    } else if (step->op->opcode == MR_OP_BATCH_NORM_TRAINING) {
      train(step, &of);
    } else {
      differentiate(step, &of);
    }
  }
}

mr_step_function mr_batch_norm_step(const mr_op *op) {
  bool is_batch_norm = op->opcode == MR_OP_BATCH_NORM_GRAD ||
                       op->opcode == MR_OP_BATCH_NORM_INFERENCE ||
                       op->opcode == MR_OP_BATCH_NORM_TRAINING;
  return is_batch_norm ? evaluate_batch_norm : NULL;
}
