#include "backends/cpu/symbols.h"

#include <dlfcn.h>
#include <string.h>

#include "backends/cpu/collectives.h"
#include "backends/cpu/native_program.h"
#include "backends/cpu/probes.h"
#include "backends/cpu/user_calls.h"
#include "kernels/linear_algebra/kernels.h"
#include "kernels/math_functions.h"
#include "kernels/products/kernels.h"
#include "kernels/sequences/kernels.h"

#define RUNTIME_FUNCTIONS(X) \
  X(mr_native_parallel)      \
  X(mr_native_once_a_thread) \
  X(mr_native_copy) X(mr_native_cancelled) X(mr_native_tiles) X(mr_native_sweep)

// What LLVM calls where the target has no instruction.
#define MEMORY_FUNCTIONS(X) X(memcpy) X(memmove) X(memset)
#define DOUBLE_FUNCTIONS(X) X(floor) X(ceil) X(trunc) X(rint) X(fma) X(ldexp)
#define FLOAT_FUNCTIONS(X) X(floorf) X(ceilf) X(truncf) X(rintf) X(fmaf) X(ldexpf)

#ifdef __x86_64__
// The compiler's own conversions of f16. Only their addresses are taken, so the types are moot.
void __extendhfsf2(void);
void __truncsfhf2(void);
#define TARGET_FUNCTIONS(X) X(__extendhfsf2) X(__truncsfhf2)
#else
#define TARGET_FUNCTIONS(X)
#endif

typedef struct symbol {
  const char *name;
  void (*function)(void);
} symbol;

#define AS_SYMBOL(name) {#name, (void (*)(void))name},
// clang-format off
static const symbol symbols[] = {
    RUNTIME_FUNCTIONS(AS_SYMBOL)
    MR_PROBE_FUNCTIONS(AS_SYMBOL)
    MEMORY_FUNCTIONS(AS_SYMBOL)
    DOUBLE_FUNCTIONS(AS_SYMBOL)
    FLOAT_FUNCTIONS(AS_SYMBOL)
    TARGET_FUNCTIONS(AS_SYMBOL)
    MR_UNARY_MATH_FUNCTIONS(AS_SYMBOL)
    MR_BINARY_MATH_FUNCTIONS(AS_SYMBOL)
    MR_PRODUCTS_KERNELS(AS_SYMBOL)
    MR_SEQUENCES_KERNELS(AS_SYMBOL)
    MR_LINEAR_ALGEBRA_KERNELS(AS_SYMBOL)
    MR_COLLECTIVE_KERNELS(AS_SYMBOL)
    MR_USER_KERNELS(AS_SYMBOL)
};
// clang-format on

uintptr_t mr_find_native_symbol(const char *name) {
  for (size_t i = 0; i < MR_COUNT_OF(symbols); i++) {
    if (strcmp(symbols[i].name, name) == 0) return (uintptr_t)symbols[i].function;
  }
  return 0;
}

uintptr_t mr_find_process_symbol(const char *name) {
  void *address = dlsym(RTLD_DEFAULT, name);
  void *helpers = address ? NULL : dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_LOCAL);
  return (uintptr_t)(helpers ? dlsym(helpers, name) : address);
}
