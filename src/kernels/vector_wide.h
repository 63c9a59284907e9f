// Builds MR_VECTOR_SOURCE with AVX-512's width and register count from portable code, so that tests
// can check that width's logic on any CPU. See vector.h.
#include "kernels/vector.h"

#define MR_VECTOR_BYTES 64
#define MR_VECTOR_REGISTERS 32
#define MR_VECTOR_NAME(name) name##_wide

// Vectors pass only between static functions, so their calling convention does not matter.
#pragma GCC diagnostic ignored "-Wpsabi"

// Speed does not matter here, and unrolled tiles of emulated vectors are slow to compile.
#undef MR_UNROLL
#define MR_UNROLL

#include "kernels/vector_ops.h"

#include MR_VECTOR_SOURCE
