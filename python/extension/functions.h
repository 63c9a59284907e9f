// The module's functions, a table for each file. python/meshrun/_core.pyi has their signatures.
#ifndef MESHRUN_PYTHON_FUNCTIONS_H
#define MESHRUN_PYTHON_FUNCTIONS_H

#include "support.h"

extern PyMethodDef transfer_functions[];
extern PyMethodDef call_functions[];
extern PyMethodDef client_functions[];
extern PyMethodDef differentiate_functions[];
extern PyMethodDef cluster_functions[];
extern PyMethodDef dlpack_functions[];
extern PyMethodDef event_functions[];
extern PyMethodDef executable_functions[];
extern PyMethodDef execution_functions[];
extern PyMethodDef pjrt_functions[];
extern PyMethodDef network_functions[];
extern PyMethodDef pipeline_functions[];
extern PyMethodDef profile_functions[];
extern PyMethodDef program_functions[];
extern PyMethodDef simulation_functions[];
extern PyMethodDef sharding_functions[];
extern PyMethodDef tensor_file_functions[];

#endif
