// Products of a few rows with a matrix, which run at the speed at which the matrix can be read.
// Each loop reads several streams of B, and prefetches those that it will read next.

enum { STREAMS = 8 };

// Prefetching may run past the end of an array, where pointer arithmetic may not.
MR_ALWAYS_INLINE void prefetch_ahead(const void *address, int64_t distance) {
  __builtin_prefetch((const void *)((uintptr_t)address + distance));
}

// sums += a[0] * row 0 + a[1] * row 1 + ...
MR_ALWAYS_INLINE void add_scaled_rows(mr_element_type type, int row_count, const real *a,
                                      const char *rows, int64_t stride_bytes, int64_t columns,
                                      real *sums) {
  int64_t size = stored_size(type);
  vector factors[STREAMS];
  MR_UNROLL for (int i = 0; i < row_count; i++) factors[i] = mr_splat(a[i]);
  int64_t j = 0;
  for (; j + LANES <= columns; j += LANES) {
    const char *source = rows + j * size;
    if (j * size % MR_CACHE_LINE == 0) {
      MR_UNROLL for (int i = 0; i < row_count; i++) {
        prefetch_ahead(source, (i + STREAMS) * stride_bytes);
      }
    }
    vector sum = mr_vector_load(sums + j);
    MR_UNROLL for (int i = 0; i < row_count; i++) {
      sum = mr_fma(factors[i], load_widened(type, source + i * stride_bytes), sum);
    }
    mr_vector_store(sums + j, sum);
  }
  if (j == columns) return;
  vector sum = mr_vector_load(sums + j);
  for (int i = 0; i < row_count; i++) {
    vector edge = load_first_widened(type, rows + j * size + i * stride_bytes, columns - j);
    sum = mr_fma(mr_splat(a[i]), edge, sum);
  }
  mr_vector_store(sums + j, sum);
}

MR_ALWAYS_INLINE void multiply_by_rows(mr_element_type type, const real *a, int64_t row_count,
                                       mr_panel_source b, real *sums, int64_t sums_stride) {
  int64_t stride_bytes = b.depth_stride * stored_size(type);
  for (int64_t k = 0; k < b.depth;) {
    const char *rows = (const char *)b.data + k * stride_bytes;
    bool is_whole = k + STREAMS <= b.depth;
    for (int64_t i = 0; i < row_count; i++) {
      const real *factors = a + i * b.depth + k;
      real *row_sums = sums + i * sums_stride;
      if (is_whole) {
        add_scaled_rows(type, STREAMS, factors, rows, stride_bytes, b.columns, row_sums);
      } else {
        add_scaled_rows(type, 1, factors, rows, stride_bytes, b.columns, row_sums);
      }
    }
    k += is_whole ? STREAMS : 1;
  }
}

// Adds to each of `column_count` sums the inner product of `a` with that column.
MR_ALWAYS_INLINE void add_inner_products(mr_element_type type, int column_count, const real *a,
                                         const char *columns, int64_t stride_bytes, int64_t depth,
                                         real *sums) {
  int64_t size = stored_size(type);
  vector totals[STREAMS];
  MR_UNROLL for (int j = 0; j < column_count; j++) totals[j] = (vector){0};
  int64_t k = 0;
  for (; k + LANES <= depth; k += LANES) {
    const char *source = columns + k * size;
    if (k * size % MR_CACHE_LINE == 0) {
      MR_UNROLL for (int j = 0; j < column_count; j++) {
        prefetch_ahead(source, (j + STREAMS) * stride_bytes);
      }
    }
    vector factor = mr_vector_load(a + k);
    MR_UNROLL for (int j = 0; j < column_count; j++) {
      totals[j] = mr_fma(factor, load_widened(type, source + j * stride_bytes), totals[j]);
    }
  }
  if (k < depth) {
    vector factor = mr_load_first(a + k, (int)(depth - k));
    MR_UNROLL for (int j = 0; j < column_count; j++) {
      vector edge = load_first_widened(type, columns + k * size + j * stride_bytes, depth - k);
      totals[j] = mr_fma(factor, edge, totals[j]);
    }
  }
  MR_UNROLL for (int j = 0; j < column_count; j++) sums[j] += mr_sum_lanes(totals[j]);
}

MR_ALWAYS_INLINE void multiply_by_columns(mr_element_type type, const real *a, int64_t row_count,
                                          mr_panel_source b, real *sums, int64_t sums_stride) {
  int64_t stride_bytes = b.column_stride * stored_size(type);
  for (int64_t j = 0; j < b.columns;) {
    const char *columns = (const char *)b.data + j * stride_bytes;
    bool is_whole = j + STREAMS <= b.columns;
    for (int64_t i = 0; i < row_count; i++) {
      const real *row = a + i * b.depth;
      real *row_sums = sums + i * sums_stride + j;
      if (is_whole) {
        add_inner_products(type, STREAMS, row, columns, stride_bytes, b.depth, row_sums);
      } else {
        add_inner_products(type, 1, row, columns, stride_bytes, b.depth, row_sums);
      }
    }
    j += is_whole ? STREAMS : 1;
  }
}

static void multiply_skinny(const void *a, int64_t row_count, const mr_panel_source *b, void *sums,
                            int64_t sums_stride) {
  if (b->depth_stride == 1) {
    WITH_STORED_TYPE(b->type, multiply_by_columns, a, row_count, *b, sums, sums_stride);
  } else {
    WITH_STORED_TYPE(b->type, multiply_by_rows, a, row_count, *b, sums, sums_stride);
  }
}
