// Batches of small matrices, one in each lane: the plain algorithms, with a vector for each entry.
// Part of blocks.inc.

static void store_numbers(lane_integers numbers, int count, int32_t *target, int64_t stride) {
  for (int lane = 0; lane < count; lane++) target[lane * stride] = (int32_t)numbers[lane];
}

// Records step `k` in the lanes that fail for the first time.
MR_ALWAYS_INLINE lane_integers note_failure(lane_integers info, lane_integers fails, int k) {
  return info | (fails & (info == 0) & (k + 1));
}

// `value` less the products of two strided runs of entries.
MR_ALWAYS_INLINE vector subtract_products(vector value, const vector *left, int64_t left_step,
                                          const vector *right, int64_t right_step, int count) {
  for (int k = 0; k < count; k++)
    value = mr_fnma(left[k * left_step], right[k * right_step], value);
  return value;
}

MR_ALWAYS_INLINE vector lane_roots(vector value) {
#if defined(MR_VECTOR_AVX512) && MR_BLOCK_BITS == 32
  return _mm512_sqrt_ps(value);
#elif defined(MR_VECTOR_AVX512)
  return _mm512_sqrt_pd(value);
#elif defined(MR_VECTOR_AVX2) && MR_BLOCK_BITS == 32
  return _mm256_sqrt_ps(value);
#elif defined(MR_VECTOR_AVX2)
  return _mm256_sqrt_pd(value);
#else
  vector roots = {0};
  for (int lane = 0; lane < LANES; lane++) roots[lane] = square_root(value[lane]);
  return roots;
#endif
}

static lane_integers factor_symmetric_lanes(vector *entries, int order, bool is_upper) {
  int64_t down = is_upper ? 1 : order;
  int64_t across = is_upper ? order : 1;
  lane_integers info = {0};
  for (int j = 0; j < order; j++) {
    vector *pivot_row = entries + j * down;
    vector pivot =
        subtract_products(pivot_row[j * across], pivot_row, across, pivot_row, across, j);
    info = note_failure(info, pivot <= 0, j);
    pivot_row[j * across] = lane_roots(pivot);
    vector scale = 1 / pivot_row[j * across];
    for (int i = j + 1; i < order; i++) {
      vector *row = entries + i * down;
      row[j * across] =
          subtract_products(row[j * across], row, across, pivot_row, across, j) * scale;
    }
  }
  return info;
}

// Brings the pivot of column `j` to row `j`, and returns the row that it came from.
static lane_integers swap_in_pivots(vector *entries, int rows, int columns, int j) {
  vector *pivot_row = entries + j * columns;
  vector largest = magnitude(pivot_row[j]);
  lane_integers chosen = (lane_integers){0} + j;
  for (int i = j + 1; i < rows; i++) {
    vector size = magnitude(entries[i * columns + j]);
    lane_integers is_larger = size > largest;
    largest = choose(is_larger, size, largest);
    chosen = (is_larger & i) | (~is_larger & chosen);
  }
  for (int lane = 0; lane < LANES; lane++) {
    real *upper = (real *)pivot_row + lane;
    real *lower = (real *)(entries + chosen[lane] * columns) + lane;
    for (int k = 0; k < columns * LANES; k += LANES) {
      real kept = upper[k];
      upper[k] = lower[k];
      lower[k] = kept;
    }
  }
  return chosen;
}

static lane_integers factor_lu_lanes(vector *entries, int rows, int columns, int count,
                                     int32_t *out_pivots) {
  int steps = (int)mr_min(rows, columns);
  lane_integers info = {0};
  for (int j = 0; j < steps; j++) {
    store_numbers(swap_in_pivots(entries, rows, columns, j) + 1, count, out_pivots + j, steps);
    const vector *pivot_row = entries + j * columns;
    lane_integers is_zero = pivot_row[j] == 0;
    info = note_failure(info, is_zero, j);
    vector scale = choose(is_zero, mr_splat((real)0), 1 / pivot_row[j]);
    for (int i = j + 1; i < rows; i++) {
      vector *row = entries + i * columns;
      vector factor = row[j] *= scale;
      for (int k = j + 1; k < columns; k++) row[k] = mr_fnma(factor, pivot_row[k], row[k]);
    }
  }
  return info;
}

static void solve_triangle_lanes(const mr_matrix_problem *problem, const vector *triangle,
                                 vector *sides) {
  const mr_matrix_options *options = &problem->options;
  int order = mr_matrix_order(problem);
  bool is_left = options->side == 'L';
  int64_t down = mr_solve_is_transposed(options) ? 1 : order;
  int64_t across = mr_solve_is_transposed(options) ? order : 1;
  int64_t unknown_step = is_left ? problem->n : 1;
  int64_t side_step = is_left ? 1 : problem->n;
  int64_t direction = mr_solve_is_forward(options) ? 1 : -1;
  int64_t start = direction > 0 ? 0 : order - 1;
  for (int solved = 0; solved < order; solved++) {
    int64_t i = start + solved * direction;
    const vector *row = triangle + i * down;
    vector scale = options->diagonal == 'U' ? mr_splat((real)1) : 1 / row[i * across];
    for (int j = 0; j < (is_left ? problem->n : problem->m); j++) {
      vector *side = sides + j * side_step;
      vector value =
          subtract_products(side[i * unknown_step], row + start * across, direction * across,
                            side + start * unknown_step, direction * unknown_step, solved);
      side[i * unknown_step] = value * scale;
    }
  }
}
