// The fast path of meshrun.jit: a bounded cache from a call's signature to its binding.
#ifndef MESHRUN_PYTHON_DISPATCHER_H
#define MESHRUN_PYTHON_DISPATCHER_H

#include "support.h"

extern PyType_Spec dispatcher_specification;
extern PyTypeObject *dispatcher_type;

#endif
