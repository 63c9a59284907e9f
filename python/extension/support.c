#include "support.h"

python_hooks hooks;

bool succeeded_in(mr_status status, PyObject *stack) {
  if (!status) return true;
  PyObject *error = PyObject_CallFunction(hooks.make_error, "iyO", mr_status_get_code(status),
                                          mr_status_message(status), stack ? stack : Py_None);
  mr_status_destroy(status);
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return false;
}

bool succeeded(mr_status status) {
  return succeeded_in(status, NULL);
}

bool append_new(PyObject *list, PyObject *item) {
  bool is_done = item && PyList_Append(list, item) == 0;
  Py_XDECREF(item);
  return is_done;
}

bool set_new(PyObject *dictionary, const char *key, PyObject *item) {
  bool is_done = item && PyDict_SetItemString(dictionary, key, item) == 0;
  Py_XDECREF(item);
  return is_done;
}

PyObject *take_blob(mr_blob *blob) {
  PyObject *bytes = PyBytes_FromStringAndSize(blob->data, (Py_ssize_t)blob->size);
  mr_blob_destroy(blob);
  return bytes;
}
