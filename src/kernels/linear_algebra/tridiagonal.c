// The method is that of LAPACK's lagtf and lagts, which exist only for real numbers: elimination
// with scaled row pivoting, then back substitution that guards each division. Every type is worked
// in complex doubles, with the limits of its own precision.
#include "kernels/linear_algebra/tridiagonal.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#include "base/element_type.h"

typedef double complex number;

// A row's entries from the column being eliminated onwards, and its right-hand sides.
typedef struct band_row {
  number entries[3];
  number *sides;
} band_row;

static number load_number(mr_element_type element, const void *data, int64_t index) {
  if (element == MR_F32) return ((const float *)data)[index];
  if (element == MR_F64) return ((const double *)data)[index];
  return element == MR_C64 ? ((const float complex *)data)[index] : ((const number *)data)[index];
}

static void store_number(mr_element_type element, void *data, int64_t index, number value) {
  if (element == MR_F32) ((float *)data)[index] = (float)creal(value);
  if (element == MR_F64) ((double *)data)[index] = creal(value);
  if (element == MR_C64) ((float complex *)data)[index] = (float complex)value;
  if (element == MR_C128) ((number *)data)[index] = value;
}

static double row_norm(const band_row *row) {
  return cabs(row->entries[0]) + cabs(row->entries[1]) + cabs(row->entries[2]);
}

// Leaves the upper triangular factor in `rows`, each row starting at its diagonal.
static void eliminate(band_row *rows, int64_t count, int64_t side_count) {
  double upper_norm = row_norm(&rows[0]);
  for (band_row *upper = rows, *lower = rows + 1; lower < rows + count; upper++, lower++) {
    double lower_norm = row_norm(lower);
    double upper_weight = upper->entries[0] == 0 ? 0 : cabs(upper->entries[0]) / upper_norm;
    bool is_clear = lower->entries[0] == 0;
    bool swaps = !is_clear && !(cabs(lower->entries[0]) / lower_norm <= upper_weight);
    if (swaps) {
      band_row pivot_row = *lower;
      *lower = *upper;
      *upper = pivot_row;
    }
    if (!is_clear) {
      number factor = lower->entries[0] / upper->entries[0];
      for (int i = 1; i < 3; i++) lower->entries[i] -= factor * upper->entries[i];
      for (int64_t i = 0; i < side_count; i++) lower->sides[i] -= factor * upper->sides[i];
    }
    *lower = (band_row){{lower->entries[1], lower->entries[2], 0}, lower->sides};
    upper_norm = swaps ? row_norm(lower) : lower_norm;
  }
}

// Moves `pivot` from zero in doubling steps until `largest` divided by it is finite.
static number safe_pivot(number pivot, double largest, double step, double least_normal) {
  step = copysign(fmax(step, least_normal), creal(pivot));
  while (cabs(pivot) < 1 && (pivot == 0 || largest * least_normal > cabs(pivot))) {
    pivot += step;
    step *= 2;
  }
  return pivot;
}

static void substitute(band_row *rows, int64_t count, int64_t side_count, bool is_single) {
  double largest_entry = 0;
  for (int64_t row = 0; row < count; row++) {
    for (int i = 0; i < 3; i++) largest_entry = fmax(largest_entry, cabs(rows[row].entries[i]));
  }
  double step = largest_entry * (is_single ? FLT_EPSILON : DBL_EPSILON);
  for (int64_t row = count - 1; row >= 0; row--) {
    number *sides = rows[row].sides;
    double largest = 0;
    for (int64_t i = 0; i < side_count; i++) {
      for (int next = 1; next < 3 && row + next < count; next++) {
        sides[i] -= rows[row].entries[next] * rows[row + next].sides[i];
      }
      largest = fmax(largest, cabs(sides[i]));
    }
    number pivot = safe_pivot(rows[row].entries[0], largest, step, is_single ? FLT_MIN : DBL_MIN);
    for (int64_t i = 0; i < side_count; i++) sides[i] /= pivot;
  }
}

static void solve_system(const void *state, int64_t item, void *workspace) {
  const mr_kernel_call *call = state;
  const mr_matrix_problem *problem = call->parameters;
  mr_element_type element = problem->element;
  int64_t count = problem->m;
  void *solution = mr_matrix_buffer(call, 4, item);
  band_row *rows = workspace;
  number *sides = (number *)(rows + count);
  for (int64_t row = 0; row < count; row++) {
    rows[row] = (band_row){.sides = sides + row * problem->n};
    int first = row == 0 ? 1 : 0;
    int last = row == count - 1 ? 1 : 2;
    for (int band = first; band <= last; band++) {
      rows[row].entries[band - first] =
          load_number(element, mr_matrix_buffer(call, band, item), row);
    }
    for (int64_t i = 0; i < problem->n; i++) {
      rows[row].sides[i] = load_number(element, solution, i * count + row);
    }
  }
  eliminate(rows, count, problem->n);
  substitute(rows, count, problem->n, mr_real_type(element) == MR_F32);
  for (int64_t row = 0; row < count; row++) {
    for (int64_t i = 0; i < problem->n; i++) {
      store_number(element, solution, i * count + row, rows[row].sides[i]);
    }
  }
}

mr_status mr_perturbed_tridiagonal_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_matrix_problem *problem = call->parameters;
  if (problem->m == 0) return MR_OK;
  size_t row_size = sizeof(band_row) + (size_t)problem->n * sizeof(number);
  double cost = 100.0 * problem->m * (problem->n + 4.0);
  return mr_for_each_matrix(context, problem->batch, cost, (size_t)problem->m * row_size,
                            solve_system, call);
}
