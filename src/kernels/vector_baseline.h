// Builds MR_VECTOR_SOURCE for what every CPU of the architecture has. See vector.h.
#include "kernels/vector.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define MR_VECTOR_NEON 1
#define MR_VECTOR_REGISTERS 32
#else
#define MR_VECTOR_REGISTERS 16
#endif
#define MR_VECTOR_BYTES 16
#define MR_VECTOR_NAME(name) name##_baseline

#include "kernels/vector_ops.h"

#include MR_VECTOR_SOURCE
