// Builds the table of routines.h for reals of MR_REAL_BITS.
#include "kernels/products/vector/basics.inc"

#include "kernels/products/vector/widen.inc"

#include "kernels/products/vector/depthwise.inc"
#include "kernels/products/vector/filter.inc"
#include "kernels/products/vector/pack.inc"
#include "kernels/products/vector/skinny.inc"
#include "kernels/products/vector/tile.inc"

#include "kernels/products/vector/small.inc"
#if MR_REAL_BITS == 32
#include "kernels/products/vector/winograd.inc"
#endif

#if MR_REAL_BITS == 32
#define ROUTINES MR_VECTOR_NAME(mr_product_routines_f32)

static void widen_a(mr_element_type type, const void *a, int64_t count, void *out_a) {
  pack_b(&(mr_panel_source){a, type, 1, count, count, 1}, out_a);
}
#else
#define ROUTINES MR_VECTOR_NAME(mr_product_routines_f64)
#endif

const mr_product_routines ROUTINES = {
    SIZES_OF_BUILD,
    .depth_group = 1,
    .streamed_rows = IS_WIDE ? MR_MOST_STREAMED_ROWS : MR_MOST_STREAMED_ROWS / 2,
    .multiply_strip = multiply_strip,
    .multiply_small = multiply_small,
    .pack_b = pack_b,
    .pack_a = pack_a,
    .multiply_skinny = multiply_skinny,
    .merge_row = merge_row,
    .convolve_depthwise = convolve_depthwise,
    .filter_rectangle = filter_rectangle,
#if MR_REAL_BITS == 32
    .prepare_a = widen_a,
    .winograd = {transform_input, transform_weights, transform_output},
#endif
};
