// The inner loops of the products, for one real type and instruction set. Strides are in elements.
#ifndef MESHRUN_KERNELS_PRODUCTS_ROUTINES_H
#define MESHRUN_KERNELS_PRODUCTS_ROUTINES_H

#include "kernels/products/convolution.h"
#include "kernels/vector.h"
#include "meshrun/element_type.h"

#define MR_TILE_ROWS 6
#define MR_TILE_UNROLL 4
#define MR_CACHE_LINE 64
#define MR_MOST_STREAMED_ROWS 16

// Runs of memory to bring into the cache, a few lines at a time, while arithmetic goes on. A burst
// of more would fill the queue of cache misses, and stall the arithmetic too.
typedef struct mr_prefetch {
  const char *run;
  int64_t run_count;
  int64_t run_bytes;
  int64_t stride_bytes;
  int64_t position;  // Within the current run.
  int64_t interval;  // Steps of a tile through the depth, between two visits.
} mr_prefetch;

// The part of A that comes next. Each tile first prefetches `count` runs of it, and moves on.
typedef struct mr_next_rows {
  uintptr_t address;
  int64_t count;
  int64_t run_bytes;
  int64_t stride_bytes;
  int64_t advance_bytes;
} mr_next_rows;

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
  mr_next_rows next_rows;
} mr_strip;

// Two strips of middling height keep the multipliers busier than a full one and a sliver.
static inline int64_t mr_strip_height(int64_t rows_left) {
  bool halves = rows_left > MR_TILE_ROWS && rows_left < MR_TILE_ROWS + 4;
  return halves ? (rows_left + 1) / 2 : mr_min(MR_TILE_ROWS, rows_left);
}

#define MR_LEAST_SMALL_ROWS 4

// C = A B, with the same bits as a strip gives. Only the columns of B that exist are read.
typedef struct mr_small_product {
  const void *a;
  const void *b;
  void *c;
  int64_t rows;  // At least MR_LEAST_SMALL_ROWS.
  int64_t columns;
  int64_t depth;
  int64_t a_stride;
  int64_t a_step;
  int64_t b_step;
  int64_t b_panel_stride;
  int64_t c_stride;
} mr_small_product;

// A block of B, whose type may be narrower than the real type.
typedef struct mr_panel_source {
  const void *data;
  mr_element_type type;
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
} mr_panel_source;

// Sums over a run of taps for a run of places of a depthwise convolution.
typedef struct mr_depthwise_block {
  const void *input;
  const void *weights;  // Of the first tap.
  void *output;         // Of the first place.
  const int64_t *place_offsets;
  int64_t place_count;
  const int64_t *tap_offsets;
  int64_t tap_count;
  int64_t channels;
  int64_t channel_stride;  // Between the rows of the weights, and of the output.
  bool accumulates;
} mr_depthwise_block;

// The loops of Winograd's convolution. A transformed tile has 36 positions, `position_stride`
// apart.
typedef struct mr_winograd_routines {
  // From the 6 by 6 pixels that `pixels` lists row by row, starting at channel `first`.
  void (*transform_input)(const float *const *pixels, int64_t first, int64_t channels,
                          float *out_tile, int64_t position_stride);

  // From a block of each of the 9 taps' matrices, into panels as pack_b writes them.
  void (*transform_weights)(const mr_panel_source *taps, int64_t tap_stride, float *out_panels,
                            int64_t position_stride);

  // To the 4 by 4 pixels that `out_pixels` lists. Returns whether all the values are finite.
  bool (*transform_output)(const float *tile, int64_t position_stride, int64_t channels,
                           float *const *out_pixels);
} mr_winograd_routines;

typedef struct mr_product_routines {
  int64_t element_size;
  int64_t lanes;
  int64_t panel_columns;
  int64_t depth_group;       // The steps through the depth that one element of A or a panel holds.
  int64_t extra_panel_rows;  // That pack_b adds for the tile's own use.
  int64_t cache_bytes;  // The second cache that CPUs of this instruction set can be counted on for.
  int64_t prefetch_bytes;  // That a tile asks for at each visit.
  int64_t streamed_rows;   // Up to so many, multiply_skinny outruns the tiles on a B from memory.

  void (*multiply_strip)(mr_strip *strip);

  void (*multiply_small)(const mr_small_product *product);

  // Writes panels of `depth` rows, one after another, and pads them to whole vectors with zeros.
  void (*pack_b)(const mr_panel_source *b, void *out_panels);

  // Writes the rows at `row_offsets` from `a` as tiles of [depth][MR_TILE_ROWS], taking the depth
  // from the segments and the step of `layout`.
  void (*pack_a)(const void *a, const int64_t *row_offsets, int64_t row_count,
                 const mr_strip *layout, int64_t depth, void *out_tiles);

  // Brings a run of a narrow A into the form that the tiles read, padded to whole vectors. It is
  // NULL where they read it as it is.
  void (*prepare_a)(mr_element_type type, const void *a, int64_t count, void *out_a);

  // sums = A B for a few dense rows of A, reading B once. One of B's strides is 1. The rows of
  // `sums` are padded to whole vectors.
  void (*multiply_skinny)(const void *a, int64_t row_count, const mr_panel_source *b, void *sums,
                          int64_t sums_stride);

  // c = alpha sums + beta c for one row, with the rounding of multiply_strip.
  void (*merge_row)(const void *sums, int64_t count, double alpha, double beta, void *c);

  void (*convolve_depthwise)(const mr_depthwise_block *block);

  // Computes a rectangle of one plane. The addresses are those of its first element.
  void (*filter_rectangle)(const mr_filter *filter, const void *input, const void *weights,
                           int64_t rows, int64_t columns, void *output);

  mr_winograd_routines winograd;  // For f32 only.
} mr_product_routines;

// Paces a prefetch to end within `steps`.
static inline mr_prefetch mr_plan_prefetch(const mr_product_routines *routines,
                                           const void *first_run, int64_t run_count,
                                           int64_t run_bytes, int64_t stride_bytes, int64_t steps) {
  run_bytes += (int64_t)((uintptr_t)first_run % MR_CACHE_LINE);
  int64_t visits = run_count * mr_divide_up(run_bytes, routines->prefetch_bytes);
  return (mr_prefetch){.run = first_run,
                       .run_count = run_count,
                       .run_bytes = run_bytes,
                       .stride_bytes = stride_bytes,
                       .interval = mr_max(steps / visits / MR_TILE_UNROLL, 1) * MR_TILE_UNROLL};
}

MR_VECTOR_DECLARE(const mr_product_routines, mr_product_routines_f32);
MR_VECTOR_DECLARE(const mr_product_routines, mr_product_routines_f64);

// These multiply groups of narrow elements with one instruction, and serve only blocked products.
extern const mr_product_routines mr_bf16_pair_routines, mr_i8_quad_routines;

static inline const mr_product_routines *mr_product_routines_for(mr_isa isa, mr_element_type type) {
  return type == MR_F32 ? MR_VECTOR_SELECT(isa, mr_product_routines_f32)
                        : MR_VECTOR_SELECT(isa, mr_product_routines_f64);
}

#endif
