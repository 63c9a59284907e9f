#include "plugin/client.h"

#include <limits.h>

#include "plugin/devices.h"

static bool is_named(const PJRT_NamedValue *value, const char *name) {
  return value->name_size == strlen(name) && memcmp(value->name, name, value->name_size) == 0;
}

static mr_status read_option(const PJRT_NamedValue *value, mr_client_options *options) {
  int64_t number = value->type == PJRT_NamedValue_kInt64 ? value->int64_value : -1;
  bool is_count = number >= 0 && number <= INT_MAX;
  if (is_count && (is_named(value, "device_count") || is_named(value, "cpu_device_count"))) {
    options->device_count = (int)number;
  } else if (is_count && is_named(value, "thread_count")) {
    options->thread_count = (int)number;
  } else if (number >= 0 && is_named(value, "memory_limit")) {
    options->memory_limit = (size_t)number;
  } else {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "bad option '%.*s': meshrun takes the integers device_count, thread_count and memory_limit",
        (int)value->name_size, value->name);
  }
  return MR_OK;
}

static void destroy_client(void *client) {
  mr_client_destroy(client);
}

typedef struct creation {
  mr_arena *arena;
  PJRT_Client_Create_Args *call;
} creation;

static mr_status create_guarded(void *state) {
  const creation *c = state;
  mr_client_options options = {.size = sizeof options, .is_local = true};
  for (size_t i = 0; i < c->call->num_options; i++)
    MR_TRY(read_option(&c->call->create_options[i], &options));
  PJRT_Client *client = MR_NEW(c->arena, PJRT_Client);
  client->arena = c->arena;
  MR_TRY(mr_client_create(&options, &client->client));
  mr_arena_defer(c->arena, destroy_client, client->client);
  mr_plugin_describe_devices(client);
  c->call->client = client;
  return MR_OK;
}

static PJRT_Error *create(PJRT_Client_Create_Args *call) {
  creation c = {mr_arena_create(NULL), call};
  mr_status status = c.arena ? mr_guard(create_guarded, &c) : mr_status_out_of_memory();
  if (status) mr_arena_destroy(c.arena);
  return mr_plugin_error(status);
}

static PJRT_Error *destroy(PJRT_Client_Destroy_Args *call) {
  if (call->client) mr_arena_destroy(call->client->arena);
  return NULL;
}

static PJRT_Error *get_platform_name(PJRT_Client_PlatformName_Args *call) {
  return mr_plugin_give_text(MR_PLUGIN_PLATFORM, &call->platform_name, &call->platform_name_size);
}

static PJRT_Error *get_platform_version(PJRT_Client_PlatformVersion_Args *call) {
  const char *version = mr_client_platform_version(call->client->client);
  return mr_plugin_give_text(version, &call->platform_version, &call->platform_version_size);
}

static PJRT_Error *get_process_index(PJRT_Client_ProcessIndex_Args *call) {
  call->process_index = mr_client_process_index(call->client->client);
  return NULL;
}

static PJRT_Error *get_devices(PJRT_Client_Devices_Args *call) {
  call->devices = call->client->devices;
  call->num_devices = call->client->device_count;
  return NULL;
}

static PJRT_Error *get_addressable_devices(PJRT_Client_AddressableDevices_Args *call) {
  call->addressable_devices = call->client->devices;
  call->num_addressable_devices = call->client->device_count;
  return NULL;
}

static PJRT_Error *get_memories(PJRT_Client_AddressableMemories_Args *call) {
  call->addressable_memories = call->client->memories;
  call->num_addressable_memories = call->client->memory_count;
  return NULL;
}

// The devices are all local, and numbered from zero.
static PJRT_Error *find_device(const PJRT_Client *client, int id, PJRT_Device **out_device) {
  mr_device *device = NULL;
  MR_PLUGIN_TRY(mr_client_find_device(client->client, id, &device));
  *out_device = client->devices[id];
  return NULL;
}

static PJRT_Error *look_up_device(PJRT_Client_LookupDevice_Args *call) {
  return find_device(call->client, call->id, &call->device);
}

static PJRT_Error *look_up_local_device(PJRT_Client_LookupAddressableDevice_Args *call) {
  return find_device(call->client, call->local_hardware_id, &call->addressable_device);
}

static PJRT_Error *assign_devices(PJRT_Client_DefaultDeviceAssignment_Args *call) {
  size_t count = (size_t)call->num_replicas * (size_t)call->num_partitions;
  if (count > call->client->device_count || count > call->default_assignment_size) {
    return mr_plugin_error(mr_status_create(MR_INVALID_ARGUMENT,
                                            "%zu devices are needed, and the client has %zu", count,
                                            call->client->device_count));
  }
  for (size_t i = 0; i < count; i++) call->default_assignment[i] = (int)i;
  return NULL;
}

static PJRT_Error *ignore_process_info(PJRT_Client_UpdateGlobalProcessInfo_Args *call) {
  (void)call;  // There are no other processes to learn about.
  return NULL;
}

void mr_plugin_add_client(PJRT_Api *api) {
  api->PJRT_Client_Create = create;
  api->PJRT_Client_Destroy = destroy;
  api->PJRT_Client_PlatformName = get_platform_name;
  api->PJRT_Client_PlatformVersion = get_platform_version;
  api->PJRT_Client_ProcessIndex = get_process_index;
  api->PJRT_Client_Devices = get_devices;
  api->PJRT_Client_AddressableDevices = get_addressable_devices;
  api->PJRT_Client_AddressableMemories = get_memories;
  api->PJRT_Client_LookupDevice = look_up_device;
  api->PJRT_Client_LookupAddressableDevice = look_up_local_device;
  api->PJRT_Client_DefaultDeviceAssignment = assign_devices;
  api->PJRT_Client_UpdateGlobalProcessInfo = ignore_process_info;
}
