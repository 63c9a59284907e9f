#include "plugin/execute.h"

#include <stdlib.h>

#include "plugin/buffers.h"
#include "plugin/events.h"
#include "plugin/host_transfers.h"

typedef struct launch {
  PJRT_LoadedExecutable_Execute_Args *call;
  const PJRT_Executable *executable;
  size_t result_count;  // On each device.
  mr_array **arguments;
  mr_array **results;
  int *kept;
} launch;

static mr_array *given_argument(const launch *l, size_t index) {
  size_t count = l->call->num_args;
  return l->call->argument_lists[index / count][index % count]->array;
}

static mr_status swap_in_token(const launch *l, size_t index) {
  const mr_signature *signature = mr_executable_signature(l->executable->executable);
  int position = (int)(index % l->call->num_args);
  mr_array *given = l->arguments[index];
  if (position >= signature->argument_count) return MR_OK;
  if (signature->arguments[position]->type.element != MR_TOKEN) return MR_OK;
  return mr_array_create(mr_array_memory(given), (mr_array_type){MR_TOKEN}, &l->arguments[index]);
}

// Takes `array`, even if it fails.
static mr_status give_result(const launch *l, mr_array *array, PJRT_Buffer **out_buffer) {
  if (mr_array_get_type(array).element == MR_TOKEN) {
    mr_array *token = array;
    mr_status status = mr_array_create(mr_array_memory(token), MR_PLUGIN_TOKEN_TYPE, &array);
    mr_array_destroy(token);
    MR_TRY(status);
  }
  return mr_plugin_wrap_array(l->executable->client, array, out_buffer);
}

static mr_status run(const launch *l, const mr_execute_options *options) {
  mr_executable *executable = l->executable->executable;
  int argument_count = (int)l->call->num_args;
  if (mr_executable_device_count(executable) == 1 && l->call->num_devices == 1) {
    return mr_execute(executable, l->arguments, argument_count, l->results, (int)l->result_count,
                      options);
  }
  mr_execution *execution = NULL;
  MR_TRY(mr_execute_per_device(executable, l->arguments, (int)l->call->num_devices, argument_count,
                               options, &execution));
  mr_status status = mr_event_await(mr_execution_event(execution));
  if (!status) status = mr_execution_take_results(execution, (int)l->result_count, l->results);
  mr_execution_destroy(execution);
  return status;
}

// Gives the caller all the results, or none.
static mr_status hand_over(const launch *l) {
  PJRT_Buffer **const *lists = l->call->output_lists;
  size_t total = l->call->num_devices * l->result_count;
  mr_status status = MR_OK;
  size_t wrapped = 0;
  for (; wrapped < total && !status; wrapped += !status) {
    status = give_result(l, l->results[wrapped],
                         &lists[wrapped / l->result_count][wrapped % l->result_count]);
  }
  for (size_t i = 0; status && i < total; i++) {
    if (i < wrapped) mr_plugin_destroy_buffer(lists[i / l->result_count][i % l->result_count]);
    if (i > wrapped) mr_array_destroy(l->results[i]);
  }
  return status;
}

static mr_status launch_on_devices(const launch *l) {
  const PJRT_LoadedExecutable_Execute_Args *call = l->call;
  for (size_t i = 0; i < call->num_devices * call->num_args; i++) MR_TRY(swap_in_token(l, i));
  for (size_t i = 0; i < call->options->num_non_donatable_input_indices; i++) {
    l->kept[i] = (int)call->options->non_donatable_input_indices[i];
  }
  mr_execute_options options = {
      .size = sizeof options,
      .host_transfer = mr_plugin_transfer,
      .host_transfer_state = l->call,
      .kept_arguments = l->kept,
      .kept_argument_count = (int)call->options->num_non_donatable_input_indices};
  if (call->execute_device && !l->executable->device_count)
    options.device = call->execute_device->device;
  MR_TRY(run(l, &options));
  MR_TRY(hand_over(l));
  for (size_t i = 0; call->device_complete_events && i < call->num_devices; i++) {
    call->device_complete_events[i] = mr_plugin_event(MR_OK);
  }
  return MR_OK;
}

static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *call) {
  const PJRT_Executable *executable = (const PJRT_Executable *)call->executable;
  if (executable->is_deleted)
    return mr_plugin_error(mr_status_create(MR_FAILED_PRECONDITION, "the executable was deleted"));
  launch l = {call, executable,
              (size_t)mr_executable_signature(executable->executable)->result_count};
  size_t array_count = call->num_devices * (call->num_args + l.result_count);
  l.arguments = malloc(array_count * sizeof(mr_array *) +
                       (call->options->num_non_donatable_input_indices + 1) * sizeof(int));
  if (!l.arguments) return mr_plugin_error(mr_status_out_of_memory());
  l.results = l.arguments + call->num_devices * call->num_args;
  l.kept = (int *)(l.arguments + array_count);
  size_t argument_count = call->num_devices * call->num_args;
  for (size_t i = 0; i < argument_count; i++) l.arguments[i] = given_argument(&l, i);
  mr_status status = launch_on_devices(&l);
  for (size_t i = 0; i < argument_count; i++) {
    if (l.arguments[i] != given_argument(&l, i)) mr_array_destroy(l.arguments[i]);
  }
  free(l.arguments);
  return mr_plugin_error(status);
}

// A context carries user data for custom calls, which the plugin drops, so all can be one.
static PJRT_Error *create_context(PJRT_ExecuteContext_Create_Args *call) {
  static max_align_t context;
  call->context = (PJRT_ExecuteContext *)&context;
  return NULL;
}

static PJRT_Error *destroy_context(PJRT_ExecuteContext_Destroy_Args *call) {
  (void)call;
  return NULL;
}

void mr_plugin_add_execute(PJRT_Api *api) {
  api->PJRT_LoadedExecutable_Execute = execute;
  api->PJRT_ExecuteContext_Create = create_context;
  api->PJRT_ExecuteContext_Destroy = destroy_context;
}
