#include "records.h"

#include <limits.h>
#include <string.h>

void *allocate_kept(PyObject *keep, size_t size) {
  PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size + 1);
  char *data = bytes ? memset(PyByteArray_AsString(bytes), 0, size) : NULL;
  return append_new(keep, bytes) ? data : NULL;
}

int as_type(PyObject *object, void *out_type) {
  owned_type *owned = out_type;
  int element = 0;
  PyObject *shape = NULL;
  if (!PyArg_Parse(object, "(iO!)", &element, &PyTuple_Type, &shape)) return 0;
  Py_ssize_t rank = PyTuple_Size(shape);
  if (rank > MAX_RANK) {
    PyErr_Format(PyExc_ValueError, "%zd dimensions are more than %d", rank, MAX_RANK);
    return 0;
  }
  for (Py_ssize_t i = 0; i < rank; i++) {
    owned->dimensions[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    if (PyErr_Occurred()) return 0;
  }
  owned->type = (mr_array_type){element, (int)rank, owned->dimensions};
  return 1;
}

static bool read_text(PyObject *object, PyObject *keep, const char **out_text) {
  return PyList_Append(keep, object) == 0 && PyArg_Parse(object, "z", out_text);
}

static bool read_option(PyObject *object, PyObject *keep, mr_option *out_option) {
  PyObject *name = NULL;
  PyObject *value = NULL;
  if (!PyArg_Parse(object, "(UO)", &name, &value)) return false;
  if (!read_text(name, keep, &out_option->name)) return false;
  if (PyUnicode_Check(value)) return read_text(value, keep, &out_option->text);
  if (PyFloat_Check(value)) {
    out_option->kind = MR_OPTION_REAL;
    return PyArg_Parse(value, "d", &out_option->real);
  }
  out_option->kind = PyBool_Check(value) ? MR_OPTION_BOOL : MR_OPTION_INTEGER;
  return PyArg_Parse(value, "L", &out_option->integer);
}

static bool read_value(const field *entry, PyObject *object, PyObject *keep, void *out_value) {
  switch (entry->kind) {
    case FIELD_BOOL: {
      int truth = PyObject_IsTrue(object);
      *(bool *)out_value = truth > 0;
      return truth >= 0;
    }
    case FIELD_INT:
      return PyArg_Parse(object, "i", out_value);
    case FIELD_INT64:
      return PyArg_Parse(object, "L", out_value);
    case FIELD_SIZE:
      *(size_t *)out_value = PyLong_AsSize_t(object);
      return !PyErr_Occurred();
    case FIELD_REAL:
      return PyArg_Parse(object, "d", out_value);
    case FIELD_TEXT:
      return read_text(object, keep, (const char **)out_value);
    case FIELD_TYPE: {
      owned_type *owned = allocate_kept(keep, sizeof *owned);
      if (!owned || !as_type(object, owned)) return false;
      *(mr_array_type *)out_value = owned->type;
      return true;
    }
    case FIELD_OPTION:
      return read_option(object, keep, out_value);
    case FIELD_HANDLE:
      return PyList_Append(keep, object) == 0 && entry->convert(object, out_value);
    case FIELD_POINTER: {
      void *record = allocate_kept(keep, entry->record_size);
      *(void **)out_value = record;
      return record && read_record(entry->fields, object, keep, record);
    }
    default:
      return read_record(entry->fields, object, keep, out_value);
  }
}

static bool read_list(const field *entry, PyObject *object, PyObject *keep, char *record) {
  PyObject *items = PySequence_Tuple(object);
  if (!append_new(keep, items)) return false;
  Py_ssize_t count = PyTuple_Size(items);
  char *values = allocate_kept(keep, count * entry->item_size);
  if (!values) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    void *value = values + i * entry->item_size;
    if (!read_value(entry, PyTuple_GetItem(items, i), keep, value)) return false;
  }
  *(char **)(record + entry->offset) = count ? values : NULL;
  if (entry->count_size == sizeof(int)) {
    *(int *)(record + entry->count_offset) = (int)count;
  } else {
    *(size_t *)(record + entry->count_offset) = (size_t)count;
  }
  return true;
}

// Puts the field's name before the message of the current exception.
static bool blame(const field *entry) {
  PyObject *type = NULL;
  PyObject *value = NULL;
  PyObject *traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject *kind = PyErr_GivenExceptionMatches(type, PyExc_TypeError) ? type : PyExc_ValueError;
  PyErr_Format(kind, "%s: %S", entry->name, value ? value : type);
  Py_XDECREF(type);
  Py_XDECREF(value);
  Py_XDECREF(traceback);
  return false;
}

static bool read_field(const field *fields, PyObject *name, PyObject *object, PyObject *keep,
                       char *record) {
  const field *entry = fields;
  while (entry->name && PyUnicode_CompareWithASCIIString(name, entry->name) != 0) entry++;
  if (!entry->name) return PyErr_Format(PyExc_TypeError, "there is no option %R", name);
  if (object == Py_None) return true;
  bool is_read = entry->item_size ? read_list(entry, object, keep, record)
                                  : read_value(entry, object, keep, record + entry->offset);
  return is_read || blame(entry);
}

bool read_record(const field *fields, PyObject *dictionary, PyObject *keep, void *out_record) {
  if (!PyDict_Check(dictionary)) {
    return PyErr_Format(PyExc_TypeError, "expected a dict, got %R", dictionary);
  }
  PyObject *name = NULL;
  PyObject *object = NULL;
  for (Py_ssize_t position = 0; PyDict_Next(dictionary, &position, &name, &object);) {
    if (!PyUnicode_Check(name)) return PyErr_Format(PyExc_TypeError, "%R is no name", name);
    if (!read_field(fields, name, object, keep, out_record)) return false;
  }
  return true;
}

PyObject *write_text(const char *text) {
  return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : none();
}

PyObject *write_type(mr_array_type type) {
  PyObject *shape = PyTuple_New(type.rank);
  for (int i = 0; shape && i < type.rank; i++) {
    int64_t size = type.dimensions[i];
    PyObject *item = size == MR_SYMBOLIC_DIMENSION ? none() : PyLong_FromLongLong(size);
    if (!item || PyTuple_SetItem(shape, i, item) < 0) Py_CLEAR(shape);
  }
  return Py_BuildValue("(iN)", type.element, shape);
}

PyObject *write_option(const mr_option *option) {
  switch (option->kind) {
    case MR_OPTION_TEXT:
      return Py_BuildValue("(sN)", option->name, write_text(option->text));
    case MR_OPTION_BOOL:
      return Py_BuildValue("(sN)", option->name, PyBool_FromLong(option->integer != 0));
    case MR_OPTION_INTEGER:
      return Py_BuildValue("(sL)", option->name, (long long)option->integer);
    default:
      return Py_BuildValue("(sd)", option->name, option->real);
  }
}

static PyObject *write_value(const field *entry, const void *value) {
  switch (entry->kind) {
    case FIELD_BOOL:
      return PyBool_FromLong(*(const bool *)value);
    case FIELD_INT:
      return PyLong_FromLong(*(const int *)value);
    case FIELD_INT64:
      return PyLong_FromLongLong(*(const int64_t *)value);
    case FIELD_SIZE:
      return PyLong_FromSize_t(*(const size_t *)value);
    case FIELD_REAL:
      return PyFloat_FromDouble(*(const double *)value);
    case FIELD_TEXT:
      return write_text(*(const char *const *)value);
    case FIELD_TYPE:
      return write_type(*(const mr_array_type *)value);
    case FIELD_OPTION:
      return write_option(value);
    case FIELD_HANDLE:
      return none();
    case FIELD_POINTER:
      return write_record(entry->fields, *(const void *const *)value);
    default:
      return write_record(entry->fields, value);
  }
}

static PyObject *write_list(const field *entry, const char *record) {
  const char *values = *(const char *const *)(record + entry->offset);
  const void *stored = record + entry->count_offset;
  size_t count =
      entry->count_size == sizeof(int) ? (size_t) * (const int *)stored : *(const size_t *)stored;
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && values && i < count; i++) {
    if (!append_new(list, write_value(entry, values + i * entry->item_size))) Py_CLEAR(list);
  }
  return list;
}

PyObject *write_record(const field *fields, const void *record) {
  if (!record) return none();
  PyObject *dictionary = PyDict_New();
  for (const field *entry = fields; dictionary && entry->name; entry++) {
    PyObject *value = entry->item_size ? write_list(entry, record)
                                       : write_value(entry, (const char *)record + entry->offset);
    if (!set_new(dictionary, entry->name, value)) Py_CLEAR(dictionary);
  }
  return dictionary;
}
