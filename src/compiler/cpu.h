// How the CPU back end compiles.
#ifndef MESHRUN_COMPILER_CPU_H
#define MESHRUN_COMPILER_CPU_H

#include "compiler/backend.h"

extern const mr_compiler_vtable mr_cpu_compiler;

#endif
