#define MR_BLOCK_BITS 64
#define MR_VECTOR_SOURCE "kernels/linear_algebra/vector/blocks.inc"
#include "kernels/vector_avx512.h"
