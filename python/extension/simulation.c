// Predicting a call on a cluster.
#include "functions.h"
#include "handles.h"
#include "records.h"

static const field link_fields[] = {
    FIELD(mr_link_model, bytes_per_second, REAL),
    FIELD(mr_link_model, latency_seconds, REAL),
    {0},
};

static const field model_fields[] = {
    FIELD(mr_cluster_model, flops_per_second, REAL),
    FIELD(mr_cluster_model, bytes_per_second, REAL),
    FIELD(mr_cluster_model, fragment_seconds, REAL),
    FIELD(mr_cluster_model, link, RECORD, .fields = link_fields),
    FIELD(mr_cluster_model, host_link, RECORD, .fields = link_fields),
    FIELD(mr_cluster_model, devices_per_host, SIZE),
    {0},
};

static const field mesh_fields[] = {
    FIELD(mr_simulated_mesh, name, TEXT),
    FIELD(mr_simulated_mesh, device_count, INT64),
    FIELD(mr_simulated_mesh, compute_seconds, REAL),
    FIELD(mr_simulated_mesh, collective_seconds, REAL),
    FIELD(mr_simulated_mesh, idle_seconds, REAL),
    FIELD(mr_simulated_mesh, sent_bytes, REAL),
    FIELD(mr_simulated_mesh, peak_bytes, INT64),
    FIELD(mr_simulated_mesh, host_peak_bytes, INT64),
    {0},
};

static const field simulation_fields[] = {
    FIELD(mr_simulation, seconds, REAL),
    FIELD(mr_simulation, utilization, REAL),
    LIST_FIELD(mr_simulation, meshes, POINTER, mesh_count, mesh_fields),
    FIELD(mr_simulation, unknown_loop_count, INT),
    {0},
};

static PyObject *simulate(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  PyObject *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O", as_executable, &executable, &given)) return NULL;
  mr_cluster_model model = {sizeof model};
  mr_simulation *simulation = NULL;
  PyObject *keep = PyList_New(0);
  bool is_done = keep && read_record(model_fields, given, keep, &model) &&
                 SUCCEEDED_WITHOUT_GIL(mr_simulation_create(executable, &model, &simulation));
  Py_XDECREF(keep);
  PyObject *record = is_done ? write_record(simulation_fields, simulation) : NULL;
  mr_simulation_destroy(simulation);
  return record;
}

PyMethodDef simulation_functions[] = {
    {"simulate", simulate, METH_VARARGS},
    {0},
};
