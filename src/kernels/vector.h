// Writing a kernel once, over a vector width, and building it for each instruction set.
//
// The kernel goes in a file such as sum.inc. It uses the types and functions of vector_ops.h, keeps
// its helpers static, and gives what it exports a name for the target:
//
//   float MR_VECTOR_NAME(mr_sum)(const float *data, int64_t count) { ... }
//
// Three files of two lines build it: sum_baseline.c, sum_avx2.c and sum_avx512.c.
//
//   #define MR_VECTOR_SOURCE "kernels/folder/sum.inc"
//   #include "kernels/vector_avx2.h"
//
// The baseline is NEON on AArch64, and portable C elsewhere. A header declares all the builds, of a
// function or of a constant table of functions, and the caller picks one:
//
//   typedef float mr_sum_function(const float *data, int64_t count);
//   MR_VECTOR_DECLARE(mr_sum_function, mr_sum);
//   float total = MR_VECTOR_SELECT(context->isa, mr_sum)(data, count);
//
// A test may build mr_sum_wide with vector_wide.h, which runs AVX-512's width on any CPU.
#ifndef MESHRUN_KERNELS_VECTOR_H
#define MESHRUN_KERNELS_VECTOR_H

#include "kernels/kernel.h"

#define MR_VECTOR_DECLARE(type, name) \
  extern type name##_baseline, name##_avx2, name##_avx512, name##_wide

// A pointer to the build for `isa`.
#if defined(__x86_64__)
#define MR_VECTOR_SELECT(isa, name) \
  ((isa) == MR_ISA_AVX512 ? &name##_avx512 : (isa) == MR_ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define MR_VECTOR_SELECT(isa, name) ((void)(isa), &name##_baseline)
#endif

// For helpers whose arguments are constants that must reach the loops, such as a tile's size.
#define MR_ALWAYS_INLINE static inline __attribute__((always_inline))

// Before a loop with a constant trip count, so that the arrays it indexes can live in registers.
#if defined(__clang__)
#define MR_UNROLL _Pragma("unroll")
#else
#define MR_UNROLL _Pragma("GCC unroll 32")
#endif

#endif
