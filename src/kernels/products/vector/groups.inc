// Builds the routines for instructions that multiply a group of narrow elements in each lane, and
// add the products: pairs of bf16, or quads of i8 where GROUP is 4. A group along the depth takes
// the place of one f32, so the tiles are the usual ones. B's strides count its narrow elements.
#define MR_REAL_BITS 32
#include "kernels/products/vector/basics.inc"

#undef MULTIPLY_ADD
#if GROUP == 2
#define MULTIPLY_ADD "vdpbf16ps"
#define ROUTINES mr_bf16_pair_routines
#else
// One side must be unsigned, so A is raised by 128. An extra row of each panel takes that out.
#define MULTIPLY_ADD "vpdpbusd"
#define ROUTINES mr_i8_quad_routines
#define FINISH_SUM(sum, excess) \
  _mm512_cvtepi32_ps(_mm512_sub_epi32((__m512i)(sum), _mm512_loadu_si512(excess)))
#endif

#include "kernels/products/vector/tile.inc"

enum { NARROW_SIZE = sizeof(real) / GROUP, EXTRA_ROWS = GROUP == 4 };

// The groups of up to LANES adjacent columns, from GROUP rows.
MR_ALWAYS_INLINE vector interleave_rows(const char *source, int64_t row_bytes, int64_t count) {
  __mmask16 mask = (1U << count) - 1;
  mr_u32_vector groups = {0};
  MR_UNROLL for (int i = 0; i < GROUP; i++, source += row_bytes) {
    __m512i row = GROUP == 2 ? _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, source))
                             : _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, source));
    groups |= (mr_u32_vector)row << (i * 8 * NARROW_SIZE);
  }
  return (vector)groups;
}

// These two pack up to LANES columns.
static void pack_from_rows(const char *source, int64_t step_bytes, int64_t depth, int64_t count,
                           real *target) {
  for (int64_t k = 0; k < depth; k++, source += step_bytes, target += PANEL_COLUMNS)
    mr_vector_store(target, interleave_rows(source, step_bytes / GROUP, count));
}

static void pack_from_columns(const char *source, int64_t column_bytes, int64_t depth,
                              int64_t count, real *target) {
  for (int64_t k = 0; k < depth; k += LANES, source += MR_VECTOR_BYTES) {
    int64_t steps = mr_min(LANES, depth - k);
    vector square[LANES];
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      const char *column = source + mr_min(i, count - 1) * column_bytes;
      square[i] = _mm512_maskz_loadu_ps((1U << steps) - 1, column);
    }
    mr_transpose_vectors(square);
    MR_UNROLL for (int i = 0; i < LANES; i++) {
      if (i < steps) mr_vector_store(target + (k + i) * PANEL_COLUMNS, square[i]);
    }
  }
}

static void append_excess(int64_t depth, real *panel) {
  vector excess[TILE_VECTORS] = {0};
  for (int64_t k = 0; k < depth; k++, panel += PANEL_COLUMNS) {
    MR_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      accumulate(&excess[v], (vector)_mm512_set1_epi8(-128), mr_vector_load(panel + v * LANES));
    }
  }
  MR_UNROLL for (int v = 0; v < TILE_VECTORS; v++) mr_vector_store(panel + v * LANES, excess[v]);
}

static void pack_b(const mr_panel_source *b, void *out_panels) {
  // A few rows at a time stay in the first cache until all their columns are done.
  int64_t run = b->column_stride == 1 ? 8 / GROUP : b->depth;
  int64_t step_bytes = b->depth_stride * NARROW_SIZE;
  int64_t column_bytes = b->column_stride * NARROW_SIZE;
  int64_t panel_rows = b->depth + EXTRA_ROWS;
  for (int64_t k = 0; k < b->depth; k += run) {
    for (int64_t j = 0; j < b->columns; j += LANES) {
      const char *source = (const char *)b->data + k * step_bytes + j * column_bytes;
      real *target = packed_column(out_panels, panel_rows, j) + k * PANEL_COLUMNS;
      int64_t count = mr_min(LANES, b->columns - j);
      if (b->column_stride == 1) {
        pack_from_rows(source, step_bytes, mr_min(run, b->depth - k), count, target);
      } else {
        pack_from_columns(source, column_bytes, b->depth, count, target);
      }
    }
  }
  for (int64_t j = 0; EXTRA_ROWS && j < b->columns; j += PANEL_COLUMNS)
    append_excess(b->depth, packed_column(out_panels, panel_rows, j));
}

static void raise_a(mr_element_type type, const void *a, int64_t count, void *out_a) {
  (void)type;
  for (int64_t i = 0; i < count; i += MR_VECTOR_BYTES) {
    __mmask64 mask = ~UINT64_C(0) >> mr_max(0, MR_VECTOR_BYTES - (count - i));
    __m512i bytes = _mm512_maskz_loadu_epi8(mask, (const char *)a + i);
    _mm512_storeu_si512((char *)out_a + i, bytes ^ _mm512_set1_epi8(-128));
  }
}

const mr_product_routines ROUTINES = {
    SIZES_OF_BUILD,
    .depth_group = GROUP,
    .extra_panel_rows = EXTRA_ROWS,
    .multiply_strip = multiply_strip,
    .pack_b = pack_b,
    .prepare_a = GROUP == 4 ? raise_a : NULL,
};
