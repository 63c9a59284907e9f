// Triangular solves and Cholesky's factorisation on panels. Part of blocks.inc.

typedef struct tile {
  vector rows[TILE_ROWS][TILE_VECTORS];
} tile;

#define FOR_EACH_TILE_ROW(row) MR_UNROLL for (int row = 0; row < TILE_ROWS; row++)
#define FOR_EACH_TILE_VECTOR(part) MR_UNROLL for (int part = 0; part < TILE_VECTORS; part++)

MR_ALWAYS_INLINE void store_tile(const tile *tile, real *target, int64_t stride) {
  FOR_EACH_TILE_ROW(row) {
    FOR_EACH_TILE_VECTOR(part) {
      mr_vector_store(target + row * stride + part * LANES, tile->rows[row][part]);
    }
  }
}

// The difference replaces the tile.
MR_ALWAYS_INLINE void subtract_tile_from(tile *tile, const real *source, int64_t stride) {
  FOR_EACH_TILE_ROW(row) {
    FOR_EACH_TILE_VECTOR(part) {
      vector *sum = &tile->rows[row][part];
      *sum = mr_vector_load(source + row * stride + part * LANES) - *sum;
    }
  }
}

// The products of the first TILE_ROWS vectors at `left`, in a panel, with all of a panel's.
MR_ALWAYS_INLINE tile panel_products(const real *left, const real *right, int depth) {
  tile tile;
  FOR_EACH_TILE_ROW(row) {
    FOR_EACH_TILE_VECTOR(part) tile.rows[row][part] = mr_splat((real)0);
  }
  for (const real *end = right + depth * WIDTH; right != end; left += WIDTH, right += WIDTH) {
    vector factors[TILE_VECTORS];
    FOR_EACH_TILE_VECTOR(part) factors[part] = mr_vector_load(right + part * LANES);
    FOR_EACH_TILE_ROW(row) {
      vector scale = mr_splat(left[row]);
      FOR_EACH_TILE_VECTOR(part) {
        tile.rows[row][part] = mr_fma(scale, factors[part], tile.rows[row][part]);
      }
    }
  }
  return tile;
}

// Where entry (row, 0) of a packed triangle is. Each next one in the row is WIDTH further.
MR_ALWAYS_INLINE real *packed_row(const real *triangle, int row) {
  int panel = row / WIDTH;
  return (real *)triangle + panel * (panel + 1) / 2 * WIDTH * WIDTH + row % WIDTH;
}

MR_ALWAYS_INLINE mr_matrix panel_matrix(const real *panel) {
  return (mr_matrix){panel, WIDTH, 1};
}

// Packs `count` columns of `length` entries, and pads them to whole tiles.
static void pack_panel(mr_matrix columns, int length, int count, real *panel) {
  int first_padded = count < WIDTH ? 0 : length;
  int padded_rows = (int)mr_round_up(length, TILE_ROWS) - first_padded;
  if (padded_rows > 0) clear_vectors(panel + first_padded * WIDTH, padded_rows * TILE_VECTORS);
  copy_block(columns, panel_matrix(panel), length, count);
}

static void pack_triangle(mr_matrix lower, int order, bool has_unit_diagonal, void *out_triangle) {
  for (int first = 0; first < order; first += WIDTH) {
    int count = (int)mr_min(WIDTH, order - first);
    real *panel = packed_row(out_triangle, first);
    pack_panel(mr_matrix_transposed(part_from(lower, first, 0)), first + count, count, panel);
    for (int i = 0; i < count; i++) {
      real *diagonal = panel + (first + i) * WIDTH + i;
      *diagonal = has_unit_diagonal ? 1 : 1 / *diagonal;
    }
  }
}

static void solve_packed(const real *triangle, int order, real *panel) {
  for (int first = 0; first < order; first += TILE_ROWS) {
    const real *coefficients = packed_row(triangle, first);
    tile tile = panel_products(coefficients, panel, first);
    subtract_tile_from(&tile, panel + first * WIDTH, WIDTH);
    FOR_EACH_TILE_ROW(solved) {
      const real *column = coefficients + (first + solved) * WIDTH;
      FOR_EACH_TILE_VECTOR(part) tile.rows[solved][part] *= column[solved];
      FOR_EACH_TILE_ROW(row) {
        if (row <= solved) continue;
        vector scale = mr_splat(column[row]);
        FOR_EACH_TILE_VECTOR(part) {
          tile.rows[row][part] = mr_fnma(scale, tile.rows[solved][part], tile.rows[row][part]);
        }
      }
    }
    store_tile(&tile, panel + first * WIDTH, WIDTH);
  }
}

static void solve_panel(const void *triangle, int order, mr_matrix sides, int count,
                        void *out_panel) {
  pack_panel(sides, order, count, out_panel);
  solve_packed(triangle, order, out_panel);
  copy_block(panel_matrix(out_panel), sides, order, count);
}

static void substitute(mr_matrix lower, int order, bool has_unit_diagonal, mr_matrix side) {
  real unknowns[MR_SUBSTITUTED_ORDER];
  // Two rows at a time, so that one's sum need not wait for the other's.
  for (int i = 0; i < order; i += 2) {
    int next = (int)mr_min(i + 1, order - 1);
    const real *upper_row = entry_at(lower, i, 0);
    const real *lower_row = entry_at(lower, next, 0);
    real upper_value = *entry_at(side, i, 0);
    real lower_value = *entry_at(side, next, 0);
    for (int k = 0; k < i; k++) {
      upper_value -= upper_row[k * lower.column_stride] * unknowns[k];
      lower_value -= lower_row[k * lower.column_stride] * unknowns[k];
    }
    if (!has_unit_diagonal) upper_value *= 1 / *entry_at(lower, i, i);
    unknowns[i] = *entry_at(side, i, 0) = upper_value;
    if (next == i) break;
    lower_value -= *entry_at(lower, next, i) * upper_value;
    if (!has_unit_diagonal) lower_value *= 1 / *entry_at(lower, next, next);
    unknowns[next] = *entry_at(side, next, 0) = lower_value;
  }
}

// Finishes entry `k` of a panel of the factor's rows, whose vector `lane` has its diagonal there.
// The products of the entries before `first_pending` are already taken from it. The lanes before
// `lane` lie outside the triangle and hold anything.
static bool finish_column(real *panel, int first_pending, int k, int lane) {
  real *column = panel + k * WIDTH;
  real pivot = column[lane];
  vector values[TILE_VECTORS];
  FOR_EACH_TILE_VECTOR(part) values[part] = mr_vector_load(column + part * LANES);
  for (const real *earlier = panel + first_pending * WIDTH; earlier < column; earlier += WIDTH) {
    pivot -= earlier[lane] * earlier[lane];
    FOR_EACH_TILE_VECTOR(part) {
      vector factors = mr_vector_load(earlier + part * LANES);
      values[part] = mr_fnma(mr_splat(earlier[lane]), factors, values[part]);
    }
  }
  if (pivot <= 0) return false;  // As in OpenBLAS, a NaN goes on and spreads.
  real root = square_root(pivot);
  FOR_EACH_TILE_VECTOR(part) mr_vector_store(column + part * LANES, values[part] * (1 / root));
  column[lane] = root;
  return true;
}

// Each panel of rows solves a system with the triangle above it, and then extends that triangle.
static int factor_symmetric(mr_matrix lower, int order, void *out_triangle) {
  for (int first = 0; first < order; first += WIDTH) {
    int count = (int)mr_min(WIDTH, order - first);
    mr_matrix rows = mr_matrix_transposed(part_from(lower, first, 0));
    real *panel = packed_row(out_triangle, first);
    pack_panel(rows, first + count, count, panel);
    solve_packed(out_triangle, first, panel);
    for (int lane = 0; lane < count; lane++) {
      int k = first + lane;
      if (lane % TILE_ROWS == 0) {
        tile tile = panel_products(panel + lane, panel, k);
        subtract_tile_from(&tile, panel + k * WIDTH, WIDTH);
        store_tile(&tile, panel + k * WIDTH, WIDTH);
      }
      if (!finish_column(panel, k - lane % TILE_ROWS, k, lane)) return k + 1;
    }
    copy_block(panel_matrix(panel), rows, first, count);
    for (int i = 0; i < count; i++) {
      real *column = panel + (first + i) * WIDTH;
      for (int lane = i; lane < count; lane++) *entry_at(rows, first + i, lane) = column[lane];
      column[i] = 1 / column[i];
    }
  }
  return 0;
}

// Subtracts the entries of a tile that lie in the matrix and in its triangle.
static void subtract_inside(const real *sums, int64_t first_row, int64_t first_column,
                            bool is_upper, mr_matrix matrix, int64_t order) {
  for (int64_t row = first_row; row < mr_min(first_row + TILE_ROWS, order); row++, sums += WIDTH) {
    int64_t begin = is_upper ? mr_max(first_column, row) : first_column;
    int64_t end = mr_min(first_column + WIDTH, is_upper ? order : row + 1);
    real *target = entry_at(matrix, row, 0);
    for (int64_t j = begin; j < end; j++) target[j] -= sums[j - first_column];
  }
}

static void update_symmetric(const void *panels, int depth, int64_t panel, bool is_upper,
                             mr_matrix matrix, int64_t order) {
  int64_t first_row = panel * WIDTH;
  int64_t end_row = mr_min(first_row + WIDTH, order);
  int64_t end_column = is_upper ? order : end_row;
  const real *left = (const real *)panels + first_row * depth;
  for (int64_t column = is_upper ? first_row : 0; column < end_column; column += WIDTH) {
    const real *right = (const real *)panels + column * depth;
    for (int64_t row = first_row; row < end_row; row += TILE_ROWS) {
      real *target = entry_at(matrix, row, column);
      bool is_whole = column != first_row && row + TILE_ROWS <= order && column + WIDTH <= order;
      if (is_whole) {
        FOR_EACH_TILE_ROW(i) {
          __builtin_prefetch(target + i * matrix.row_stride, 1);
          __builtin_prefetch(target + i * matrix.row_stride + WIDTH - 1, 1);
        }
      }
      tile tile = panel_products(left + (row - first_row), right, depth);
      if (is_whole) {
        subtract_tile_from(&tile, target, matrix.row_stride);
        store_tile(&tile, target, matrix.row_stride);
      } else {
        real sums[TILE_ROWS * WIDTH];
        store_tile(&tile, sums, WIDTH);
        subtract_inside(sums, row, column, is_upper, matrix, order);
      }
    }
  }
}
