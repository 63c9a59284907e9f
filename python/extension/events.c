// Events, streams and cancellations.
#include "functions.h"
#include "handles.h"
#include "interrupts.h"

static PyObject *event_create(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  mr_event *event = NULL;
  return succeeded(mr_event_create(NULL, &event)) ? wrap_event(event, NULL) : NULL;
}

static PyObject *event_complete(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_event *event = NULL;
  int code = 0;
  const char *message = NULL;
  if (!PyArg_ParseTuple(arguments, "O&is", as_event, &event, &code, &message)) return NULL;
  mr_event_complete(event, code ? mr_status_create(code, "%s", message) : MR_OK);
  return none();
}

static PyObject *event_wait(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_event *event = NULL;
  double seconds = 0;
  if (!PyArg_ParseTuple(arguments, "O&d", as_event, &event, &seconds)) return NULL;
  int is_ready = wait_for_event(event, seconds);
  return is_ready < 0 ? NULL : PyBool_FromLong(is_ready);
}

static PyObject *event_await(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_event *event = NULL;
  return as_event(handle, &event) && await_event(event) ? none() : NULL;
}

static PyObject *stream_create(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_client *client = NULL;
  mr_stream *stream = NULL;
  if (!as_client(handle, &client) || !succeeded(mr_stream_create(client, &stream))) return NULL;
  return wrap_stream(stream, NULL);
}

static PyObject *cancellation_create(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  mr_cancellation *cancellation = NULL;
  if (!succeeded(mr_cancellation_create(NULL, &cancellation))) return NULL;
  return wrap_cancellation(cancellation, NULL);
}

// None stands for all the asynchronous calls that have no cancellation of their own.
static PyObject *cancel(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_cancellation *cancellation = exit_cancellation;
  if (!as_optional_cancellation(handle, &cancellation)) return NULL;
  mr_cancellation_cancel(cancellation);
  return none();
}

PyMethodDef event_functions[] = {
    {"event_create", event_create, METH_NOARGS},
    {"event_complete", event_complete, METH_VARARGS},
    {"event_wait", event_wait, METH_VARARGS},
    {"event_await", event_await, METH_O},
    {"stream_create", stream_create, METH_O},
    {"cancellation_create", cancellation_create, METH_NOARGS},
    {"cancel", cancel, METH_O},
    {0},
};
