// The plan of a program that is not cut or partitioned: one call, on each replica's device.
#ifndef MESHRUN_COMPILER_PLAIN_PLAN_H
#define MESHRUN_COMPILER_PLAIN_PLAN_H

#include "compiler/backend.h"

// Compiles a canonical module with the image's signature, and fills in the image's plan and memory
// statistics.
mr_status mr_make_plain_plan(mr_compilation *compilation, mr_module *module);

#endif
