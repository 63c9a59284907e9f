#include "handles.h"

#include "deferred.h"

// Destroying may wait for calls in flight.
static void close_capsule(PyObject *capsule, void (*destroy)(void *)) {
  void *handle = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  PyThreadState *thread = PyEval_SaveThread();
  destroy(handle);
  PyEval_RestoreThread(thread);
  Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
  run_deferred();
}

static int unwrap(PyObject *object, const char *name, void **out_handle) {
  if (!PyCapsule_IsValid(object, name)) {
    PyErr_Format(PyExc_TypeError, "expected a %s, got %R", name, object);
    return 0;
  }
  *out_handle = PyCapsule_GetPointer(object, name);
  return 1;
}

#define DEFINE_HANDLE(name, type, destroy)                                     \
  static void destroy_##name(void *handle) {                                   \
    destroy(handle);                                                           \
  }                                                                            \
  static void close_##name(PyObject *capsule) {                                \
    close_capsule(capsule, destroy_##name);                                    \
  }                                                                            \
  PyObject *wrap_##name(type *handle, PyObject *owner) {                       \
    PyObject *capsule = PyCapsule_New(handle, "meshrun " #name, close_##name); \
    if (capsule) PyCapsule_SetContext(capsule, Py_XNewRef(owner));             \
    if (!capsule) destroy_##name(handle);                                      \
    return capsule;                                                            \
  }                                                                            \
  int as_##name(PyObject *object, void *out_handle) {                          \
    return unwrap(object, "meshrun " #name, (void **)out_handle);              \
  }                                                                            \
  int as_optional_##name(PyObject *object, void *out_handle) {                 \
    return object == Py_None || as_##name(object, out_handle);                 \
  }
HANDLE_KINDS(DEFINE_HANDLE)
