// Builds MR_VECTOR_SOURCE for AVX2 with FMA. See vector.h.
#include "kernels/vector.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <math.h>
#include <string.h>

#define MR_VECTOR_AVX2 1
#define MR_VECTOR_BYTES 32
#define MR_VECTOR_REGISTERS 16
#define MR_VECTOR_NAME(name) name##_avx2

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,f16c")
#endif

#include "kernels/vector_ops.h"

#include MR_VECTOR_SOURCE

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
