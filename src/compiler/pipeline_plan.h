// The way of a pipeline from its module to a plan with compiled programs.
#ifndef MESHRUN_COMPILER_PIPELINE_PLAN_H
#define MESHRUN_COMPILER_PIPELINE_PLAN_H

#include "compiler/backend.h"

// Whether the options or the module ask for a pipeline.
bool mr_wants_pipeline(const mr_compile_options *options, const mr_module *module);

// Checks the lists of the options that only a pipeline has, before anything reads them.
mr_status mr_check_pipeline_options(const mr_client *client, const mr_compile_options *options);

// Fills in the image's signature, plan, cost and memory statistics. With `is_symbolic`, it gets
// only its signature and devices. It may change `module`.
mr_status mr_make_pipeline_plan(mr_compilation *compilation, mr_module *module, bool is_symbolic);

#endif
