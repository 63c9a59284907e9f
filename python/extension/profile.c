// Profiles, activities and the profile server.
#include "functions.h"
#include "handles.h"
#include "records.h"

static const field option_fields[] = {
    FIELD(mr_profile_options, host_level, INT),
    FIELD(mr_profile_options, device_level, INT),
    FIELD(mr_profile_options, event_limit, SIZE),
    {0},
};

static const field event_fields[] = {
    FIELD(mr_profile_event, name, TEXT),   FIELD(mr_profile_event, place, TEXT),
    FIELD(mr_profile_event, track, TEXT),  FIELD(mr_profile_event, source, TEXT),
    FIELD(mr_profile_event, scope, TEXT),  FIELD(mr_profile_event, depth, INT),
    FIELD(mr_profile_event, start, INT64), FIELD(mr_profile_event, duration, INT64),
    FIELD(mr_profile_event, bytes, INT64), {0},
};

static const field line_fields[] = {
    FIELD(mr_profile_line, source, TEXT),    FIELD(mr_profile_line, count, INT64),
    FIELD(mr_profile_line, duration, INT64), FIELD(mr_profile_line, flops, REAL),
    FIELD(mr_profile_line, bytes, REAL),     {0},
};

// None of the fields points to anything, so nothing needs to be kept.
static int as_options(PyObject *record, void *out_options) {
  *(mr_profile_options *)out_options = (mr_profile_options){.size = sizeof(mr_profile_options)};
  return read_record(option_fields, record, NULL, out_options);
}

static PyObject *profile_start(PyObject *Py_UNUSED(module), PyObject *record) {
  mr_profile_options options;
  mr_profile *profile = NULL;
  if (!as_options(record, &options)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_start(&options, &profile))) return NULL;
  return wrap_profile(profile, NULL);
}

static PyObject *profile_stop(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_profile *profile = NULL;
  if (!as_profile(handle, &profile)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_profile_stop(profile)) ? none() : NULL;
}

static PyObject *write_event(const mr_profile *profile, int index) {
  mr_profile_event event = {.size = sizeof event};
  if (!succeeded(mr_profile_get_event(profile, index, &event))) return NULL;
  PyObject *record = write_record(event_fields, &event);
  if (record && !set_new(record, "category", write_text(mr_trace_category_name(event.category)))) {
    Py_CLEAR(record);
  }
  return record;
}

static PyObject *write_line(const mr_profile *profile, int index) {
  mr_profile_line line = {.size = sizeof line};
  return succeeded(mr_profile_get_line(profile, index, &line)) ? write_record(line_fields, &line)
                                                               : NULL;
}

static PyObject *write_warning(const mr_profile *profile, int index) {
  return write_text(mr_profile_warning(profile, index));
}

static int count_warnings(const mr_profile *profile) {
  int count = 0;
  while (mr_profile_warning(profile, count)) count++;
  return count;
}

static PyObject *list_all(PyObject *handle, int (*count)(const mr_profile *),
                          PyObject *(*write)(const mr_profile *, int)) {
  mr_profile *profile = NULL;
  PyObject *list = as_profile(handle, &profile) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < count(profile); i++) {
    if (!append_new(list, write(profile, i))) Py_CLEAR(list);
  }
  return list;
}

static PyObject *profile_events(PyObject *Py_UNUSED(module), PyObject *handle) {
  return list_all(handle, mr_profile_event_count, write_event);
}

static PyObject *profile_lines(PyObject *Py_UNUSED(module), PyObject *handle) {
  return list_all(handle, mr_profile_line_count, write_line);
}

static PyObject *profile_warnings(PyObject *Py_UNUSED(module), PyObject *handle) {
  return list_all(handle, count_warnings, write_warning);
}

static PyObject *profile_serialize(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_profile *profile = NULL;
  int format = 0;
  mr_blob bytes = {0};
  if (!PyArg_ParseTuple(arguments, "O&i", as_profile, &profile, &format)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_serialize(profile, format, &bytes))) return NULL;
  return take_blob(&bytes);
}

static PyObject *profile_check_path(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path = NULL;
  if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;
  return succeeded(mr_profile_check_path(path)) ? none() : NULL;
}

static PyObject *profile_save(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_profile *profile = NULL;
  const char *path = NULL;
  mr_blob file = {0};
  if (!PyArg_ParseTuple(arguments, "O&y", as_profile, &profile, &path)) return NULL;
  return SUCCEEDED_WITHOUT_GIL(mr_profile_save(profile, path, &file)) ? take_blob(&file) : NULL;
}

static PyObject *profile_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path = NULL;
  mr_profile *profile = NULL;
  if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_open(NULL, path, &profile))) return NULL;
  return wrap_profile(profile, NULL);
}

static PyObject *profile_gather(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_profile *profile = NULL;
  mr_client *client = NULL;
  mr_profile *merged = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O&", as_profile, &profile, as_client, &client)) return NULL;
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_gather(profile, client, &merged))) return NULL;
  return wrap_profile(merged, NULL);
}

static PyObject *profile_capture(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *address = NULL;
  mr_profile_options recording;
  mr_capture_options options = {.size = sizeof options, .profile = &recording};
  mr_profile *profile = NULL;
  if (!PyArg_ParseTuple(arguments, "sdzzO&", &address, &options.seconds, &options.token,
                        &options.certificate_file, as_options, &recording)) {
    return NULL;
  }
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_capture(address, &options, &profile))) return NULL;
  return wrap_profile(profile, NULL);
}

static PyObject *profile_server_start(PyObject *Py_UNUSED(module), PyObject *arguments) {
  mr_profile_server_options options = {.size = sizeof options};
  mr_profile_server *server = NULL;
  if (!PyArg_ParseTuple(arguments, "zzzz", &options.address, &options.token,
                        &options.certificate_file, &options.key_file)) {
    return NULL;
  }
  if (!SUCCEEDED_WITHOUT_GIL(mr_profile_server_start(&options, &server))) return NULL;
  PyObject *handle = wrap_profile_server(server, NULL);
  if (!handle) return NULL;
  return Py_BuildValue("(Nss)", handle, mr_profile_server_address(server),
                       mr_profile_server_token(server));
}

static PyObject *activity_begin(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  return PyLong_FromLongLong(mr_activity_begin("").start);
}

static PyObject *activity_end(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  long long start = 0;
  if (!PyArg_ParseTuple(arguments, "yL", &name, &start)) return NULL;
  mr_activity_end((mr_activity){name, start});
  return none();
}

static PyObject *executable_profile_path(PyObject *Py_UNUSED(module), PyObject *handle) {
  mr_executable *executable = NULL;
  mr_blob path = {0};
  if (!as_executable(handle, &executable)) return NULL;
  return succeeded(mr_executable_profile_path(executable, &path)) ? take_blob(&path) : NULL;
}

PyMethodDef profile_functions[] = {
    {"profile_start", profile_start, METH_O},
    {"profile_stop", profile_stop, METH_O},
    {"profile_events", profile_events, METH_O},
    {"profile_lines", profile_lines, METH_O},
    {"profile_warnings", profile_warnings, METH_O},
    {"profile_serialize", profile_serialize, METH_VARARGS},
    {"profile_check_path", profile_check_path, METH_VARARGS},
    {"profile_save", profile_save, METH_VARARGS},
    {"profile_open", profile_open, METH_VARARGS},
    {"profile_gather", profile_gather, METH_VARARGS},
    {"profile_capture", profile_capture, METH_VARARGS},
    {"profile_server_start", profile_server_start, METH_VARARGS},
    {"activity_begin", activity_begin, METH_NOARGS},
    {"activity_end", activity_end, METH_VARARGS},
    {"executable_profile_path", executable_profile_path, METH_O},
    {0},
};
