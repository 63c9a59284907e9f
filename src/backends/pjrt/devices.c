#include "backends/pjrt/devices.h"

#include <string.h>

static mr_status describe(mr_client *client, PJRT_DeviceDescription *description,
                          mr_device *out_device) {
  const PJRT_Api *api = mr_pjrt_state_of(client)->api;
  PJRT_DeviceDescription_Id_Args id =
      MR_PJRT_ARGUMENTS(DeviceDescription_Id, .device_description = description);
  PJRT_DeviceDescription_ProcessIndex_Args process =
      MR_PJRT_ARGUMENTS(DeviceDescription_ProcessIndex, .device_description = description);
  PJRT_DeviceDescription_Kind_Args kind =
      MR_PJRT_ARGUMENTS(DeviceDescription_Kind, .device_description = description);
  MR_TRY(MR_PJRT_CALL(api, DeviceDescription_Id, &id));
  MR_TRY(MR_PJRT_CALL(api, DeviceDescription_ProcessIndex, &process));
  MR_TRY(MR_PJRT_CALL(api, DeviceDescription_Kind, &kind));
  *out_device = (mr_device){
      .id = id.id,
      .local_id = -1,
      .hardware_id = -1,
      .process_index = process.process_index,
      .kind = mr_arena_copy_text(client->arena, kind.device_kind, kind.device_kind_size)};
  return MR_OK;
}

static mr_status describe_device(mr_client *client, PJRT_Device *handle, mr_device *out_device) {
  PJRT_Device_GetDescription_Args found =
      MR_PJRT_ARGUMENTS(Device_GetDescription, .device = handle);
  MR_TRY(MR_PJRT_CALL(mr_pjrt_state_of(client)->api, Device_GetDescription, &found));
  return describe(client, found.device_description, out_device);
}

static bool is_cpu(const mr_device *device) {
  return strcmp(device->kind, "cpu") == 0;
}

mr_status mr_pjrt_count_devices(mr_client *client, int *out_count, bool *out_are_cpus) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  PJRT_Client_AddressableDevices_Args list =
      MR_PJRT_ARGUMENTS(Client_AddressableDevices, .client = state->client);
  MR_TRY(MR_PJRT_CALL(state->api, Client_AddressableDevices, &list));
  mr_device first = {.kind = ""};
  if (list.num_addressable_devices) {
    MR_TRY(describe_device(client, list.addressable_devices[0], &first));
  }
  *out_count = (int)list.num_addressable_devices;
  *out_are_cpus = is_cpu(&first);
  return MR_OK;
}

static mr_status add_memory(mr_device *device, PJRT_Memory *handle) {
  PJRT_Memory_Kind_Args found = MR_PJRT_ARGUMENTS(Memory_Kind, .memory = handle);
  MR_TRY(MR_PJRT_CALL(mr_pjrt_state_of(device->client)->api, Memory_Kind, &found));
  const char *kind = mr_arena_copy_text(device->client->arena, found.kind, found.kind_size);
  bool is_on_host = is_cpu(device) || strstr(kind, "_host");
  mr_device_add_memory(device,
                       &(mr_memory){.kind = kind, .is_on_host = is_on_host, .handle = handle});
  return MR_OK;
}

static mr_status add_memories(mr_device *device) {
  const PJRT_Api *api = mr_pjrt_state_of(device->client)->api;
  PJRT_Device_DefaultMemory_Args first =
      MR_PJRT_ARGUMENTS(Device_DefaultMemory, .device = device->handle);
  PJRT_Device_AddressableMemories_Args all =
      MR_PJRT_ARGUMENTS(Device_AddressableMemories, .device = device->handle);
  MR_TRY(MR_PJRT_CALL(api, Device_DefaultMemory, &first));
  MR_TRY(MR_PJRT_CALL(api, Device_AddressableMemories, &all));
  MR_TRY(add_memory(device, first.memory));
  for (size_t i = 0; i < all.num_memories; i++) {
    if (all.memories[i] != first.memory) MR_TRY(add_memory(device, all.memories[i]));
  }
  return MR_OK;
}

// PJRT does not tell the memories of a device that is elsewhere, so it gets the usual ones.
static void add_distant_device(mr_client *client, const mr_device *description) {
  mr_device *device = mr_client_add_device(client, description);
  mr_device_add_memory(device, &(mr_memory){.kind = "device"});
  mr_device_add_memory(device, &(mr_memory){.kind = "pinned_host"});
  client->topology.process_count =
      (int)mr_max(client->topology.process_count, description->process_index + 1);
}

static mr_status add_device(mr_client *client, PJRT_Device *handle) {
  const PJRT_Api *api = mr_pjrt_state_of(client)->api;
  mr_device description;
  MR_TRY(describe_device(client, handle, &description));
  PJRT_Device_IsAddressable_Args reach = MR_PJRT_ARGUMENTS(Device_IsAddressable, .device = handle);
  MR_TRY(MR_PJRT_CALL(api, Device_IsAddressable, &reach));
  if (!reach.is_addressable || client->is_compile_only) {
    add_distant_device(client, &description);
    return MR_OK;
  }
  PJRT_Device_LocalHardwareId_Args hardware =
      MR_PJRT_ARGUMENTS(Device_LocalHardwareId, .device = handle);
  MR_TRY(MR_PJRT_CALL(api, Device_LocalHardwareId, &hardware));
  description.handle = handle;
  description.hardware_id = hardware.local_hardware_id;
  description.local_id = client->addressable_devices.count;
  client->topology.process_count =
      (int)mr_max(client->topology.process_count, description.process_index + 1);
  return add_memories(mr_client_add_device(client, &description));
}

mr_status mr_pjrt_add_client_devices(mr_client *client, int limit) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  PJRT_Client_Devices_Args list = MR_PJRT_ARGUMENTS(Client_Devices, .client = state->client);
  MR_TRY(MR_PJRT_CALL(state->api, Client_Devices, &list));
  int count = (int)list.num_devices;
  if (limit > count) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "%d devices are asked for, but the plugin has %d", limit, count);
  }
  int addressable_count = 0;
  bool are_cpus = false;
  MR_TRY(mr_pjrt_count_devices(client, &addressable_count, &are_cpus));
  if (limit && addressable_count == count) count = limit;
  for (int i = 0; i < count; i++) MR_TRY(add_device(client, list.devices[i]));
  return MR_OK;
}

mr_status mr_pjrt_add_topology_devices(mr_client *client) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  PJRT_TopologyDescription_GetDeviceDescriptions_Args list =
      MR_PJRT_ARGUMENTS(TopologyDescription_GetDeviceDescriptions, .topology = state->topology);
  MR_TRY(MR_PJRT_CALL(state->api, TopologyDescription_GetDeviceDescriptions, &list));
  for (size_t i = 0; i < list.num_descriptions; i++) {
    mr_device description;
    MR_TRY(describe(client, list.descriptions[i], &description));
    add_distant_device(client, &description);
  }
  return MR_OK;
}
