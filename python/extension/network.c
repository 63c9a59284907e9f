// The server, and the coordination service with its client.
#include "functions.h"
#include "handles.h"
#include "records.h"

static const field server_fields[] = {
    FIELD(mr_server_options, address, TEXT),
    FIELD(mr_server_options, token, TEXT),
    FIELD(mr_server_options, certificate_file, TEXT),
    FIELD(mr_server_options, key_file, TEXT),
    FIELD(mr_server_options, client, HANDLE, .convert = as_client),
    FIELD(mr_server_options, cache_directory, TEXT),
    FIELD(mr_server_options, device_limit, INT),
    FIELD(mr_server_options, thread_limit, INT),
    FIELD(mr_server_options, message_limit, SIZE),
    FIELD(mr_server_options, memory_limit, SIZE),
    FIELD(mr_server_options, run_seconds, REAL),
    FIELD(mr_server_options, custom_calls, TEXT),
    FIELD(mr_server_options, client_limit, INT),
    FIELD(mr_server_options, heartbeat_tolerance, INT),
    FIELD(mr_server_options, heartbeat_seconds, REAL),
    FIELD(mr_server_options, log_levels, TEXT),
    {0},
};

static const field service_fields[] = {
    FIELD(mr_coordination_service_options, address, TEXT),
    FIELD(mr_coordination_service_options, token, TEXT),
    FIELD(mr_coordination_service_options, certificate_file, TEXT),
    FIELD(mr_coordination_service_options, key_file, TEXT),
    FIELD(mr_coordination_service_options, process_count, INT),
    FIELD(mr_coordination_service_options, heartbeat_tolerance, INT),
    FIELD(mr_coordination_service_options, heartbeat_seconds, REAL),
    {0},
};

static const field coordination_fields[] = {
    FIELD(mr_coordination_options, address, TEXT),
    FIELD(mr_coordination_options, token, TEXT),
    FIELD(mr_coordination_options, certificate_file, TEXT),
    FIELD(mr_coordination_options, process_id, INT),
    FIELD(mr_coordination_options, process_count, INT),
    FIELD(mr_coordination_options, connect_seconds, REAL),
    FIELD(mr_coordination_options, shutdown_seconds, REAL),
    {0},
};

typedef struct barrier {
  const char *name;
  const int *process_ids;
  int process_count;
  double seconds;
} barrier;

static const field barrier_fields[] = {
    FIELD(barrier, name, TEXT),
    LIST_FIELD(barrier, process_ids, INT, process_count),
    FIELD(barrier, seconds, REAL),
    {0},
};

static PyObject *server_start(PyObject *Py_UNUSED(module), PyObject *given) {
  mr_server_options options = {sizeof options};
  mr_server *server = NULL;
  PyObject *keep = PyList_New(0);
  bool is_started = keep && read_record(server_fields, given, keep, &options) &&
                    SUCCEEDED_WITHOUT_GIL(mr_server_start(&options, &server));
  Py_XDECREF(keep);
  if (!is_started) return NULL;
  PyObject *handle = wrap_server(server, NULL);
  return handle ? Py_BuildValue("(Nss)", handle, mr_server_address(server), mr_server_token(server))
                : NULL;
}

static PyObject *server_usage(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_server *server = NULL;
  if (!as_server(handle, &server)) return NULL;
  return Py_BuildValue("(in)", mr_server_client_count(server),
                       (Py_ssize_t)mr_server_bytes_in_use(server));
}

static PyObject *server_stop(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_server *server = NULL;
  if (!as_server(handle, &server)) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  mr_server_stop(server);
  PyEval_RestoreThread(thread);
  return none();
}

static PyObject *service_start(PyObject *Py_UNUSED(module), PyObject *given) {
  mr_coordination_service_options options = {sizeof options};
  mr_coordination_service *service = NULL;
  PyObject *keep = PyList_New(0);
  bool is_started = keep && read_record(service_fields, given, keep, &options) &&
                    SUCCEEDED_WITHOUT_GIL(mr_coordination_service_start(&options, &service));
  Py_XDECREF(keep);
  PyObject *handle = is_started ? wrap_service(service, NULL) : NULL;
  if (!handle) return NULL;
  return Py_BuildValue("(Nss)", handle, mr_coordination_service_address(service),
                       mr_coordination_service_token(service));
}

static PyObject *coordination_connect(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *given = NULL;
  PyObject *given_service = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &given, &given_service)) return NULL;
  mr_coordination_service_options service = {sizeof service};
  mr_coordination_options options = {sizeof options};
  if (given_service != Py_None) options.service = &service;
  mr_coordination *coordination = NULL;
  PyObject *keep = PyList_New(0);
  bool has_joined =
      keep && read_record(coordination_fields, given, keep, &options) &&
      (!options.service || read_record(service_fields, given_service, keep, &service)) &&
      SUCCEEDED_WITHOUT_GIL(mr_coordination_connect(&options, &coordination));
  Py_XDECREF(keep);
  return has_joined ? wrap_coordination(coordination, NULL) : NULL;
}

static PyObject *coordination_shut_down(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_coordination *coordination = NULL;
  if (!as_coordination(handle, &coordination)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_coordination_shut_down(coordination)) ? none() : NULL;
}

static PyObject *coordination_lost_process(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_coordination *coordination = NULL;
  if (!as_coordination(handle, &coordination)) return NULL;
  return PyLong_FromLong(mr_coordination_lost_process(coordination));
}

static PyObject *coordination_check(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_coordination *coordination = NULL;
  if (!as_coordination(handle, &coordination)) return NULL;
  return succeeded(mr_coordination_check(coordination)) ? none() : NULL;
}

static PyObject *coordination_report(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  int code = 0;
  const char *message = NULL;
  if (!PyArg_ParseTuple(arguments, "O&is", as_coordination, &coordination, &code, &message)) {
    return NULL;
  }
  mr_status error = mr_status_create(code, "%s", message);
  bool is_reported = SUCCEEDED_WITHOUT_GIL(mr_coordination_report(coordination, error));
  mr_status_destroy(error);
  return is_reported ? none() : NULL;
}

static PyObject *coordination_barrier(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_coordination, &coordination, &given)) return NULL;
  barrier meeting = {0};
  PyObject *keep = PyList_New(0);
  bool have_met =
      keep && read_record(barrier_fields, given, keep, &meeting) &&
      SUCCEEDED_WITHOUT_GIL(mr_coordination_barrier(coordination, meeting.name, meeting.process_ids,
                                                    meeting.process_count, meeting.seconds));
  Py_XDECREF(keep);
  return have_met ? none() : NULL;
}

static PyObject *store_set(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  const char *key = NULL;
  const char *value = NULL;
  Py_ssize_t size = 0;
  int overwrites = 0;
  bool is_set = PyArg_ParseTuple(arguments, "O&ss#p", as_coordination, &coordination, &key, &value,
                                 &size, &overwrites) &&
                SUCCEEDED_WITHOUT_GIL(
                    mr_coordination_set(coordination, key, value, (size_t)size, overwrites));
  return is_set ? none() : NULL;
}

static PyObject *store_get(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  const char *key = NULL;
  double seconds = 0;
  mr_blob value = {0};
  bool is_found =
      PyArg_ParseTuple(arguments, "O&sd", as_coordination, &coordination, &key, &seconds) &&
      SUCCEEDED_WITHOUT_GIL(mr_coordination_get(coordination, key, seconds, &value));
  return is_found ? take_blob(&value) : NULL;
}

static PyObject *store_delete(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  const char *key = NULL;
  if (!PyArg_ParseTuple(arguments, "O&s", as_coordination, &coordination, &key)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_coordination_delete(coordination, key)) ? none() : NULL;
}

// It runs on the calling thread, which has let go of the GIL.
static void add_entry(void *state, const char *key, const void *value, size_t size) {
  PyObject **entries = state;
  PyGILState_STATE before = PyGILState_Ensure();
  if (*entries && !set_new(*entries, key, PyBytes_FromStringAndSize(value, (Py_ssize_t)size))) {
    Py_CLEAR(*entries);
  }
  PyGILState_Release(before);
}

static PyObject *store_list(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_coordination *coordination = NULL;
  const char *prefix = NULL;
  if (!PyArg_ParseTuple(arguments, "O&s", as_coordination, &coordination, &prefix)) return NULL;
  PyObject *entries = PyDict_New();
  if (entries &&
      !SUCCEEDED_WITHOUT_GIL(mr_coordination_list(coordination, prefix, add_entry, &entries))) {
    Py_CLEAR(entries);
  }
  return entries;
}

PyMethodDef network_functions[] = {
    {"server_start", server_start, METH_O},
    {"server_usage", server_usage, METH_O},
    {"server_stop", server_stop, METH_O},
    {"service_start", service_start, METH_O},
    {"coordination_connect", coordination_connect, METH_VARARGS},
    {"coordination_shut_down", coordination_shut_down, METH_O},
    {"coordination_lost_process", coordination_lost_process, METH_O},
    {"coordination_check", coordination_check, METH_O},
    {"coordination_report", coordination_report, METH_VARARGS},
    {"coordination_barrier", coordination_barrier, METH_VARARGS},
    {"store_set", store_set, METH_VARARGS},
    {"store_get", store_get, METH_VARARGS},
    {"store_delete", store_delete, METH_VARARGS},
    {"store_list", store_list, METH_VARARGS},
    {0},
};
