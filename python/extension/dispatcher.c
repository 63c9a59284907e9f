// Comparing objects can run Python code, and so let other threads in. The cache needs no lock all
// the same: an entry is an immutable tuple that is held while it is used, and a search that other
// threads disturb can only miss.
#include "dispatcher.h"

#include <string.h>

#include "binding.h"

PyTypeObject *dispatcher_type;

enum { ENTRY_WORDS, ENTRY_OBJECTS, ENTRY_BINDING, ENTRY_OWNER };
enum { STATIC_ARGUMENT = -100 };  // A word that no tree starts with.

// The subclass has the methods _bind and _call_slowly.
typedef struct dispatcher {
  PyObject_HEAD PyObject *entries;  // The most recently used first.
  PyObject *static_positions;
  PyObject *static_names;
  Py_ssize_t capacity;
} dispatcher;

static int initialize(dispatcher *self, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *positions = NULL;
  PyObject *names = NULL;
  if (self->entries) return PyErr_BadArgument() - 1;
  if (!PyArg_ParseTuple(arguments, "O!O!n", &PyTuple_Type, &positions, &PyTuple_Type, &names,
                        &self->capacity)) {
    return -1;
  }
  self->static_positions = Py_NewRef(positions);
  self->static_names = Py_NewRef(names);
  self->entries = PyList_New(0);
  return self->entries ? 0 : -1;
}

static int traverse(dispatcher *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE((PyObject *)self));
  Py_VISIT(self->entries);
  return 0;
}

static void deallocate(dispatcher *self) {
  PyTypeObject *type = Py_TYPE((PyObject *)self);
  PyObject_GC_UnTrack(self);
  Py_XDECREF(self->entries);
  Py_XDECREF(self->static_positions);
  Py_XDECREF(self->static_names);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

// The type counts too, since 1, 1.0 and True are equal but trace differently.
static bool add_static(flat_call *call, PyObject *value) {
  if (PyObject_Hash(value) == -1) {
    PyErr_Clear();
    call->is_refused = true;
  }
  return add_word(call, STATIC_ARGUMENT) && add_object(call, (PyObject *)Py_TYPE(value)) &&
         add_object(call, value);
}

static bool is_static_position(const dispatcher *self, Py_ssize_t index, Py_ssize_t count) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(self->static_positions); i++) {
    Py_ssize_t position = PyLong_AsSsize_t(PyTuple_GetItem(self->static_positions, i));
    if (position == index || position == index - count) return true;
  }
  return false;
}

static bool flatten(const dispatcher *self, PyObject *arguments, PyObject *keywords,
                    flat_call *call) {
  Py_ssize_t count = PyTuple_Size(arguments);
  if (!add_jax_settings(call) || !add_word(call, count)) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *value = PyTuple_GetItem(arguments, i);
    bool is_static = is_static_position(self, i, count);
    if (!(is_static ? add_static(call, value) : add_tree(call, value))) return false;
  }
  PyObject *name = NULL;
  PyObject *value = NULL;
  for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &name, &value);) {
    int is_static = PySequence_Contains(self->static_names, name);
    if (is_static < 0 || !add_object(call, name)) return false;
    if (!(is_static ? add_static(call, value) : add_tree(call, value))) return false;
  }
  return true;
}

// Returns -1 after an error.
static int matches(PyObject *entry, const flat_call *call) {
  char *words = NULL;
  Py_ssize_t size = 0;
  PyObject *objects = PyTuple_GetItem(entry, ENTRY_OBJECTS);
  PyBytes_AsStringAndSize(PyTuple_GetItem(entry, ENTRY_WORDS), &words, &size);
  int is_equal = (size_t)size == call->words.count * sizeof(int64_t) &&
                 (size_t)PyTuple_Size(objects) == call->objects.count &&
                 memcmp(words, call->words.items, size) == 0;
  for (Py_ssize_t i = 0; is_equal > 0 && i < (Py_ssize_t)call->objects.count; i++) {
    is_equal = PyObject_RichCompareBool(PyTuple_GetItem(objects, i), call->objects.items[i], Py_EQ);
  }
  return is_equal;
}

static void move_to_front(PyObject *entries, Py_ssize_t index, PyObject *entry) {
  if (index == 0 || index >= PyList_Size(entries)) return;
  if (PyList_GetItem(entries, index) != entry) return;
  for (; index > 0; index--) {
    PyList_SetItem(entries, index, Py_NewRef(PyList_GetItem(entries, index - 1)));
  }
  PyList_SetItem(entries, 0, Py_NewRef(entry));
}

// NULL on a miss too.
static PyObject *find_entry(const dispatcher *self, const flat_call *call) {
  for (Py_ssize_t i = 0; i < PyList_Size(self->entries); i++) {
    PyObject *entry = Py_NewRef(PyList_GetItem(self->entries, i));
    int is_match = matches(entry, call);
    if (is_match > 0) {
      move_to_front(self->entries, i, entry);
      return entry;
    }
    Py_DECREF(entry);
    if (is_match < 0) break;
  }
  return NULL;
}

static PyObject *call_back(dispatcher *self, const char *method, PyObject *arguments,
                           PyObject *keywords) {
  PyObject *named = keywords ? Py_NewRef(keywords) : PyDict_New();
  return named ? PyObject_CallMethod((PyObject *)self, method, "ON", arguments, named) : NULL;
}

static PyObject *make_entry(const flat_call *call, PyObject *bound) {
  PyObject *binding = NULL;
  PyObject *owner = NULL;
  if (!PyArg_Parse(bound, "(O!O)", binding_type, &binding, &owner)) return NULL;
  PyObject *objects = PyTuple_New((Py_ssize_t)call->objects.count);
  for (Py_ssize_t i = 0; objects && i < (Py_ssize_t)call->objects.count; i++) {
    PyTuple_SetItem(objects, i, Py_NewRef(call->objects.items[i]));
  }
  Py_ssize_t size = (Py_ssize_t)(call->words.count * sizeof(int64_t));
  return Py_BuildValue("(y#NOO)", (const char *)call->words.items, size, objects, binding, owner);
}

// NULL, with no exception, if the call has no binding.
static PyObject *add_entry(dispatcher *self, const flat_call *call, PyObject *arguments,
                           PyObject *keywords) {
  PyObject *bound = call_back(self, "_bind", arguments, keywords);
  PyObject *entry = bound && bound != Py_None ? make_entry(call, bound) : NULL;
  Py_XDECREF(bound);
  if (entry && (PyList_Insert(self->entries, 0, entry) < 0 ||
                PyList_SetSlice(self->entries, self->capacity, PY_SSIZE_T_MAX, NULL) < 0)) {
    Py_CLEAR(entry);
  }
  return entry;
}

static PyObject *dispatch(dispatcher *self, PyObject *arguments, PyObject *keywords,
                          flat_call *call) {
  if (!self->entries) return PyErr_Format(PyExc_TypeError, "the function was not initialised");
  if (!flatten(self, arguments, keywords, call)) return NULL;
  if (call->is_refused) return call_back(self, "_call_slowly", arguments, keywords);
  PyObject *entry = find_entry(self, call);
  if (!entry && !PyErr_Occurred()) entry = add_entry(self, call, arguments, keywords);
  if (!entry) return PyErr_Occurred() ? NULL : call_back(self, "_call_slowly", arguments, keywords);
  PyObject *outcome = call_binding(PyTuple_GetItem(entry, ENTRY_BINDING), call);
  Py_DECREF(entry);
  return outcome;
}

static PyObject *call_dispatcher(dispatcher *self, PyObject *arguments, PyObject *keywords) {
  flat_call call;
  begin_flat_call(&call);
  PyObject *outcome = dispatch(self, arguments, keywords, &call);
  end_flat_call(&call);
  return outcome;
}

static PyObject *list_owners(dispatcher *self, PyObject *Py_UNUSED(arguments)) {
  PyObject *owners = PyList_New(0);
  for (Py_ssize_t i = 0; owners && self->entries && i < PyList_Size(self->entries); i++) {
    PyObject *entry = PyList_GetItem(self->entries, i);
    if (PyList_Append(owners, PyTuple_GetItem(entry, ENTRY_OWNER)) < 0) Py_CLEAR(owners);
  }
  return owners;
}

static PyObject *clear_entries(dispatcher *self, PyObject *Py_UNUSED(arguments)) {
  if (self->entries && PyList_SetSlice(self->entries, 0, PY_SSIZE_T_MAX, NULL) < 0) return NULL;
  return none();
}

static PyMethodDef methods[] = {
    {"_list_owners", (PyCFunction)list_owners, METH_NOARGS},
    {"_clear_entries", (PyCFunction)clear_entries, METH_NOARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, initialize},
    {Py_tp_dealloc, deallocate},
    {Py_tp_traverse, traverse},
    {Py_tp_call, call_dispatcher},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec dispatcher_specification = {
    .name = "meshrun._core.Dispatcher",
    .basicsize = sizeof(dispatcher),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .slots = slots,
};
