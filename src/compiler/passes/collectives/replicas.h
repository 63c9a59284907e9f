// For back ends that take a program which meshrun has partitioned already.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_REPLICAS_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_REPLICAS_H

#include "ir/module.h"

// Respells a module for several partitions as one for as many plain replicas, in the order of their
// positions, so that another compiler does not partition it again.
mr_status mr_flatten_devices(mr_module *module);

#endif
