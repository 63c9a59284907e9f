// The configuration of a pipeline, its phases and its plan.
#include <string.h>

#include "functions.h"
#include "handles.h"
#include "tables.h"

static PyObject *pipeline_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *text = NULL;
  if (!PyArg_ParseTuple(arguments, "s", &text)) return NULL;
  mr_pipeline_config *config = NULL;
  if (!succeeded(mr_pipeline_config_read(text, strlen(text), NULL, &config))) return NULL;
  return wrap_pipeline(config, NULL);
}

static int count_devices(const mr_pipeline_config *config) {
  int count = 0;
  for (int i = 0; i < config->mesh_count; i++) {
    const mr_pipeline_mesh *mesh = &config->meshes[i];
    int size = 1;
    for (int axis = 0; axis < mesh->axis_count; axis++) size *= mesh->axes[axis].size;
    if (!mesh->device_ids) count += size;
    for (int d = 0; mesh->device_ids && d < mesh->device_count; d++) {
      count = Py_MAX(count, mesh->device_ids[d] + 1);
    }
  }
  return count ? count : (int)config->automatic_stage_count;
}

static PyObject *pipeline_device_count(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_pipeline_config *config = NULL;
  return as_pipeline(handle, &config) ? PyLong_FromLong(count_devices(config)) : NULL;
}

static PyObject *pipeline_count_devices(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_program *program = NULL;
  mr_pipeline_config *config = NULL;
  int count = 0;
  bool is_done =
      PyArg_ParseTuple(arguments, "O&O&", as_program, &program, as_optional_pipeline, &config) &&
      SUCCEEDED_WITHOUT_GIL(mr_pipeline_count_devices(program, config, &count));
  return is_done ? PyLong_FromLong(count) : NULL;
}

static PyObject *pipeline_run_phase(PyObject *Py_UNUSED(module), PyObject *arguments) {
  static mr_status (*const phases[])(const mr_program *, const mr_pipeline_config *,
                                     mr_program **) = {mr_pipeline_import, mr_pipeline_optimize,
                                                       mr_pipeline_partition, mr_pipeline_lower};
  mr_program *program = NULL;
  mr_pipeline_config *config = NULL;
  unsigned phase = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&I", as_program, &program, as_optional_pipeline, &config,
                        &phase)) {
    return NULL;
  }
  if (phase >= Py_ARRAY_LENGTH(phases)) return PyErr_Format(PyExc_ValueError, "no such phase");
  mr_program *result = NULL;
  if (!SUCCEEDED_WITHOUT_GIL(phases[phase](program, config, &result))) return NULL;
  return wrap_program(result, NULL);
}

static const field fragment_list_fields[] = {
    LIST_FIELD(mr_fragment_list, items, RECORD, count, fragment_fields),
    {0},
};

static const field port_fields[] = {
    FIELD(mr_pipeline_port, mesh, TEXT),
    FIELD(mr_pipeline_port, sharding, TEXT),
    LIST_FIELD(mr_pipeline_port, unreduced_axes, TEXT, unreduced_axis_count),
    FIELD(mr_pipeline_port, memory_kind, TEXT),
    FIELD(mr_pipeline_port, is_donated, BOOL),
    {0},
};

static const field listing_fields[] = {
    FIELD(mr_pipeline_listing, fragments, RECORD, .fields = fragment_list_fields),
    LIST_FIELD(mr_pipeline_listing, inputs, RECORD, input_count, port_fields),
    LIST_FIELD(mr_pipeline_listing, outputs, RECORD, output_count, port_fields),
    FIELD(mr_pipeline_listing, transfer_count, INT64),
    {0},
};

static PyObject *pipeline_list(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_program *program = NULL;
  mr_pipeline_listing *listing = NULL;
  if (!as_program(handle, &program) || !succeeded(mr_pipeline_list(program, &listing))) return NULL;
  PyObject *record = write_record(listing_fields, listing);
  mr_pipeline_listing_destroy(listing);
  return record;
}

static const field program_fields[] = {
    FIELD(mr_fragment_program, name, TEXT),
    FIELD(mr_fragment_program, text, TEXT),
    POINTER_FIELD(mr_fragment_program, cost, cost_fields),
    POINTER_FIELD(mr_fragment_program, memory, memory_fields),
    FIELD(mr_fragment_program, bound_function, TEXT),
    LIST_FIELD(mr_fragment_program, overrides, OPTION, override_count),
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

static PyObject *write_integers(const int *values, int count) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    if (!append_new(list, PyLong_FromLong(values[i]))) Py_CLEAR(list);
  }
  return list;
}

// Many fragments share a program, so they name it by its address.
static PyObject *write_planned_mesh(const mr_planned_mesh *mesh, int mesh_count) {
  PyObject *fragments = PyList_New(0);
  for (int i = 0; fragments && i < mesh->fragment_count; i++) {
    const mr_planned_fragment *fragment = mesh->fragments[i];
    PyObject *item = Py_BuildValue("(NN)", write_record(planned_fragment_fields, fragment),
                                   PyLong_FromVoidPtr((void *)fragment->program));
    if (!append_new(fragments, item)) Py_CLEAR(fragments);
  }
  PyObject *record = fragments ? write_record(planned_mesh_fields, mesh) : NULL;
  if (record && !set_new(record, "transfers_to", write_integers(mesh->transfers_to, mesh_count))) {
    Py_CLEAR(record);
  }
  return Py_BuildValue("(NN)", record, fragments);
}

static PyObject *write_programs(const mr_pipeline_plan *plan) {
  PyObject *programs = PyList_New(0);
  for (int i = 0; programs && i < plan->program_count; i++) {
    PyObject *item = Py_BuildValue("(NN)", PyLong_FromVoidPtr((void *)plan->programs[i]),
                                   write_record(program_fields, plan->programs[i]));
    if (!append_new(programs, item)) Py_CLEAR(programs);
  }
  return programs;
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
    if (!append_new(meshes, write_planned_mesh(plan->meshes[i], plan->mesh_count)))
      Py_CLEAR(meshes);
  }
  const mr_signature *signature = mr_executable_signature(executable);
  return Py_BuildValue("(NNNNNN)", write_record(plan_fields, plan), meshes, write_programs(plan),
                       write_integers(plan->argument_meshes, signature->argument_count),
                       write_integers(plan->result_meshes, signature->result_count),
                       take_blob(&text));
}

PyMethodDef pipeline_functions[] = {
    {"pipeline_read", pipeline_read, METH_VARARGS},
    {"pipeline_device_count", pipeline_device_count, METH_O},
    {"pipeline_count_devices", pipeline_count_devices, METH_VARARGS},
    {"pipeline_run_phase", pipeline_run_phase, METH_VARARGS},
    {"pipeline_list", pipeline_list, METH_O},
    {"executable_plan", executable_plan, METH_O},
    {0},
};
