// The configuration of a pipeline, its phases and its plan.
#include <string.h>

#include "functions.h"
#include "handles.h"
#include "tables.h"

static const field origin_fields[] = {
    FIELD(mr_origin, name, TEXT),
    FIELD(mr_origin, transpose_count, INT),
    {0},
};

static const field fragment_fields[] = {
    FIELD(mr_fragment_info, mesh, TEXT),
    LIST_FIELD(mr_fragment_info, origins, RECORD, origin_count, origin_fields),
    FIELD(mr_fragment_info, stage, INT),
    FIELD(mr_fragment_info, call_counter, INT),
    FIELD(mr_fragment_info, split, INT),
    FIELD(mr_fragment_info, is_remat, BOOL),
    {0},
};

static const field planned_fragment_fields[] = {
    FIELD(mr_planned_fragment, info, RECORD, .fields = fragment_fields),
    FIELD(mr_planned_fragment, start_seconds, REAL),
    FIELD(mr_planned_fragment, end_seconds, REAL),
    {0},
};

static const field planned_mesh_fields[] = {
    FIELD(mr_planned_mesh, name, TEXT),
    LIST_FIELD(mr_planned_mesh, devices, INT, device_count),
    FIELD(mr_planned_mesh, busy_seconds, REAL),
    FIELD(mr_planned_mesh, most_live_activations, INT64),
    FIELD(mr_planned_mesh, argument_bytes, INT64),
    FIELD(mr_planned_mesh, result_bytes, INT64),
    FIELD(mr_planned_mesh, peak_bytes, INT64),
    FIELD(mr_planned_mesh, host_argument_bytes, INT64),
    FIELD(mr_planned_mesh, host_result_bytes, INT64),
    FIELD(mr_planned_mesh, host_peak_bytes, INT64),
    FIELD(mr_planned_mesh, peak_place, TEXT),
    {0},
};

static const field plan_fields[] = {
    FIELD(mr_pipeline_plan, transfer_count, INT64),
    FIELD(mr_pipeline_plan, seconds, REAL),
    FIELD(mr_pipeline_plan, bubble, REAL),
    {0},
};

static PyObject *write_planned_mesh(const mr_planned_mesh *mesh) {
  PyObject *fragments = PyList_New(0);
  for (int i = 0; fragments && i < mesh->fragment_count; i++) {
    const mr_planned_fragment *fragment = mesh->fragments[i];
    PyObject *item = Py_BuildValue("(NN)", write_record(planned_fragment_fields, fragment),
                                   write_record(cost_fields, fragment->program->cost));
    if (!append_new(fragments, item)) Py_CLEAR(fragments);
  }
  return fragments ? Py_BuildValue("(NN)", write_record(planned_mesh_fields, mesh), fragments)
                   : NULL;
}

// None for an executable that is no pipeline.
static PyObject *executable_plan(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  if (!as_executable(handle, &executable)) return NULL;
  const mr_pipeline_plan *plan = mr_executable_plan(executable);
  if (!plan) return none();
  mr_blob text = {0};
  if (!succeeded(mr_executable_print_plan(executable, &text))) return NULL;
  PyObject *meshes = PyList_New(0);
  for (int i = 0; meshes && i < plan->mesh_count; i++) {
    if (!append_new(meshes, write_planned_mesh(plan->meshes[i]))) Py_CLEAR(meshes);
  }
  return Py_BuildValue("(NNN)", write_record(plan_fields, plan), meshes, take_blob(&text));
}

PyMethodDef pipeline_functions[] = {
    {"executable_plan", executable_plan, METH_O},
    {0},
};
