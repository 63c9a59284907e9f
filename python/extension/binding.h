// A binding is an executable with all that a call from Python needs to know about it.
#ifndef MESHRUN_PYTHON_BINDING_H
#define MESHRUN_PYTHON_BINDING_H

#include "leaves.h"

extern PyType_Spec binding_specification;
extern PyTypeObject *binding_type;

// Runs the executable on the leaves, and gives what the binding makes of the results.
PyObject *call_binding(PyObject *self, flat_call *call);

#endif
