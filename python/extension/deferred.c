#include "deferred.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Newest first. It has no lock that a fork could leave taken.
static _Atomic(hold *) pending;

hold *create_hold(PyObject *object) {
  hold *held = malloc(sizeof *held);
  if (!held) return (hold *)PyErr_NoMemory();
  *held = (hold){.object = Py_NewRef(object)};
  return held;
}

void release_hold(void *state) {
  hold *held = state;
  held->next = atomic_load(&pending);
  while (!atomic_compare_exchange_weak(&pending, &held->next, held)) continue;
}

void log_later(void *Py_UNUSED(state), mr_log_level level, const char *module,
               const char *message) {
  size_t module_size = strlen(module) + 1;
  size_t message_size = strlen(message) + 1;
  hold *line = calloc(1, sizeof *line + module_size + message_size);
  if (!line) return;
  line->level = level;
  memcpy(line->message, module, module_size);
  memcpy(line->message + module_size, message, message_size);
  release_hold(line);
}

static hold *take_oldest_first(void) {
  hold *reversed = NULL;
  for (hold *held = atomic_exchange(&pending, NULL), *next = NULL; held; held = next) {
    next = held->next;
    held->next = reversed;
    reversed = held;
  }
  return reversed;
}

static void finish(hold *held) {
  if (held->view.obj) PyBuffer_Release(&held->view);
  if (held->object) {
    Py_DECREF(held->object);
  } else {
    const char *text = held->message + strlen(held->message) + 1;
    PyObject *result = PyObject_CallFunction(hooks.log, "isy", held->level, held->message, text);
    if (!result) PyErr_WriteUnraisable(hooks.log);
    Py_XDECREF(result);
  }
  free(held);
}

void run_deferred(void) {
  if (!atomic_load_explicit(&pending, memory_order_relaxed)) return;
  PyObject *type = NULL;
  PyObject *value = NULL;
  PyObject *traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback);
  for (hold *held = take_oldest_first(), *next = NULL; held; held = next) {
    next = held->next;
    finish(held);
  }
  PyErr_Restore(type, value, traceback);
}
