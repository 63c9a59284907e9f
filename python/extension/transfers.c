// Making arrays, and moving them between the host, memories and shardings.
#include <stdlib.h>

#include "array.h"
#include "functions.h"
#include "handles.h"
#include "interrupts.h"
#include "records.h"

// Holds the buffer of `source`, which must be a dense array of this type.
static hold *hold_data(PyObject *source, mr_array_type type) {
  hold *owner = create_hold(source);
  if (!owner) return NULL;
  if (PyObject_GetBuffer(source, &owner->view, PyBUF_C_CONTIGUOUS) == 0) {
    if ((size_t)owner->view.len == mr_array_type_size(type)) return owner;
    PyErr_SetString(PyExc_ValueError, "the buffer does not have the array's size");
  }
  release_hold(owner);
  return NULL;
}

static mr_array *copy_from(mr_memory *memory, mr_array_type type, hold *owner) {
  if (!owner) return NULL;
  mr_array *array = NULL;
  bool is_done = SUCCEEDED_WITHOUT_GIL(mr_array_from_host(memory, type, owner->view.buf, &array));
  release_hold(owner);
  return is_done ? array : NULL;
}

// A source of None gives zeros.
static PyObject *array_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_memory *memory = NULL;
  owned_type owned;
  PyObject *source = NULL;
  int copies = 0;
  if (!PyArg_ParseTuple(arguments, "OO&O&Op", &client, as_memory, &memory, as_type, &owned, &source,
                        &copies)) {
    return NULL;
  }
  mr_array *array = NULL;
  if (source == Py_None) {
    if (!SUCCEEDED_WITHOUT_GIL(mr_array_create(memory, owned.type, &array))) return NULL;
  } else if (copies) {
    array = copy_from(memory, owned.type, hold_data(source, owned.type));
  } else {
    hold *owner = hold_data(source, owned.type);
    array = borrow_array(memory, owned.type, owner ? owner->view.buf : NULL, owner);
  }
  run_deferred();
  return array ? wrap_array(array, client) : NULL;
}

static PyObject *array_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_array *array = NULL;
  Py_buffer target;
  if (!PyArg_ParseTuple(arguments, "O&w*", as_array, &array, &target)) return NULL;
  bool is_done =
      await_array(array) && SUCCEEDED_WITHOUT_GIL(mr_array_to_host(array, target.buf, target.len));
  PyBuffer_Release(&target);
  return is_done ? none() : NULL;
}

static void release_when_ready(void *owner, mr_status Py_UNUSED(status)) {
  release_hold(owner);
}

static PyObject *array_read_later(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_array *array = NULL;
  PyObject *target = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_array, &array, &target)) return NULL;
  hold *owner = create_hold(target);
  if (!owner) return NULL;
  mr_event *event = NULL;
  if (PyObject_GetBuffer(target, &owner->view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0 ||
      !SUCCEEDED_WITHOUT_GIL(
          mr_array_to_host_async(array, owner->view.buf, owner->view.len, &event))) {
    release_hold(owner);
    return NULL;
  }
  // If this fails, the target is never released, since the copy may still write to it.
  mr_status_destroy(mr_event_on_ready(event, release_when_ready, owner));
  run_deferred();
  return wrap_event(event, NULL);
}

// Takes `array`, which was made from `source`.
static PyObject *wrap_derived(mr_array *array, const array_object *source) {
  array_object *result = (array_object *)wrap_array(array, source->client);
  if (!result) return NULL;
  result->is_weak = source->is_weak;
  result->may_be_pending = source->may_be_pending;
  return (PyObject *)result;
}

static PyObject *array_copy(PyObject *Py_UNUSED(module), PyObject *arguments) {
  array_object *source = NULL;
  mr_memory *memory = NULL;
  int mode = 0;
  mr_array *copy = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O&i", array_type, &source, as_memory, &memory, &mode) ||
      !SUCCEEDED_WITHOUT_GIL(mr_array_copy(source->array, memory, mode, &copy))) {
    return NULL;
  }
  return wrap_derived(copy, source);
}

static PyObject *array_create_sharded(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *owner = NULL;
  mr_client *client = NULL;
  mr_sharding *sharding = NULL;
  owned_type owned;
  PyObject *source = NULL;
  if (!PyArg_ParseTuple(arguments, "OO&O&O&O", &owner, as_client, &client, as_sharding, &sharding,
                        as_type, &owned, &source)) {
    return NULL;
  }
  hold *data = source == Py_None ? NULL : hold_data(source, owned.type);
  if (source != Py_None && !data) return NULL;
  mr_array *array = NULL;
  bool is_done = SUCCEEDED_WITHOUT_GIL(mr_array_from_host_sharded(
      client, sharding, owned.type, data ? data->view.buf : NULL, &array));
  if (data) release_hold(data);
  run_deferred();
  return is_done ? wrap_array(array, owner) : NULL;
}

static PyObject *array_reshard(PyObject *Py_UNUSED(module), PyObject *arguments) {
  array_object *source = NULL;
  mr_sharding *sharding = NULL;
  int mode = 0;
  mr_array *copy = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O&i", array_type, &source, as_sharding, &sharding, &mode) ||
      !SUCCEEDED_WITHOUT_GIL(mr_array_reshard(source->array, sharding, mode, &copy))) {
    return NULL;
  }
  return wrap_derived(copy, source);
}

static PyObject *array_assemble(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_sharding *sharding = NULL;
  owned_type owned;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "OO&O&O!", &client, as_sharding, &sharding, as_type, &owned,
                        &PyTuple_Type, &given)) {
    return NULL;
  }
  int count = (int)PyTuple_Size(given);
  mr_array **shards = (mr_array **)calloc(count + 1, sizeof(mr_array *));
  if (!shards) return PyErr_NoMemory();
  bool is_done = true;
  for (int i = 0; is_done && i < count; i++) {
    is_done = as_array(PyTuple_GetItem(given, i), (void *)&shards[i]);
  }
  mr_array *array = NULL;
  is_done = is_done && succeeded(mr_array_assemble(sharding, owned.type, shards, count, &array));
  free((void *)shards);
  array_object *result = is_done ? (array_object *)wrap_array(array, client) : NULL;
  if (result) result->may_be_pending = true;
  return (PyObject *)result;
}

// A list of (position, array).
static PyObject *array_shards(PyObject *Py_UNUSED(module), PyObject *object) {
  mr_array *array = NULL;
  PyObject *list = as_array(object, &array) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < mr_array_shard_count(array); i++) {
    mr_array *shard = NULL;
    int position = 0;
    if (!succeeded(mr_array_get_shard(array, i, &shard, &position)) ||
        !append_new(list,
                    Py_BuildValue("(iN)", position, wrap_derived(shard, (array_object *)object)))) {
      Py_CLEAR(list);
    }
  }
  return list;
}

static PyObject *array_sharding(PyObject *Py_UNUSED(module), PyObject *object) {
  mr_array *array = NULL;
  mr_sharding *sharding = NULL;
  if (!as_array(object, &array) || !succeeded(mr_array_get_sharding(array, &sharding))) return NULL;
  return wrap_sharding(sharding, NULL);
}

static PyObject *array_ready_event(PyObject *Py_UNUSED(module), PyObject *object) {
  mr_array *array = NULL;
  mr_event *event = NULL;
  if (!as_array(object, &array) || !succeeded(mr_array_ready_event(array, &event))) return NULL;
  return wrap_event(event, NULL);
}

PyMethodDef transfer_functions[] = {
    {"array_create", array_create, METH_VARARGS},
    {"array_read", array_read, METH_VARARGS},
    {"array_read_later", array_read_later, METH_VARARGS},
    {"array_copy", array_copy, METH_VARARGS},
    {"array_create_sharded", array_create_sharded, METH_VARARGS},
    {"array_reshard", array_reshard, METH_VARARGS},
    {"array_assemble", array_assemble, METH_VARARGS},
    {"array_shards", array_shards, METH_O},
    {"array_sharding", array_sharding, METH_O},
    {"array_ready_event", array_ready_event, METH_O},
    {0},
};
