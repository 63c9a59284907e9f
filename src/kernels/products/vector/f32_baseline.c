#define MR_REAL_BITS 32
#define MR_VECTOR_SOURCE "kernels/products/vector/routines.inc"
#include "kernels/vector_baseline.h"
