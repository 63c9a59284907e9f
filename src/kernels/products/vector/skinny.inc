// Products of a few rows with a matrix, which run at the speed at which the matrix can be read.
// A line of B is a row or a column, whichever is adjacent in memory. Several streams each go
// through their own range of lines, as memory delivers long runs fastest.

enum {
  STREAMS = 4,
  MOST_STREAMS =
      MR_VECTOR_REGISTERS / 4,  // Of rows of B, where several rows of sums must be moved.
  RUN_VECTORS = 2,              // That a stream of rows takes at a time.
  SHARING_ROWS = MR_VECTOR_REGISTERS / 8,  // Of A, that meet the columns together.
  PREFETCH_DISTANCE = IS_WIDE ? 1536 : 512,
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

MR_ALWAYS_INLINE vector load_up_to(mr_element_type type, const char *address, int64_t count) {
  return count < LANES ? load_first_widened(type, address, count) : load_widened(type, address);
}

// Takes one row of B from each stream.
MR_ALWAYS_INLINE void add_scaled_rows(mr_element_type type, int streams, line_streams lines,
                                      skinny_rows rows) {
  real factors[MR_MOST_STREAMED_ROWS * MOST_STREAMS];
  for (int64_t i = 0; i < rows.count; i++) {
    MR_UNROLL for (int s = 0; s < streams; s++) {
      factors[i * streams + s] = rows.a[i * rows.a_stride + s * lines.spacing];
    }
  }
  vector run[MOST_STREAMS][RUN_VECTORS];
  int64_t j = 0;
  for (; j + RUN_VECTORS * LANES <= lines.length; j += RUN_VECTORS * LANES) {
    prefetch_streams(type, streams, lines, j, RUN_VECTORS * LANES);
    MR_UNROLL for (int s = 0; s < streams; s++) {
      MR_UNROLL for (int v = 0; v < RUN_VECTORS; v++) {
        run[s][v] = load_widened(type, stream_at(type, lines, s, j + v * LANES));
      }
    }
    add_scaled_run(streams, RUN_VECTORS, run, factors, rows, j);
  }
  for (; j < lines.length; j += LANES) {
    MR_UNROLL for (int s = 0; s < streams; s++) {
      run[s][0] = load_up_to(type, stream_at(type, lines, s, j), lines.length - j);
    }
    add_scaled_run(streams, 1, run, factors, rows, j);
  }
}

// Takes the rows of B that the streams leave over.
static void add_last_rows(const mr_panel_source *b, int64_t first, skinny_rows rows) {
  int64_t size = stored_size(b->type);
  for (int64_t k = first; k < b->depth; k++) {
    const char *row = (const char *)b->data + k * b->depth_stride * size;
    for (int64_t j = 0; j < b->columns; j += LANES) {
      vector part = load_up_to(b->type, row + j * size, b->columns - j);
      for (int64_t i = 0; i < rows.count; i++) {
        real *sums = rows.sums + i * rows.sums_stride + j;
        vector factor = mr_splat(rows.a[i * rows.a_stride + k]);
        mr_vector_store(sums, mr_fma(factor, part, mr_vector_load(sums)));
      }
    }
  }
}

MR_ALWAYS_INLINE void stream_rows(mr_element_type type, int streams, const mr_panel_source *b,
                                  skinny_rows rows) {
  line_streams lines = {b->data, b->columns, b->depth_stride * stored_size(type),
                        b->depth / streams};
  skinny_rows step = rows;
  for (int64_t line = 0; line < lines.spacing; line++, step.a++) {
    lines.first = (const char *)b->data + line * lines.line_bytes;
    add_scaled_rows(type, streams, lines, step);
  }
  if (b->depth % streams != 0) add_last_rows(b, lines.spacing * streams, rows);
}

MR_ALWAYS_INLINE vector add_pairs(vector first, vector second) {
#if MR_REAL_BITS == 32
  return mr_even_lanes(32, first, second) + mr_odd_lanes(32, first, second);
#else
  return mr_even_lanes(64, first, second) + mr_odd_lanes(64, first, second);
#endif
}

// Sums the lanes of each stream's vector. Four share their steps, in the order that one takes
// alone.
MR_ALWAYS_INLINE void store_totals(int streams, const vector *totals, real *sums, int64_t spacing) {
  if (streams < STREAMS || (int)LANES < STREAMS) {
    MR_UNROLL for (int s = 0; s < streams; s++) sums[s * spacing] = mr_sum_lanes(totals[s]);
    return;
  }
  vector folded = add_pairs(add_pairs(totals[0], totals[1]), add_pairs(totals[2], totals[3]));
  MR_UNROLL for (int width = STREAMS; width < LANES; width *= 2) folded = add_pairs(folded, folded);
  MR_UNROLL for (int s = 0; s < STREAMS; s++) sums[s * spacing] = folded[s % LANES];
}

// Sets each stream's element of the sums of `height` rows to their inner products with its column.
// Rows beyond the last repeat it.
MR_ALWAYS_INLINE void take_inner_products(mr_element_type type, int height, int streams,
                                          line_streams columns, skinny_rows rows) {
  const real *a[SHARING_ROWS];
  vector totals[SHARING_ROWS][STREAMS];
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
  int64_t left = columns.length - k;
  MR_UNROLL for (int s = 0; s < streams; s++) {
    if (left == 0) break;
    vector b = load_first_widened(type, stream_at(type, columns, s, k), left);
    MR_UNROLL for (int i = 0; i < height; i++) {
      totals[i][s] = mr_fma(mr_load_first(a[i] + k, (int)left), b, totals[i][s]);
    }
  }
  MR_UNROLL for (int i = 0; i < height; i++) {
    if (i > 0 && i >= rows.count) break;
    store_totals(streams, totals[i], rows.sums + i * rows.sums_stride, columns.spacing);
  }
}

MR_ALWAYS_INLINE void stream_columns(mr_element_type type, mr_panel_source b, skinny_rows rows) {
  line_streams lines = {b.data, b.depth, b.column_stride * stored_size(type), b.columns / STREAMS};
  // The lines that are left over go one at a time.
  for (int64_t step = 0; step < lines.spacing + b.columns % STREAMS; step++) {
    bool is_whole = step < lines.spacing;
    int64_t line = is_whole ? step : step + (STREAMS - 1) * lines.spacing;
    lines.first = (const char *)b.data + line * lines.line_bytes;
    if (rows.count == 1 && is_whole) {
      take_inner_products(type, 1, STREAMS, lines,
                          (skinny_rows){rows.a, 0, rows.sums + line, 0, 1});
      continue;
    }
    for (int64_t i = 0; i < rows.count; i += is_whole ? SHARING_ROWS : 1) {
      skinny_rows rest = {rows.a + i * rows.a_stride, rows.a_stride,
                          rows.sums + i * rows.sums_stride + line, rows.sums_stride,
                          rows.count - i};
      if (!is_whole) {
        take_inner_products(type, 1, 1, lines, rest);
      } else {
        take_inner_products(type, SHARING_ROWS, STREAMS, lines, rest);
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
  } else if (row_count == 1) {
    WITH_STORED_TYPE(b->type, stream_rows, STREAMS, b, (skinny_rows){a, 0, sums, 0, 1});
  } else {
    WITH_STORED_TYPE(b->type, stream_rows, MOST_STREAMS, b, rows);
  }
}
