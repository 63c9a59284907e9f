// Running an executable without the GIL, in a way that Ctrl-C ends.
#ifndef MESHRUN_PYTHON_RUNNING_H
#define MESHRUN_PYTHON_RUNNING_H

#include "records.h"

extern const field execute_option_fields[];

// The lists are as long as the signature's. `options` may be changed.
bool run_executable(mr_executable *executable, mr_array *const *arguments, mr_array **out_results,
                    mr_execute_options *options, bool is_asynchronous);

#endif
