// Products so small that setting up a strip would take as long as its arithmetic. C is only
// written, so the last vector of a row and the last tile of a panel step back over their
// neighbours, and compute some of the same sums again.

enum { TALL_TILE_ROWS = 8 };

// `last` is the column of the last vector. An edge is a panel narrower than one vector.
MR_ALWAYS_INLINE void multiply_small_tile(int rows, int vectors, bool is_edge,
                                          const mr_small_product *product, const real *a,
                                          const real *b, real *c, int64_t columns) {
  int64_t last = is_edge ? 0 : columns - LANES;
  int64_t a_stride = product->a_stride;
  vector sums[TALL_TILE_ROWS][TILE_VECTORS];
  MR_UNROLL for (int i = 0; i < rows; i++) {
    MR_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0};
  }
  int64_t steps = product->depth;
  do {
    vector b_row[TILE_VECTORS];
    MR_UNROLL for (int v = 0; v < vectors; v++) {
      b_row[v] = load_some(b + (v + 1 < vectors ? v * LANES : last), is_edge, columns);
    }
    MR_UNROLL for (int i = 0; i < rows; i++) {
      vector factor = mr_splat(a[i * a_stride]);
      MR_UNROLL for (int v = 0; v < vectors; v++) accumulate(&sums[i][v], factor, b_row[v]);
    }
    a += product->a_step;
    b += product->b_step;
  } while (--steps);
  int64_t c_stride = product->c_stride;
  MR_UNROLL for (int i = 0; i < rows; i++, c += c_stride) {
    MR_UNROLL for (int v = 0; v < vectors; v++) {
      store_some(c + (v + 1 < vectors ? v * LANES : last), sums[i][v], is_edge, columns);
    }
  }
}

MR_ALWAYS_INLINE void multiply_small_panel(int vectors, bool is_edge,
                                           const mr_small_product *product, const real *b, real *c,
                                           int64_t columns) {
  const int height = vectors == TILE_VECTORS ? MR_TILE_ROWS : TALL_TILE_ROWS;
  const real *a = product->a;
  int64_t row = 0;
  for (; product->rows >= height && product->rows - row > MR_LEAST_SMALL_ROWS; row += height) {
    row = mr_min(row, product->rows - height);
    multiply_small_tile(height, vectors, is_edge, product, a + row * product->a_stride, b,
                        c + row * product->c_stride, columns);
  }
  for (; row < product->rows; row += MR_LEAST_SMALL_ROWS) {
    row = mr_min(row, product->rows - MR_LEAST_SMALL_ROWS);
    multiply_small_tile(MR_LEAST_SMALL_ROWS, vectors, is_edge, product, a + row * product->a_stride,
                        b, c + row * product->c_stride, columns);
  }
}

typedef void small_panel_function(const mr_small_product *product, const real *b, real *c,
                                  int64_t columns);

#define DEFINE_SMALL_PANEL(name, vectors, is_edge)                                             \
  static void name(const mr_small_product *product, const real *b, real *c, int64_t columns) { \
    multiply_small_panel(vectors, is_edge, product, b, c, columns);                            \
  }
DEFINE_SMALL_PANEL(multiply_small_edge, 1, true)
DEFINE_SMALL_PANEL(multiply_small_1, 1, false)
DEFINE_SMALL_PANEL(multiply_small_2, 2, false)
#if TILE_VECTORS == 4
DEFINE_SMALL_PANEL(multiply_small_3, 3, false)
DEFINE_SMALL_PANEL(multiply_small_4, 4, false)
#endif

MR_ALWAYS_INLINE small_panel_function *choose_small_panel(int64_t columns) {
  static small_panel_function *const panels[] = {
    multiply_small_1,
    multiply_small_2,
#if TILE_VECTORS == 4
    multiply_small_3,
    multiply_small_4
#endif
  };
  return columns < LANES ? multiply_small_edge : panels[(uint64_t)(columns - 1) / LANES];
}

static __attribute__((noinline)) void multiply_small_panels(const mr_small_product *product) {
  const real *b = product->b;
  for (int64_t j = 0; j < product->columns; j += PANEL_COLUMNS, b += product->b_panel_stride) {
    int64_t columns = mr_min(PANEL_COLUMNS, product->columns - j);
    choose_small_panel(columns)(product, b, (real *)product->c + j, columns);
  }
}

static void multiply_small(const mr_small_product *product) {
  if (product->columns > PANEL_COLUMNS) {
    multiply_small_panels(product);
  } else {
    choose_small_panel(product->columns)(product, product->b, product->c, product->columns);
  }
}
