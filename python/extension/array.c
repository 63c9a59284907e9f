#include "array.h"

#include <stdlib.h>

#include "interrupts.h"
#include "records.h"

PyTypeObject *array_type;

PyObject *wrap_array(mr_array *array, PyObject *client) {
  array_object *self = (array_object *)PyType_GenericAlloc((PyTypeObject *)hooks.array_class, 0);
  if (!self) {
    mr_array_destroy(array);
    return NULL;
  }
  self->array = array;
  self->client = Py_NewRef(client);
  return (PyObject *)self;
}

int as_array(PyObject *object, void *out_array) {
  if (!PyObject_TypeCheck(object, array_type)) {
    PyErr_Format(PyExc_TypeError, "expected a meshrun.Array, got %R", Py_TYPE(object));
    return 0;
  }
  *(mr_array **)out_array = ((array_object *)object)->array;
  return 1;
}

mr_array *borrow_array(mr_memory *memory, mr_array_type type, const void *data, hold *owner) {
  if (!owner) return NULL;
  mr_array *array = NULL;
  if (succeeded(mr_array_borrow(memory, type, data, release_hold, owner, &array))) return array;
  release_hold(owner);
  return NULL;
}

static bool is_shareable(const mr_array *array) {
  return mr_array_is_on_host(array) && mr_array_shard_count(array) == 1 &&
         !mr_array_is_joint(array);
}

mr_array *pin_array(mr_array *array, void **out_data) {
  if (!await_array(array)) return NULL;
  if (!is_shareable(array)) {
    PyErr_SetString(PyExc_BufferError,
                    "the array is not in one piece on the host, so it cannot "
                    "be shared; copy it with numpy.asarray");
    return NULL;
  }
  mr_array *pinned = NULL;
  mr_status status = mr_array_copy(array, mr_array_memory(array), MR_COPY_REUSE, &pinned);
  if (!status) status = mr_array_data(pinned, out_data);
  if (succeeded(status)) return pinned;
  mr_array_destroy(pinned);
  return NULL;
}

static void deallocate(array_object *self) {
  PyTypeObject *type = Py_TYPE((PyObject *)self);
  mr_array_destroy(self->array);
  Py_XDECREF(self->client);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
  run_deferred();
}

// NULL for the types that Python's struct module cannot spell.
static const char *buffer_format(mr_element_type element) {
  static const char *const formats[MR_TOKEN + 1] = {
      [MR_BOOL] = "?", [MR_I8] = "b",  [MR_I16] = "h",  [MR_I32] = "i",   [MR_I64] = "l",
      [MR_U8] = "B",   [MR_U16] = "H", [MR_U32] = "I",  [MR_U64] = "L",   [MR_F16] = "e",
      [MR_F32] = "f",  [MR_F64] = "d", [MR_C64] = "Zf", [MR_C128] = "Zd",
  };
  return formats[element];
}

typedef struct exported_buffer {
  mr_array *pinned;
  Py_ssize_t sizes[];  // The shape, then the strides.
} exported_buffer;

static void describe_buffer(mr_array_type type, int flags, exported_buffer *exported,
                            Py_buffer *view) {
  Py_ssize_t stride = view->itemsize = (Py_ssize_t)mr_element_type_size(type.element);
  for (int i = type.rank - 1; i >= 0; i--) {
    exported->sizes[i] = type.dimensions[i];
    exported->sizes[type.rank + i] = stride;
    stride *= type.dimensions[i];
  }
  view->len = stride;
  view->readonly = 1;
  view->format = flags & PyBUF_FORMAT ? (char *)buffer_format(type.element) : NULL;
  view->ndim = flags & PyBUF_ND ? type.rank : 1;
  view->shape = flags & PyBUF_ND ? exported->sizes : NULL;
  view->strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? exported->sizes + type.rank : NULL;
  view->internal = exported;
}

static const char *buffer_refusal(mr_array_type type, int flags) {
  if (flags & PyBUF_WRITABLE) return "a meshrun.Array is read-only";
  if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && type.rank > 1) {
    return "a meshrun.Array is in row-major order";
  }
  if (flags & PyBUF_FORMAT && !buffer_format(type.element)) {
    return "the buffer protocol has no format for this type; use numpy.asarray";
  }
  return NULL;
}

static int get_buffer(array_object *self, Py_buffer *view, int flags) {
  *view = (Py_buffer){0};
  mr_array_type type = mr_array_get_type(self->array);
  const char *refusal = buffer_refusal(type, flags);
  if (refusal) {
    PyErr_SetString(PyExc_BufferError, refusal);
    return -1;
  }
  mr_array *pinned = pin_array(self->array, &view->buf);
  if (!pinned) {
    // NumPy drops any exception from here, so Ctrl-C is raised again a moment later.
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
      PyErr_SetString(PyExc_BufferError, "the wait for the array was interrupted");
      PyErr_SetInterrupt();
    }
    return -1;
  }
  exported_buffer *exported = malloc(sizeof *exported + 2 * sizeof(Py_ssize_t) * type.rank);
  if (!exported) {
    mr_array_destroy(pinned);
    PyErr_NoMemory();
    return -1;
  }
  exported->pinned = pinned;
  describe_buffer(type, flags, exported, view);
  view->obj = Py_NewRef((PyObject *)self);
  return 0;
}

static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
  exported_buffer *exported = view->internal;
  mr_array_destroy(exported->pinned);
  free(exported);
}

static PyObject *block_until_ready(array_object *self, PyObject *Py_UNUSED(arguments)) {
  return await_array(self->array) ? Py_NewRef((PyObject *)self) : NULL;
}

static PyObject *delete_data(array_object *self, PyObject *Py_UNUSED(arguments)) {
  mr_array_delete(self->array);
  run_deferred();
  return none();
}

static PyObject *is_deleted(array_object *self, PyObject *Py_UNUSED(arguments)) {
  return PyBool_FromLong(mr_array_is_deleted(self->array));
}

static PyObject *get_type(array_object *self, void *Py_UNUSED(closure)) {
  return write_type(mr_array_get_type(self->array));
}

static PyObject *get_client(array_object *self, void *Py_UNUSED(closure)) {
  return Py_NewRef(self->client);
}

static PyObject *get_memory_id(array_object *self, void *Py_UNUSED(closure)) {
  const mr_memory *memory = mr_array_memory(self->array);
  return memory ? PyLong_FromLong(mr_memory_id(memory)) : none();
}

static PyObject *get_is_joint(array_object *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(mr_array_is_joint(self->array));
}

static PyObject *get_is_shareable(array_object *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(is_shareable(self->array));
}

static PyObject *get_is_weak(array_object *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(self->is_weak);
}

static PyMethodDef methods[] = {
    {"block_until_ready", (PyCFunction)block_until_ready, METH_NOARGS,
     "Waits until the array is computed, raises the error of its call, and returns the array."},
    {"delete", (PyCFunction)delete_data, METH_NOARGS, "Frees the data. Any later use is an error."},
    {"is_deleted", (PyCFunction)is_deleted, METH_NOARGS, "Whether it was deleted or donated."},
    {0},
};

static PyGetSetDef properties[] = {
    {"_type", (getter)get_type},
    {"_memory_id", (getter)get_memory_id},
    {"_is_shareable", (getter)get_is_shareable},
    {"is_joint", (getter)get_is_joint, NULL, "Whether every rank must take part in reading it."},
    {"client", (getter)get_client},
    {"weak_type", (getter)get_is_weak},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, deallocate},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_bf_getbuffer, get_buffer},
    {Py_bf_releasebuffer, release_buffer},
    {0},
};

PyType_Spec array_specification = {
    .name = "meshrun._core.Array",
    .basicsize = sizeof(array_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
