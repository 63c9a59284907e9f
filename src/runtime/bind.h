// Joining whole arrays, sharded or not, to the slots of a launch.
#ifndef MESHRUN_RUNTIME_BIND_H
#define MESHRUN_RUNTIME_BIND_H

#include "runtime/launch.h"

// The array must be laid out as the executable expects.
mr_status mr_launch_bind_array(mr_launch *launch, int argument, mr_array *array);

// The array that will hold a result. The caller destroys it, even after an error.
mr_status mr_launch_make_array(mr_launch *launch, int result, mr_array **out_array);

#endif
