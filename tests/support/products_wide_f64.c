// The routines for products at the width of AVX-512, for any CPU.
#define MR_REAL_BITS 64
#define MR_VECTOR_SOURCE "kernels/products/vector/routines.inc"
#include "kernels/vector_wide.h"
