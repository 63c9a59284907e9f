// Builds MR_VECTOR_SOURCE for AVX-512. See vector.h.
#include "kernels/vector.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <math.h>
#include <string.h>

#define MR_VECTOR_AVX512 1
#define MR_VECTOR_BYTES 64
#define MR_VECTOR_REGISTERS 32
#define MR_VECTOR_NAME(name) name##_avx512

#if defined(__clang__)
#pragma clang attribute push(                                                    \
    __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,f16c"))), \
    apply_to = function)
#else
#pragma GCC target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,f16c")
#endif

#include "kernels/vector_ops.h"

#include MR_VECTOR_SOURCE

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
