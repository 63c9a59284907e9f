// The floating-point mode in which programs run: rounding to nearest, with no traps.
#ifndef MESHRUN_BACKENDS_CPU_FLOAT_MODE_H
#define MESHRUN_BACKENDS_CPU_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

#define MR_FLOAT_MODE_IEEE 0x1f80U
#define MR_FLOAT_MODE_FLUSH 0x8040U  // Flush to zero, and denormals are zero.
#define MR_FLOAT_MODE_FLAGS 0x3fU    // The sticky exceptions.

static inline uint64_t mr_float_mode_get(void) {
  return __builtin_ia32_stmxcsr();
}

static inline void mr_float_mode_set(uint64_t mode) {
  __builtin_ia32_ldmxcsr((unsigned)mode);
}

#elif defined(__aarch64__)

#define MR_FLOAT_MODE_IEEE 0U
#define MR_FLOAT_MODE_FLUSH (1U << 24)
#define MR_FLOAT_MODE_FLAGS 0U

static inline uint64_t mr_float_mode_get(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void mr_float_mode_set(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "meshrun runs on x86-64 and AArch64"
#endif

// Returns the caller's mode, to be set again afterward.
static inline uint64_t mr_float_mode_enter(bool keeps_subnormals) {
  uint64_t callers = mr_float_mode_get();
  uint64_t flags = callers & MR_FLOAT_MODE_FLAGS;  // Changing these stalls some CPUs.
  mr_float_mode_set(flags | MR_FLOAT_MODE_IEEE | (keeps_subnormals ? 0 : MR_FLOAT_MODE_FLUSH));
  return callers;
}

#endif
