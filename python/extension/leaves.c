#include "leaves.h"

#include <stdlib.h>
#include <string.h>

#include "array.h"
#include "records.h"

// The word that starts a node. A leaf starts with its element type, so these are negative.
enum { NODE_NONE = -1, NODE_TUPLE = -2, NODE_LIST = -3, NODE_DICT = -4, NODE_CUSTOM = -5 };
enum { NODE_CONVERTED = -6, NODE_SHARDED = -7, NODE_SCALAR = -8 };

static struct {
  PyObject *array_class;
  PyObject *is_deleted;  // The unbound method.
  PyObject *flatten;     // tree -> (leaves, structure)
  PyObject *convert;     // leaf -> (array, what else the signature needs), or None
  PyObject *settings;    // () -> something comparable
} jax;

static PyObject *dtype_name;
static PyObject *aval_name;

bool prepare_leaves(void) {
  dtype_name = PyUnicode_InternFromString("dtype");
  aval_name = PyUnicode_InternFromString("aval");
  return dtype_name && aval_name;
}

PyObject *set_jax_hooks(PyObject *Py_UNUSED(module), PyObject *arguments) {
  if (!PyArg_ParseTuple(arguments, "OOOOO", &jax.array_class, &jax.is_deleted, &jax.flatten,
                        &jax.convert, &jax.settings)) {
    return NULL;
  }
  Py_INCREF(arguments);  // They serve until the process ends.
  return none();
}

static bool grow(void **items, size_t *capacity, const void *first, size_t item_size) {
  size_t size = *capacity * item_size;
  void *larger = malloc(4 * size);
  if (!larger) return PyErr_NoMemory();
  memcpy(larger, *items, size);
  if (*items != first) free(*items);
  *items = larger;
  *capacity *= 4;
  return true;
}

#define BEGIN_LIST(list) \
  ((list).items = (list).first, (list).count = 0, (list).capacity = Py_ARRAY_LENGTH((list).first))
#define HAS_ROOM(list)               \
  ((list).count < (list).capacity || \
   grow((void **)&(list).items, &(list).capacity, (void *)(list).first, sizeof *(list).items))

void begin_flat_call(flat_call *call) {
  BEGIN_LIST(call->words);
  BEGIN_LIST(call->objects);
  BEGIN_LIST(call->leaves);
  call->is_refused = false;
}

void end_flat_call(flat_call *call) {
  for (size_t i = 0; i < call->objects.count; i++) Py_DECREF(call->objects.items[i]);
  for (size_t i = 0; i < call->leaves.count; i++) Py_DECREF(call->leaves.items[i].object);
  if (call->words.items != call->words.first) free(call->words.items);
  if (call->objects.items != call->objects.first) free((void *)call->objects.items);
  if (call->leaves.items != call->leaves.first) free(call->leaves.items);
}

bool add_word(flat_call *call, int64_t word) {
  if (!HAS_ROOM(call->words)) return false;
  call->words.items[call->words.count++] = word;
  return true;
}

bool add_object(flat_call *call, PyObject *object) {
  if (!HAS_ROOM(call->objects)) return false;
  call->objects.items[call->objects.count++] = Py_NewRef(object);
  return true;
}

// Takes `object`, which is NULL after an error.
static bool add_new_object(flat_call *call, PyObject *object) {
  bool is_added = object && add_object(call, object);
  Py_XDECREF(object);
  return is_added;
}

bool add_jax_settings(flat_call *call) {
  return add_new_object(call, PyObject_CallNoArgs(jax.settings));
}

static bool push_leaf(flat_call *call, PyObject *object, leaf_kind kind, mr_array_type type,
                      bool is_weak, const void *data) {
  if (!add_word(call, type.element) || !add_word(call, 2 * type.rank + is_weak)) return false;
  size_t first_dimension = call->words.count;
  for (int i = 0; i < type.rank; i++) {
    if (!add_word(call, type.dimensions[i])) return false;
  }
  if (!HAS_ROOM(call->leaves)) return false;
  call->leaves.items[call->leaves.count++] =
      (leaf){Py_NewRef(object), data, kind, type.element, type.rank, first_dimension};
  return true;
}

static bool add_meshrun_array(flat_call *call, array_object *object) {
  mr_array *array = object->array;
  mr_array_type type = mr_array_get_type(array);
  if (!push_leaf(call, (PyObject *)object, LEAF_ARRAY, type, object->is_weak, NULL)) return false;
  if (!add_word(call, (intptr_t)mr_array_device(array))) return false;
  if (mr_array_shard_count(array) == 1) return true;
  mr_sharding *sharding = NULL;
  if (!succeeded(mr_array_get_sharding(array, &sharding))) return false;
  PyObject *text = PyBytes_FromString(mr_sharding_to_text(sharding));
  mr_sharding_release(sharding);
  return add_new_object(call, text) && add_word(call, NODE_SHARDED);
}

// MR_INVALID_ELEMENT if meshrun has no such type.
static mr_element_type element_of(PyObject *owner) {
  static PyObject *last_dtype;
  static mr_element_type last_element;
  PyObject *dtype = PyObject_GetAttr(owner, dtype_name);
  if (dtype && dtype == last_dtype) {
    Py_DECREF(dtype);
    return last_element;
  }
  PyObject *number = dtype ? PyDict_GetItem(hooks.elements, dtype) : NULL;
  mr_element_type element = number ? PyLong_AsLong(number) : MR_INVALID_ELEMENT;
  PyErr_Clear();
  PyObject *previous = last_dtype;
  last_dtype = dtype;
  last_element = element;
  Py_XDECREF(previous);
  return element;
}

static const void *usable_data(const Py_buffer *view) {
  bool is_aligned = ((uintptr_t)view->buf & (view->itemsize - 1)) == 0;
  return is_aligned && PyBuffer_IsContiguous(view, 'C') ? view->buf : NULL;
}

// The leaf's reference keeps the data alive.
static bool add_numpy_array(flat_call *call, PyObject *object, mr_element_type element) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) < 0) return false;
  _Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a shape is used as it is");
  mr_array_type type = {element, view.ndim, (const int64_t *)view.shape};
  bool is_added = push_leaf(call, object, LEAF_NUMPY, type, false, usable_data(&view));
  PyBuffer_Release(&view);
  return is_added;
}

// Asking JAX for an array's buffer takes a microsecond, but the answer never changes while the
// array lives. So it is remembered, under the array's address and with a weak reference.
enum { KNOWN_COUNT = 4093, KNOWN_RANK = 6 };

typedef struct known_array {
  PyObject *reference;
  const void *data;
  mr_element_type element;
  short rank;
  bool is_weak;
  int64_t dimensions[KNOWN_RANK];
} known_array;

static known_array known_arrays[KNOWN_COUNT];

static bool is_known(const known_array *known, const PyObject *object) {
  PyObject *referent = known->reference ? PyObject_CallNoArgs(known->reference) : NULL;
  Py_XDECREF(referent);
  return referent == object;
}

// False, with no exception, for an array that is not in one plain piece on the host.
static bool examine_jax_array(PyObject *object, known_array *out_known) {
  PyObject *aval = PyObject_GetAttr(object, aval_name);
  PyObject *weakness = aval ? PyObject_GetAttrString(aval, "weak_type") : NULL;
  *out_known = (known_array){.element = weakness ? element_of(aval) : MR_INVALID_ELEMENT,
                             .is_weak = weakness == Py_True};
  Py_XDECREF(weakness);
  Py_XDECREF(aval);
  Py_buffer view;
  if (out_known->element && PyObject_GetBuffer(object, &view, PyBUF_STRIDES) == 0) {
    if (view.ndim <= KNOWN_RANK) out_known->data = usable_data(&view);
    out_known->rank = (short)view.ndim;
    for (int i = 0; out_known->data && i < view.ndim; i++) out_known->dimensions[i] = view.shape[i];
    PyBuffer_Release(&view);
  }
  if (out_known->data) out_known->reference = PyWeakref_NewRef(object, NULL);
  PyErr_Clear();
  return out_known->reference != NULL;
}

static const known_array *find_jax_array(PyObject *object) {
  known_array *known = &known_arrays[(uintptr_t)object % KNOWN_COUNT];
  if (is_known(known, object)) return known;
  known_array fresh;
  if (!examine_jax_array(object, &fresh)) return NULL;
  Py_XDECREF(known->reference);
  *known = fresh;
  return known;
}

bool is_jax_leaf_alive(const leaf *item) {
  PyObject *is_deleted = PyObject_CallFunctionObjArgs(jax.is_deleted, item->object, NULL);
  if (!is_deleted) PyErr_Clear();
  Py_XDECREF(is_deleted);
  return is_deleted == Py_False;
}

static bool add_scalar(flat_call *call, PyObject *object, leaf_kind kind) {
  return add_word(call, NODE_SCALAR) && add_word(call, kind) &&
         push_leaf(call, object, kind, (mr_array_type){0}, false, NULL);
}

// Returns 1 if it added the object as a leaf, 0 if it does not know it, and -1 after an error.
static int add_known_leaf(flat_call *call, PyObject *object) {
  PyObject *type = (PyObject *)Py_TYPE(object);
  bool is_added = false;
  if (type == hooks.array_class) {
    is_added = add_meshrun_array(call, (array_object *)object);
  } else if (type == hooks.ndarray_class) {
    mr_element_type element = element_of(object);
    if (!element) return 0;
    is_added = add_numpy_array(call, object, element);
  } else if (type == jax.array_class) {
    const known_array *known = find_jax_array(object);
    if (!known) return 0;
    mr_array_type array = {known->element, known->rank, known->dimensions};
    is_added = push_leaf(call, object, LEAF_JAX, array, known->is_weak, known->data);
  } else if (PyFloat_CheckExact(object)) {
    is_added = add_scalar(call, object, LEAF_FLOAT);
  } else if (PyBool_Check(object)) {
    is_added = add_scalar(call, object, LEAF_BOOL);
  } else if (PyLong_CheckExact(object)) {
    is_added = add_scalar(call, object, LEAF_INT);
  } else {
    return 0;
  }
  return is_added ? 1 : -1;
}

static bool add_other(flat_call *call, PyObject *object) {
  return push_leaf(call, object, LEAF_OTHER, (mr_array_type){0}, false, NULL);
}

bool add_leaf(flat_call *call, PyObject *object) {
  int outcome = add_known_leaf(call, object);
  return outcome ? outcome > 0 : add_other(call, object);
}

static bool add_converted(flat_call *call, PyObject *object) {
  PyObject *pair = PyObject_CallFunctionObjArgs(jax.convert, object, NULL);
  PyObject *array = NULL;
  PyObject *detail = NULL;
  if (pair == Py_None) call->is_refused = true;
  bool is_done = pair == Py_None || (pair && PyArg_Parse(pair, "(OO)", &array, &detail) &&
                                     add_word(call, NODE_CONVERTED) && add_object(call, detail) &&
                                     add_leaf(call, array));
  Py_XDECREF(pair);
  return is_done;
}

static bool add_custom_leaves(flat_call *call, PyObject *leaves) {
  for (Py_ssize_t i = 0; i < PyList_Size(leaves); i++) {
    PyObject *item = PyList_GetItem(leaves, i);
    int outcome = add_known_leaf(call, item);
    if (outcome < 0 || (outcome == 0 && !add_converted(call, item))) return false;
  }
  return true;
}

// JAX takes apart the classes that are registered with it, and calls anything else a leaf.
static bool add_custom(flat_call *call, PyObject *tree) {
  PyObject *pair = PyObject_CallFunctionObjArgs(jax.flatten, tree, NULL);
  PyObject *leaves = NULL;
  PyObject *structure = NULL;
  bool is_done = pair && PyArg_Parse(pair, "(O!O)", &PyList_Type, &leaves, &structure) &&
                 add_word(call, NODE_CUSTOM) && add_object(call, structure) &&
                 add_custom_leaves(call, leaves);
  Py_XDECREF(pair);
  return is_done;
}

// Python code may run meanwhile and change the container, so the child is held.
static bool add_child(flat_call *call, PyObject *child) {
  if (!child) return false;
  Py_INCREF(child);
  bool is_added = add_tree(call, child);
  Py_DECREF(child);
  return is_added;
}

static bool add_sequence(flat_call *call, PyObject *sequence, bool is_list) {
  Py_ssize_t count = is_list ? PyList_Size(sequence) : PyTuple_Size(sequence);
  if (!add_word(call, is_list ? NODE_LIST : NODE_TUPLE) || !add_word(call, count)) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *child = is_list ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i);
    if (!add_child(call, child)) return false;
  }
  return true;
}

static bool add_dictionary(flat_call *call, PyObject *dictionary) {
  if (!add_word(call, NODE_DICT) || !add_word(call, PyDict_Size(dictionary))) return false;
  PyObject *key = NULL;
  PyObject *child = NULL;
  for (Py_ssize_t position = 0; PyDict_Next(dictionary, &position, &key, &child);) {
    if (!add_object(call, key) || !add_child(call, child)) return false;
  }
  return true;
}

bool add_tree(flat_call *call, PyObject *tree) {
  int outcome = add_known_leaf(call, tree);
  if (outcome) return outcome > 0;
  if (tree == Py_None) return add_word(call, NODE_NONE);
  bool is_list = PyList_CheckExact(tree);
  bool is_sequence = is_list || PyTuple_CheckExact(tree);
  if (!is_sequence && !PyDict_CheckExact(tree)) return add_custom(call, tree);
  if (Py_EnterRecursiveCall(" in the arguments of a call")) return false;
  bool is_added = is_sequence ? add_sequence(call, tree, is_list) : add_dictionary(call, tree);
  Py_LeaveRecursiveCall();
  return is_added;
}
