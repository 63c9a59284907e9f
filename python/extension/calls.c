// Custom calls, callbacks and feeds. A callback is the one place where a thread of the library
// takes the GIL.
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "array.h"
#include "functions.h"
#include "handles.h"
#include "records.h"

// (name, arguments, result types, attributes) -> a list with a buffer for each result, or
// the text of an error.
static PyObject *dispatch;

// A thread that asks for the GIL during the interpreter's shutdown never returns.
static atomic_bool is_closed;
static atomic_int running_count;

static PyObject *copy_out(mr_array_type type, const void *data) {
  Py_ssize_t size = (Py_ssize_t)mr_array_type_size(type);
  return Py_BuildValue("(NN)", write_type(type), PyByteArray_FromStringAndSize(data, size));
}

// A dict, bytes, or what copy_out gives.
static PyObject *write_attribute(const mr_call_attribute *attribute) {
  int64_t count = (int64_t)attribute->count;
  if (attribute->kind == MR_CALL_STRING) return PyBytes_FromStringAndSize(attribute->data, count);
  if (attribute->kind != MR_CALL_DICTIONARY) {
    mr_array_type type = {attribute->element, attribute->kind == MR_CALL_ARRAY, &count};
    return copy_out(type, attribute->data);
  }
  const mr_call_attribute *entries = attribute->data;
  PyObject *dictionary = PyDict_New();
  for (int64_t i = 0; dictionary && i < count; i++) {
    if (!set_new(dictionary, entries[i].name, write_attribute(&entries[i]))) Py_CLEAR(dictionary);
  }
  return dictionary;
}

static PyObject *write_buffers(const mr_call_buffer *buffers, int count, bool with_data) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    mr_array_type type = buffers[i].type;
    PyObject *item = with_data ? copy_out(type, buffers[i].data) : write_type(type);
    if (!append_new(list, item)) Py_CLEAR(list);
  }
  return list;
}

static bool copy_in(PyObject *results, const mr_call *call) {
  for (int i = 0; i < call->result_count; i++) {
    PyObject *result = PyList_GetItem(results, i);
    Py_buffer view;
    if (!result || PyObject_GetBuffer(result, &view, PyBUF_SIMPLE) < 0) return false;
    bool fits = (size_t)view.len == mr_array_type_size(call->results[i].type);
    if (fits && view.len) memcpy(call->results[i].data, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    if (!fits) return false;
  }
  return true;
}

static mr_status call_with_gil(const mr_call *call) {
  PyObject *outcome = PyObject_CallFunction(
      dispatch, "sNNN", call->name, write_buffers(call->arguments, call->argument_count, true),
      write_buffers(call->results, call->result_count, false), write_attribute(call->attributes));
  mr_status status = MR_OK;
  if (outcome && PyBytes_Check(outcome)) {
    status = mr_status_create(MR_UNKNOWN, "%s", PyBytes_AsString(outcome));
  } else if (!outcome && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
    PyErr_SetInterrupt();  // For the code that waits for the call.
    status = mr_status_create(MR_CANCELLED, "KeyboardInterrupt");
  } else if (!outcome || !copy_in(outcome, call)) {
    status = mr_status_create(MR_INTERNAL, "the arrays could not be passed to or from Python");
  }
  PyErr_Clear();
  Py_XDECREF(outcome);
  return status;
}

static mr_status call_python(void *Py_UNUSED(state), const mr_call *call) {
  running_count++;
  mr_status status = MR_OK;
  if (is_closed) {
    status = mr_status_create(MR_CANCELLED, "Python is exiting");
  } else {
    PyGILState_STATE held = PyGILState_Ensure();
    status = call_with_gil(call);
    PyGILState_Release(held);
  }
  running_count--;
  return status;
}

static PyObject *close_callbacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  enum { POLL_MICROSECONDS = 1000, MOST_POLLS = 5000 };
  is_closed = true;
  PyThreadState *thread = PyEval_SaveThread();
  for (int i = 0; running_count && i < MOST_POLLS; i++) usleep(POLL_MICROSECONDS);
  PyEval_RestoreThread(thread);
  return none();
}

static PyObject *register_callback(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  PyObject *dispatcher = NULL;
  if (!PyArg_ParseTuple(arguments, "sO", &name, &dispatcher)) return NULL;
  if (!dispatch) dispatch = Py_NewRef(dispatcher);
  return succeeded(mr_register_callback(name, call_python, NULL)) ? none() : NULL;
}

// From None, a capsule or a number.
static int as_address(PyObject *object, void *out_address) {
  if (object == Py_None) return 1;
  *(void **)out_address = PyCapsule_CheckExact(object)
                              ? PyCapsule_GetPointer(object, PyCapsule_GetName(object))
                              : PyLong_AsVoidPtr(object);
  return !PyErr_Occurred();
}

static PyObject *register_custom_call(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_custom_call target = {sizeof target};
  if (!PyArg_ParseTuple(arguments, "ssi(O&O&O&O&)", &target.name, &target.platform,
                        &target.convention, as_address, &target.instantiate, as_address,
                        &target.prepare, as_address, &target.initialize, as_address,
                        &target.function)) {
    return NULL;
  }
  return succeeded(mr_register_custom_call(&target)) ? none() : NULL;
}

static PyObject *has_custom_call(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  const char *platform = NULL;
  if (!PyArg_ParseTuple(arguments, "ss", &name, &platform)) return NULL;
  return PyBool_FromLong(mr_find_custom_call(name, platform) != NULL);
}

static PyObject *register_ffi_type(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  int64_t *id = NULL;
  const void *info = NULL;
  if (!PyArg_ParseTuple(arguments, "sO&O&", &name, as_address, &id, as_address, &info)) return NULL;
  return succeeded(mr_register_ffi_type(name, id, info)) ? none() : NULL;
}

static PyObject *load_library(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path = NULL;
  const char *symbol = NULL;
  const char *name = NULL;
  if (!PyArg_ParseTuple(arguments, "yzz", &path, &symbol, &name)) return NULL;
  mr_status status = symbol ? mr_load_symbol(path, symbol, name) : mr_load_library(path);
  return succeeded(status) ? none() : NULL;
}

static PyObject *set_llvm_option(PyObject *Py_UNUSED(module), PyObject *text) {
  const char *option = NULL;
  if (!PyArg_Parse(text, "s", &option)) return NULL;
  return succeeded(mr_set_llvm_option(option)) ? none() : NULL;
}

static PyObject *device_infeed(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_device *device = NULL;
  owned_type type;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "O&O&y*", as_device, &device, as_type, &type, &data))
    return NULL;
  bool is_done = SUCCEEDED_WITHOUT_GIL(mr_device_infeed(device, type.type, data.buf));
  PyBuffer_Release(&data);
  return is_done ? none() : NULL;
}

static PyObject *device_outfeed(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_device *device = NULL;
  double seconds = 0;
  mr_array *array = NULL;
  if (!PyArg_ParseTuple(arguments, "OO&d", &client, as_device, &device, &seconds)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_device_outfeed(device, seconds, &array))) return NULL;
  return array ? wrap_array(array, client) : none();
}

static PyObject *change_feeds(PyObject *handle, void (*change)(mr_device *device)) {
  mr_device *device = NULL;
  if (!as_device(handle, &device)) return NULL;
  change(device);
  return none();
}

static PyObject *device_end_infeed(PyObject *Py_UNUSED(module), PyObject *handle) {
  return change_feeds(handle, mr_device_end_infeed);
}

static PyObject *device_reset_feeds(PyObject *Py_UNUSED(module), PyObject *handle) {
  return change_feeds(handle, mr_device_reset_feeds);
}

PyMethodDef call_functions[] = {
    {"close_callbacks", close_callbacks, METH_NOARGS},
    {"register_callback", register_callback, METH_VARARGS},
    {"register_custom_call", register_custom_call, METH_VARARGS},
    {"has_custom_call", has_custom_call, METH_VARARGS},
    {"register_ffi_type", register_ffi_type, METH_VARARGS},
    {"load_library", load_library, METH_VARARGS},
    {"set_llvm_option", set_llvm_option, METH_O},
    {"device_infeed", device_infeed, METH_VARARGS},
    {"device_outfeed", device_outfeed, METH_VARARGS},
    {"device_end_infeed", device_end_infeed, METH_O},
    {"device_reset_feeds", device_reset_feeds, METH_O},
    {0},
};
