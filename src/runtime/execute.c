// The calls that make new arrays: they turn arrays into a launch, and its buffers into arrays.
#include <string.h>

#include "base/allocator.h"
#include "runtime/bind.h"
#include "runtime/run_plan.h"
#include "runtime/types.h"

struct mr_execution {
  const mr_allocator *allocator;
  uint64_t launch_id;
  mr_event *done;
  int device_count;
  int result_count;
  atomic_int taken_count;
  mr_event **device_events;
  mr_array *results[];  // The first device's, then the next one's.
};

// A call up to the point where it starts.
typedef struct call {
  mr_executable *called;
  mr_execute_options options;
  mr_array *const *arguments;
  int list_count;
  int argument_count;
  mr_event *done;
  mr_launch *launch;
} call;

static mr_status create_event(call *request) {
  const mr_execute_options *options = &request->options;
  mr_status status = mr_event_create(mr_arena_allocator(request->called->arena), &request->done);
  if (status) {
    if (options->release_context) options->release_context(options->context);
    return status;
  }
  request->done->context = options->context;
  request->done->release_context = options->release_context;
  return MR_OK;
}

static mr_status check_arguments(const call *request) {
  const mr_signature *signature = &request->called->image->signature;
  MR_TRY(mr_executable_check_loaded(request->called));
  MR_TRY(mr_check_argument_count(signature, request->argument_count));
  for (int i = 0; i < request->list_count * request->argument_count; i++) {
    if (request->arguments && request->arguments[i]) continue;
    return mr_name_argument(mr_status_create(MR_INVALID_ARGUMENT, "the array is NULL"), signature,
                            i % request->argument_count);
  }
  for (int i = 0; i < request->options.kept_argument_count; i++) {
    int kept = request->options.kept_arguments[i];
    if (kept >= 0 && kept < request->argument_count) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "there is no argument %d to keep", kept);
  }
  return MR_OK;
}

static mr_status specialize(const call *request, mr_executable **out_executable) {
  const mr_allocator *allocator = request->called->client->allocator;
  int count = request->argument_count;
  mr_array_type *types = mr_allocate(allocator, (size_t)count * sizeof *types);
  if (!types) return mr_status_out_of_memory();
  for (int i = 0; i < count; i++) types[i] = request->arguments[i]->type;
  mr_status status = mr_executable_specialize(request->called, types, count, out_executable);
  mr_deallocate(allocator, types);
  return status;
}

static mr_status create_launch(call *request) {
  MR_TRY(check_arguments(request));
  mr_executable *specialized = NULL;
  if (request->called->image->signature.is_symbolic) MR_TRY(specialize(request, &specialized));
  mr_device *device = request->options.device;
  if (!device && request->argument_count) device = mr_array_device(request->arguments[0]);
  mr_status status = mr_launch_create(request->called, specialized ? specialized : request->called,
                                      device, &request->options, request->done, &request->launch);
  mr_executable_destroy(specialized);
  return status;
}

static bool is_kept(const mr_execute_options *options, int argument) {
  for (int i = 0; i < options->kept_argument_count; i++) {
    if (options->kept_arguments[i] == argument) return true;
  }
  return options->keeps_all_arguments;
}

// Nothing can be refused any more, so the donated arguments are given up. Says whether the caller
// has run the launch itself.
static bool commit(call *request) {
  mr_launch *launch = request->launch;
  const mr_signature *signature = &launch->executable->image->signature;
  for (int i = 0; i < request->argument_count; i++) {
    if (signature->arguments[i]->alias < 0 || is_kept(&request->options, i)) continue;
    for (int list = 0; list < request->list_count; list++) {
      mr_array_discard(request->arguments[list * request->argument_count + i], MR_ARRAY_DONATED);
    }
  }
  bool is_synchronous = !launch->queue;
  request->launch = NULL;
  mr_launch_start(launch);
  return is_synchronous;
}

// Binds one device's arguments, and makes its results.
static mr_status bind_list(mr_launch *launch, int position, mr_array *const *arguments,
                           mr_array **out_results) {
  const mr_plan *plan = &launch->executable->image->plan;
  for (int i = 0; i < plan->arguments.count; i++) {
    const mr_device *device = mr_launch_device(launch, plan->arguments.items[i], position);
    int shard = (int)mr_max(mr_array_find_shard(arguments[i], device, position), 0);
    MR_TRY(mr_launch_bind_argument(launch, i, position, arguments[i], shard));
  }
  for (int i = 0; i < plan->results.count; i++) {
    mr_buffer *buffer = NULL;
    MR_TRY(mr_launch_make_result(launch, i, position, &buffer));
    MR_TRY(mr_array_wrap(buffer->type, &buffer, 1, &out_results[i]));
  }
  return MR_OK;
}

static void destroy_arrays(mr_array **arrays, int count) {
  for (int i = 0; i < count; i++) mr_array_destroy(arrays[i]);
}

static mr_status bind_arrays(mr_launch *launch, mr_array *const *arguments,
                             mr_array **out_results) {
  const mr_plan *plan = &launch->executable->image->plan;
  for (int i = 0; i < plan->arguments.count; i++) {
    MR_TRY(mr_launch_bind_array(launch, i, arguments[i]));
  }
  for (int i = 0; i < plan->results.count; i++) {
    MR_TRY(mr_launch_make_array(launch, i, &out_results[i]));
  }
  return MR_OK;
}

static mr_status check_one_replica(const mr_signature *signature) {
  if (signature->replica_count <= 1) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the program runs on %d devices as replicas, so call it with "
                          "mr_execute_per_device and a list of arguments for each",
                          signature->replica_count * signature->partition_count);
}

// The results are handed over only at the end, since `out_results` may be the list of arguments.
static mr_status execute(call *request, mr_array **out_results, int result_count) {
  MR_TRY(mr_check_result_count(&request->called->image->signature, result_count));
  MR_TRY(create_launch(request));
  MR_TRY(check_one_replica(&request->called->image->signature));

  const mr_allocator *allocator = request->called->client->allocator;
  mr_array *few[16] = {0};
  size_t list_size = (size_t)result_count * sizeof *few;
  mr_array **results =
      list_size <= sizeof few ? few : (mr_array **)mr_allocate(allocator, list_size);
  if (!results) return mr_status_out_of_memory();
  mr_status status = bind_arrays(request->launch, request->arguments, results);
  if (!status && commit(request)) status = mr_event_await(request->done);
  if (status) {
    destroy_arrays(results, result_count);
  } else if (result_count) {
    memcpy((void *)out_results, (void *)results, list_size);
  }
  if (results != few) mr_deallocate(allocator, (void *)results);
  return status;
}

mr_status mr_execute(mr_executable *executable, mr_array *const *arguments, int argument_count,
                     mr_array **out_results, int result_count, const mr_execute_options *options) {
  call request = {.called = executable,
                  .arguments = arguments,
                  .list_count = 1,
                  .argument_count = argument_count};
  MR_TRY(mr_read_sized(options, &request.options, sizeof request.options));
  MR_TRY(create_event(&request));
  mr_status status = execute(&request, out_results, result_count);
  mr_launch_destroy(request.launch);
  mr_event_release(request.done);
  return status;
}

static mr_status check_list_count(const mr_executable *executable, int list_count) {
  MR_TRY(mr_executable_check_loaded(executable));
  const mr_plan *plan = &executable->image->plan;
  if (plan->mesh_count > 1) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the program spans several meshes, so call it with mr_execute");
  }
  int expected = 0;
  for (int i = 0; i < plan->device_count; i++) {
    expected += mr_device_is_addressable(executable->devices[i]);
  }
  if (expected == 0) return mr_device_check_usable(executable->devices[0]);
  if (list_count == expected) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the program runs on %d devices here, but there are arguments for %d",
                          expected, list_count);
}

static mr_status create_execution(const call *request, mr_execution **out_execution) {
  const mr_launch *launch = request->launch;
  int result_count = launch->executable->image->plan.results.count;
  size_t array_count = (size_t)request->list_count * result_count;
  mr_execution *execution =
      mr_allocate(launch->client->allocator,
                  sizeof *execution + (array_count + request->list_count) * sizeof(void *));
  if (!execution) return mr_status_out_of_memory();
  execution->allocator = launch->client->allocator;
  execution->launch_id = launch->id;
  execution->done = mr_event_retain(request->done);
  execution->device_count = request->list_count;
  execution->result_count = result_count;
  execution->device_events = (mr_event **)(execution->results + array_count);
  *out_execution = execution;
  return MR_OK;
}

static mr_status bind_lists(const call *request, mr_execution *execution) {
  mr_launch *launch = request->launch;
  const mr_plan *plan = &launch->executable->image->plan;
  launch->device_events =
      (mr_event **)mr_allocate(execution->allocator, (size_t)plan->device_count * sizeof(void *));
  if (!launch->device_events) return mr_status_out_of_memory();
  mr_indices devices = plan->meshes[0].devices;
  for (int position = 0, list = 0; position < devices.count; position++) {
    int device = devices.items[position];
    if (!mr_device_is_addressable(launch->devices[device])) continue;
    MR_TRY(mr_event_create(execution->allocator, &execution->device_events[list]));
    launch->device_events[device] = mr_event_retain(execution->device_events[list]);
    mr_array *const *arguments =
        request->arguments ? request->arguments + (size_t)list * request->argument_count : NULL;
    MR_TRY_IN(bind_list(launch, position, arguments,
                        execution->results + (size_t)list * execution->result_count),
              "for device %d", launch->devices[device]->id);
    list++;
  }
  return MR_OK;
}

mr_status mr_execute_per_device(mr_executable *executable, mr_array *const *arguments,
                                int device_count, int argument_count,
                                const mr_execute_options *options, mr_execution **out_execution) {
  call request = {.called = executable,
                  .arguments = arguments,
                  .list_count = device_count,
                  .argument_count = argument_count};
  MR_TRY(mr_read_sized(options, &request.options, sizeof request.options));
  MR_TRY(create_event(&request));
  mr_execution *execution = NULL;
  mr_status status = check_list_count(executable, device_count);
  if (!status) status = create_launch(&request);
  if (!status) status = create_execution(&request, &execution);
  if (!status) status = bind_lists(&request, execution);
  if (status) {
    mr_execution_destroy(execution);
    mr_launch_destroy(request.launch);
  } else {
    if (commit(&request)) mr_status_destroy(mr_event_await(request.done));
    *out_execution = execution;
  }
  mr_event_release(request.done);
  return status;
}

void mr_execution_destroy(mr_execution *execution) {
  if (!execution) return;
  destroy_arrays(execution->results, execution->device_count * execution->result_count);
  for (int i = 0; i < execution->device_count; i++) mr_event_release(execution->device_events[i]);
  mr_event_release(execution->done);
  mr_deallocate(execution->allocator, execution);
}

mr_status mr_execution_take_results(mr_execution *execution, int count, mr_array **out_results) {
  int first = execution->taken_count;
  do {
    if (count < 0 || count > execution->result_count - first) {
      return mr_status_create(MR_FAILED_PRECONDITION,
                              "cannot take %d results: %d of the %d are left", count,
                              execution->result_count - first, execution->result_count);
    }
  } while (!atomic_compare_exchange_weak(&execution->taken_count, &first, first + count));

  for (int device = 0; device < execution->device_count; device++) {
    mr_array **results = execution->results + (size_t)device * execution->result_count + first;
    for (int i = 0; i < count; i++) {
      *out_results++ = results[i];
      results[i] = NULL;
    }
  }
  return MR_OK;
}

mr_event *mr_execution_event(const mr_execution *execution) {
  return execution->done;
}

mr_event *mr_execution_device_event(const mr_execution *execution, int index) {
  return index >= 0 && index < execution->device_count ? execution->device_events[index] : NULL;
}

uint64_t mr_execution_launch_id(const mr_execution *execution) {
  return execution->launch_id;
}
