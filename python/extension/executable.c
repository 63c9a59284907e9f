// Compiling, saving and loading executables, and what they tell about themselves.
#include "deferred.h"
#include "functions.h"
#include "handles.h"
#include "tables.h"

static const field load_option_fields[] = {
    LIST_FIELD(mr_load_options, device_ids, INT, device_count),
    {0},
};

// Takes `keep`, and the executable if there is one.
static PyObject *deliver(mr_executable *executable, PyObject *keep) {
  Py_XDECREF(keep);
  run_deferred();
  return executable ? wrap_executable(executable, NULL) : NULL;
}

// From a tuple of pairs of a name and bytes, which must outlive the options.
static bool read_llvm_modules(PyObject *pairs, PyObject *keep, mr_compile_options *options) {
  size_t count = (size_t)PyTuple_Size(pairs);
  mr_llvm_module *modules = allocate_kept(keep, count * sizeof *modules);
  options->llvm_modules = modules;
  options->llvm_module_count = count;
  for (size_t i = 0; modules && i < count; i++) {
    PyObject *pair = PyTuple_GetItem(pairs, (Py_ssize_t)i);
    if (!PyArg_Parse(pair, "(sy#)", &modules[i].name, &modules[i].data, &modules[i].size))
      return false;
  }
  return modules != NULL;
}

static PyObject *compile(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  mr_program *program = NULL;
  PyObject *given = NULL;
  PyObject *modules = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&OO!", as_client, &client, as_program, &program, &given,
                        &PyTuple_Type, &modules)) {
    return NULL;
  }
  mr_compile_options options = {sizeof options};
  mr_executable *executable = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done = keep && read_record(compile_option_fields, given, keep, &options) &&
                 read_llvm_modules(modules, keep, &options) &&
                 SUCCEEDED_WITHOUT_GIL(mr_compile(client, program, &options, &executable));
  return deliver(is_done ? executable : NULL, keep);
}

static bool load_from(mr_client *client, PyObject *source, bool is_path,
                      const mr_load_options *options, mr_executable **out_executable) {
  if (PyCapsule_CheckExact(source)) {
    mr_executable *other = NULL;
    return as_executable(source, &other) &&
           SUCCEEDED_WITHOUT_GIL(mr_executable_load(client, other, options, out_executable));
  }
  Py_buffer bytes;
  if (PyObject_GetBuffer(source, &bytes, PyBUF_SIMPLE) < 0) return false;
  bool is_done = SUCCEEDED_WITHOUT_GIL(
      is_path ? mr_executable_open(client, bytes.buf, options, out_executable)
              : mr_executable_deserialize(client, bytes.buf, bytes.len, options, out_executable));
  PyBuffer_Release(&bytes);
  return is_done;
}

// The source is an executable, its bytes, or a path as bytes.
static PyObject *load(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  PyObject *source = NULL;
  int is_path = 0;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&OpO", as_optional_client, &client, &source, &is_path,
                        &given)) {
    return NULL;
  }
  mr_load_options options = {sizeof options};
  mr_executable *executable = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done = keep && read_record(load_option_fields, given, keep, &options) &&
                 load_from(client, source, is_path, &options, &executable);
  return deliver(is_done ? executable : NULL, keep);
}

static PyObject *specialize(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *general = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_executable, &general, &given)) return NULL;
  mr_compile_options options = {sizeof options};
  mr_executable *executable = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done = keep && read_record(compile_option_fields, given, keep, &options) &&
                 SUCCEEDED_WITHOUT_GIL(mr_executable_specialize(
                     general, options.argument_types, options.argument_type_count, &executable));
  return deliver(is_done ? executable : NULL, keep);
}

static PyObject *can_load(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  mr_executable *executable = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&", as_client, &client, as_executable, &executable)) {
    return NULL;
  }
  return succeeded(mr_client_can_load(client, executable)) ? none() : NULL;
}

static PyObject *list_device_ids(const mr_executable *executable) {
  PyObject *ids = PyList_New(0);
  for (int i = 0; ids && mr_executable_device(executable, i); i++) {
    int id = mr_device_id(mr_executable_device(executable, i));
    if (!append_new(ids, PyLong_FromLong(id))) Py_CLEAR(ids);
  }
  return ids;
}

static PyObject *executable_describe(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  if (!as_executable(handle, &executable)) return NULL;
  const mr_compile_options *options = mr_executable_compile_options(executable);
  PyObject *facts = PyDict_New();
  bool is_done =
      facts && set_new(facts, "name", write_text(mr_executable_name(executable))) &&
      set_new(facts, "platform", write_text(mr_executable_platform_name(executable))) &&
      set_new(facts, "fingerprint", write_text(mr_executable_fingerprint(executable))) &&
      set_new(facts, "origin", write_text(mr_executable_origin(executable))) &&
      set_new(facts, "release", write_text(mr_executable_release(executable))) &&
      set_new(facts, "signature", write_signature(mr_executable_signature(executable))) &&
      set_new(facts, "options", write_record(compile_option_fields, options)) &&
      set_new(facts, "topology",
              write_record(topology_fields, mr_executable_topology(executable))) &&
      set_new(facts, "memory", write_record(memory_fields, mr_executable_memory(executable))) &&
      set_new(facts, "cost", write_record(cost_fields, mr_executable_cost(executable))) &&
      set_new(facts, "device_count", PyLong_FromLong(mr_executable_device_count(executable))) &&
      set_new(facts, "device_ids", list_device_ids(executable));
  if (!is_done) Py_CLEAR(facts);
  return facts;
}

static PyObject *executable_text(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  return as_executable(handle, &executable) ? write_text(mr_executable_text(executable)) : NULL;
}

static const field collective_fields[] = {
    FIELD(mr_collective_summary, op, TEXT),
    FIELD(mr_collective_summary, group_size, INT),
    FIELD(mr_collective_summary, is_in_loop, BOOL),
    FIELD(mr_collective_summary, bytes, INT64),
    FIELD(mr_collective_summary, types, TEXT),
    FIELD(mr_collective_summary, source, TEXT),
    {0},
};

static const field gathered_op_fields[] = {
    FIELD(mr_gathered_op, op, TEXT),
    FIELD(mr_gathered_op, source, TEXT),
    {0},
};

// Its collectives, and its gathered ops.
static PyObject *executable_partitioning(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  PyObject *collectives = as_executable(handle, &executable) ? PyList_New(0) : NULL;
  for (int i = 0; collectives && mr_executable_collective(executable, i); i++) {
    PyObject *item = write_record(collective_fields, mr_executable_collective(executable, i));
    if (!append_new(collectives, item)) Py_CLEAR(collectives);
  }
  PyObject *gathered = collectives ? PyList_New(0) : NULL;
  for (int i = 0; gathered && mr_executable_gathered_op(executable, i); i++) {
    PyObject *item = write_record(gathered_op_fields, mr_executable_gathered_op(executable, i));
    if (!append_new(gathered, item)) Py_CLEAR(gathered);
  }
  return Py_BuildValue("(NN)", collectives, gathered);
}

static PyObject *executable_least_free_bytes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  int index = 0;
  if (!PyArg_ParseTuple(arguments, "O&i", as_executable, &executable, &index)) return NULL;
  return PyLong_FromLongLong(mr_executable_least_free_bytes(executable, index));
}

static PyObject *executable_keep_alive(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  PyObject *object = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_executable, &executable, &object)) return NULL;
  hold *held = create_hold(object);
  if (!held) return NULL;
  if (succeeded(mr_executable_keep_alive(executable, release_hold, held))) return none();
  release_hold(held);
  return NULL;
}

static PyObject *executable_format_version(PyObject *Py_UNUSED(module), PyObject *arguments) {
  Py_buffer bytes;
  if (!PyArg_ParseTuple(arguments, "y*", &bytes)) return NULL;
  int version = mr_executable_format_version(bytes.buf, bytes.len);
  PyBuffer_Release(&bytes);
  return PyLong_FromLong(version);
}

static PyObject *executable_serialize(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  mr_blob bytes = {0};
  if (!as_executable(handle, &executable)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_executable_serialize(executable, &bytes))) return NULL;
  return take_blob(&bytes);
}

static PyObject *executable_save(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  const char *path = NULL;
  if (!PyArg_ParseTuple(arguments, "O&y", as_executable, &executable, &path)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_executable_save(executable, path)) ? none() : NULL;
}

PyMethodDef executable_functions[] = {
    {"compile", compile, METH_VARARGS},
    {"load", load, METH_VARARGS},
    {"specialize", specialize, METH_VARARGS},
    {"can_load", can_load, METH_VARARGS},
    {"executable_describe", executable_describe, METH_O},
    {"executable_text", executable_text, METH_O},
    {"executable_partitioning", executable_partitioning, METH_O},
    {"executable_least_free_bytes", executable_least_free_bytes, METH_VARARGS},
    {"executable_keep_alive", executable_keep_alive, METH_VARARGS},
    {"executable_format_version", executable_format_version, METH_VARARGS},
    {"executable_serialize", executable_serialize, METH_O},
    {"executable_save", executable_save, METH_VARARGS},
    {0},
};
