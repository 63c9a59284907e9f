// Copying blocks of the operands into the order in which tiles read them.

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

static int64_t count_adjacent(const int64_t *offsets, int64_t limit) {
  int64_t count = 1;
  while (count < limit && offsets[count] == offsets[0] + count) count++;
  return count;
}

// Copies `length` steps of whole tiles of adjacent rows. Each cache line is used up at once, since
// a large step puts them all in one set.
static void pack_adjacent_tiles(const real *source, int64_t tiles, int64_t step, int64_t length,
                                int64_t depth, real *target) {
  enum { AHEAD = 8, TILE_BYTES = MR_TILE_ROWS * sizeof(real) };
  for (int64_t k = 0; k < length; k++, source += step, target += MR_TILE_ROWS) {
    for (int64_t byte = 0; byte < tiles * TILE_BYTES + MR_CACHE_LINE; byte += MR_CACHE_LINE)
      prefetch_ahead(source, AHEAD * step * (int64_t)sizeof(real) + byte);
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < tiles * MR_TILE_ROWS; i += MR_TILE_ROWS) {
      memcpy(target + i * depth, source + i, TILE_BYTES);
    }
  }
}

static void pack_any_tile(const real *a, const int64_t *row_offsets, int64_t row_count,
                          int64_t step, int64_t length, real *target) {
  for (int64_t k = 0; k < length; k++, a += step, target += MR_TILE_ROWS) {
    for (int64_t i = 0; i < row_count; i++) target[i] = a[row_offsets[i]];
  }
}

static void pack_a(const void *a, const int64_t *row_offsets, int64_t row_count,
                   const mr_strip *layout, int64_t depth, void *out_tiles) {
  for (int64_t row = 0; row < row_count;) {
    int64_t tiles = count_adjacent(row_offsets + row, row_count - row) / MR_TILE_ROWS;
    real *target = (real *)out_tiles + row * depth;
    for (int64_t s = 0; s < layout->segment_count; s++) {
      mr_segment segment = layout->segments[s];
      const real *source = (const real *)a + segment.offset;
      if (tiles > 0) {
        pack_adjacent_tiles(source + row_offsets[row], tiles, layout->a_step, segment.length, depth,
                            target);
      } else {
        pack_any_tile(source, row_offsets + row, mr_min(row_count - row, MR_TILE_ROWS),
                      layout->a_step, segment.length, target);
      }
      target += segment.length * MR_TILE_ROWS;
    }
    row += mr_max(tiles, 1) * MR_TILE_ROWS;
  }
}
