#include "running.h"

#include <string.h>

#include "deferred.h"
#include "handles.h"
#include "interrupts.h"

const field execute_option_fields[] = {
    FIELD(mr_execute_options, device, HANDLE, .convert = as_device),
    FIELD(mr_execute_options, stream, HANDLE, .convert = as_stream),
    FIELD(mr_execute_options, after, HANDLE, .convert = as_event),
    FIELD(mr_execute_options, cancellation, HANDLE, .convert = as_cancellation),
    LIST_FIELD(mr_execute_options, kept_arguments, INT, kept_argument_count),
    FIELD(mr_execute_options, keeps_all_arguments, BOOL),
    FIELD(mr_execute_options, launch_id, INT64),
    FIELD(mr_execute_options, timeout_seconds, REAL),
    FIELD(mr_execute_options, label, TEXT),
    {0},
};

typedef struct run {
  mr_executable *executable;
  const mr_signature *signature;
  mr_array *const *arguments;
  mr_array **results;
  mr_execute_options *options;
  bool overwrites_results;
} run;

static mr_status execute(const run *call) {
  PyThreadState *thread = PyEval_SaveThread();
  int argument_count = call->signature->argument_count;
  int result_count = call->signature->result_count;
  mr_status status = call->overwrites_results
                         ? mr_execute_into(call->executable, call->arguments, argument_count,
                                           call->results, result_count, call->options)
                         : mr_execute(call->executable, call->arguments, argument_count,
                                      call->results, result_count, call->options);
  PyEval_RestoreThread(thread);
  return status;
}

bool prepare_asynchronous_call(const mr_executable *executable, mr_execute_options *options) {
  PyObject *stack = PyObject_CallNoArgs(hooks.capture_stack);
  options->context = stack ? create_hold(stack) : NULL;
  Py_XDECREF(stack);
  if (!options->context) return false;
  options->release_context = release_hold;
  // Other ranks may still need this one's part of a call when it exits.
  const mr_client *client = mr_executable_client(executable);
  bool may_be_joint =
      client && mr_client_cluster(client) && mr_executable_device_count(executable) > 1;
  if (!options->cancellation && !may_be_joint) options->cancellation = exit_cancellation;
  return true;
}

static bool donates(const mr_signature *signature) {
  for (int i = 0; i < signature->argument_count; i++) {
    if (signature->arguments[i]->alias >= 0) return true;
  }
  return false;
}

static mr_status execute_until_interrupt(const run *call, bool *out_was_interrupted) {
  mr_cancellation *own = NULL;
  if (!call->options->cancellation) {
    mr_status status = mr_cancellation_create(NULL, &own);
    if (status) return status;
    call->options->cancellation = own;
  }
  begin_cancelling_on_interrupt(call->options->cancellation);
  mr_status status = execute(call);
  *out_was_interrupted = end_cancelling_on_interrupt();
  if (own) call->options->cancellation = NULL;
  mr_cancellation_destroy(own);
  return status;
}

static bool calls_out(const mr_executable *executable) {
  const char *text = mr_executable_text(executable);
  return !text || strstr(text, "mr_user_") || strstr(text, "custom_call");
}

// A program's own handler may choose to go on, and the call then starts again. One that cannot be
// repeated is not interrupted for such a handler.
static bool run_interruptibly(const run *call) {
  bool is_repeatable = !call->options->cancellation && !donates(call->signature);
  if (!is_repeatable && !has_default_interrupt_handler()) return succeeded(execute(call));
  while (PyErr_CheckSignals() == 0) {
    bool was_interrupted = false;
    mr_status status = execute_until_interrupt(call, &was_interrupted);
    if (!status || !was_interrupted) return succeeded(status);
    is_repeatable &= !calls_out(call->executable);
    if (!is_repeatable && PyErr_CheckSignals() == 0) return succeeded(status);
    mr_status_destroy(status);
    if (PyErr_Occurred()) break;
  }
  return false;
}

static bool run_to_the_end(const run *call) {
  return can_cancel_on_interrupt() ? run_interruptibly(call) : succeeded(execute(call));
}

bool run_executable(mr_executable *executable, mr_array *const *arguments, mr_array **out_results,
                    mr_execute_options *options, bool is_asynchronous) {
  run call = {executable, mr_executable_signature(executable), arguments, out_results, options};
  if (!is_asynchronous) return run_to_the_end(&call);
  return prepare_asynchronous_call(executable, options) && succeeded(execute(&call));
}

bool run_executable_into(mr_executable *executable, mr_array *const *arguments, mr_array **results,
                         mr_execute_options *options) {
  const mr_signature *signature = mr_executable_signature(executable);
  return run_to_the_end(&(run){executable, signature, arguments, results, options, true});
}
