// The way of a program from its module to a plan.
#ifndef MESHRUN_COMPILER_STAGES_H
#define MESHRUN_COMPILER_STAGES_H

#include "compiler/backend.h"
#include "compiler/program.h"

// Fills in the image's signature, plan, cost and memory statistics. `types` has a type for each
// argument, or is NULL: then a program with symbolic shapes gets only its signature.
mr_status mr_run_stages(mr_compilation *compilation, const mr_program *program,
                        const mr_array_type *types);

#endif
