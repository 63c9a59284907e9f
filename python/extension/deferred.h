// Work that a thread of the library leaves for Python. Taking the GIL there could deadlock with a
// thread that waits for it, or end it during the interpreter's shutdown.
#ifndef MESHRUN_PYTHON_DEFERRED_H
#define MESHRUN_PYTHON_DEFERRED_H

#include "support.h"

// Keeps an object alive, and its buffer if `view.obj` is set.
typedef struct hold {
  struct hold *next;
  PyObject *object;
  Py_buffer view;
  mr_log_level level;
  char message[];  // For a log line, the module and then the text.
} hold;

hold *create_hold(PyObject *object);

// These two need no GIL. The first is an mr_release_function for a hold.
void release_hold(void *state);
void log_later(void *state, mr_log_level level, const char *module, const char *message);

// Does what was left. It may run any Python code, and keeps the current exception.
void run_deferred(void);

#endif
