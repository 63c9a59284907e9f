// A PJRT plugin's own objects, as addresses.
#include "array.h"
#include "functions.h"
#include "handles.h"
#include "interrupts.h"
#include "tables.h"

static int as_address(PyObject *object, void *out_address) {
  *(void **)out_address = PyLong_AsVoidPtr(object);
  if (*(void **)out_address) return 1;
  if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "the address is null");
  return 0;
}

static PyObject *pjrt_get_client(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_client *client = NULL;
  const struct PJRT_Api *api = NULL;
  struct PJRT_Client *raw = NULL;
  if (!as_client(handle, &client) || !succeeded(mr_pjrt_get_client(client, &api, &raw))) {
    return NULL;
  }
  return Py_BuildValue("(NN)", PyLong_FromVoidPtr((void *)api), PyLong_FromVoidPtr(raw));
}

static PyObject *pjrt_get_device(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_device *device = NULL;
  struct PJRT_Device *raw = NULL;
  bool is_found = as_device(handle, &device) && succeeded(mr_pjrt_get_device(device, &raw));
  return is_found ? PyLong_FromVoidPtr(raw) : NULL;
}

static PyObject *pjrt_get_executable(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  struct PJRT_LoadedExecutable *raw = NULL;
  bool is_found =
      as_executable(handle, &executable) && succeeded(mr_pjrt_get_executable(executable, &raw));
  return is_found ? PyLong_FromVoidPtr(raw) : NULL;
}

static PyObject *pjrt_get_buffer(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_array *array = NULL;
  int shard = 0;
  struct PJRT_Buffer *raw = NULL;
  bool is_found = PyArg_ParseTuple(arguments, "O&i", as_array, &array, &shard) &&
                  await_array(array) && succeeded(mr_pjrt_get_buffer(array, shard, &raw));
  return is_found ? PyLong_FromVoidPtr(raw) : NULL;
}

// The owner lives for as long as meshrun uses the client.
static PyObject *pjrt_adopt_client(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const struct PJRT_Api *api = NULL;
  struct PJRT_Client *raw = NULL;
  PyObject *owner = NULL;
  int is_asynchronous = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&Op", as_address, &api, as_address, &raw, &owner,
                        &is_asynchronous)) {
    return NULL;
  }
  mr_client_options options = {sizeof options, .is_asynchronous = is_asynchronous,
                               .log_sink = log_later};
  mr_client *client = NULL;
  hold *held = create_hold(owner);
  if (!held) return NULL;
  if (SUCCEEDED_WITHOUT_GIL(
          mr_pjrt_adopt_client(api, raw, release_hold, held, &options, &client))) {
    return wrap_client(client, NULL);
  }
  release_hold(held);
  run_deferred();
  return NULL;
}

static PyObject *pjrt_adopt_buffer(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *owner = NULL;
  mr_client *client = NULL;
  struct PJRT_Buffer *raw = NULL;
  mr_array *array = NULL;
  bool is_done =
      PyArg_ParseTuple(arguments, "OO&O&", &owner, as_client, &client, as_address, &raw) &&
      SUCCEEDED_WITHOUT_GIL(mr_pjrt_adopt_buffer(client, raw, &array));
  return is_done ? wrap_array(array, owner) : NULL;
}

// The types come as the compile option `argument_types`.
static PyObject *pjrt_adopt_executable(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  struct PJRT_LoadedExecutable *raw = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&O", as_client, &client, as_address, &raw, &given)) {
    return NULL;
  }
  mr_compile_options options = {sizeof options};
  mr_executable *executable = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done =
      keep && read_record(compile_option_fields, given, keep, &options) &&
      SUCCEEDED_WITHOUT_GIL(mr_pjrt_adopt_executable(
          client, raw, options.argument_types, (int)options.argument_type_count, &executable));
  Py_XDECREF(keep);
  return is_done ? wrap_executable(executable, NULL) : NULL;
}

PyMethodDef pjrt_functions[] = {
    {"pjrt_get_client", pjrt_get_client, METH_O},
    {"pjrt_get_device", pjrt_get_device, METH_O},
    {"pjrt_get_executable", pjrt_get_executable, METH_O},
    {"pjrt_get_buffer", pjrt_get_buffer, METH_VARARGS},
    {"pjrt_adopt_client", pjrt_adopt_client, METH_VARARGS},
    {"pjrt_adopt_buffer", pjrt_adopt_buffer, METH_VARARGS},
    {"pjrt_adopt_executable", pjrt_adopt_executable, METH_VARARGS},
    {0},
};
