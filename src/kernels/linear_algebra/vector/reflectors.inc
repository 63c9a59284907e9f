// QR of small matrices, one in each lane, with LAPACK's reflectors and so with its signs. Reflector
// j is I - tau v v^T, where v is 1 on the diagonal and lies below it in column j.
// Part of blocks.inc.

// Applies reflector `j` to the columns after its own.
static void reflect_lanes(vector *entries, int rows, int columns, int j, vector tau) {
  vector *corner = entries + j * columns + j;
  for (int k = 1; k < columns - j; k++) {
    vector sum = corner[k];
    for (int i = 1; i < rows - j; i++)
      sum = mr_fma(corner[i * columns], corner[i * columns + k], sum);
    vector step = choose(tau == 0, mr_splat((real)0), -tau * sum);
    corner[k] += step;
    for (int i = 1; i < rows - j; i++) {
      corner[i * columns + k] = mr_fma(step, corner[i * columns], corner[i * columns + k]);
    }
  }
}

// Turns a column of `length` entries into its reflector, and returns tau.
static vector make_reflector_lanes(vector *column, int64_t stride, int length) {
  vector head = column[0];
  vector largest = magnitude(head);
  lane_integers has_tail = {0};
  for (int i = 1; i < length; i++) {
    vector size = magnitude(column[i * stride]);
    has_tail |= size != 0;
    largest = choose(size > largest, size, largest);
  }
  // Scaled, the squares neither overflow nor all vanish.
  vector squares = mr_splat((real)0);
  for (int i = 0; i < length; i++) {
    vector scaled = column[i * stride] / largest;
    squares = mr_fma(scaled, scaled, squares);
  }
  vector norm = largest * lane_roots(squares);
  vector diagonal = choose((lane_integers)head < 0, norm, -norm);
  vector divisor = choose(has_tail, head - diagonal, mr_splat((real)1));
  for (int i = 1; i < length; i++) column[i * stride] /= divisor;
  column[0] = choose(has_tail, diagonal, head);
  return choose(has_tail, -divisor / diagonal, mr_splat((real)0));
}

static void factor_qr_lanes(vector *entries, int rows, int columns, vector *out_taus) {
  for (int j = 0; j < mr_min(rows, columns); j++) {
    out_taus[j] = make_reflector_lanes(entries + j * columns + j, columns, rows - j);
    reflect_lanes(entries, rows, columns, j, out_taus[j]);
  }
}

// Replaces `count` reflectors with the leading columns of their product, built from the last.
static void multiply_reflectors_lanes(vector *entries, int rows, int columns, const vector *taus,
                                      int count) {
  for (int j = columns - 1; j >= 0; j--) {
    vector tau = j < count ? taus[j] : mr_splat((real)0);
    if (j < count) reflect_lanes(entries, rows, columns, j, tau);
    for (int i = 0; i < rows; i++) {
      vector *entry = &entries[i * columns + j];
      *entry = i > j && j < count ? -tau * *entry : mr_splat((real)0);
    }
    entries[j * columns + j] = 1 - tau;
  }
}
