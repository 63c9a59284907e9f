// Copying blocks of the operands into the order in which tiles read them.

// Where a column of the first row goes.
MR_ALWAYS_INLINE real *packed_column(real *panels, int64_t depth, int64_t column) {
  uint64_t within = (uint64_t)column % PANEL_COLUMNS;
  return panels + (column - within) * depth + within;
}

MR_ALWAYS_INLINE void pack_b_by_rows(mr_element_type type, mr_panel_source b, real *panels) {
  // Several rows at once keep more cache misses in flight, and write whole runs of lines.
  enum { ROWS = 8 };
  int64_t size = stored_size(type);
  int64_t stride_bytes = b.depth_stride * size;
  for (int64_t k = 0; k < b.depth; k += ROWS) {
    int64_t row_count = mr_min(ROWS, b.depth - k);
    const char *rows = (const char *)b.data + k * stride_bytes;
    int64_t j = 0;
    for (; j + PANEL_COLUMNS <= b.columns; j += PANEL_COLUMNS) {
      real *target = panels + j * b.depth + k * PANEL_COLUMNS;
      for (int64_t row = 0; row < row_count; row++, target += PANEL_COLUMNS) {
        const char *source = rows + row * stride_bytes + j * size;
        MR_UNROLL for (int v = 0; v < PANEL_COLUMNS; v += LANES) {
          mr_vector_store(target + v, load_widened(type, source + v * size));
        }
      }
    }
    for (; j < b.columns; j += LANES) {
      real *target = packed_column(panels, b.depth, j) + k * PANEL_COLUMNS;
      int64_t count = mr_min(LANES, b.columns - j);
      for (int64_t row = 0; row < row_count; row++, target += PANEL_COLUMNS)
        mr_vector_store(target,
                        load_first_widened(type, rows + row * stride_bytes + j * size, count));
    }
  }
}

// Transposes the whole squares at the start of LANES columns, and returns the depth that is done.
MR_ALWAYS_INLINE int64_t pack_b_squares(mr_element_type type, const char *source,
                                        int64_t stride_bytes, int64_t depth, real *target) {
  int64_t k = 0;
  for (; k + LANES <= depth; k += LANES) {
    vector square[LANES];
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      square[i] = load_widened(type, source + i * stride_bytes + k * stored_size(type));
    }
    mr_transpose_vectors(square);
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      mr_vector_store(target + (k + i) * PANEL_COLUMNS, square[i]);
    }
  }
  return k;
}

static void pack_b(const mr_panel_source *b, void *out_panels) {
  if (b->column_stride == 1) {
    WITH_STORED_TYPE(b->type, pack_b_by_rows, *b, out_panels);
    return;
  }
  int64_t size = stored_size(b->type);
  int64_t stride_bytes = b->column_stride * size;
  for (int64_t j = 0; j < b->columns; j += LANES) {
    const char *source = (const char *)b->data + j * stride_bytes;
    real *target = packed_column(out_panels, b->depth, j);
    int64_t count = mr_min(LANES, b->columns - j);
    int64_t k = 0;
    if (b->depth_stride == 1 && count == LANES)
      k = WITH_STORED_TYPE(b->type, pack_b_squares, source, stride_bytes, b->depth, target);
    for (; k < b->depth; k++) {
      const char *row = source + k * b->depth_stride * size;
      mr_vector_store(target + k * PANEL_COLUMNS,
                      gather_widened(b->type, row, stride_bytes, count));
    }
  }
}

static bool is_adjacent_tile(const int64_t *offsets, int64_t count) {
  if (count < MR_TILE_ROWS) return false;
  bool is_adjacent = true;
  MR_UNROLL for (int i = 1; i < MR_TILE_ROWS; i++) is_adjacent &= offsets[i] == offsets[0] + i;
  return is_adjacent;
}

static void pack_a_run(const real *a, const int64_t *row_offsets, int64_t row_count, int64_t step,
                       int64_t length, real *target) {
  if (is_adjacent_tile(row_offsets, row_count)) {
    const real *source = a + row_offsets[0];
    for (int64_t k = 0; k < length; k++)
      memcpy(target + k * MR_TILE_ROWS, source + k * step, MR_TILE_ROWS * sizeof(real));
    return;
  }
  for (int64_t i = 0; i < mr_min(row_count, MR_TILE_ROWS); i++) {
    const real *source = a + row_offsets[i];
    for (int64_t k = 0; k < length; k++) target[k * MR_TILE_ROWS + i] = source[k * step];
  }
}

static void pack_a(const void *a, const int64_t *row_offsets, int64_t row_count,
                   const mr_strip *layout, int64_t depth, void *out_tiles) {
  // Neighbouring tiles share cache lines, which a large step would evict over a longer run.
  enum { RUN = 8 };
  real *target = out_tiles;
  for (int64_t s = 0; s < layout->segment_count; s++) {
    mr_segment segment = layout->segments[s];
    for (int64_t k = 0; k < segment.length; k += RUN) {
      int64_t length = mr_min(RUN, segment.length - k);
      const real *source = (const real *)a + segment.offset + k * layout->a_step;
      for (int64_t ahead = 2 * RUN; ahead < 3 * RUN; ahead++) {
        for (int64_t i = 0; i < row_count; i += MR_CACHE_LINE / sizeof(real))
          prefetch_ahead(source + row_offsets[i], ahead * layout->a_step * (int64_t)sizeof(real));
      }
      for (int64_t i = 0; i < row_count; i += MR_TILE_ROWS)
        pack_a_run(source, row_offsets + i, row_count - i, layout->a_step, length,
                   target + i * depth);
      target += length * MR_TILE_ROWS;
    }
  }
}
