// What the CPU back end keeps as a program's code.
#ifndef MESHRUN_BACKENDS_CPU_CODE_H
#define MESHRUN_BACKENDS_CPU_CODE_H

#include "backends/cpu/native_program.h"
#include "runtime/calls/site.h"

typedef struct mr_cpu_code {
  mr_native_program native;
  bool keeps_subnormals;
  mr_call_sites call_sites;
} mr_cpu_code;

// Both need a guard. What is unpacked points into `bytes`.
mr_bytes mr_cpu_code_pack(mr_arena *arena, const mr_cpu_code *code);
mr_status mr_cpu_code_unpack(mr_arena *arena, mr_bytes bytes, mr_cpu_code *out_code);

#endif
