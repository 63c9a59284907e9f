#include "plugin/devices.h"

void mr_plugin_describe_devices(PJRT_Client *client) {
  mr_arena *arena = client->arena;
  int count = mr_client_device_count(client->client);
  int memories_each = mr_device_memory_count(mr_client_device(client->client, 0));
  client->devices = MR_NEW_ARRAY(arena, PJRT_Device *, count);
  client->memories = MR_NEW_ARRAY(arena, PJRT_Memory *, (int64_t)count * memories_each);
  for (int id = 0; id < count; id++) {
    PJRT_Device *device = MR_NEW(arena, PJRT_Device);
    *device = (PJRT_Device){mr_client_device(client->client, id), client,
                            client->memories + client->memory_count, (size_t)memories_each,
                            mr_arena_format(arena, "MeshrunDevice(id=%d)", id)};
    client->devices[client->device_count++] = device;
    for (int kind = 0; kind < memories_each; kind++) {
      PJRT_Memory *memory = MR_NEW(arena, PJRT_Memory);
      *memory = (PJRT_Memory){mr_device_memory(device->device, kind), device, kind};
      memory->text = mr_arena_format(arena, "MeshrunMemory(device=%d, kind=%s)", id,
                                     mr_memory_kind(memory->memory));
      client->memories[client->memory_count++] = memory;
    }
  }
}

PJRT_Memory *mr_plugin_memory_for(const PJRT_Client *client, const mr_memory *memory) {
  PJRT_Memory **candidate = client->devices[mr_device_id(mr_memory_device(memory))]->memories;
  while ((*candidate)->memory != memory) candidate++;
  return *candidate;
}

static const PJRT_Device *described(const PJRT_DeviceDescription *description) {
  return (const PJRT_Device *)description;
}

static PJRT_Error *get_description(PJRT_Device_GetDescription_Args *call) {
  call->device_description = (PJRT_DeviceDescription *)call->device;
  return NULL;
}

static PJRT_Error *get_id(PJRT_DeviceDescription_Id_Args *call) {
  call->id = mr_device_id(described(call->device_description)->device);
  return NULL;
}

static PJRT_Error *get_process_index(PJRT_DeviceDescription_ProcessIndex_Args *call) {
  call->process_index = mr_device_process_index(described(call->device_description)->device);
  return NULL;
}

static PJRT_Error *get_attributes(PJRT_DeviceDescription_Attributes_Args *call) {
  call->attributes = NULL;
  call->num_attributes = 0;
  return NULL;
}

static PJRT_Error *get_kind(PJRT_DeviceDescription_Kind_Args *call) {
  const char *kind = mr_device_kind(described(call->device_description)->device);
  return mr_plugin_give_text(kind, &call->device_kind, &call->device_kind_size);
}

static PJRT_Error *get_debug_text(PJRT_DeviceDescription_DebugString_Args *call) {
  return mr_plugin_give_text(described(call->device_description)->text, &call->debug_string,
                             &call->debug_string_size);
}

static PJRT_Error *get_text(PJRT_DeviceDescription_ToString_Args *call) {
  return mr_plugin_give_text(described(call->device_description)->text, &call->to_string,
                             &call->to_string_size);
}

static PJRT_Error *is_addressable(PJRT_Device_IsAddressable_Args *call) {
  call->is_addressable = mr_device_is_addressable(call->device->device);
  return NULL;
}

static PJRT_Error *get_hardware_id(PJRT_Device_LocalHardwareId_Args *call) {
  call->local_hardware_id = mr_device_local_id(call->device->device);
  return NULL;
}

static PJRT_Error *get_memories(PJRT_Device_AddressableMemories_Args *call) {
  call->memories = call->device->memories;
  call->num_memories = call->device->memory_count;
  return NULL;
}

static PJRT_Error *get_default_memory(PJRT_Device_DefaultMemory_Args *call) {
  call->memory = call->device->memories[0];
  return NULL;
}

static void give_figure(int64_t figure, int64_t *out_figure, bool *out_is_set) {
  *out_figure = figure;
  *out_is_set = figure != MR_ABSENT;
}

static PJRT_Error *get_statistics(PJRT_Device_MemoryStats_Args *call) {
  mr_allocator_statistics figures = {.size = sizeof figures};
  MR_PLUGIN_TRY(mr_memory_get_statistics(call->device->memories[0]->memory, &figures));
  call->bytes_in_use = figures.bytes_in_use;
#define GIVE(ours, theirs) give_figure(figures.ours, &call->theirs, &call->theirs##_is_set)
  GIVE(peak_bytes_in_use, peak_bytes_in_use);
  GIVE(allocation_count, num_allocs);
  GIVE(largest_allocation, largest_alloc_size);
  GIVE(bytes_limit, bytes_limit);
  GIVE(bytes_reserved, bytes_reserved);
  GIVE(peak_bytes_reserved, peak_bytes_reserved);
  GIVE(bytes_reservable_limit, bytes_reservable_limit);
  GIVE(largest_free_block, largest_free_block_bytes);
  GIVE(pool_bytes, pool_bytes);
  GIVE(peak_pool_bytes, peak_pool_bytes);
  return NULL;
}

static PJRT_Error *get_memory_id(PJRT_Memory_Id_Args *call) {
  call->id = mr_memory_id(call->memory->memory);
  return NULL;
}

static PJRT_Error *get_memory_kind(PJRT_Memory_Kind_Args *call) {
  return mr_plugin_give_text(mr_memory_kind(call->memory->memory), &call->kind, &call->kind_size);
}

static PJRT_Error *get_memory_kind_id(PJRT_Memory_Kind_Id_Args *call) {
  call->kind_id = call->memory->kind_id;
  return NULL;
}

static PJRT_Error *get_memory_debug_text(PJRT_Memory_DebugString_Args *call) {
  return mr_plugin_give_text(call->memory->text, &call->debug_string, &call->debug_string_size);
}

static PJRT_Error *get_memory_text(PJRT_Memory_ToString_Args *call) {
  return mr_plugin_give_text(call->memory->text, &call->to_string, &call->to_string_size);
}

static PJRT_Error *get_memory_devices(PJRT_Memory_AddressableByDevices_Args *call) {
  call->devices = &call->memory->device;
  call->num_devices = 1;
  return NULL;
}

void mr_plugin_add_devices(PJRT_Api *api) {
  api->PJRT_Device_GetDescription = get_description;
  api->PJRT_DeviceDescription_Id = get_id;
  api->PJRT_DeviceDescription_ProcessIndex = get_process_index;
  api->PJRT_DeviceDescription_Attributes = get_attributes;
  api->PJRT_DeviceDescription_Kind = get_kind;
  api->PJRT_DeviceDescription_DebugString = get_debug_text;
  api->PJRT_DeviceDescription_ToString = get_text;
  api->PJRT_Device_IsAddressable = is_addressable;
  api->PJRT_Device_LocalHardwareId = get_hardware_id;
  api->PJRT_Device_AddressableMemories = get_memories;
  api->PJRT_Device_DefaultMemory = get_default_memory;
  api->PJRT_Device_MemoryStats = get_statistics;
  api->PJRT_Memory_Id = get_memory_id;
  api->PJRT_Memory_Kind = get_memory_kind;
  api->PJRT_Memory_Kind_Id = get_memory_kind_id;
  api->PJRT_Memory_DebugString = get_memory_debug_text;
  api->PJRT_Memory_ToString = get_memory_text;
  api->PJRT_Memory_AddressableByDevices = get_memory_devices;
}
