// Builds the table of blocks.h for one vector width, and for the type of MR_BLOCK_BITS bits.
#include <math.h>

#include "kernels/linear_algebra/blocks.h"

#if MR_BLOCK_BITS == 32
typedef float real;
typedef mr_f32_vector vector;
typedef mr_i32_vector lane_integers;
#define BLOCK_KERNELS MR_VECTOR_NAME(mr_block_kernels_f32)
#define square_root sqrtf
#else
typedef double real;
typedef mr_f64_vector vector;
typedef mr_i64_vector lane_integers;
#define BLOCK_KERNELS MR_VECTOR_NAME(mr_block_kernels_f64)
#define square_root sqrt
#endif

enum {
  LANES = MR_VECTOR_BYTES / sizeof(real),
  // A tile of 4 by 3 vectors and its operands fill 16 registers. Its rows divide a panel's width.
  TILE_VECTORS = 3,
  WIDTH = TILE_VECTORS * LANES,
  TILE_ROWS = WIDTH % 4 == 0 ? 4 : 3,
};

MR_ALWAYS_INLINE real *entry_at(mr_matrix matrix, int64_t row, int64_t column) {
  return (real *)matrix.data + row * matrix.row_stride + column * matrix.column_stride;
}

MR_ALWAYS_INLINE mr_matrix part_from(mr_matrix matrix, int64_t row, int64_t column) {
  return mr_matrix_from(matrix, sizeof(real), row, column);
}

MR_ALWAYS_INLINE vector choose(lane_integers mask, vector if_set, vector if_clear) {
  return (vector)((mask & (lane_integers)if_set) | (~mask & (lane_integers)if_clear));
}

MR_ALWAYS_INLINE vector magnitude(vector value) {
  return (vector)((lane_integers)value & ~(lane_integers)mr_splat((real)-0.0));
}

#include "kernels/linear_algebra/vector/copy.inc"
#include "kernels/linear_algebra/vector/lanes.inc"
#include "kernels/linear_algebra/vector/lu.inc"
#include "kernels/linear_algebra/vector/reflectors.inc"
#include "kernels/linear_algebra/vector/triangle.inc"
#include "kernels/linear_algebra/vector/tridiagonal.inc"

// Last, as it calls on those above.
#include "kernels/linear_algebra/vector/groups.inc"

const mr_block_kernels BLOCK_KERNELS = {
    .lanes = LANES,
    .panel_width = WIDTH,
    .pack_triangle = pack_triangle,
    .solve_panel = solve_panel,
    .substitute = substitute,
    .factor_symmetric = factor_symmetric,
    .update_symmetric = update_symmetric,
    .factor_columns = factor_columns,
    .swap = swap_elements,
    .solve_tridiagonal = solve_tridiagonal,
    .solve_in_lanes = solve_in_lanes,
};
