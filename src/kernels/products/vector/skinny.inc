// Products of a few rows with a matrix, which run at the speed at which the matrix can be read.
// A line of B is a row or a column, whichever is adjacent in memory. Several streams each go
// through their own range of lines, as memory delivers long runs fastest.

enum {
  ROW_STREAMS = MR_VECTOR_REGISTERS / 4,
  RUN_VECTORS = 2,  // That each of those takes at a time.
  COLUMN_STREAMS = 4,
  SHARING_ROWS = MR_VECTOR_REGISTERS / 8,  // Of A, that meet the columns together.
  PREFETCH_DISTANCE = 512,
};

typedef struct line_streams {
  const char *first;
  int64_t length;      // Of a line, in elements.
  int64_t line_bytes;  // From one line to the next.
  int64_t spacing;     // In lines, from one stream to the next.
} line_streams;

typedef struct skinny_rows {
  const real *a;
  int64_t a_stride;
  real *sums;
  int64_t sums_stride;
  int64_t count;
} skinny_rows;

MR_ALWAYS_INLINE const char *stream_at(mr_element_type type, line_streams lines, int stream,
                                       int64_t index) {
  return lines.first + stream * lines.spacing * lines.line_bytes + index * stored_size(type);
}

// Looks ahead of the `width` elements from `index`, and from the end of a line into the next.
MR_ALWAYS_INLINE void prefetch_streams(mr_element_type type, int count, line_streams lines,
                                       int64_t index, int width) {
  int64_t position = index * stored_size(type);
  if (width * stored_size(type) < MR_CACHE_LINE && position % MR_CACHE_LINE != 0) return;
  int64_t length_bytes = lines.length * stored_size(type);
  int64_t distance = PREFETCH_DISTANCE;
  if (length_bytes < PREFETCH_DISTANCE) {
    distance = 2 * lines.line_bytes;
  } else if (position + distance >= length_bytes) {
    distance += lines.line_bytes - length_bytes;
  }
  MR_UNROLL for (int i = 0; i < count; i++) {
    MR_UNROLL for (int byte = 0; byte < width * stored_size(type); byte += MR_CACHE_LINE) {
      prefetch_ahead(stream_at(type, lines, i, index), distance + byte);
    }
  }
}

// Adds the vectors of each stream, times that stream's factor, to each row's sums.
MR_ALWAYS_INLINE void add_scaled_run(int streams, int vectors, vector run[][RUN_VECTORS],
                                     const real *factors, skinny_rows rows, int64_t column) {
  real *sums = rows.sums + column;
  for (int64_t i = 0; i < rows.count; i++, factors += streams, sums += rows.sums_stride) {
    vector totals[RUN_VECTORS];
    MR_UNROLL for (int v = 0; v < vectors; v++) totals[v] = mr_vector_load(sums + v * LANES);
    MR_UNROLL for (int s = 0; s < streams; s++) {
      vector factor = mr_splat(factors[s]);
      MR_UNROLL for (int v = 0; v < vectors; v++) totals[v] = mr_fma(factor, run[s][v], totals[v]);
    }
    MR_UNROLL for (int v = 0; v < vectors; v++) mr_vector_store(sums + v * LANES, totals[v]);
  }
}

// The columns from `first` on, a vector at a time and for any type.
static __attribute__((noinline)) void add_scaled_ends(mr_element_type type, int streams,
                                                      const line_streams *lines,
                                                      const skinny_rows *rows, int64_t first) {
  for (int s = 0; s < streams; s++) {
    for (int64_t j = first; j < lines->length; j += LANES) {
      const char *source = stream_at(type, *lines, s, j);
      int64_t left = lines->length - j;
      vector b = left < LANES ? load_first_widened(type, source, left) : load_widened(type, source);
      for (int64_t i = 0; i < rows->count; i++) {
        real *sums = rows->sums + i * rows->sums_stride + j;
        vector factor = mr_splat(rows->a[i * rows->a_stride + s * lines->spacing]);
        mr_vector_store(sums, mr_fma(factor, b, mr_vector_load(sums)));
      }
    }
  }
}

// Takes the runs of one row of B from each stream.
MR_ALWAYS_INLINE void add_scaled_rows(mr_element_type type, line_streams lines, skinny_rows rows) {
  real factors[MR_MOST_STREAMED_ROWS * ROW_STREAMS];
  for (int64_t i = 0; i < rows.count; i++) {
    MR_UNROLL for (int s = 0; s < ROW_STREAMS; s++) {
      factors[i * ROW_STREAMS + s] = rows.a[i * rows.a_stride + s * lines.spacing];
    }
  }
  for (int64_t j = 0; j + RUN_VECTORS * LANES <= lines.length; j += RUN_VECTORS * LANES) {
    prefetch_streams(type, ROW_STREAMS, lines, j, RUN_VECTORS * LANES);
    vector run[ROW_STREAMS][RUN_VECTORS];
    MR_UNROLL for (int s = 0; s < ROW_STREAMS; s++) {
      MR_UNROLL for (int v = 0; v < RUN_VECTORS; v++) {
        run[s][v] = load_widened(type, stream_at(type, lines, s, j + v * LANES));
      }
    }
    add_scaled_run(ROW_STREAMS, RUN_VECTORS, run, factors, rows, j);
  }
}

MR_ALWAYS_INLINE void stream_rows(mr_element_type type, mr_panel_source b, skinny_rows rows) {
  line_streams lines = {b.data, b.columns, b.depth_stride * stored_size(type),
                        b.depth / ROW_STREAMS};
  int64_t end = b.columns - b.columns % (RUN_VECTORS * LANES);
  for (int64_t line = 0; line < lines.spacing; line++, rows.a++, lines.first += lines.line_bytes) {
    if (rows.count == 1) {
      add_scaled_rows(type, lines, (skinny_rows){rows.a, 0, rows.sums, 0, 1});
    } else {
      add_scaled_rows(type, lines, rows);
    }
    if (end == b.columns) continue;
    line_streams lines_now = lines;
    skinny_rows rows_now = rows;
    add_scaled_ends(type, ROW_STREAMS, &lines_now, &rows_now, end);
  }
  line_streams last_lines = {lines.first + (ROW_STREAMS - 1) * lines.spacing * lines.line_bytes,
                             lines.length, lines.line_bytes, 1};
  skinny_rows last_rows = rows;
  last_rows.a += (ROW_STREAMS - 1) * lines.spacing;
  add_scaled_ends(type, (int)(b.depth % ROW_STREAMS), &last_lines, &last_rows, 0);
}

// Sets each stream's element of the sums of `height` rows to their inner products with its column.
// Rows beyond the last repeat it.
MR_ALWAYS_INLINE void take_inner_products(mr_element_type type, int height, int streams,
                                          line_streams columns, skinny_rows rows) {
  const real *a[SHARING_ROWS];
  vector totals[SHARING_ROWS][COLUMN_STREAMS];
  MR_UNROLL for (int i = 0; i < height; i++) {
    a[i] = rows.a + mr_min(i, rows.count - 1) * rows.a_stride;
    MR_UNROLL for (int s = 0; s < streams; s++) totals[i][s] = (vector){0};
  }
  int64_t k = 0;
  for (; k + LANES <= columns.length; k += LANES) {
    prefetch_streams(type, streams, columns, k, LANES);
    vector factors[SHARING_ROWS];
    MR_UNROLL for (int i = 0; i < height; i++) factors[i] = mr_vector_load(a[i] + k);
    MR_UNROLL for (int s = 0; s < streams; s++) {
      vector b = load_widened(type, stream_at(type, columns, s, k));
      if (height > 1) KEEP_IN_REGISTER(b);
      MR_UNROLL for (int i = 0; i < height; i++) totals[i][s] = mr_fma(factors[i], b, totals[i][s]);
    }
  }
  vector kept[SHARING_ROWS][COLUMN_STREAMS];
  MR_UNROLL for (int i = 0; i < height; i++) {
    MR_UNROLL for (int s = 0; s < streams; s++) kept[i][s] = totals[i][s];
  }
  int64_t left = columns.length - k;
  for (int s = 0; s < streams; s++) {
    vector b = {0};
    if (left) b = load_first_widened(type, stream_at(type, columns, s, k), left);
    for (int i = 0; i < mr_min(height, rows.count); i++) {
      vector total = kept[i][s];
      if (left) total = mr_fma(mr_load_first(rows.a + i * rows.a_stride + k, (int)left), b, total);
      rows.sums[i * rows.sums_stride + s * columns.spacing] = mr_sum_lanes(total);
    }
  }
}

MR_ALWAYS_INLINE void stream_columns(mr_element_type type, mr_panel_source b, skinny_rows rows) {
  line_streams lines = {b.data, b.depth, b.column_stride * stored_size(type),
                        b.columns / COLUMN_STREAMS};
  // The lines that are left over go one at a time.
  for (int64_t step = 0; step < lines.spacing + b.columns % COLUMN_STREAMS; step++) {
    bool is_whole = step < lines.spacing;
    int64_t line = is_whole ? step : step + (COLUMN_STREAMS - 1) * lines.spacing;
    lines.first = (const char *)b.data + line * lines.line_bytes;
    for (int64_t i = 0; i < rows.count; i += is_whole ? SHARING_ROWS : 1) {
      skinny_rows rest = {rows.a + i * rows.a_stride, rows.a_stride,
                          rows.sums + i * rows.sums_stride + line, rows.sums_stride,
                          rows.count - i};
      if (!is_whole) {
        take_inner_products(type, 1, 1, lines, rest);
      } else if (rest.count == 1) {
        take_inner_products(type, 1, COLUMN_STREAMS, lines, rest);
      } else {
        take_inner_products(type, SHARING_ROWS, COLUMN_STREAMS, lines, rest);
      }
    }
  }
}

static void multiply_skinny(const void *a, int64_t row_count, const mr_panel_source *b, void *sums,
                            int64_t sums_stride) {
  memset(sums, 0, row_count * sums_stride * sizeof(real));
  skinny_rows rows = {a, b->depth, sums, sums_stride, row_count};
  if (b->depth_stride == 1) {
    WITH_STORED_TYPE(b->type, stream_columns, *b, rows);
  } else {
    WITH_STORED_TYPE(b->type, stream_rows, *b, rows);
  }
}
