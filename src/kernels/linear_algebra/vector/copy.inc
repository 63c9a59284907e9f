// Moving blocks between matrices and workspaces. Part of blocks.inc.

static void copy_entries(mr_matrix source, mr_matrix target, int64_t rows, int64_t columns) {
  for (int64_t j = 0; j < columns; j++) {
    const real *from = entry_at(source, 0, j);
    real *to = entry_at(target, 0, j);
    for (int64_t i = 0; i < rows; i++) to[i * target.row_stride] = from[i * source.row_stride];
  }
}

// The functions below copy whole vectors. The last overlaps the one before it where the size is no
// multiple of the lanes, so each needs at least one vector's worth.
MR_ALWAYS_INLINE int64_t vector_start(int64_t position, int64_t size) {
  return mr_min(position, size - LANES);
}

static void copy_rows(mr_matrix source, mr_matrix target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i++) {
    const real *from = (const real *)source.data + i * source.row_stride;
    real *to = (real *)target.data + i * target.row_stride;
    if (columns == WIDTH) {
      MR_UNROLL for (int j = 0; j < WIDTH; j += LANES) {
        mr_vector_store(to + j, mr_vector_load(from + j));
      }
      continue;
    }
    for (int64_t j = 0; j < columns; j += LANES) {
      int64_t start = vector_start(j, columns);
      mr_vector_store(to + start, mr_vector_load(from + start));
    }
  }
}

// From contiguous rows to contiguous columns.
static void copy_across(mr_matrix source, mr_matrix target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i += LANES) {
    int64_t row = vector_start(i, rows);
    for (int64_t j = 0; j < columns; j += LANES) {
      int64_t column = vector_start(j, columns);
      const real *from = (const real *)source.data + row * source.row_stride + column;
      real *to = (real *)target.data + column * target.column_stride + row;
      vector square[LANES];
      MR_UNROLL for (int k = 0; k < LANES; k++) {
        square[k] = mr_vector_load(from + k * source.row_stride);
      }
      mr_transpose_vectors(square);
      MR_UNROLL for (int k = 0; k < LANES; k++) {
        mr_vector_store(to + k * target.column_stride, square[k]);
      }
    }
  }
}

MR_ALWAYS_INLINE mr_matrix upside_down(mr_matrix matrix, int64_t rows) {
  return (mr_matrix){entry_at(matrix, rows - 1, 0), -matrix.row_stride, matrix.column_stride};
}

static void copy_block(mr_matrix source, mr_matrix target, int64_t rows, int64_t columns) {
  if (rows == 0) return;
  if (source.row_stride == -1 || target.row_stride == -1) {
    source = upside_down(source, rows);
    target = upside_down(target, rows);
  }
  bool holds_square = rows >= LANES && columns >= LANES;
  if (source.column_stride == 1 && target.column_stride == 1 && columns >= LANES) {
    copy_rows(source, target, rows, columns);
  } else if (source.column_stride == 1 && target.row_stride == 1 && holds_square) {
    copy_across(source, target, rows, columns);
  } else if (source.row_stride == 1 && target.column_stride == 1 && holds_square) {
    copy_across(mr_matrix_transposed(source), mr_matrix_transposed(target), columns, rows);
  } else {
    copy_entries(source, target, rows, columns);
  }
}

static void clear_vectors(void *vectors, int64_t count) {
  memset(vectors, 0, (size_t)count * sizeof(vector));
}

static void swap_elements(void *first, void *second, int64_t count) {
  real *left = first;
  real *right = second;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    vector kept = mr_vector_load(left + i);
    mr_vector_store(left + i, mr_vector_load(right + i));
    mr_vector_store(right + i, kept);
  }
  for (; i < count; i++) {
    real kept = left[i];
    left[i] = right[i];
    right[i] = kept;
  }
}
