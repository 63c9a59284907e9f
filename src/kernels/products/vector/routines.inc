// Builds the table of routines.h for reals of MR_REAL_BITS.
#include "base/macros.h"
#include "kernels/products/routines.h"

#if MR_REAL_BITS == 32
typedef float real;
typedef mr_f32_vector vector;
#define REAL_TYPE MR_F32
#define ROUTINES MR_VECTOR_NAME(mr_product_routines_f32)
#else
typedef double real;
typedef mr_f64_vector vector;
#define REAL_TYPE MR_F64
#define ROUTINES MR_VECTOR_NAME(mr_product_routines_f64)
#endif

// A tile's sums take three quarters of the registers.
#define TILE_VECTORS (MR_VECTOR_REGISTERS / 8)
enum { LANES = MR_VECTOR_BYTES / sizeof(real), PANEL_COLUMNS = TILE_VECTORS * LANES };

#include "kernels/products/vector/widen.inc"

#include "kernels/products/vector/pack.inc"
#include "kernels/products/vector/skinny.inc"
#include "kernels/products/vector/tile.inc"

const mr_product_routines ROUTINES = {
    .element_size = sizeof(real),
    .lanes = LANES,
    .panel_columns = PANEL_COLUMNS,
    .multiply_strip = multiply_strip,
    .pack_b = pack_b,
    .pack_a = pack_a,
    .multiply_skinny = multiply_skinny,
    .merge_row = merge_row,
};
