// The vector code for sequences at the width of AVX-512, for any CPU.
#define MR_LANE_BITS 64
#define MR_VECTOR_SOURCE "kernels/sequences/vectors/functions.inc"
#include "kernels/vector_wide.h"
