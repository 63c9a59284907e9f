#include "backends/pjrt/program.h"

#include "backends/pjrt/buffer.h"
#include "backends/pjrt/code.h"
#include "base/allocator.h"
#include "runtime/calls/invoke.h"

typedef struct loading {
  mr_client *client;
  mr_device *const *devices;
  int device_count;
  mr_pjrt_program program;
  mr_pjrt_program *loaded;
} loading;

static mr_status check_guarded(void *request) {
  const loading *work = request;
  mr_pjrt_code code;
  MR_TRY(mr_pjrt_code_unpack(work->program.arena, work->program.description->code, &code));
  MR_TRY(mr_pjrt_code_check(work->client, &code));
  return mr_check_targets(work->program.arena, code.calls.bridged);
}

mr_status mr_pjrt_check(mr_client *client, const mr_device_program *program) {
  if (mr_pjrt_state_of(client)->adopted_program == program) return MR_OK;
  loading work = {client, .program = {mr_arena_create(client->allocator), program}};
  if (!work.program.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(check_guarded, &work);
  mr_arena_destroy(work.program.arena);
  return status;
}

static mr_status load_guarded(void *request) {
  loading *work = request;
  mr_pjrt_state *state = mr_pjrt_state_of(work->client);
  mr_arena *arena = work->program.arena;
  mr_pjrt_program *program = mr_arena_copy(arena, &work->program, sizeof *program);
  work->loaded = program;
  // An adopter sets the executable itself, once nothing else can fail.
  if (state->adopted_program == program->description) return MR_OK;
  mr_pjrt_code code;
  MR_TRY(mr_pjrt_code_unpack(arena, program->description->code, &code));
  MR_TRY(mr_pjrt_register_calls(work->client, &code.calls));
  if (code.calls.bridged.count) {
    MR_TRY(mr_pjrt_issue_tickets(work->client, arena, code.calls.bridged, &program->tickets));
  }
  return mr_pjrt_code_load(work->client, arena, &code, work->devices, work->device_count,
                           &program->executable);
}

mr_status mr_pjrt_load(mr_client *client, const mr_device_program *program,
                       mr_device *const *devices, int device_count, void **out_loaded) {
  mr_arena *arena = mr_arena_create(client->allocator);
  if (!arena) return mr_status_out_of_memory();
  loading work = {client, devices, device_count, {arena, program, .is_portable = !device_count}};
  mr_status status = mr_guard(load_guarded, &work);
  if (status) {
    mr_arena_destroy(arena);
    return status;
  }
  *out_loaded = work.loaded;
  return MR_OK;
}

void mr_pjrt_unload(mr_client *client, void *loaded) {
  const mr_pjrt_program *program = loaded;
  if (program->executable) {
    MR_PJRT_RELEASE(mr_pjrt_state_of(client)->api, LoadedExecutable_Destroy,
                    .executable = program->executable);
  }
  mr_arena_destroy(program->arena);
}

// The lists that one call needs, in one allocation.
typedef struct call {
  const PJRT_Api *api;
  const mr_run *run;
  int argument_count;  // For one device.
  int result_count;
  int passed_count;  // The arguments, and any ticket.
  PJRT_Buffer **arguments;
  PJRT_Buffer **results;
  PJRT_Buffer ***argument_lists;
  PJRT_Buffer ***result_lists;
  PJRT_Event **events;
  int64_t *kept_arguments;
} call;

// Joins the events of a run's devices into one.
typedef struct ending {
  const PJRT_Api *api;
  const mr_allocator *allocator;
  mr_event *finished;
  atomic_int remaining;
  _Atomic(mr_status) error;
} ending;

static call *create_call(const mr_client *client, const mr_run *run) {
  const mr_pjrt_program *program = run->loaded;
  const mr_device_program *description = program->description;
  size_t devices = (size_t)run->device_count;
  size_t arguments = (size_t)description->argument_count + (program->tickets != NULL);
  size_t results = (size_t)description->result_aliases.count;
  size_t word_count = devices * (arguments + results + 3) + arguments;
  call *work = mr_allocate(client->allocator, sizeof *work + word_count * sizeof(int64_t));
  if (!work) return NULL;
  *work = (call){mr_pjrt_state_of(client)->api, run, description->argument_count, (int)results,
                 (int)arguments};
  work->kept_arguments = (int64_t *)(work + 1);
  work->arguments = (PJRT_Buffer **)(work->kept_arguments + arguments);
  work->results = work->arguments + devices * arguments;
  work->argument_lists = (PJRT_Buffer ***)(work->results + devices * results);
  work->result_lists = work->argument_lists + devices;
  work->events = (PJRT_Event **)(work->result_lists + devices);
  for (size_t d = 0; d < devices; d++) {
    work->argument_lists[d] = work->arguments + d * arguments;
    if (program->tickets) {
      work->argument_lists[d][arguments - 1] = program->tickets[run->devices[d]->local_id];
    }
    work->result_lists[d] = work->results + d * results;
  }
  return work;
}

static bool is_in_default_memory(const mr_buffer *buffer) {
  return buffer->memory == mr_device_default_memory(buffer->memory->device);
}

// The plugin's buffer for one of the run's arguments.
static PJRT_Buffer **place_of(const call *work, int index) {
  return &work->argument_lists[index / work->argument_count][index % work->argument_count];
}

// A program is compiled for default memories, so what lies in another is copied in and out.
static mr_status place_arguments(const call *work) {
  for (int i = 0; i < work->run->device_count * work->argument_count; i++) {
    const mr_buffer *argument = work->run->arguments[i];
    if (is_in_default_memory(argument)) {
      *place_of(work, i) = mr_pjrt_buffer_of(argument);
      continue;
    }
    MR_TRY(mr_pjrt_copy_to(mr_pjrt_buffer_of(argument),
                           mr_device_default_memory(argument->memory->device), place_of(work, i)));
  }
  return MR_OK;
}

static mr_status place_results(const call *work) {
  for (int i = 0; i < work->run->device_count * work->result_count; i++) {
    mr_buffer *result = work->run->results[i];
    PJRT_Buffer *placed = work->results[i];
    if (is_in_default_memory(result)) {
      work->results[i] = NULL;
    } else {
      MR_TRY(mr_pjrt_copy_to(work->results[i], result->memory, &placed));
    }
    result->handle = placed;
  }
  return MR_OK;
}

static void destroy_call(const mr_client *client, call *work) {
  for (int i = 0; i < work->run->device_count * work->argument_count; i++) {
    if (!*place_of(work, i) || is_in_default_memory(work->run->arguments[i])) continue;
    MR_PJRT_RELEASE(work->api, Buffer_Destroy, .buffer = *place_of(work, i));
  }
  for (int i = 0; i < work->run->device_count * work->result_count; i++) {
    if (work->results[i]) MR_PJRT_RELEASE(work->api, Buffer_Destroy, .buffer = work->results[i]);
  }
  for (int d = 0; d < work->run->device_count; d++) {
    if (work->events[d]) MR_PJRT_RELEASE(work->api, Event_Destroy, .event = work->events[d]);
  }
  mr_deallocate(client->allocator, work);
}

// Every argument is kept but those that the program aliases and that all devices may give up. So an
// adopted program, whose aliases are unknown, consumes nothing.
static size_t list_kept_arguments(const call *work, mr_indices aliases) {
  int64_t *is_donated = work->kept_arguments;
  for (int i = 0; i < aliases.count; i++) {
    int argument = aliases.items[i];
    if (argument < 0) continue;
    is_donated[argument] = true;
    for (int d = 0; d < work->run->device_count; d++) {
      is_donated[argument] &=
          mr_buffer_is_reusable(work->run->arguments[d * work->argument_count + argument]);
    }
  }
  size_t count = 0;
  for (int i = 0; i < work->argument_count; i++) {
    if (!is_donated[i]) work->kept_arguments[count++] = i;
  }
  return count;
}

static mr_status execute(const call *work) {
  const mr_run *run = work->run;
  const mr_pjrt_program *program = run->loaded;
  PJRT_ExecuteOptions options = {.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE,
                                 .launch_id = (int)(run->launch_id & INT32_MAX),
                                 .non_donatable_input_indices = work->kept_arguments,
                                 .num_non_donatable_input_indices = list_kept_arguments(
                                     work, program->description->result_aliases)};
  PJRT_LoadedExecutable_Execute_Args request = MR_PJRT_ARGUMENTS(
      LoadedExecutable_Execute, .executable = program->executable, .options = &options,
      .argument_lists = (PJRT_Buffer *const *const *)work->argument_lists,
      .num_devices = (size_t)run->device_count, .num_args = (size_t)work->passed_count,
      .output_lists = work->result_lists, .device_complete_events = work->events,
      .execute_device = program->is_portable ? run->devices[0]->handle : NULL);
  return MR_PJRT_CALL(work->api, LoadedExecutable_Execute, &request);
}

static void end_on_device(ending *end, mr_status status) {
  mr_status none = MR_OK;
  if (status && !atomic_compare_exchange_strong(&end->error, &none, status)) {
    mr_status_destroy(status);
  }
  if (--end->remaining) return;
  // Completing the event may let the client go, and its allocator with it.
  mr_event *finished = end->finished;
  status = end->error;
  mr_deallocate(end->allocator, end);
  mr_event_complete(finished, status);
  mr_event_release(finished);
}

static void on_device_ready(PJRT_Error *error, void *state) {
  ending *end = state;
  end_on_device(end, mr_pjrt_take_error(end->api, error));
}

static mr_status await_devices(const call *work) {
  mr_status first = MR_OK;
  for (int d = 0; d < work->run->device_count; d++) {
    mr_status status = mr_pjrt_take_event(work->api, work->events[d]);
    work->events[d] = NULL;
    if (first) {
      mr_status_destroy(status);
    } else {
      first = status;
    }
  }
  return first;
}

// Returns while the devices work, unless there is no memory to do that with.
static mr_status track_devices(const mr_client *client, const call *work, mr_event **out_finished) {
  ending *end = mr_allocate(client->allocator, sizeof *end);
  if (!end) return await_devices(work);
  *end = (ending){work->api, client->allocator, .remaining = work->run->device_count};
  mr_status status = mr_event_create(client->allocator, &end->finished);
  if (status) {
    mr_status_destroy(status);
    mr_deallocate(client->allocator, end);
    return await_devices(work);
  }
  *out_finished = mr_event_retain(end->finished);
  for (int d = 0; d < work->run->device_count; d++) {
    PJRT_Event_OnReady_Args request = MR_PJRT_ARGUMENTS(
        Event_OnReady, .event = work->events[d], .callback = on_device_ready, .user_arg = end);
    status = MR_PJRT_CALL(work->api, Event_OnReady, &request);
    if (!status) continue;
    mr_status_destroy(status);
    end_on_device(end, mr_pjrt_take_event(work->api, work->events[d]));
    work->events[d] = NULL;
  }
  return MR_OK;
}

mr_status mr_pjrt_run(mr_client *client, mr_run *run) {
  const mr_pjrt_program *program = run->loaded;
  if (run->host_transfer) {
    return mr_status_create(MR_UNIMPLEMENTED, "only the cpu back end takes a host_transfer");
  }
  call *work = create_call(client, run);
  if (!work) return mr_status_out_of_memory();
  mr_status status = place_arguments(work);
  if (!status) status = execute(work);
  if (!status) status = place_results(work);
  // A token carries no data for later work to wait for, so calls to the host end here.
  if (!status) {
    status = program->tickets ? await_devices(work) : track_devices(client, work, &run->finished);
  }
  destroy_call(client, work);
  return status;
}
