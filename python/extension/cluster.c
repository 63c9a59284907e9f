// Clusters and checkpoints.
#include "array.h"
#include "deferred.h"
#include "functions.h"
#include "handles.h"
#include "records.h"

static const field cluster_option_fields[] = {
    FIELD(mr_cluster_options, timeout_seconds, REAL),
    FIELD(mr_cluster_options, heartbeat_seconds, REAL),
    FIELD(mr_cluster_options, heartbeat_tolerance, INT),
    FIELD(mr_cluster_options, host, TEXT),
    {0},
};

// (handle, rank, rank count), or None.
static PyObject *describe_cluster(mr_cluster *cluster) {
  if (!cluster) return none();
  int rank = mr_cluster_rank(cluster);
  int count = mr_cluster_rank_count(cluster);
  return Py_BuildValue("(Nii)", wrap_cluster(cluster, NULL), rank, count);
}

static PyObject *cluster_default(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  mr_cluster *cluster = NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_cluster_get_default(&cluster)) ? describe_cluster(cluster) : NULL;
}

// Takes the options, and the address of a communicator or 0.
static PyObject *cluster_join(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *given = NULL;
  PyObject *address = NULL;
  if (!PyArg_ParseTuple(arguments, "OO!", &given, &PyLong_Type, &address)) return NULL;
  mr_cluster_options options = {sizeof options, PyLong_AsVoidPtr(address)};
  mr_cluster *cluster = NULL;
  PyObject *keep = PyErr_Occurred() ? NULL : PyList_New(0);
  bool is_joined = keep && read_record(cluster_option_fields, given, keep, &options) &&
                   SUCCEEDED_WITHOUT_GIL(mr_cluster_join(&options, &cluster));
  Py_XDECREF(keep);
  return is_joined ? describe_cluster(cluster) : NULL;
}

static PyObject *cluster_leave(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_cluster *cluster = NULL;
  if (!as_cluster(handle, &cluster)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_cluster_leave(cluster)) ? none() : NULL;
}

static PyObject *cluster_check(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_cluster *cluster = NULL;
  return as_cluster(handle, &cluster) && succeeded(mr_cluster_check(cluster)) ? none() : NULL;
}

static PyObject *cluster_agree(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_cluster *cluster = NULL;
  const char *topic = NULL;
  const char *error = NULL;
  if (!PyArg_ParseTuple(arguments, "O&zz", as_cluster, &cluster, &topic, &error)) return NULL;
  mr_status own = error ? mr_status_create(MR_ABORTED, "%s", error) : MR_OK;
  return SUCCEEDED_WITHOUT_GIL(mr_cluster_agree(cluster, topic, own)) ? none() : NULL;
}

static PyObject *cluster_guard_thread(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_cluster *cluster = NULL;
  int is_guarded = 0;
  if (!PyArg_ParseTuple(arguments, "O&p", as_cluster, &cluster, &is_guarded)) return NULL;
  mr_cluster_guard_thread(cluster, is_guarded);
  return none();
}

static PyObject *client_all_gather(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  const char *data = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "O&y#", as_client, &client, &data, &size)) return NULL;
  int count = mr_client_topology(client)->process_count;
  mr_blob *blobs = PyMem_Calloc(count, sizeof *blobs);
  if (!blobs) return PyErr_NoMemory();
  bool is_done = SUCCEEDED_WITHOUT_GIL(mr_client_all_gather(client, data, size, blobs));
  PyObject *list = is_done ? PyList_New(0) : NULL;
  for (int i = 0; i < count; i++) {
    if (list && !append_new(list, take_blob(&blobs[i]))) Py_CLEAR(list);
    mr_blob_destroy(&blobs[i]);
  }
  PyMem_Free(blobs);
  return list;
}

static PyObject *array_gather(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_array *array = NULL;
  int rank = 0;
  Py_buffer target;
  if (!PyArg_ParseTuple(arguments, "O&iw*", as_array, &array, &rank, &target)) return NULL;
  bool is_done = SUCCEEDED_WITHOUT_GIL(mr_array_gather(array, rank, target.buf, target.len));
  PyBuffer_Release(&target);
  return is_done ? none() : NULL;
}

// An item is (name, array).
static PyObject *checkpoint_save(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  const char *folder = NULL;
  PyObject *items = NULL;
  if (!PyArg_ParseTuple(arguments, "O&yO!", as_client, &client, &folder, &PyTuple_Type, &items)) {
    return NULL;
  }
  int count = (int)PyTuple_Size(items);
  const char **names = (const char **)PyMem_Calloc(2 * (size_t)count + 1, sizeof(void *));
  if (!names) return PyErr_NoMemory();
  mr_array **arrays = (mr_array **)(names + count);
  bool is_done = true;
  for (int i = 0; is_done && i < count; i++) {
    is_done = PyArg_Parse(PyTuple_GetItem(items, i), "(sO&)", &names[i], as_array, &arrays[i]);
  }
  is_done =
      is_done && SUCCEEDED_WITHOUT_GIL(mr_checkpoint_save(client, folder, names, arrays, count));
  PyMem_Free((void *)names);
  run_deferred();
  return is_done ? none() : NULL;
}

// (handle, {name: type}).
static PyObject *checkpoint_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *folder = NULL;
  mr_checkpoint *checkpoint = NULL;
  if (!PyArg_ParseTuple(arguments, "y", &folder) ||
      !SUCCEEDED_WITHOUT_GIL(mr_checkpoint_open(NULL, folder, &checkpoint))) {
    return NULL;
  }
  PyObject *types = PyDict_New();
  for (int i = 0; types && mr_checkpoint_name(checkpoint, i); i++) {
    const char *name = mr_checkpoint_name(checkpoint, i);
    mr_array_type type;
    bool is_set = succeeded(mr_checkpoint_get_type(checkpoint, name, &type)) &&
                  set_new(types, name, write_type(type));
    if (!is_set) Py_CLEAR(types);
  }
  return Py_BuildValue("(NN)", wrap_checkpoint(checkpoint, NULL), types);
}

static PyObject *checkpoint_restore(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_checkpoint *checkpoint = NULL;
  const char *name = NULL;
  PyObject *owner = NULL;
  mr_client *client = NULL;
  mr_sharding *sharding = NULL;
  mr_array *array = NULL;
  if (!PyArg_ParseTuple(arguments, "O&sOO&O&", as_checkpoint, &checkpoint, &name, &owner, as_client,
                        &client, as_optional_sharding, &sharding) ||
      !SUCCEEDED_WITHOUT_GIL(mr_checkpoint_restore(checkpoint, name, client, sharding, &array))) {
    return NULL;
  }
  return wrap_array(array, owner);
}

PyMethodDef cluster_functions[] = {
    {"cluster_default", cluster_default, METH_NOARGS},
    {"cluster_join", cluster_join, METH_VARARGS},
    {"cluster_leave", cluster_leave, METH_O},
    {"cluster_check", cluster_check, METH_O},
    {"cluster_agree", cluster_agree, METH_VARARGS},
    {"cluster_guard_thread", cluster_guard_thread, METH_VARARGS},
    {"client_all_gather", client_all_gather, METH_VARARGS},
    {"array_gather", array_gather, METH_VARARGS},
    {"checkpoint_save", checkpoint_save, METH_VARARGS},
    {"checkpoint_open", checkpoint_open, METH_VARARGS},
    {"checkpoint_restore", checkpoint_restore, METH_VARARGS},
    {0},
};
