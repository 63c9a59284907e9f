#define MR_REAL_BITS 64
#define MR_VECTOR_SOURCE "kernels/products/vector/routines.inc"
#include "kernels/vector_avx2.h"
