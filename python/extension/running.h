// Running an executable without the GIL, in a way that Ctrl-C ends.
#ifndef MESHRUN_PYTHON_RUNNING_H
#define MESHRUN_PYTHON_RUNNING_H

#include "records.h"

extern const field execute_option_fields[];

// The lists are as long as the signature's. `options` may be changed.
bool run_executable(mr_executable *executable, mr_array *const *arguments, mr_array **out_results,
                    mr_execute_options *options, bool is_asynchronous);

// The same into results that exist. It always waits.
bool run_executable_into(mr_executable *executable, mr_array *const *arguments, mr_array **results,
                         mr_execute_options *options);

// Makes the call's errors show the caller's stack, and Python's exit cancel it. The options must
// then reach a call, which releases that stack.
bool prepare_asynchronous_call(const mr_executable *executable, mr_execute_options *options);

#endif
