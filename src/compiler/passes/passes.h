// Passes over a module. Each needs a guard, takes a module that verifies and leaves one that does.
#ifndef MESHRUN_COMPILER_PASSES_PASSES_H
#define MESHRUN_COMPILER_PASSES_PASSES_H

#include "ir/module.h"

typedef struct mr_pass {
  const char *name;
  const char *summary;
  mr_status (*run)(mr_module *module);
} mr_pass;

// Every pass, for `meshrun opt`.
const mr_pass *mr_pass_table(int *out_count);

// Runs the passes of a comma-separated list.
mr_status mr_run_passes(mr_module *module, const char *names);

// Leaves the entry function alone in the module, with calls and composites inlined, tuples taken
// apart and unusual ops spelled in common ones. It is still StableHLO and CHLO, for any back end.
mr_status mr_canonicalize(mr_module *module);

// Takes a canonical single-device module with static shapes to the engine form of
// compiler/codegen/codegen.h. Fails with a list of all the ops and custom calls that it lacks.
mr_status mr_lower_for_cpu(mr_module *module);

#endif
