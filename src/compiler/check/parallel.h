// The interpreter's way of testing collectives: `interpreter.run_parallel` runs a function on each
// device of a grid, and gives all their results.
#ifndef MESHRUN_COMPILER_CHECK_PARALLEL_H
#define MESHRUN_COMPILER_CHECK_PARALLEL_H

#include "ir/module.h"

// 0 for any other op.
int mr_parallel_device_count(const mr_op *op);

// Makes `test` a program that every device runs on the same arguments. At such an op each calls its
// own function, and then all share their results.
mr_status mr_expand_parallel_runs(mr_module *module, mr_function *test);

// The module's attribute that then lists the tensors for each device's infeed.
#define MR_CHECK_INFEED "check.infeed"

#endif
