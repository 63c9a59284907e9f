#include "runtime/calls/ffi_api.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"
#include "base/macros.h"
#include "base/status.h"
#include "runtime/calls/registry.h"

typedef struct mr_ffi_future {
  sem_t is_done;
  mr_status error;
} mr_ffi_future;

static mr_status create_error(const mr_ffi_new_error *request) {
  bool is_known = request->code > MR_STATUS_OK && request->code <= MR_UNAUTHENTICATED;
  return mr_status_create(is_known ? (mr_status_code)request->code : MR_UNKNOWN, "%s",
                          request->message ? request->message : "");
}

static void describe_error(mr_ffi_error_details *request) {
  request->message = mr_status_message(request->error);
  if (request->header.size > offsetof(mr_ffi_error_details, code)) {
    request->code = (int)mr_status_get_code(request->error);
  }
}

static void destroy_error(mr_ffi_error_details *request) {
  mr_status_destroy(request->error);
}

static mr_status register_handler(const mr_ffi_registration *request) {
  char *name = strndup(request->name.data, request->name.size);
  char *platform = strndup(request->platform.data, request->platform.size);
  mr_custom_call target = {.size = sizeof target,
                           .name = name,
                           .platform = platform,
                           .function = request->stages[MR_FFI_EXECUTE],
                           .instantiate = request->stages[MR_FFI_INSTANTIATE],
                           .prepare = request->stages[MR_FFI_PREPARE],
                           .initialize = request->stages[MR_FFI_INITIALIZE],
                           .convention = MR_CALL_XLA_FFI};
  memcpy(&target.traits, (const char *)request + request->header.size - sizeof target.traits,
         sizeof target.traits);
  mr_status status =
      name && platform ? mr_register_custom_call(&target) : mr_status_out_of_memory();
  free(name);
  free(platform);
  return status;
}

static mr_status register_type(const mr_ffi_type_registration *request) {
  char *name = strndup(request->name.data, request->name.size);
  if (!name) return mr_status_out_of_memory();
  mr_status status = mr_register_ffi_type(name, request->type_id, request->info);
  free(name);
  return status;
}

static mr_status get_stream(mr_ffi_request *request) {
  (void)request;
  return mr_status_create(MR_UNIMPLEMENTED, "a CPU has no stream");
}

static mr_status get_user_data(mr_ffi_request *request) {
  (void)request;
  return mr_status_create(MR_NOT_FOUND, "meshrun passes no user data to handlers");
}

void mr_ffi_release_state(void *state) {
  mr_ffi_state *held = state;
  mr_release_function deleter = held->object ? mr_find_ffi_deleter(held->type_id) : NULL;
  if (deleter) deleter(held->object);
  *held = (mr_ffi_state){0};
}

static mr_status set_state(mr_ffi_state_access *request) {
  mr_ffi_state made = {*request->type_id, request->state};
  if ((unsigned)request->stage >= MR_FFI_EXECUTE ||
      request->context->states[request->stage].object) {
    mr_ffi_release_state(&made);
    return mr_status_create(MR_FAILED_PRECONDITION, "this stage cannot set a state");
  }
  request->context->states[request->stage] = made;
  return MR_OK;
}

static mr_status get_state(mr_ffi_state_access *request) {
  bool is_stage = (unsigned)request->stage < MR_FFI_EXECUTE;
  mr_ffi_state found = is_stage ? request->context->states[request->stage] : (mr_ffi_state){0};
  if (!found.object || found.type_id != *request->type_id) {
    return mr_status_create(MR_NOT_FOUND, "no stage has made a state of this type");
  }
  request->state = found.object;
  return MR_OK;
}

// The word before the memory says where its block starts.
static mr_status allocate(mr_ffi_request *request) {
  size_t size = request->allocation.size;
  size_t alignment = request->allocation.alignment;
  if (alignment < MR_BUFFER_ALIGNMENT) alignment = MR_BUFFER_ALIGNMENT;
  if (size > SIZE_MAX / 4 || alignment > SIZE_MAX / 4) return mr_status_out_of_memory();
  char *block = mr_allocate_buffer(request->context->allocator, size + alignment);
  if (!block) return mr_status_out_of_memory();
  char *data = block + alignment - (uintptr_t)block % alignment;
  ((char **)data)[-1] = block;
  request->allocation.data = data;
  return MR_OK;
}

static mr_status deallocate(mr_ffi_request *request) {
  char **data = (char **)request->freeing.data;
  if (data) mr_deallocate(request->context->allocator, data[-1]);
  return MR_OK;
}

// The pool runs only whole loops, and a handler may block until its tasks are done.
static mr_status schedule(mr_ffi_request *request) {
  request->task.function(request->task.state);
  return MR_OK;
}

static mr_status count_threads(mr_ffi_request *request) {
  *request->thread_count = 1;
  return MR_OK;
}

static mr_status create_future(mr_ffi_future_access *request) {
  request->future = calloc(1, sizeof *request->future);
  if (!request->future) return mr_status_out_of_memory();
  sem_init(&request->future->is_done, 0, 0);
  return MR_OK;
}

static mr_status complete_future(mr_ffi_future_access *request) {
  sem_post(&request->future->is_done);
  return MR_OK;
}

static mr_status fail_future(mr_ffi_future_access *request) {
  request->future->error = request->error;
  return complete_future(request);
}

mr_status mr_ffi_take_future(mr_ffi_future *future) {
  while (sem_wait(&future->is_done) != 0 && errno == EINTR) continue;
  mr_status error = future->error;
  sem_destroy(&future->is_done);
  free(future);
  return error;
}

static mr_status get_run_id(mr_ffi_request *request) {
  request->run_id = request->context->run_id;
  return MR_OK;
}

static mr_status get_device_ordinal(mr_ffi_request *request) {
  request->device_ordinal = request->context->device_ordinal;
  return MR_OK;
}

static mr_status find_extension(mr_ffi_request *request) {
  request->extension.found = NULL;
  return MR_OK;
}

static mr_status get_custom_options(mr_ffi_request *request) {
  static const mr_ffi_attributes none = {{sizeof none}};
  request->options = &none;
  return MR_OK;
}

const mr_ffi_api mr_ffi_functions = {
    .header = {sizeof(mr_ffi_api)},
    .version = {{sizeof(mr_ffi_version)}, MR_FFI_MAJOR_VERSION, MR_FFI_MINOR_VERSION},
    .create_error = create_error,
    .describe_error = describe_error,
    .destroy_error = destroy_error,
    .register_handler = register_handler,
    .get_stream = get_stream,
    .register_type = register_type,
    .get_user_data = get_user_data,
    .set_state = set_state,
    .get_state = get_state,
    .allocate = allocate,
    .free = deallocate,
    .schedule = schedule,
    .count_threads = count_threads,
    .create_future = create_future,
    .complete_future = complete_future,
    .fail_future = fail_future,
    .get_run_id = get_run_id,
    .get_device_ordinal = get_device_ordinal,
    .find_extension = find_extension,
    .get_custom_options = get_custom_options,
};
