// Products of a few rows with a matrix, which run at the speed at which the matrix can be read.
// A line of B is a row or a column, whichever is adjacent in memory. Several streams each go
// through their own range of lines, as memory delivers long runs fastest.

enum { STREAMS = 4, PREFETCH_DISTANCE = 512 };

typedef struct line_streams {
  const char *first;
  int64_t length;      // Of a line, in elements.
  int64_t line_bytes;  // From one line to the next.
  int64_t spacing;     // In lines, from one stream to the next.
} line_streams;

MR_ALWAYS_INLINE const char *stream_at(mr_element_type type, line_streams lines, int stream,
                                       int64_t index) {
  return lines.first + stream * lines.spacing * lines.line_bytes + index * stored_size(type);
}

MR_ALWAYS_INLINE void prefetch_streams(mr_element_type type, int count, line_streams lines,
                                       int64_t index) {
  int64_t position = index * stored_size(type);
  if (position % MR_CACHE_LINE != 0) return;
  int64_t length_bytes = lines.length * stored_size(type);
  int64_t distance = PREFETCH_DISTANCE;
  if (length_bytes < PREFETCH_DISTANCE) {
    distance = 2 * lines.line_bytes;
  } else if (position + distance >= length_bytes) {
    distance += lines.line_bytes - length_bytes;
  }
  MR_UNROLL for (int i = 0; i < count; i++)
      prefetch_ahead(stream_at(type, lines, i, index), distance);
}

// Adds to `sums` each stream's row times its element of `a`.
MR_ALWAYS_INLINE void add_scaled_rows(mr_element_type type, int count, const real *a,
                                      line_streams rows, real *sums) {
  vector factors[STREAMS];
  MR_UNROLL for (int i = 0; i < count; i++) factors[i] = mr_splat(a[i * rows.spacing]);
  int64_t j = 0;
  for (; j + LANES <= rows.length; j += LANES) {
    prefetch_streams(type, count, rows, j);
    vector sum = mr_vector_load(sums + j);
    MR_UNROLL for (int i = 0; i < count; i++) {
      sum = mr_fma(factors[i], load_widened(type, stream_at(type, rows, i, j)), sum);
    }
    mr_vector_store(sums + j, sum);
  }
  if (j == rows.length) return;
  vector sum = mr_vector_load(sums + j);
  for (int i = 0; i < count; i++) {
    vector edge = load_first_widened(type, stream_at(type, rows, i, j), rows.length - j);
    sum = mr_fma(mr_splat(a[i * rows.spacing]), edge, sum);
  }
  mr_vector_store(sums + j, sum);
}

// Sets each stream's element of `sums` to the inner product of `a` with its column.
MR_ALWAYS_INLINE void take_inner_products(mr_element_type type, int count, const real *a,
                                          line_streams columns, real *sums) {
  vector totals[STREAMS];
  MR_UNROLL for (int j = 0; j < count; j++) totals[j] = (vector){0};
  int64_t k = 0;
  for (; k + LANES <= columns.length; k += LANES) {
    prefetch_streams(type, count, columns, k);
    vector factor = mr_vector_load(a + k);
    MR_UNROLL for (int j = 0; j < count; j++) {
      totals[j] = mr_fma(factor, load_widened(type, stream_at(type, columns, j, k)), totals[j]);
    }
  }
  if (k < columns.length) {
    int64_t left = columns.length - k;
    vector factor = mr_load_first(a + k, (int)left);
    MR_UNROLL for (int j = 0; j < count; j++) {
      vector edge = load_first_widened(type, stream_at(type, columns, j, k), left);
      totals[j] = mr_fma(factor, edge, totals[j]);
    }
  }
  MR_UNROLL for (int j = 0; j < count; j++) sums[j * columns.spacing] = mr_sum_lanes(totals[j]);
}

MR_ALWAYS_INLINE void stream_lines(mr_element_type type, bool are_columns, const real *a,
                                   int64_t row_count, mr_panel_source b, real *sums,
                                   int64_t sums_stride) {
  int64_t line_count = are_columns ? b.columns : b.depth;
  line_streams lines = {
      .length = are_columns ? b.depth : b.columns,
      .line_bytes = (are_columns ? b.column_stride : b.depth_stride) * stored_size(type),
      .spacing = line_count / STREAMS};
  // The lines that are left over go one at a time.
  for (int64_t step = 0; step < lines.spacing + line_count % STREAMS; step++) {
    bool is_whole = step < lines.spacing;
    int64_t line = is_whole ? step : step + (STREAMS - 1) * lines.spacing;
    lines.first = (const char *)b.data + line * lines.line_bytes;
    for (int64_t i = 0; i < row_count; i++) {
      const real *row = a + i * b.depth;
      real *row_sums = sums + i * sums_stride;
      if (are_columns && is_whole) {
        take_inner_products(type, STREAMS, row, lines, row_sums + line);
      } else if (are_columns) {
        take_inner_products(type, 1, row, lines, row_sums + line);
      } else if (is_whole) {
        add_scaled_rows(type, STREAMS, row + line, lines, row_sums);
      } else {
        add_scaled_rows(type, 1, row + line, lines, row_sums);
      }
    }
  }
}

static void multiply_skinny(const void *a, int64_t row_count, const mr_panel_source *b, void *sums,
                            int64_t sums_stride) {
  memset(sums, 0, row_count * sums_stride * sizeof(real));
  if (b->depth_stride == 1) {
    WITH_STORED_TYPE(b->type, stream_lines, true, a, row_count, *b, sums, sums_stride);
  } else {
    WITH_STORED_TYPE(b->type, stream_lines, false, a, row_count, *b, sums, sums_stride);
  }
}
