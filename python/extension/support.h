// What all of meshrun._core shares. The extension is a thin layer of handles and records under the
// classes in python/meshrun; only arrays and calls, where time counts, are whole in C.
//
// Unless it says otherwise, a function here needs the GIL, and one that returns NULL or false has
// set an exception. A thread of the library takes the GIL only for a callback: see deferred.h.
#ifndef MESHRUN_PYTHON_SUPPORT_H
#define MESHRUN_PYTHON_SUPPORT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "meshrun/meshrun.h"

// The parts that are written in Python. The package hands them over as it is imported.
typedef struct python_hooks {
  PyObject *make_error;     // (code, message, stack or None) -> exception
  PyObject *capture_stack;  // () -> what make_error shows of an asynchronous call
  PyObject *log;            // (level, module, message)
  PyObject *array_class;
  PyObject *ndarray_class;
  PyObject *elements;  // A dict from NumPy's dtypes to mr_element_type.
} python_hooks;

extern python_hooks hooks;

// Takes `status`, and says whether it is MR_OK.
bool succeeded(mr_status status);

// The same, for an error that arose in the asynchronous call whose stack is given.
bool succeeded_in(mr_status status, PyObject *stack);

// Evaluates a call of the library, which may block, without the GIL.
#define SUCCEEDED_WITHOUT_GIL(call)              \
  __extension__({                                \
    PyThreadState *thread = PyEval_SaveThread(); \
    mr_status outcome = (call);                  \
    PyEval_RestoreThread(thread);                \
    succeeded(outcome);                          \
  })

static inline PyObject *none(void) {
  return Py_NewRef(Py_None);
}

// Each takes `item`, which may be NULL after an error.
bool append_new(PyObject *list, PyObject *item);
bool set_new(PyObject *dictionary, const char *key, PyObject *item);

// Takes the blob, and makes bytes.
PyObject *take_blob(mr_blob *blob);

#endif
