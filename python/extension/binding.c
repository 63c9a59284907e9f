#include "binding.h"

#include <stdlib.h>

#include "array.h"
#include "handles.h"
#include "interrupts.h"
#include "records.h"
#include "running.h"

PyTypeObject *binding_type;

// Where an argument must be. With neither, it may be anywhere.
typedef struct target {
  mr_memory *memory;
  mr_sharding *sharding;
  Py_ssize_t leaf;  // Which of the call's leaves it is.
} target;

typedef struct binding {
  PyObject_HEAD PyObject
      *parts;  // The constructor's arguments, which own the handles and objects below.
  mr_executable *executable;
  const mr_signature *signature;
  PyObject *client;
  PyObject *adapt;    // (index, leaf) -> an Array that fits, for a leaf that does not.
  PyObject *rebuild;  // From the list of results. None gives the only result as it is.
  const char *weak_results;
  target *targets;
  mr_memory *brief_memory;  // For the results, if the program is sure to end within microseconds.
  int is_asynchronous;
} binding;

static bool read_targets(binding *self, PyObject *targets) {
  int count = self->signature->argument_count;
  self->targets = calloc(count + 1, sizeof *self->targets);
  if (!self->targets) return PyErr_NoMemory();
  for (int i = 0; i < count; i++) {
    target *place = &self->targets[i];
    PyObject *item = PyTuple_GetItem(targets, i);
    if (!item || !PyArg_ParseTuple(item, "O&O&n", as_optional_memory, &place->memory,
                                   as_optional_sharding, &place->sharding, &place->leaf)) {
      return false;
    }
    if (place->leaf < 0 || place->leaf >= count) return PyErr_BadArgument();
  }
  return true;
}

static bool initialize(binding *self, PyObject *arguments) {
  PyObject *targets = NULL;
  Py_ssize_t flag_count = 0;
  self->parts = Py_NewRef(arguments);
  if (!PyArg_ParseTuple(arguments, "O&OO!OOy#O&p", as_executable, &self->executable, &self->client,
                        &PyTuple_Type, &targets, &self->adapt, &self->rebuild, &self->weak_results,
                        &flag_count, as_optional_memory, &self->brief_memory,
                        &self->is_asynchronous)) {
    return false;
  }
  self->signature = mr_executable_signature(self->executable);
  int result_count = self->signature->result_count;
  if (flag_count != result_count || (self->rebuild == Py_None && result_count != 1)) {
    return PyErr_BadArgument();
  }
  return read_targets(self, targets);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self && !initialize((binding *)self, arguments)) Py_CLEAR(self);
  return self;
}

static int traverse(binding *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE((PyObject *)self));
  Py_VISIT(self->parts);
  return 0;
}

static void deallocate(binding *self) {
  PyTypeObject *type = Py_TYPE((PyObject *)self);
  PyObject_GC_UnTrack(self);
  Py_XDECREF(self->parts);
  free(self->targets);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

// Stores a Python number as a scalar of this type, unless that needs more care.
static bool store_scalar(leaf *item, mr_element_type element) {
  bool is_wide = element == MR_F64 || element == MR_I64;
  if (item->kind == LEAF_FLOAT && (element == MR_F32 || element == MR_F64)) {
    mr_element_set_real(element, &item->scalar, 0, PyFloat_AsDouble(item->object));
    return true;
  }
  bool is_integer = item->kind == LEAF_INT && (element == MR_I32 || element == MR_I64);
  if (!is_integer && !(item->kind == LEAF_BOOL && element == MR_BOOL)) return false;
  int overflow = 0;
  long long value = PyLong_AsLongLongAndOverflow(item->object, &overflow);
  mr_element_set_integer(element, &item->scalar, 0, value);
  return !overflow && (is_wide || value == (int32_t)value);
}

// The leaf's data on the host, or NULL unless it is exactly what the parameter takes.
static const void *host_data(const flat_call *call, leaf *item, mr_array_type wanted) {
  if (item->data) return mr_array_type_equal(leaf_type(call, item), wanted) ? item->data : NULL;
  return wanted.rank == 0 && store_scalar(item, wanted.element) ? &item->scalar : NULL;
}

static bool is_in_place(const mr_array *array, const target *place) {
  if (place->memory) {
    return mr_array_shard_count(array) == 1 && mr_array_memory(array) == place->memory &&
           !mr_array_is_joint(array);
  }
  mr_sharding *sharding = NULL;
  if (place->sharding) mr_status_destroy(mr_array_get_sharding(array, &sharding));
  bool fits = !place->sharding || (sharding && mr_sharding_equivalent(sharding, place->sharding));
  mr_sharding_release(sharding);
  return fits;
}

// Takes the results.
static PyObject *deliver(const binding *self, mr_array **results, bool may_be_pending) {
  int count = self->signature->result_count;
  bool is_single = self->rebuild == Py_None;
  PyObject *list = is_single ? NULL : PyList_New(count);
  for (int i = 0; i < count; i++) {
    PyObject *array = wrap_array(results[i], self->client);
    if (array) {
      ((array_object *)array)->is_weak = self->weak_results[i];
      ((array_object *)array)->may_be_pending = may_be_pending;
    }
    if (is_single) return array;
    if (!list) Py_CLEAR(array);
    if (!array || PyList_SetItem(list, i, array) < 0) Py_CLEAR(list);
  }
  PyObject *tree = list ? PyObject_CallFunctionObjArgs(self->rebuild, list, NULL) : NULL;
  Py_XDECREF(list);
  return tree;
}

// A brief call runs on plain pointers and keeps the GIL, which is what keeps them valid.

static const void *array_data(const leaf *item, const target *place, mr_array_type wanted) {
  mr_array *array = ((array_object *)item->object)->array;
  if (!is_in_place(array, place) || !mr_array_type_equal(mr_array_get_type(array), wanted) ||
      ((array_object *)item->object)->may_be_pending) {
    return NULL;
  }
  void *data = NULL;
  mr_status_destroy(mr_array_data(array, &data));
  return data;
}

static bool gather_pointers(const binding *self, flat_call *call, const void **out_pointers) {
  for (int i = 0; i < self->signature->argument_count; i++) {
    leaf *item = &call->leaves.items[self->targets[i].leaf];
    mr_array_type wanted = self->signature->arguments[i]->type;
    out_pointers[i] = item->kind == LEAF_ARRAY ? array_data(item, &self->targets[i], wanted)
                                               : host_data(call, item, wanted);
    if (!out_pointers[i] || (item->kind == LEAF_JAX && !is_jax_leaf_alive(item))) return false;
  }
  return true;
}

static PyObject *run_briefly(const binding *self, const void *const *arguments, void **result_data,
                             mr_array **results) {
  mr_status status = MR_OK;
  int count = 0;
  for (; !status && count < self->signature->result_count; count++) {
    results[count] = NULL;
    mr_array_type type = self->signature->results[count]->type;
    status = mr_array_create(self->brief_memory, type, &results[count]);
    if (!status) status = mr_array_data(results[count], &result_data[count]);
  }
  if (!status) status = mr_execute_on_host(self->executable, arguments, result_data);
  if (succeeded(status)) return deliver(self, results, false);
  for (int i = 0; i < count; i++) mr_array_destroy(results[i]);
  return NULL;
}

// Any other call runs on arrays.

// NULL, with no exception, if JAX no longer has the data.
static hold *hold_leaf(const leaf *item) {
  hold *owner = create_hold(item->object);
  if (!owner || item->kind != LEAF_JAX) return owner;
  if (PyObject_GetBuffer(item->object, &owner->view, PyBUF_STRIDES) == 0) return owner;
  PyErr_Clear();
  release_hold(owner);
  return NULL;
}

// Leaves `*out_array` NULL if the leaf is not as the parameter wants it. An asynchronous call gets
// a copy of what the caller could still change.
static bool import_leaf(const flat_call *call, leaf *item, mr_memory *memory, mr_array_type type,
                        bool is_asynchronous, mr_array **out_array) {
  const void *data = memory ? host_data(call, item, type) : NULL;
  if (!data) return true;
  if (item->kind == LEAF_JAX || (item->kind == LEAF_NUMPY && !is_asynchronous)) {
    hold *owner = hold_leaf(item);
    *out_array = borrow_array(memory, type, data, owner);
    return !PyErr_Occurred();
  }
  return succeeded(mr_array_from_host(memory, type, data, out_array));
}

static bool adapt_leaf(const binding *self, int index, leaf *item) {
  PyObject *adapted = PyObject_CallFunction(self->adapt, "iO", index, item->object);
  mr_array *array = NULL;
  if (!adapted || !as_array(adapted, &array)) {
    Py_XDECREF(adapted);
    return false;
  }
  Py_DECREF(item->object);
  *item = (leaf){.object = adapted, .kind = LEAF_ARRAY};
  return true;
}

static bool fits(const binding *self, int index, const array_object *object) {
  mr_element_type wanted = self->signature->arguments[index]->type.element;
  return object->client == self->client && mr_array_get_type(object->array).element == wanted &&
         is_in_place(object->array, &self->targets[index]);
}

// Afterwards an argument belongs to its leaf if that is an Array, and otherwise to the caller.
static bool prepare_argument(const binding *self, flat_call *call, int index, bool is_asynchronous,
                             mr_array **out_array) {
  const target *place = &self->targets[index];
  leaf *item = &call->leaves.items[place->leaf];
  if (item->kind != LEAF_ARRAY) {
    mr_array_type type = self->signature->arguments[index]->type;
    if (!import_leaf(call, item, place->memory, type, is_asynchronous, out_array)) return false;
    if (*out_array) return true;
  }
  bool is_ready = item->kind == LEAF_ARRAY && fits(self, index, (array_object *)item->object);
  if (!is_ready && !adapt_leaf(self, index, item)) return false;
  *out_array = ((array_object *)item->object)->array;
  return true;
}

static PyObject *run_on_arrays(const binding *self, flat_call *call, mr_execute_options *options,
                               mr_array **arguments, mr_array **results) {
  bool is_asynchronous = self->is_asynchronous || options->stream;
  int count = 0;
  for (; count < self->signature->argument_count; count++) {
    arguments[count] = NULL;
    if (!prepare_argument(self, call, count, is_asynchronous, &arguments[count])) break;
  }
  bool is_done = count == self->signature->argument_count &&
                 run_executable(self->executable, arguments, results, options, is_asynchronous);
  for (int i = 0; i < count; i++) {
    bool is_ours = call->leaves.items[self->targets[i].leaf].kind != LEAF_ARRAY;
    if (is_ours) mr_array_destroy(arguments[i]);
  }
  run_deferred();
  return is_done ? deliver(self, results, is_asynchronous) : NULL;
}

static PyObject *call_with_options(const binding *self, flat_call *call,
                                   mr_execute_options *options) {
  size_t argument_count = self->signature->argument_count;
  size_t result_count = self->signature->result_count;
  if (call->leaves.count != argument_count) {
    return PyErr_Format(PyExc_TypeError, "expected %zu arrays, got %zu", argument_count,
                        call->leaves.count);
  }
  void *few[64];
  size_t size = (argument_count + 2 * result_count) * sizeof(void *);
  void **arguments = size <= sizeof few ? few : (void **)malloc(size);
  if (!arguments) return PyErr_NoMemory();
  mr_array **results = (mr_array **)arguments + argument_count;
  PyObject *outcome = NULL;
  if (self->brief_memory && !options && gather_pointers(self, call, (const void **)arguments)) {
    outcome = run_briefly(self, (const void **)arguments, (void **)results + result_count, results);
  } else {
    mr_execute_options defaults = {sizeof defaults};
    outcome =
        run_on_arrays(self, call, options ? options : &defaults, (mr_array **)arguments, results);
  }
  if (arguments != few) free((void *)arguments);
  return outcome;
}

PyObject *call_binding(PyObject *self, flat_call *call) {
  return call_with_options((binding *)self, call, NULL);
}

// Takes a tuple of leaves, and a dict of options or None.
static PyObject *call_flat(binding *self, PyObject *arguments) {
  PyObject *leaves = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &leaves, &given)) return NULL;
  mr_execute_options options = {sizeof options};
  PyObject *keep = given == Py_None ? NULL : PyList_New(0);
  bool is_read =
      given == Py_None || (keep && read_record(execute_option_fields, given, keep, &options));
  flat_call call;
  begin_flat_call(&call);
  for (Py_ssize_t i = 0; is_read && i < PyTuple_Size(leaves); i++) {
    is_read = add_leaf(&call, PyTuple_GetItem(leaves, i));
  }
  PyObject *outcome = is_read ? call_with_options(self, &call, keep ? &options : NULL) : NULL;
  end_flat_call(&call);
  Py_XDECREF(keep);
  return outcome;
}

static PyMethodDef methods[] = {{"call", (PyCFunction)call_flat, METH_VARARGS}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, deallocate},
    {Py_tp_traverse, traverse},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec binding_specification = {
    .name = "meshrun._core.Binding",
    .basicsize = sizeof(binding),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .slots = slots,
};
