// Clients, devices and memories.
#include "deferred.h"
#include "functions.h"
#include "handles.h"
#include "tables.h"

static const field client_option_fields[] = {
    FIELD(mr_client_options, backend, TEXT),
    FIELD(mr_client_options, device_count, INT),
    FIELD(mr_client_options, thread_count, INT),
    FIELD(mr_client_options, is_asynchronous, BOOL),
    FIELD(mr_client_options, memory_limit, SIZE),
    FIELD(mr_client_options, log_levels, TEXT),
    FIELD(mr_client_options, cache_directory, TEXT),
    FIELD(mr_client_options, cache_limit, SIZE),
    FIELD(mr_client_options, coordination, HANDLE, .convert = as_coordination),
    FIELD(mr_client_options, is_local, BOOL),
    FIELD(mr_client_options, cluster, HANDLE, .convert = as_cluster),
    LIST_FIELD(mr_client_options, backend_options, OPTION, backend_option_count),
    {0},
};

static const field statistics_fields[] = {
    FIELD(mr_allocator_statistics, allocation_count, INT64),
    FIELD(mr_allocator_statistics, bytes_in_use, INT64),
    FIELD(mr_allocator_statistics, peak_bytes_in_use, INT64),
    FIELD(mr_allocator_statistics, bytes_limit, INT64),
    FIELD(mr_allocator_statistics, bytes_reserved, INT64),
    FIELD(mr_allocator_statistics, peak_bytes_reserved, INT64),
    FIELD(mr_allocator_statistics, bytes_reservable_limit, INT64),
    FIELD(mr_allocator_statistics, pool_bytes, INT64),
    FIELD(mr_allocator_statistics, peak_pool_bytes, INT64),
    FIELD(mr_allocator_statistics, largest_allocation, INT64),
    FIELD(mr_allocator_statistics, largest_free_block, INT64),
    {0},
};

static PyObject *client_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *given_options = NULL;
  PyObject *given_topology = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &given_options, &given_topology)) return NULL;
  mr_topology topology = {sizeof topology};
  mr_client_options options = {sizeof options, .log_sink = log_later};
  if (given_topology != Py_None) options.topology = &topology;
  mr_client *client = NULL;
  PyObject *keep = PyList_New(0);
  bool is_made =
      keep && read_record(client_option_fields, given_options, keep, &options) &&
      (!options.topology || read_record(topology_fields, given_topology, keep, &topology)) &&
      SUCCEEDED_WITHOUT_GIL(mr_client_create(&options, &client));
  Py_XDECREF(keep);
  run_deferred();
  return is_made ? wrap_client(client, NULL) : NULL;
}

static PyObject *describe_memories(mr_device *device, PyObject *owner) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < mr_device_memory_count(device); i++) {
    mr_memory *memory = mr_device_memory(device, i);
    PyObject *item =
        Py_BuildValue("(NisN)", wrap_memory(memory, owner), mr_memory_id(memory),
                      mr_memory_kind(memory), PyBool_FromLong(mr_memory_is_on_host(memory)));
    if (!append_new(list, item)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *describe_devices(const mr_client *client, PyObject *owner) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < mr_client_device_count(client); i++) {
    mr_device *device = mr_client_device(client, i);
    PyObject *item = Py_BuildValue("(NiiiisN)", wrap_device(device, owner), mr_device_id(device),
                                   mr_device_local_id(device), mr_device_hardware_id(device),
                                   mr_device_process_index(device), mr_device_kind(device),
                                   describe_memories(device, owner));
    if (!append_new(list, item)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *describe_attributes(const mr_client *client) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && mr_client_attribute(client, i); i++) {
    if (!append_new(list, write_option(mr_client_attribute(client, i)))) Py_CLEAR(list);
  }
  return list;
}

static PyObject *client_describe(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_client *client = NULL;
  if (!as_client(handle, &client)) return NULL;
  return Py_BuildValue("(ssiiNNN)", mr_client_platform_name(client),
                       mr_client_platform_version(client), mr_client_process_index(client),
                       mr_client_thread_count(client),
                       write_record(topology_fields, mr_client_topology(client)),
                       describe_attributes(client), describe_devices(client, handle));
}

static PyObject *client_set_log_level(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  const char *name = NULL;
  int level = 0;
  if (!PyArg_ParseTuple(arguments, "O&zi", as_client, &client, &name, &level)) return NULL;
  return succeeded(mr_client_set_log_level(client, name, level)) ? none() : NULL;
}

static PyObject *client_prepare_compiler(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_client *client = NULL;
  if (!as_client(handle, &client)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_client_prepare_compiler(client)) ? none() : NULL;
}

static PyObject *memory_statistics(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_memory *memory = NULL;
  mr_allocator_statistics statistics = {sizeof statistics};
  if (!as_memory(handle, &memory)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_memory_get_statistics(memory, &statistics))) return NULL;
  return write_record(statistics_fields, &statistics);
}

static PyObject *memory_trim(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_memory *memory = NULL;
  if (!as_memory(handle, &memory)) return NULL;
  mr_memory_trim(memory);
  return none();
}

PyMethodDef client_functions[] = {
    {"client_create", client_create, METH_VARARGS},
    {"client_describe", client_describe, METH_O},
    {"client_set_log_level", client_set_log_level, METH_VARARGS},
    {"client_prepare_compiler", client_prepare_compiler, METH_O},
    {"memory_statistics", memory_statistics, METH_O},
    {"memory_trim", memory_trim, METH_O},
    {0},
};
