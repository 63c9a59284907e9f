// The CPUs that can be compiled for, and whether this machine is one of a kind.
#ifndef MESHRUN_BACKENDS_CPU_HOST_H
#define MESHRUN_BACKENDS_CPU_HOST_H

#include <stdint.h>

#include "base/status.h"

#define MR_X86_64_TRIPLE "x86_64-unknown-linux-gnu"
#define MR_AARCH64_TRIPLE "aarch64-unknown-linux-gnu"

typedef struct mr_cpu_target {
  const char *triple;
  const char *cpu;
  const char *features;  // What code for this CPU may use, as LLVM's list.
} mr_cpu_target;

// By any usual spelling of the triple, or NULL for this machine's. A NULL `cpu` is the baseline.
mr_status mr_find_cpu_target(const char *triple, const char *cpu, const mr_cpu_target **out_target);

// The highest standard level that this machine meets.
const mr_cpu_target *mr_host_level(void);

// MR_OK if this machine runs code for `target`, which need not be a known one.
mr_status mr_host_check(const mr_cpu_target *target);

// Differs between machines for which the compiler could write different code.
uint64_t mr_host_identity(void);

#endif
