// Tridiagonal systems by elimination with row pivoting, as in LAPACK's gtsv. The lanes hold either
// separate systems, or separate right-hand sides of one. Part of blocks.inc.

// Each band has an entry for each row, so the first of `below` and the last of `above` are unused.
// They end as the upper factor, with its second superdiagonal in `below`.
static lane_integers eliminate_bands(vector *below, vector *diagonal, vector *above, int64_t order,
                                     vector *sides, int64_t side_count) {
  vector zero = mr_splat((real)0);
  vector head = diagonal[0];  // The two entries of the row that is still to be placed.
  vector next = above[0];
  lane_integers info = {0};
  for (int64_t i = 0; i + 1 < order; i++, sides += side_count) {
    lane_integers keeps = magnitude(head) >= magnitude(below[i + 1]);
    diagonal[i] = choose(keeps, head, below[i + 1]);
    above[i] = choose(keeps, next, diagonal[i + 1]);
    info = note_failure(info, diagonal[i] == 0, (int)i);
    vector factor = choose(keeps, below[i + 1], head) / diagonal[i];
    head = choose(keeps, diagonal[i + 1], next) - factor * above[i];
    next = choose(keeps, above[i + 1], -factor * above[i + 1]);
    if (i + 2 < order) below[i + 1] = choose(keeps, zero, above[i + 1]);
    for (int64_t j = 0; j < side_count; j++) {
      vector upper = choose(keeps, sides[j], sides[side_count + j]);
      sides[side_count + j] = choose(keeps, sides[side_count + j], sides[j]) - factor * upper;
      sides[j] = upper;
    }
  }
  diagonal[order - 1] = head;
  return note_failure(info, head == 0, (int)order - 1);
}

// `bands` holds the three one after another.
static lane_integers solve_bands(vector *bands, int64_t order, vector *sides, int64_t side_count) {
  vector *below = bands;
  vector *diagonal = below + order;
  vector *above = diagonal + order;
  lane_integers info = eliminate_bands(below, diagonal, above, order, sides, side_count);
  for (int64_t i = order - 1; i >= 0; i--) {
    vector scale = 1 / diagonal[i];
    vector *row = sides + i * side_count;
    for (int64_t j = 0; j < side_count; j++) {
      vector value = row[j];
      if (i + 2 < order) value -= below[i + 1] * row[2 * side_count + j];
      if (i + 1 < order) value -= above[i] * row[side_count + j];
      row[j] = value * scale;
    }
  }
  return info;
}

static void solve_tridiagonal(const mr_kernel_call *call, int64_t item, void *workspace) {
  const mr_matrix_problem *problem = call->parameters;
  int64_t order = problem->m;
  int64_t side_count = mr_divide_up(problem->n, LANES);
  vector *bands = workspace;
  vector *sides = bands + 3 * order;
  for (int band = 0; band < 3; band++) {
    const real *entries = mr_matrix_buffer(call, 4 + band, item);
    for (int64_t i = 0; i < order; i++) bands[band * order + i] = mr_splat(entries[i]);
  }
  mr_matrix solution = {mr_matrix_buffer(call, 7, item), problem->n, 1};
  mr_matrix padded = {sides, side_count * LANES, 1};
  for (int64_t i = 1; i <= order; i++) sides[i * side_count - 1] = mr_splat((real)0);
  copy_block(solution, padded, order, problem->n);
  store_numbers(solve_bands(bands, order, sides, side_count), 1, mr_matrix_buffer(call, 8, item),
                1);
  copy_block(padded, solution, order, problem->n);
  for (int band = 0; band < 3; band++) {
    real *entries = mr_matrix_buffer(call, 4 + band, item);
    for (int64_t i = 0; i < order; i++) entries[i] = bands[band * order + i][0];
  }
}
