#define MR_LANE_BITS 32
#define MR_VECTOR_SOURCE "kernels/sequences/vectors/functions.inc"
#include "kernels/vector_avx512.h"
