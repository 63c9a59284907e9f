// Files of named tensors.
#include "array.h"
#include "deferred.h"
#include "functions.h"
#include "handles.h"
#include "records.h"

// The arrays use the file's data in place, and keep it open.
static PyObject *wrap_tensor(const mr_host_tensor *tensor, PyObject *file, PyObject *client,
                             mr_memory *memory) {
  mr_array_type type = {tensor->type, tensor->rank, tensor->dimensions};
  mr_array *array = borrow_array(memory, type, tensor->data, create_hold(file));
  if (!array) return NULL;
  return Py_BuildValue("(NNN)", write_text(tensor->name), wrap_array(array, client),
                       PyBool_FromLong(tensor->is_untyped != 0));
}

// The source is a path, or the file's content.
static PyObject *tensors_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_memory *memory = NULL;
  PyObject *source = NULL;
  int is_path = 0;
  if (!PyArg_ParseTuple(arguments, "OO&Sp", &client, as_memory, &memory, &source, &is_path)) {
    return NULL;
  }
  const char *data = PyBytes_AsString(source);
  size_t size = PyBytes_Size(source);
  mr_tensor_file *file = NULL;
  if (!SUCCEEDED_WITHOUT_GIL(is_path ? mr_tensor_file_open(NULL, data, &file)
                                     : mr_tensor_file_open_memory(NULL, data, size, &file))) {
    return NULL;
  }
  PyObject *owner = wrap_tensor_file(file, source);
  PyObject *list = owner ? PyList_New(0) : NULL;
  for (size_t i = 0; list && i < mr_tensor_file_count(file); i++) {
    PyObject *item = wrap_tensor(mr_tensor_file_get(file, i), owner, client, memory);
    if (!append_new(list, item)) Py_CLEAR(list);
  }
  Py_XDECREF(owner);
  return list;
}

// An item is (name, type, bytes).
static bool read_tensor(PyObject *item, PyObject *keep, mr_host_tensor *out_tensor) {
  const char *name = NULL;
  owned_type *owned = allocate_kept(keep, sizeof *owned);
  Py_buffer data;
  if (!owned || !PyArg_Parse(item, "(sO&y*)", &name, as_type, owned, &data)) return false;
  mr_array_type type = owned->type;
  *out_tensor = (mr_host_tensor){sizeof *out_tensor, name,    type.element, type.rank,
                                 type.dimensions,    data.buf};
  PyBuffer_Release(&data);
  return true;
}

static PyObject *tensors_write(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path = NULL;
  PyObject *items = NULL;
  if (!PyArg_ParseTuple(arguments, "yO!", &path, &PyTuple_Type, &items)) return NULL;
  Py_ssize_t count = PyTuple_Size(items);
  PyObject *keep = PyList_New(0);
  mr_host_tensor *tensors = keep ? allocate_kept(keep, count * sizeof *tensors) : NULL;
  bool is_done = tensors != NULL;
  for (Py_ssize_t i = 0; is_done && i < count; i++) {
    is_done = read_tensor(PyTuple_GetItem(items, i), keep, &tensors[i]);
  }
  is_done = is_done && SUCCEEDED_WITHOUT_GIL(mr_tensor_file_write(
                           NULL, path, MR_TENSOR_FORMAT_UNKNOWN, tensors, count));
  Py_XDECREF(keep);
  return is_done ? none() : NULL;
}

PyMethodDef tensor_file_functions[] = {
    {"tensors_read", tensors_read, METH_VARARGS},
    {"tensors_write", tensors_write, METH_VARARGS},
    {0},
};
