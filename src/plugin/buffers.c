#include "plugin/buffers.h"

#include <pthread.h>
#include <stdlib.h>

#include "backends/pjrt/buffer.h"
#include "plugin/devices.h"
#include "plugin/events.h"

// Guards every buffer's pin and count of external references, which rarely change.
static pthread_mutex_t pin_lock = PTHREAD_MUTEX_INITIALIZER;

mr_status mr_plugin_wrap_array(const PJRT_Client *client, mr_array *array,
                               PJRT_Buffer **out_buffer) {
  int rank = mr_array_get_type(array).rank;
  PJRT_Buffer *buffer = malloc(sizeof *buffer + (size_t)rank * sizeof(int64_t));
  if (!buffer) {
    mr_array_destroy(array);
    return mr_status_out_of_memory();
  }
  *buffer = (PJRT_Buffer){array, mr_plugin_memory_for(client, mr_array_memory(array))};
  for (int i = 0; i < rank; i++) buffer->minor_to_major[i] = rank - 1 - i;
  *out_buffer = buffer;
  return MR_OK;
}

void mr_plugin_destroy_buffer(PJRT_Buffer *buffer) {
  if (!buffer) return;
  mr_array_destroy(buffer->array);
  mr_array_destroy(buffer->pin);
  free(buffer);
}

static PJRT_Error *destroy(PJRT_Buffer_Destroy_Args *call) {
  mr_plugin_destroy_buffer(call->buffer);
  return NULL;
}

static PJRT_Error *get_element_type(PJRT_Buffer_ElementType_Args *call) {
  call->type = mr_pjrt_type_for(mr_array_get_type(call->buffer->array).element);
  return NULL;
}

static PJRT_Error *get_dimensions(PJRT_Buffer_Dimensions_Args *call) {
  mr_array_type type = mr_array_get_type(call->buffer->array);
  call->dims = type.dimensions;
  call->num_dims = (size_t)type.rank;
  return NULL;
}

static PJRT_Error *get_unpadded_dimensions(PJRT_Buffer_UnpaddedDimensions_Args *call) {
  mr_array_type type = mr_array_get_type(call->buffer->array);
  call->unpadded_dims = type.dimensions;
  call->num_dims = (size_t)type.rank;
  return NULL;
}

static PJRT_Error *get_dynamic_dimensions(PJRT_Buffer_DynamicDimensionIndices_Args *call) {
  call->dynamic_dim_indices = NULL;
  call->num_dynamic_dims = 0;
  return NULL;
}

static PJRT_Error *get_layout(PJRT_Buffer_GetMemoryLayout_Args *call) {
  call->layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  call->layout.tiled = (PJRT_Buffer_MemoryLayout_Tiled){
      .struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
      .minor_to_major = call->buffer->minor_to_major,
      .minor_to_major_size = (size_t)mr_array_get_type(call->buffer->array).rank};
  return NULL;
}

static PJRT_Error *get_size(PJRT_Buffer_OnDeviceSizeInBytes_Args *call) {
  call->on_device_size_in_bytes = mr_array_byte_size(call->buffer->array);
  return NULL;
}

static PJRT_Error *get_device(PJRT_Buffer_Device_Args *call) {
  call->device = call->buffer->memory->device;
  return NULL;
}

static PJRT_Error *get_memory(PJRT_Buffer_Memory_Args *call) {
  call->memory = call->buffer->memory;
  return NULL;
}

static PJRT_Error *delete_data(PJRT_Buffer_Delete_Args *call) {
  mr_array_delete(call->buffer->array);
  return NULL;
}

static PJRT_Error *is_deleted(PJRT_Buffer_IsDeleted_Args *call) {
  call->is_deleted = mr_array_is_deleted(call->buffer->array);
  return NULL;
}

static PJRT_Error *is_on_cpu(PJRT_Buffer_IsOnCpu_Args *call) {
  call->is_on_cpu = mr_array_is_on_host(call->buffer->array);
  return NULL;
}

static PJRT_Error *get_ready_event(PJRT_Buffer_ReadyEvent_Args *call) {
  call->event = mr_plugin_event(mr_array_await(call->buffer->array));
  return NULL;
}

static PJRT_Error *get_data(PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args *call) {
  PJRT_Buffer *buffer = call->buffer;
  return mr_plugin_error(
      mr_array_data(buffer->pin ? buffer->pin : buffer->array, &call->device_memory_ptr));
}

static PJRT_Error *get_address(PJRT_Buffer_UnsafePointer_Args *call) {
  void *data = NULL;
  MR_PLUGIN_TRY(mr_array_data(call->buffer->array, &data));
  call->buffer_pointer = (uintptr_t)data;
  return NULL;
}

static PJRT_Error *add_reference(PJRT_Buffer_IncreaseExternalReferenceCount_Args *call) {
  PJRT_Buffer *buffer = call->buffer;
  pthread_mutex_lock(&pin_lock);
  mr_status status = buffer->pin ? MR_OK
                                 : mr_array_copy(buffer->array, buffer->memory->memory,
                                                 MR_COPY_REUSE, &buffer->pin);
  if (!status) buffer->external_references++;
  pthread_mutex_unlock(&pin_lock);
  return mr_plugin_error(status);
}

static PJRT_Error *drop_reference(PJRT_Buffer_DecreaseExternalReferenceCount_Args *call) {
  PJRT_Buffer *buffer = call->buffer;
  pthread_mutex_lock(&pin_lock);
  mr_array *pin = buffer->pin;
  bool is_last = pin && --buffer->external_references == 0;
  if (is_last) buffer->pin = NULL;
  pthread_mutex_unlock(&pin_lock);
  if (is_last) mr_array_destroy(pin);
  return pin ? NULL
             : mr_plugin_error(
                   mr_status_create(MR_INVALID_ARGUMENT, "the buffer has no external reference"));
}

void mr_plugin_add_buffers(PJRT_Api *api) {
  api->PJRT_Buffer_Destroy = destroy;
  api->PJRT_Buffer_ElementType = get_element_type;
  api->PJRT_Buffer_Dimensions = get_dimensions;
  api->PJRT_Buffer_UnpaddedDimensions = get_unpadded_dimensions;
  api->PJRT_Buffer_DynamicDimensionIndices = get_dynamic_dimensions;
  api->PJRT_Buffer_GetMemoryLayout = get_layout;
  api->PJRT_Buffer_OnDeviceSizeInBytes = get_size;
  api->PJRT_Buffer_Device = get_device;
  api->PJRT_Buffer_Memory = get_memory;
  api->PJRT_Buffer_Delete = delete_data;
  api->PJRT_Buffer_IsDeleted = is_deleted;
  api->PJRT_Buffer_IsOnCpu = is_on_cpu;
  api->PJRT_Buffer_ReadyEvent = get_ready_event;
  api->PJRT_Buffer_OpaqueDeviceMemoryDataPointer = get_data;
  api->PJRT_Buffer_UnsafePointer = get_address;
  api->PJRT_Buffer_IncreaseExternalReferenceCount = add_reference;
  api->PJRT_Buffer_DecreaseExternalReferenceCount = drop_reference;
}
