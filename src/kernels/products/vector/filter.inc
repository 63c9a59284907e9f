// Convolution with vectors along the rows of an image. Its loads are unaligned and would limit it,
// so a tile spans three output rows, which meet each input row under successive rows of weights.

enum {
  FILTER_ROWS = 3,
  FILTER_VECTORS = 4,
  LONE_ROW_VECTORS = 8,
  FOLDED_WIDTH = FILTER_VECTORS * LANES
};

typedef struct filter_tile {
  int rows;  // These three are constants.
  int vectors;
  bool is_edge;
  int64_t columns;
  int64_t extra_taps;  // Of a folded window, beyond its last whole row.
} filter_tile;

// Adds one input row to the output rows from `first` to `last`. `weights` is the row for `last`.
MR_ALWAYS_INLINE void add_input_row(filter_tile tile, int first, int last, const mr_filter *filter,
                                    const real *input, const real *weights,
                                    vector sums[][LONE_ROW_VECTORS]) {
  int64_t width = filter->window_width;
  int64_t x = 0;
  do {
    vector factors[FILTER_ROWS];
    MR_UNROLL for (int i = first; i <= last; i++) {
      factors[i] = mr_splat(weights[(last - i) * width + x]);
    }
    MR_UNROLL for (int v = 0; v < tile.vectors; v++) {
      const real *source = input + x * filter->window_column_step + v * LANES;
      vector pixels = load_some(source, tile.is_edge, tile.columns);
      if (last > first) KEEP_IN_REGISTER(pixels);
      MR_UNROLL for (int i = first; i <= last; i++) {
        sums[i][v] = mr_fma(factors[i], pixels, sums[i][v]);
      }
    }
  } while (++x < width);
}

MR_ALWAYS_INLINE void add_layer(filter_tile tile, const mr_filter *filter, const real *input,
                                const real *weights, vector sums[][LONE_ROW_VECTORS]) {
  int64_t height = filter->window_height;
  int64_t width = filter->window_width;
  int64_t step = filter->window_row_step;
  if (tile.rows == 1) {
    for (int64_t y = 0; y < height; y++)
      add_input_row(tile, 0, 0, filter, input + y * step, weights + y * width, sums);
    return;
  }
  add_input_row(tile, 0, 0, filter, input, weights, sums);
  add_input_row(tile, 0, 1, filter, input + step, weights, sums);
  for (int64_t y = 2; y < height; y++)
    add_input_row(tile, 0, 2, filter, input + y * step, weights + (y - 2) * width, sums);
  add_input_row(tile, 1, 2, filter, input + height * step, weights + (height - 2) * width, sums);
  add_input_row(tile, 2, 2, filter, input + (height + 1) * step, weights + (height - 1) * width,
                sums);
}

MR_ALWAYS_INLINE void add_extra_taps(filter_tile tile, const mr_filter *filter, const real *input,
                                     const real *weights, vector sums[][LONE_ROW_VECTORS]) {
  for (int64_t x = 0; x < tile.extra_taps; x++) {
    vector factor = mr_splat(weights[x]);
    MR_UNROLL for (int i = 0; i < tile.rows; i++) {
      MR_UNROLL for (int v = 0; v < tile.vectors; v++) {
        vector pixels = mr_vector_load(input + i * filter->window_width + x + v * LANES);
        sums[i][v] = mr_fma(factor, pixels, sums[i][v]);
      }
    }
  }
}

MR_ALWAYS_INLINE void filter_one_tile(filter_tile tile, const mr_filter *filter, const real *input,
                                      const real *weights, real *output) {
  vector sums[FILTER_ROWS][LONE_ROW_VECTORS];
  MR_UNROLL for (int i = 0; i < tile.rows; i++) {
    MR_UNROLL for (int v = 0; v < tile.vectors; v++) sums[i][v] = (vector){0};
  }
  int64_t layer_count = mr_axes_size(&filter->layers);
  for (int64_t layer = 0; layer < layer_count; layer++) {
    const real *source = input + mr_axes_offset(&filter->layers, layer);
    add_layer(tile, filter, source, weights, sums);
    weights += filter->window_height * filter->window_width;
    if (tile.extra_taps == 0) continue;
    add_extra_taps(tile, filter, source + filter->window_height * filter->window_width, weights,
                   sums);
    weights += tile.extra_taps;
  }
  MR_UNROLL for (int i = 0; i < tile.rows; i++) {
    MR_UNROLL for (int v = 0; v < tile.vectors; v++) {
      store_some(output + i * filter->width + v * LANES, sums[i][v], tile.is_edge, tile.columns);
    }
  }
}

// The last tile of a row steps back over its neighbour, and computes some of the same sums again.
MR_ALWAYS_INLINE void filter_rows(int rows, int vectors, const mr_filter *filter, const real *input,
                                  const real *weights, int64_t columns, real *output) {
  int64_t tile_columns = vectors * LANES;
  int64_t x = 0;
  for (; columns >= tile_columns && columns - x > LANES; x += tile_columns) {
    x = mr_min(x, columns - tile_columns);
    filter_one_tile((filter_tile){rows, vectors}, filter, input + x, weights, output + x);
  }
  for (; x < columns; x += LANES) {
    filter_tile edge = {rows, 1, true, mr_min(LANES, columns - x)};
    filter_one_tile(edge, filter, input + x, weights, output + x);
  }
}

// A long window on one row is folded, with the row itself, into rows as wide as a tile.
static void filter_folded_row(const mr_filter *filter, const real *input, const real *weights,
                              int64_t columns, real *output) {
  mr_filter folded = *filter;
  folded.width = folded.window_width = folded.window_row_step = FOLDED_WIDTH;
  folded.window_height = filter->window_width / FOLDED_WIDTH;
  filter_tile tile = {FILTER_ROWS, FILTER_VECTORS,
                      .extra_taps = filter->window_width % FOLDED_WIDTH};
  for (int64_t x = 0; x < columns; x += FILTER_ROWS * FOLDED_WIDTH) {
    x = mr_min(x, columns - FILTER_ROWS * FOLDED_WIDTH);
    filter_one_tile(tile, &folded, input + x, weights, output + x);
  }
}

static void filter_rectangle(const mr_filter *filter, const void *input, const void *weights,
                             int64_t rows, int64_t columns, void *output) {
  bool shares_rows = filter->window_height > 1 && filter->row_step == filter->window_row_step;
  bool folds = filter->window_height == 1 && filter->window_column_step == 1 &&
               filter->window_width >= 2 * FOLDED_WIDTH && columns >= FILTER_ROWS * FOLDED_WIDTH;
  for (int64_t y = 0; y < rows;) {
    const real *source = (const real *)input + y * filter->row_step;
    real *target = (real *)output + y * filter->width;
    if (shares_rows && y + FILTER_ROWS <= rows) {
      filter_rows(FILTER_ROWS, FILTER_VECTORS, filter, source, weights, columns, target);
      y += FILTER_ROWS;
    } else if (folds) {
      filter_folded_row(filter, source, weights, columns, target);
      y++;
    } else {
      filter_rows(1, LONE_ROW_VECTORS, filter, source, weights, columns, target);
      y++;
    }
  }
}
