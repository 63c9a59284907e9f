// Cholesky, triangular solves and Fourier transforms, straight from their definitions.
#include <math.h>
#include <string.h>

#include "eval/ops/arithmetic.h"
#include "eval/ops/ops.h"

static int64_t size_from_end(const mr_tensor *tensor, int place) {
  return tensor->type->shape.items[tensor->type->shape.count - place];
}

// Real operands must not meet complex arithmetic, in which an infinity breeds NaNs.
static mr_wide multiply(bool is_complex, mr_wide a, mr_wide b) {
  return is_complex ? mr_wide_multiply(a, b) : creall(a) * creall(b);
}

// Factors a lower triangle in place. False unless the matrix is positive definite.
static bool factor(mr_wide *lower, int64_t n) {
  for (int64_t row = 0; row < n; row++) {
    for (int64_t column = 0; column <= row; column++) {
      mr_wide rest = lower[row * n + column];
      for (int64_t k = 0; k < column; k++) {
        rest -= mr_wide_multiply(lower[row * n + k], conjl(lower[column * n + k]));
      }
      if (column == row && !(creall(rest) > 0)) return false;
      lower[row * n + column] =
          column == row ? sqrtl(creall(rest)) : rest / creall(lower[column * n + column]);
    }
  }
  return true;
}

// The upper factor is the transpose of the transpose's lower one. The other triangle is zero.
static void evaluate_cholesky(const mr_step *step) {
  if (step->in->count == 0) return;
  int64_t n = size_from_end(step->in, 1);
  bool is_lower = mr_step_integer(step, "lower");
  mr_arena *scratch = mr_arena_create_child(step->evaluation->arena);
  mr_wide *lower = MR_NEW_ARRAY(scratch, mr_wide, n * n);
  for (int64_t first = 0; first < step->in->count; first += n * n) {
    for (int64_t i = 0; i < n * n; i++) {
      int64_t source = first + (is_lower ? i : i % n * n + i / n);
      lower[i] = i % n <= i / n ? mr_tensor_get_wide(step->in, source) : 0;
    }
    bool is_definite = factor(lower, n);
    for (int64_t i = 0; i < n * n; i++) {
      int64_t target = first + (is_lower ? i : i % n * n + i / n);
      mr_tensor_set_wide(step->out, target, is_definite ? lower[i] : __builtin_complex(NAN, NAN));
    }
  }
  mr_arena_destroy(scratch);
}

// A solve from the right is one from the left with both sides transposed.
typedef struct triangular_system {
  const mr_tensor *matrices;
  int64_t n;
  bool is_transposed;
  bool is_conjugated;
  bool is_lower;  // After transposing.
  bool has_unit_diagonal;
} triangular_system;

static mr_wide coefficient(const triangular_system *system, int64_t batch, int64_t row,
                           int64_t column) {
  int64_t n = system->n;
  int64_t offset = system->is_transposed ? column * n + row : row * n + column;
  mr_wide value = mr_tensor_get_wide(system->matrices, batch * n * n + offset);
  return system->is_conjugated ? conjl(value) : value;
}

static void substitute(const triangular_system *system, int64_t batch, mr_wide *x) {
  int64_t n = system->n;
  bool is_complex = mr_is_complex(system->matrices->type->element);
  for (int64_t done = 0; done < n; done++) {
    int64_t row = system->is_lower ? done : n - 1 - done;
    for (int64_t k = 0; k < done; k++) {
      int64_t column = system->is_lower ? k : n - 1 - k;
      x[row] -= multiply(is_complex, coefficient(system, batch, row, column), x[column]);
    }
    if (system->has_unit_diagonal) continue;
    mr_wide diagonal = coefficient(system, batch, row, row);
    x[row] = is_complex ? x[row] / diagonal : creall(x[row]) / creall(diagonal);
  }
}

static void evaluate_triangular_solve(const mr_step *step) {
  if (step->out->count == 0) return;
  const char *transpose = mr_get_text(step->op->attributes, "transpose_a", "NO_TRANSPOSE");
  bool is_left = mr_step_integer(step, "left_side");
  int64_t n = size_from_end(step->in, 1);
  triangular_system system = {step->in, n};
  system.is_transposed = (strcmp(transpose, "NO_TRANSPOSE") != 0) == is_left;
  system.is_conjugated = strcmp(transpose, "ADJOINT") == 0;
  system.is_lower = (mr_step_integer(step, "lower") != 0) != system.is_transposed;
  system.has_unit_diagonal = mr_step_integer(step, "unit_diagonal");
  int64_t sides = size_from_end(step->out, is_left ? 1 : 2);
  int64_t stride = is_left ? sides : 1;
  mr_arena *scratch = mr_arena_create_child(step->evaluation->arena);
  mr_wide *x = MR_NEW_ARRAY(scratch, mr_wide, n);
  for (int64_t vector = 0; vector < step->out->count / n; vector++) {
    int64_t batch = vector / sides;
    int64_t first = batch * n * sides + vector % sides * (is_left ? 1 : n);
    for (int64_t i = 0; i < n; i++) x[i] = mr_tensor_get_wide(&step->in[1], first + i * stride);
    substitute(&system, batch, x);
    for (int64_t i = 0; i < n; i++) mr_tensor_set_wide(step->out, first + i * stride, x[i]);
  }
  mr_arena_destroy(scratch);
}

// Transforms, in place, every line of `length` elements that are `stride` apart.
static void transform_axis(mr_arena *scratch, mr_wide *data, int64_t count, int64_t length,
                           int64_t stride, bool is_inverse) {
  mr_wide *roots = MR_NEW_ARRAY(scratch, mr_wide, length);
  mr_wide *line = MR_NEW_ARRAY(scratch, mr_wide, length);
  for (int64_t k = 0; k < length; k++) {
    long double angle = (is_inverse ? 2 : -2) * M_PIl * k / length;
    roots[k] = __builtin_complex(cosl(angle), sinl(angle));
    if (4 * k % length == 0) roots[k] = __builtin_complex(roundl(cosl(angle)), roundl(sinl(angle)));
  }
  for (int64_t first = 0; first < count; first++) {
    if (first / stride % length != 0) continue;
    for (int64_t k = 0; k < length; k++) line[k] = data[first + k * stride];
    for (int64_t k = 0; k < length; k++) {
      mr_wide sum = 0;
      for (int64_t i = 0; i < length; i++) sum += mr_wide_multiply(line[i], roots[i * k % length]);
      data[first + k * stride] = is_inverse ? sum / (long double)length : sum;
    }
  }
}

// Copies rows into ones of another length. Longer rows get the half that a real signal implies.
static mr_wide *resize_rows(mr_arena *scratch, const mr_wide *data, int64_t rows, int64_t from,
                            int64_t to) {
  mr_wide *resized = MR_NEW_ARRAY(scratch, mr_wide, rows * to);
  for (int64_t i = 0; i < rows * to; i++) {
    const mr_wide *row = &data[i / to * from];
    resized[i] = i % to < from ? row[i % to] : conjl(row[to - i % to]);
  }
  return resized;
}

static void evaluate_fft(const mr_step *step) {
  if (step->in->count == 0 || step->out->count == 0) return;
  bool is_inverse = mr_get_text(step->op->attributes, "fft_type", "")[0] == 'I';
  int64_t count = step->in->count;
  mr_arena *scratch = mr_arena_create_child(step->evaluation->arena);
  mr_wide *data = MR_NEW_ARRAY(scratch, mr_wide, count);
  for (int64_t i = 0; i < count; i++) data[i] = mr_tensor_get_wide(step->in, i);
  int64_t from = size_from_end(step->in, 1);
  int64_t to = size_from_end(step->out, 1);
  int64_t stride = from;
  for (int place = 2; place <= mr_step_integers(step, "fft_length").count; place++) {
    transform_axis(scratch, data, count, size_from_end(step->in, place), stride, is_inverse);
    stride *= size_from_end(step->in, place);
  }
  int64_t rows = count / from;
  int64_t length = mr_max(from, to);
  data = resize_rows(scratch, data, rows, from, length);
  transform_axis(scratch, data, rows * length, length, 1, is_inverse);
  data = resize_rows(scratch, data, rows, length, to);
  for (int64_t i = 0; i < step->out->count; i++) mr_tensor_set_wide(step->out, i, data[i]);
  mr_arena_destroy(scratch);
}

mr_step_function mr_numerical_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_CHOLESKY:
      return evaluate_cholesky;
    case MR_OP_FFT:
      return evaluate_fft;
    case MR_OP_TRIANGULAR_SOLVE:
      return evaluate_triangular_solve;
    default:
      return NULL;
  }
}
