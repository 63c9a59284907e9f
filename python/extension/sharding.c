// Shardings.
#include "functions.h"
#include "handles.h"
#include "records.h"

// A mesh, and the axes that cut each dimension.
typedef struct layout {
  mr_mesh_description mesh;
  size_t size_count;
  size_t device_count;
  const char *const *dimensions;
  int rank;
} layout;

#define MESH_LIST(member, kind, count)                                                        \
  {                                                                                           \
#member, FIELD_##kind, offsetof(layout, mesh.member), sizeof *((layout *)0)->mesh.member, \
        offsetof(layout, count), sizeof(size_t)                                               \
  }

static const field layout_fields[] = {
    MESH_LIST(axis_names, TEXT, mesh.axis_count),
    MESH_LIST(axis_sizes, INT, size_count),
    MESH_LIST(device_ids, INT, device_count),
    LIST_FIELD(layout, dimensions, TEXT, rank),
    {0},
};

// meshrun.Mesh has checked that the lengths of the lists agree. With a text, the mesh is optional.
static PyObject *sharding_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *given = NULL;
  const char *text = NULL;
  if (!PyArg_ParseTuple(arguments, "O!z", &PyDict_Type, &given, &text)) return NULL;
  layout parts = {.mesh.size = sizeof parts.mesh};
  const mr_mesh_description *mesh = PyDict_Size(given) ? &parts.mesh : NULL;
  mr_sharding *sharding = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done =
      keep && read_record(layout_fields, given, keep, &parts) &&
      succeeded(text ? mr_sharding_from_text(NULL, text, mesh, &sharding)
                     : mr_sharding_create(NULL, mesh, parts.dimensions, parts.rank, &sharding));
  Py_XDECREF(keep);
  return is_done ? wrap_sharding(sharding, NULL) : NULL;
}

static PyObject *sharding_with_memory_kind(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_sharding *sharding = NULL;
  const char *kind = NULL;
  mr_sharding *result = NULL;
  if (!PyArg_ParseTuple(arguments, "O&z", as_sharding, &sharding, &kind)) return NULL;
  if (!succeeded(mr_sharding_with_memory_kind(sharding, kind, &result))) return NULL;
  return wrap_sharding(result, NULL);
}

static PyObject *sharding_on_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int device_id = 0;
  mr_sharding *sharding = NULL;
  bool is_done = PyArg_ParseTuple(arguments, "i", &device_id) &&
                 succeeded(mr_sharding_create_single_device(NULL, device_id, &sharding));
  return is_done ? wrap_sharding(sharding, NULL) : NULL;
}

// The devices come as a layout's.
static PyObject *sharding_with_devices(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_sharding *sharding = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_sharding, &sharding, &given)) return NULL;
  layout parts = {0};
  mr_sharding *result = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done = keep && read_record(layout_fields, given, keep, &parts) &&
                 succeeded(mr_sharding_with_devices(sharding, parts.mesh.device_ids,
                                                    (int)parts.device_count, &result));
  Py_XDECREF(keep);
  return is_done ? wrap_sharding(result, NULL) : NULL;
}

// Each part is (axis, pre_size, size).
static PyObject *list_parts(const mr_sharding *sharding, int dimension) {
  int count = 0;
  const mr_axis_part *parts = mr_sharding_axes(sharding, dimension, &count);
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    PyObject *part = Py_BuildValue("(iii)", parts[i].axis, parts[i].pre_size, parts[i].size);
    if (!append_new(list, part)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *sharding_describe(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_sharding *sharding = NULL;
  if (!as_sharding(handle, &sharding)) return NULL;
  layout parts = {.mesh = mr_sharding_mesh(sharding)};
  parts.size_count = parts.mesh.axis_count;
  PyObject *ids = PyList_New(0);
  for (int i = 0; ids && i < mr_sharding_device_count(sharding); i++) {
    if (!append_new(ids, PyLong_FromLong(mr_sharding_device_id(sharding, i)))) Py_CLEAR(ids);
  }
  PyObject *dimensions = ids ? PyList_New(0) : NULL;
  for (int i = 0; dimensions && i < mr_sharding_rank(sharding); i++) {
    if (!append_new(dimensions, list_parts(sharding, i))) Py_CLEAR(dimensions);
  }
  return Py_BuildValue("(ssNNNN)", mr_sharding_to_text(sharding), mr_sharding_memory_kind(sharding),
                       PyBool_FromLong(mr_sharding_is_replicated(sharding)),
                       write_record(layout_fields, &parts), ids, dimensions);
}

// The parts of a dimension or of another list of axes, whether it is open, and its priority.
static PyObject *sharding_axes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_sharding *sharding = NULL;
  int dimension = 0;
  if (!PyArg_ParseTuple(arguments, "O&i", as_sharding, &sharding, &dimension)) return NULL;
  return Py_BuildValue("(NNi)", list_parts(sharding, dimension),
                       PyBool_FromLong(mr_sharding_is_open(sharding, dimension)),
                       mr_sharding_priority(sharding, dimension));
}

static PyObject *sharding_equivalent(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_sharding *a = NULL;
  mr_sharding *b = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&", as_sharding, &a, as_sharding, &b)) return NULL;
  return PyBool_FromLong(mr_sharding_equivalent(a, b));
}

// The shape of a shard, and the starts and sizes of a position's box, each as a type.
static PyObject *sharding_box(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_sharding *sharding = NULL;
  owned_type whole;
  int position = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&i", as_sharding, &sharding, as_type, &whole, &position)) {
    return NULL;
  }
  int64_t shape[MAX_RANK];
  int64_t starts[MAX_RANK];
  int64_t sizes[MAX_RANK];
  if (!succeeded(mr_sharding_shard_shape(sharding, whole.type, shape)) ||
      !succeeded(mr_sharding_index_domain(sharding, whole.type, position, starts, sizes))) {
    return NULL;
  }
  mr_element_type element = whole.type.element;
  int rank = whole.type.rank;
  return Py_BuildValue("(NNN)", write_type((mr_array_type){element, rank, shape}),
                       write_type((mr_array_type){element, rank, starts}),
                       write_type((mr_array_type){element, rank, sizes}));
}

static PyObject *sharding_to_xla(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_sharding *sharding = NULL;
  if (!as_sharding(handle, &sharding)) return NULL;
  mr_xla_sharding *xla = NULL;
  mr_blob text = {0};
  mr_status status = mr_sharding_to_xla(sharding, &xla);
  if (!status) status = mr_xla_sharding_to_text(NULL, xla, &text);
  mr_xla_sharding_destroy(xla);
  return succeeded(status) ? take_blob(&text) : NULL;
}

static const field xla_fields[] = {
    FIELD(mr_xla_sharding, kind, INT),
    LIST_FIELD(mr_xla_sharding, tile_dimensions, INT64, tile_rank),
    LIST_FIELD(mr_xla_sharding, last_tile_kinds, INT, last_tile_count),
    LIST_FIELD(mr_xla_sharding, devices, INT64, device_count),
    {0},
};

static PyObject *spell_xla(const mr_xla_sharding *xla, bool as_proto) {
  mr_blob bytes = {0};
  mr_status status =
      (as_proto ? mr_xla_sharding_to_proto : mr_xla_sharding_to_text)(NULL, xla, &bytes);
  return succeeded(status) ? take_blob(&bytes) : NULL;
}

// From text or a protobuf, to both, its fields, and the protobufs of a tuple's elements.
static PyObject *xla_sharding_read(PyObject *Py_UNUSED(module), PyObject *source) {
  const char *data = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_Parse(source, "s#", &data, &size)) return NULL;
  mr_xla_sharding *xla = NULL;
  if (!succeeded(PyUnicode_Check(source) ? mr_xla_sharding_from_text(NULL, data, &xla)
                                         : mr_xla_sharding_from_proto(NULL, data, size, &xla))) {
    return NULL;
  }
  PyObject *elements = PyList_New(0);
  for (int i = 0; elements && i < xla->element_count; i++) {
    if (!append_new(elements, spell_xla(xla->elements[i], true))) Py_CLEAR(elements);
  }
  PyObject *parts = elements ? Py_BuildValue("(NNNN)", spell_xla(xla, false), spell_xla(xla, true),
                                             write_record(xla_fields, xla), elements)
                             : NULL;
  mr_xla_sharding_destroy(xla);
  return parts;
}

static PyObject *list_shardings(const mr_executable *executable, int count,
                                const mr_sharding *(*get)(const mr_executable *, int)) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    const mr_sharding *sharding = get(executable, i);
    PyObject *item = sharding ? wrap_sharding(mr_sharding_retain(sharding), NULL) : none();
    if (!append_new(list, item)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *executable_shardings(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  if (!as_executable(handle, &executable)) return NULL;
  const mr_signature *signature = mr_executable_signature(executable);
  return Py_BuildValue(
      "(NN)",
      list_shardings(executable, signature->argument_count, mr_executable_argument_sharding),
      list_shardings(executable, signature->result_count, mr_executable_result_sharding));
}

PyMethodDef sharding_functions[] = {
    {"sharding_create", sharding_create, METH_VARARGS},
    {"sharding_with_memory_kind", sharding_with_memory_kind, METH_VARARGS},
    {"sharding_on_device", sharding_on_device, METH_VARARGS},
    {"sharding_with_devices", sharding_with_devices, METH_VARARGS},
    {"sharding_axes", sharding_axes, METH_VARARGS},
    {"xla_sharding_read", xla_sharding_read, METH_O},
    {"sharding_describe", sharding_describe, METH_O},
    {"sharding_equivalent", sharding_equivalent, METH_VARARGS},
    {"sharding_box", sharding_box, METH_VARARGS},
    {"sharding_to_xla", sharding_to_xla, METH_O},
    {"executable_shardings", executable_shardings, METH_O},
    {0},
};
