// The base of meshrun.Array.
#ifndef MESHRUN_PYTHON_ARRAY_H
#define MESHRUN_PYTHON_ARRAY_H

#include "deferred.h"

typedef struct array_object {
  PyObject_HEAD mr_array *array;
  PyObject *client;  // The meshrun.Client.
  bool is_weak;      // In JAX's sense: it takes the type of what it meets, as a Python scalar does.
  bool may_be_pending;  // It comes from an asynchronous call or copy.
} array_object;

extern PyType_Spec array_specification;
extern PyTypeObject *array_type;

// Takes `array`, even if it fails.
PyObject *wrap_array(mr_array *array, PyObject *client);

// Converts to an mr_array, for the "O&" of PyArg_ParseTuple.
int as_array(PyObject *object, void *out_array);

// An array on data that `owner` keeps alive. It takes `owner`, which is NULL after an error.
mr_array *borrow_array(mr_memory *memory, mr_array_type type, const void *data, hold *owner);

// Waits for an array, and gives the address of its data on the host. That stays valid and
// unchanged until the returned array is destroyed, whatever becomes of the first.
mr_array *pin_array(mr_array *array, void **out_data);

#endif
