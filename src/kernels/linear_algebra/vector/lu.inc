// LU with row pivoting of a narrow block, whose columns are copied to be contiguous. Each is padded
// with zeros, so that loops may run past its end. Part of blocks.inc.

// The first entry of the largest size, among `count` that are followed by padding.
static int64_t find_largest(const real *entries, int64_t count) {
  vector largest = mr_splat((real)0);
  for (int64_t i = 0; i < count; i += LANES) {
    vector sizes = magnitude(mr_vector_load(entries + i));
    largest = choose(sizes > largest, sizes, largest);
  }
  real size = largest[0];
  MR_UNROLL for (int i = 1; i < LANES; i++) size = largest[i] > size ? largest[i] : size;
  if (!(size > entries[0] && size > -entries[0])) return 0;  // A NaN stays, too.
  int64_t position = 1;
  while (position < count - 1 && entries[position] != size && entries[position] != -size)
    position++;
  return position;
}

// Takes from column `j`, in the rows from `first_row` on, its products with `depth` columns.
static void update_column(real *columns, int64_t stride, int j, int depth, int64_t first_row,
                          int64_t rows) {
  real *column = columns + j * stride;
  int64_t i = first_row;
  for (; i + 3 * LANES < rows; i += 4 * LANES) {
    vector values[4];
    MR_UNROLL for (int part = 0; part < 4; part++) {
      values[part] = mr_vector_load(column + i + part * LANES);
    }
    for (int k = 0; k < depth; k++) {
      MR_UNROLL for (int part = 0; part < 4; part++) {
        vector factors = mr_vector_load(columns + k * stride + i + part * LANES);
        values[part] = mr_fnma(mr_splat(column[k]), factors, values[part]);
      }
    }
    MR_UNROLL for (int part = 0; part < 4; part++) {
      mr_vector_store(column + i + part * LANES, values[part]);
    }
  }
  for (; i < rows; i += LANES) {
    vector values = mr_vector_load(column + i);
    for (int k = 0; k < depth; k++) {
      values = mr_fnma(mr_splat(column[k]), mr_vector_load(columns + k * stride + i), values);
    }
    mr_vector_store(column + i, values);
  }
}

// Crout's order: each step finishes a column of L, and then a row of U.
static int factor_columns(mr_matrix block, int64_t rows, int columns, int32_t *out_pivots,
                          void *workspace) {
  real *packed = workspace;
  int64_t stride = mr_round_up(rows, LANES) + LANES;
  mr_matrix copy = {packed, 1, stride};
  for (int j = 1; j <= columns; j++) {
    mr_vector_store(packed + j * stride - 2 * LANES, mr_splat((real)0));
    mr_vector_store(packed + j * stride - LANES, mr_splat((real)0));
  }
  copy_block(block, copy, rows, columns);
  int info = 0;
  for (int j = 0; j < mr_min(rows, columns); j++) {
    real *column = packed + j * stride;
    update_column(packed, stride, j, j, j, rows);
    int64_t pivot_row = j + find_largest(column + j, rows - j);
    out_pivots[j] = (int32_t)pivot_row;
    for (int k = 0; k < columns; k++) {
      real kept = packed[k * stride + j];
      packed[k * stride + j] = packed[k * stride + pivot_row];
      packed[k * stride + pivot_row] = kept;
    }
    if (column[j] != 0) {
      real scale = 1 / column[j];
      for (int64_t i = j + 1; i < rows; i += LANES) {
        mr_vector_store(column + i, mr_vector_load(column + i) * scale);
      }
    } else if (info == 0) {
      info = j + 1;
    }
    for (int later = j + 1; later < columns; later++) {
      real *entries = packed + later * stride;
      real value = entries[j];
      for (int k = 0; k < j; k++) value -= packed[k * stride + j] * entries[k];
      entries[j] = value;
    }
  }
  copy_block(copy, block, rows, columns);
  return info;
}
