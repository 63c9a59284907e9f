// The inner loops of the products, for one real type and instruction set. Strides are in elements.
#ifndef MESHRUN_KERNELS_PRODUCTS_ROUTINES_H
#define MESHRUN_KERNELS_PRODUCTS_ROUTINES_H

#include "kernels/vector.h"
#include "meshrun/element_type.h"

#define MR_TILE_ROWS 6
#define MR_CACHE_LINE 64

// A run of depth indices that are evenly spaced in A.
typedef struct mr_segment {
  int64_t offset;
  int64_t length;  // At least 1.
} mr_segment;

// Runs of memory to bring into the cache, a few lines with each tile, while arithmetic goes on.
typedef struct mr_prefetch {
  const char *run;
  int64_t run_count;
  int64_t run_bytes;
  int64_t stride_bytes;
  int64_t position;  // Within the current run.
  int64_t lines_per_tile;
} mr_prefetch;

// C = alpha A B + beta C for up to MR_TILE_ROWS rows. B is read as panels of `panel_columns`, in
// whole vectors. Each sum runs through the depth in order, whatever the size of its tile.
typedef struct mr_strip {
  const void *a_rows[MR_TILE_ROWS];
  int64_t row_count;
  const mr_segment *segments;
  int64_t segment_count;
  int64_t a_step;
  const void *b;
  int64_t b_step;
  int64_t b_panel_stride;
  void *c;
  int64_t c_stride;
  int64_t columns;
  double alpha;
  double beta;  // Where it is 0, C is not read.
  mr_prefetch prefetch;
} mr_strip;

// A block of B, whose type may be narrower than the real type.
typedef struct mr_panel_source {
  const void *data;
  mr_element_type type;
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
} mr_panel_source;

typedef struct mr_product_routines {
  int64_t element_size;
  int64_t lanes;
  int64_t panel_columns;

  void (*multiply_strip)(mr_strip *strip);

  // Writes panels of `depth` rows, one after another, and pads them to whole vectors with zeros.
  void (*pack_b)(const mr_panel_source *b, void *out_panels);

  // Writes the rows at `row_offsets` from `a` as tiles of [depth][MR_TILE_ROWS], taking the depth
  // from the segments and the step of `layout`.
  void (*pack_a)(const void *a, const int64_t *row_offsets, int64_t row_count,
                 const mr_strip *layout, int64_t depth, void *out_tiles);

  // sums += A B for a few dense rows of A, reading B once. One of B's strides is 1. The rows of
  // `sums` are padded to whole vectors.
  void (*multiply_skinny)(const void *a, int64_t row_count, const mr_panel_source *b, void *sums,
                          int64_t sums_stride);

  // c = alpha sums + beta c for one row, with the rounding of multiply_strip.
  void (*merge_row)(const void *sums, int64_t count, double alpha, double beta, void *c);
} mr_product_routines;

MR_VECTOR_DECLARE(const mr_product_routines, mr_product_routines_f32);
MR_VECTOR_DECLARE(const mr_product_routines, mr_product_routines_f64);

static inline const mr_product_routines *mr_product_routines_for(mr_isa isa, mr_element_type type) {
  return type == MR_F32 ? MR_VECTOR_SELECT(isa, mr_product_routines_f32)
                        : MR_VECTOR_SELECT(isa, mr_product_routines_f64);
}

#endif
