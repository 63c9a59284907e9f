// Handing out a plugin's objects, and adopting its clients and buffers.
#include "backends/pjrt/handles.h"

#include "backends/pjrt/backend.h"
#include "backends/pjrt/buffer.h"
#include "backends/pjrt/program.h"
#include "compiler/driver.h"
#include "meshrun/pjrt.h"
#include "runtime/array.h"
#include "runtime/executable.h"
#include "runtime/types.h"

mr_status mr_pjrt_check_client(const mr_client *client) {
  if (client->backend->run != mr_pjrt_run) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the %s back end has no PJRT objects",
                            client->backend->name);
  }
  return client->is_compile_only ? mr_device_check_usable(client->devices.items[0]) : MR_OK;
}

mr_status mr_pjrt_get_client(const mr_client *client, const PJRT_Api **out_api,
                             PJRT_Client **out_client) {
  MR_TRY(mr_pjrt_check_client(client));
  *out_api = mr_pjrt_state_of(client)->api;
  *out_client = mr_pjrt_state_of(client)->client;
  return MR_OK;
}

mr_status mr_pjrt_get_device(const mr_device *device, PJRT_Device **out_device) {
  MR_TRY(mr_pjrt_check_client(device->client));
  MR_TRY(mr_device_check_usable(device));
  *out_device = device->handle;
  return MR_OK;
}

mr_status mr_pjrt_get_executable(const mr_executable *executable,
                                 PJRT_LoadedExecutable **out_executable) {
  MR_TRY(mr_executable_check_loaded(executable));
  MR_TRY(mr_pjrt_check_client(executable->client));
  const mr_plan *plan = &executable->image->plan;
  if (plan->mesh_count != 1 || plan->program_count != 1 || !executable->loaded[0]) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable is not one program of the plugin: it is a pipeline, "
                            "has symbolic shapes, or runs in other processes");
  }
  *out_executable = ((const mr_pjrt_program *)executable->loaded[0])->executable;
  return MR_OK;
}

mr_status mr_pjrt_get_buffer(mr_array *array, int shard, PJRT_Buffer **out_buffer) {
  MR_TRY(mr_pjrt_check_client(array->client));
  if (shard < 0 || shard >= array->shard_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array has %d shards here, and no shard %d",
                            array->shard_count, shard);
  }
  mr_buffer *buffer = NULL;
  MR_TRY(mr_array_get_buffer(array, shard, &buffer));
  mr_status status = mr_buffer_await(buffer);
  if (!status) *out_buffer = mr_pjrt_buffer_of(buffer);
  mr_buffer_release(buffer);
  return status;
}

typedef struct offer {
  const PJRT_Api *api;
  PJRT_Client *client;
  mr_release_function release;
  void *release_state;
  struct offer *kept;  // A copy in the client's arena.
} offer;

static void release_offer(void *resource) {
  const offer *kept = resource;
  if (kept->release) kept->release(kept->release_state);
}

// Here `argument` is no text, but the offer.
static mr_status open_adopted(mr_client *client, const char *argument,
                              const mr_client_options *options) {
  offer *given = (offer *)(void *)argument;
  client->backend = &mr_pjrt_backend;
  given->kept = MR_NEW(client->arena, offer);
  mr_arena_defer(client->arena, release_offer, given->kept);
  return mr_pjrt_open_adopted(client, given->api, given->client, options);
}

mr_status mr_pjrt_adopt_client(const PJRT_Api *api, PJRT_Client *pjrt_client,
                               mr_release_function release, void *release_state,
                               const mr_client_options *options, mr_client **out_client) {
  static const mr_backend_vtable adopter = {.name = "pjrt", .open = open_adopted};
  if (!api || !pjrt_client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the PJRT client and its table must not be NULL");
  }
  mr_client_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  whole.topology = NULL;
  offer given = {api, pjrt_client, release, release_state};
  MR_TRY(mr_client_open(&adopter, mr_client_compiler_for(&mr_pjrt_compiler), (const char *)&given,
                        &whole, out_client));
  *given.kept = given;
  return MR_OK;
}

static mr_status find_memory(const mr_client *client, PJRT_Buffer *buffer, mr_memory **out_memory) {
  PJRT_Buffer_Memory_Args found = MR_PJRT_ARGUMENTS(Buffer_Memory, .buffer = buffer);
  MR_TRY(MR_PJRT_CALL(mr_pjrt_state_of(client)->api, Buffer_Memory, &found));
  for (int d = 0; d < client->addressable_devices.count; d++) {
    const mr_device *device = client->addressable_devices.items[d];
    for (int i = 0; i < device->memories.count; i++) {
      *out_memory = device->memories.items[i];
      if ((*out_memory)->handle == found.memory) return MR_OK;
    }
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "the buffer is on none of the client's devices");
}

static mr_status find_type(const PJRT_Api *api, PJRT_Buffer *buffer, mr_array_type *out_type) {
  PJRT_Buffer_IsDeleted_Args state = MR_PJRT_ARGUMENTS(Buffer_IsDeleted, .buffer = buffer);
  PJRT_Buffer_ElementType_Args element = MR_PJRT_ARGUMENTS(Buffer_ElementType, .buffer = buffer);
  PJRT_Buffer_Dimensions_Args shape = MR_PJRT_ARGUMENTS(Buffer_Dimensions, .buffer = buffer);
  MR_TRY(MR_PJRT_CALL(api, Buffer_IsDeleted, &state));
  if (state.is_deleted) {
    return mr_status_create(MR_FAILED_PRECONDITION, "the buffer has been deleted or donated");
  }
  MR_TRY(MR_PJRT_CALL(api, Buffer_ElementType, &element));
  MR_TRY(MR_PJRT_CALL(api, Buffer_Dimensions, &shape));
  *out_type = (mr_array_type){mr_pjrt_element_for(element.type), (int)shape.num_dims, shape.dims};
  return mr_array_type_check(*out_type);
}

mr_status mr_pjrt_adopt_buffer(mr_client *client, PJRT_Buffer *buffer, mr_array **out_array) {
  MR_TRY(mr_pjrt_check_client(client));
  if (!buffer) return mr_status_create(MR_INVALID_ARGUMENT, "the buffer must not be NULL");
  mr_array_type type;
  mr_memory *memory = NULL;
  mr_buffer *holder = NULL;
  MR_TRY(find_type(mr_pjrt_state_of(client)->api, buffer, &type));
  MR_TRY(find_memory(client, buffer, &memory));
  MR_TRY(mr_buffer_create(memory, type, &holder));
  mr_status status = mr_array_wrap(type, &holder, 1, out_array);
  if (!status) holder->handle = buffer;
  mr_buffer_release(holder);
  return status;
}
