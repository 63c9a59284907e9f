// Programs before they are compiled, and self-checking files.
#include "deferred.h"
#include "functions.h"
#include "handles.h"
#include "tables.h"

// The source is the program, or a path as bytes.
static PyObject *program_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
  Py_buffer source;
  int is_path = 0;
  mr_program_options options = {sizeof options};
  if (!PyArg_ParseTuple(arguments, "y*pzzz", &source, &is_path, &options.name, &options.entry,
                        &options.platform)) {
    return NULL;
  }
  mr_program *program = NULL;
  bool is_read =
      SUCCEEDED_WITHOUT_GIL(is_path ? mr_program_read_file(source.buf, &options, &program)
                                    : mr_program_read(source.buf, source.len, &options, &program));
  PyBuffer_Release(&source);
  return is_read ? wrap_program(program, NULL) : NULL;
}

static PyObject *program_signature(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_program *program = NULL;
  const mr_signature *signature = NULL;
  if (!as_program(handle, &program)) return NULL;
  if (!succeeded(mr_program_get_signature(program, &signature))) return NULL;
  return write_signature(signature);
}

static PyObject *program_cost(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_program *program = NULL;
  const mr_cost *cost = NULL;
  if (!as_program(handle, &program)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_program_get_cost(program, &cost))) return NULL;
  return write_record(cost_fields, cost);
}

static PyObject *program_print(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_program *program = NULL;
  int with_locations = 0;
  mr_blob text = {0};
  if (!PyArg_ParseTuple(arguments, "O&p", as_program, &program, &with_locations)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_program_print(program, with_locations, &text))) return NULL;
  return take_blob(&text);
}

static PyObject *program_save(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_program *program = NULL;
  int with_locations = 0;
  const char *path = NULL;
  if (!PyArg_ParseTuple(arguments, "O&py", as_program, &program, &with_locations, &path)) {
    return NULL;
  }
  return SUCCEEDED_WITHOUT_GIL(mr_program_save(program, with_locations, path)) ? none() : NULL;
}

static PyObject *program_run_passes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_program *program = NULL;
  const char *passes = NULL;
  mr_program *result = NULL;
  if (!PyArg_ParseTuple(arguments, "O&s", as_program, &program, &passes)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_program_run_passes(program, passes, &result))) return NULL;
  return wrap_program(result, NULL);
}

static PyObject *list_passes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  PyObject *passes = PyDict_New();
  for (int i = 0; passes && mr_pass_name(i); i++) {
    if (!set_new(passes, mr_pass_name(i), write_text(mr_pass_summary(i)))) Py_CLEAR(passes);
  }
  return passes;
}

typedef struct verdict_list {
  PyThreadState *thread;
  PyObject *verdicts;  // NULL after an error.
} verdict_list;

// It is called on the thread of check_file.
static void add_verdict(void *state, const char *name, mr_verdict verdict, const char *detail) {
  verdict_list *list = state;
  if (!list->verdicts) return;
  PyEval_RestoreThread(list->thread);
  PyObject *item = Py_BuildValue("(NiN)", write_text(name), verdict, write_text(detail));
  if (!append_new(list->verdicts, item)) Py_CLEAR(list->verdicts);
  list->thread = PyEval_SaveThread();
}

static PyObject *check_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_client *client = NULL;
  const char *path = NULL;
  double timeout = 0;
  if (!PyArg_ParseTuple(arguments, "O&yd", as_client, &client, &path, &timeout)) return NULL;
  verdict_list list = {.verdicts = PyList_New(0)};
  list.thread = PyEval_SaveThread();
  mr_status status = mr_check_file(client, path, NULL, timeout, add_verdict, &list);
  PyEval_RestoreThread(list.thread);
  run_deferred();
  if (!list.verdicts) {
    mr_status_destroy(status);
  } else if (!succeeded(status)) {
    Py_CLEAR(list.verdicts);
  }
  return list.verdicts;
}

PyMethodDef program_functions[] = {
    {"program_read", program_read, METH_VARARGS},
    {"program_signature", program_signature, METH_O},
    {"program_cost", program_cost, METH_O},
    {"program_print", program_print, METH_VARARGS},
    {"program_save", program_save, METH_VARARGS},
    {"program_run_passes", program_run_passes, METH_VARARGS},
    {"list_passes", list_passes, METH_NOARGS},
    {"check_file", check_file, METH_VARARGS},
    {0},
};
