#include "backends/cpu/symbols.h"

#include <string.h>

#include "backends/cpu/collectives.h"
#include "backends/cpu/native_program.h"
#include "kernels/linear_algebra/kernels.h"
#include "kernels/math_functions.h"
#include "kernels/products/kernels.h"
#include "kernels/sequences/kernels.h"

#define RUNTIME_FUNCTIONS(X) \
  X(mr_native_parallel) X(mr_native_once_a_thread) X(mr_native_copy) X(mr_native_cancelled)

// What LLVM calls where the target has no instruction.
#define LIBRARY_FUNCTIONS(X) \
  X(memcpy)                  \
  X(memmove)                 \
  X(memset)                  \
  X(floor)                   \
  X(floorf) X(ceil) X(ceilf) X(trunc) X(truncf) X(rint) X(rintf) X(fma) X(fmaf) X(ldexp) X(ldexpf)

#ifdef __x86_64__
// The compiler's own conversions of f16. Only their addresses are taken, so the types are moot.
void __extendhfsf2(void);
void __truncsfhf2(void);
#define TARGET_FUNCTIONS(X) X(__extendhfsf2) X(__truncsfhf2)
#else
#define TARGET_FUNCTIONS(X)
#endif

#define DECLARE_KERNEL(name) mr_status name(mr_context *context, const mr_kernel_call *call);
MR_LINEAR_ALGEBRA_KERNELS(DECLARE_KERNEL)

typedef struct symbol {
  const char *name;
  void (*function)(void);
} symbol;

#define AS_SYMBOL(name) {#name, (void (*)(void))name},
#define ALL_FUNCTIONS(X)                                                     \
  RUNTIME_FUNCTIONS(X)                                                       \
  MR_COLLECTIVE_KERNELS(X)                                                   \
  LIBRARY_FUNCTIONS(X)                                                       \
  TARGET_FUNCTIONS(X)                                                        \
  MR_UNARY_MATH_FUNCTIONS(X)                                                 \
  MR_BINARY_MATH_FUNCTIONS(X) MR_PRODUCTS_KERNELS(X) MR_SEQUENCES_KERNELS(X) \
      MR_LINEAR_ALGEBRA_KERNELS(X)
static const symbol symbols[] = {ALL_FUNCTIONS(AS_SYMBOL)};

uintptr_t mr_find_native_symbol(const char *name) {
  for (size_t i = 0; i < MR_COUNT_OF(symbols); i++) {
    if (strcmp(symbols[i].name, name) == 0) return (uintptr_t)symbols[i].function;
  }
  return 0;
}
