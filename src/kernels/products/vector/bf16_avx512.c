#define GROUP 2
#define MR_VECTOR_SOURCE "kernels/products/vector/groups.inc"
#include "kernels/vector_avx512.h"
