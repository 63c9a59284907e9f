// Calls that take their arguments device by device, or write into arrays that exist.
#include "array.h"
#include "functions.h"
#include "handles.h"
#include "running.h"

// The list lives as long as `keep`.
static mr_array **read_arrays(PyObject *tuple, PyObject *keep) {
  Py_ssize_t count = PyTuple_Size(tuple);
  mr_array **arrays = (mr_array **)allocate_kept(keep, count * sizeof(mr_array *));
  for (Py_ssize_t i = 0; arrays && i < count; i++) {
    if (!as_array(PyTuple_GetItem(tuple, i), (void *)&arrays[i])) return NULL;
  }
  return arrays;
}

static PyObject *execute_into(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  PyObject *given_arguments = NULL;
  PyObject *given_results = NULL;
  PyObject *given_options = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O!O!O", as_executable, &executable, &PyTuple_Type,
                        &given_arguments, &PyTuple_Type, &given_results, &given_options)) {
    return NULL;
  }
  const mr_signature *signature = mr_executable_signature(executable);
  if (PyTuple_Size(given_arguments) != signature->argument_count ||
      PyTuple_Size(given_results) != signature->result_count) {
    return PyErr_Format(PyExc_TypeError, "the arrays are not as many as the signature's");
  }
  mr_execute_options options = {sizeof options};
  PyObject *keep = PyList_New(0);
  mr_array **inputs = keep ? read_arrays(given_arguments, keep) : NULL;
  mr_array **outputs = inputs ? read_arrays(given_results, keep) : NULL;
  bool is_done = outputs && read_record(execute_option_fields, given_options, keep, &options) &&
                 run_executable_into(executable, inputs, outputs, &options);
  Py_XDECREF(keep);
  run_deferred();
  return is_done ? none() : NULL;
}

// The arguments are one tuple, device after device.
static PyObject *execute_per_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_executable *executable = NULL;
  PyObject *given_arguments = NULL;
  int device_count = 0;
  PyObject *given_options = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O!iO", as_executable, &executable, &PyTuple_Type,
                        &given_arguments, &device_count, &given_options)) {
    return NULL;
  }
  int argument_count = (int)PyTuple_Size(given_arguments) / Py_MAX(device_count, 1);
  mr_execute_options options = {sizeof options};
  mr_execution *execution = NULL;
  PyObject *keep = PyList_New(0);
  mr_array **inputs = keep ? read_arrays(given_arguments, keep) : NULL;
  bool is_done = inputs && read_record(execute_option_fields, given_options, keep, &options) &&
                 prepare_asynchronous_call(executable, &options) &&
                 SUCCEEDED_WITHOUT_GIL(mr_execute_per_device(executable, inputs, device_count,
                                                             argument_count, &options, &execution));
  Py_XDECREF(keep);
  run_deferred();
  return is_done ? wrap_execution(execution, NULL) : NULL;
}

// The launch id, the event of the whole call, and each device's.
static PyObject *execution_describe(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_execution *execution = NULL;
  PyObject *events = as_execution(handle, &execution) ? PyList_New(0) : NULL;
  for (int i = 0; events && mr_execution_device_event(execution, i); i++) {
    mr_event *event = mr_event_retain(mr_execution_device_event(execution, i));
    if (!append_new(events, wrap_event(event, NULL))) Py_CLEAR(events);
  }
  if (!events) return NULL;
  return Py_BuildValue("(KNN)", (unsigned long long)mr_execution_launch_id(execution),
                       wrap_event(mr_event_retain(mr_execution_event(execution)), NULL), events);
}

// The next `count` results of each device, device after device.
static PyObject *execution_take(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *client = NULL;
  mr_execution *execution = NULL;
  int count = 0;
  int device_count = 0;
  if (!PyArg_ParseTuple(arguments, "OO&ii", &client, as_execution, &execution, &count,
                        &device_count)) {
    return NULL;
  }
  size_t total = (size_t)Py_MAX(count, 0) * (size_t)device_count;
  mr_array **results = (mr_array **)PyMem_Calloc(total + 1, sizeof(mr_array *));
  if (!results) return PyErr_NoMemory();
  bool is_taken = succeeded(mr_execution_take_results(execution, count, results));
  PyObject *list = is_taken ? PyList_New(0) : NULL;
  for (size_t i = 0; is_taken && i < total; i++) {
    if (!list) {
      mr_array_destroy(results[i]);
      continue;
    }
    PyObject *array = wrap_array(results[i], client);
    if (array) ((array_object *)array)->may_be_pending = true;
    if (!append_new(list, array)) Py_CLEAR(list);
  }
  PyMem_Free((void *)results);
  return list;
}

PyMethodDef execution_functions[] = {
    {"execute_into", execute_into, METH_VARARGS},
    {"execute_per_device", execute_per_device, METH_VARARGS},
    {"execution_describe", execution_describe, METH_O},
    {"execution_take", execution_take, METH_VARARGS},
    {0},
};
