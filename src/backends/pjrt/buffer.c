#include "backends/pjrt/buffer.h"

#include <string.h>

#include "base/allocator.h"
#include "base/element_type.h"

// The handle of a buffer that is borrowed. That of any other is its PJRT_Buffer.
typedef struct loan {
  PJRT_Buffer *buffer;
  PJRT_Event *returned;  // The plugin no longer reads the caller's data.
} loan;

static const PJRT_Buffer_Type buffer_types[MR_ELEMENT_TYPE_COUNT] = {
    [MR_BOOL] = PJRT_Buffer_Type_PRED,
    [MR_I2] = PJRT_Buffer_Type_S2,
    [MR_I4] = PJRT_Buffer_Type_S4,
    [MR_I8] = PJRT_Buffer_Type_S8,
    [MR_I16] = PJRT_Buffer_Type_S16,
    [MR_I32] = PJRT_Buffer_Type_S32,
    [MR_I64] = PJRT_Buffer_Type_S64,
    [MR_U2] = PJRT_Buffer_Type_U2,
    [MR_U4] = PJRT_Buffer_Type_U4,
    [MR_U8] = PJRT_Buffer_Type_U8,
    [MR_U16] = PJRT_Buffer_Type_U16,
    [MR_U32] = PJRT_Buffer_Type_U32,
    [MR_U64] = PJRT_Buffer_Type_U64,
    [MR_F16] = PJRT_Buffer_Type_F16,
    [MR_BF16] = PJRT_Buffer_Type_BF16,
    [MR_F32] = PJRT_Buffer_Type_F32,
    [MR_F64] = PJRT_Buffer_Type_F64,
    [MR_C64] = PJRT_Buffer_Type_C64,
    [MR_C128] = PJRT_Buffer_Type_C128,
    [MR_F4E2M1FN] = PJRT_Buffer_Type_F4E2M1FN,
    [MR_F8E3M4] = PJRT_Buffer_Type_F8E3M4,
    [MR_F8E4M3] = PJRT_Buffer_Type_F8E4M3,
    [MR_F8E4M3FN] = PJRT_Buffer_Type_F8E4M3FN,
    [MR_F8E4M3FNUZ] = PJRT_Buffer_Type_F8E4M3FNUZ,
    [MR_F8E4M3B11FNUZ] = PJRT_Buffer_Type_F8E4M3B11FNUZ,
    [MR_F8E5M2] = PJRT_Buffer_Type_F8E5M2,
    [MR_F8E5M2FNUZ] = PJRT_Buffer_Type_F8E5M2FNUZ,
    [MR_F8E8M0FNU] = PJRT_Buffer_Type_F8E8M0FNU,
    [MR_TOKEN] = PJRT_Buffer_Type_PRED,
};

PJRT_Buffer_Type mr_pjrt_type_for(mr_element_type element) {
  return buffer_types[element];
}

mr_element_type mr_pjrt_element_for(PJRT_Buffer_Type type) {
  for (int element = 0; element < MR_ELEMENT_TYPE_COUNT; element++) {
    if (buffer_types[element] == type) return (mr_element_type)element;
  }
  return MR_INVALID_ELEMENT;
}

static const PJRT_Api *api_of(const mr_buffer *buffer) {
  return mr_pjrt_state_of(mr_buffer_client(buffer))->api;
}

// A plugin packs several such elements into a byte.
static bool is_packed(mr_element_type element) {
  return element != MR_BOOL && element != MR_TOKEN && mr_traits(element)->bits < 8;
}

PJRT_Buffer *mr_pjrt_buffer_of(const mr_buffer *buffer) {
  return buffer->is_borrowed ? ((const loan *)buffer->handle)->buffer : buffer->handle;
}

static mr_status send_data(const mr_buffer *buffer, const void *data,
                           PJRT_HostBufferSemantics semantics, loan *out_sent) {
  static const int64_t token_dimensions[] = {0};
  mr_array_type type = buffer->type;
  if (type.element == MR_TOKEN) type = (mr_array_type){MR_BOOL, 1, token_dimensions};
  if (buffer_types[type.element] == PJRT_Buffer_Type_INVALID) {
    return mr_status_create(MR_UNIMPLEMENTED, "PJRT has no arrays of %s",
                            mr_element_type_name(type.element));
  }
  const mr_pjrt_state *state = mr_pjrt_state_of(mr_buffer_client(buffer));
  PJRT_Client_BufferFromHostBuffer_Args request = MR_PJRT_ARGUMENTS(
      Client_BufferFromHostBuffer, .client = state->client, .data = data,
      .type = buffer_types[type.element], .dims = type.dimensions, .num_dims = (size_t)type.rank,
      .host_buffer_semantics = semantics, .memory = buffer->memory->handle);
  MR_TRY(MR_PJRT_CALL(state->api, Client_BufferFromHostBuffer, &request));
  *out_sent = (loan){request.buffer, request.done_with_host_buffer};
  return MR_OK;
}

mr_status mr_pjrt_upload(mr_buffer *buffer, const void *data) {
  const mr_allocator *allocator = mr_buffer_client(buffer)->allocator;
  void *zeros = data ? NULL : mr_allocate(allocator, buffer->size + 1);
  if (!data && !zeros) return mr_status_out_of_memory();
  loan sent = {0};
  mr_status status = send_data(buffer, data ? data : zeros,
                               PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, &sent);
  buffer->handle = sent.buffer;
  if (!status) status = mr_pjrt_take_event(api_of(buffer), sent.returned);
  mr_deallocate(allocator, zeros);
  return status;
}

// XLA's code counts on aligned arrays, and it would copy any other.
bool mr_pjrt_borrow(mr_buffer *buffer, const void *data) {
  if (strcmp(buffer->memory->device->kind, "cpu") != 0 || !buffer->size ||
      (uintptr_t)data % MR_BUFFER_ALIGNMENT != 0 || is_packed(buffer->type.element)) {
    return false;
  }
  const mr_allocator *allocator = mr_buffer_client(buffer)->allocator;
  loan *lent = mr_allocate(allocator, sizeof *lent);
  if (!lent) return false;
  mr_status status = send_data(buffer, data, PJRT_HostBufferSemantics_kImmutableZeroCopy, lent);
  if (status) {
    mr_status_destroy(status);
    mr_deallocate(allocator, lent);
    return false;
  }
  buffer->handle = lent;
  buffer->data = (void *)data;
  return true;
}

void mr_pjrt_free(mr_buffer *buffer) {
  MR_PJRT_RELEASE(api_of(buffer), Buffer_Destroy, .buffer = mr_pjrt_buffer_of(buffer));
  if (!buffer->is_borrowed) return;
  loan *lent = buffer->handle;
  mr_status_destroy(mr_pjrt_take_event(api_of(buffer), lent->returned));
  mr_deallocate(mr_buffer_client(buffer)->allocator, lent);
}

static mr_status await_buffer(const mr_buffer *buffer) {
  PJRT_Buffer_ReadyEvent_Args ready =
      MR_PJRT_ARGUMENTS(Buffer_ReadyEvent, .buffer = mr_pjrt_buffer_of(buffer));
  MR_TRY(MR_PJRT_CALL(api_of(buffer), Buffer_ReadyEvent, &ready));
  return mr_pjrt_take_event(api_of(buffer), ready.event);
}

mr_status mr_pjrt_download(mr_buffer *buffer, void *out_data) {
  if (!buffer->size) return await_buffer(buffer);
  int64_t minor_to_major[MR_MAX_RANK];
  for (int i = 0; i < buffer->type.rank; i++) minor_to_major[i] = buffer->type.rank - 1 - i;
  PJRT_Buffer_MemoryLayout row_major = {
      .struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE,
      .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
      .tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                .minor_to_major = minor_to_major,
                .minor_to_major_size = (size_t)buffer->type.rank}};
  PJRT_Buffer_ToHostBuffer_Args request =
      MR_PJRT_ARGUMENTS(Buffer_ToHostBuffer, .src = mr_pjrt_buffer_of(buffer),
                        .host_layout = &row_major, .dst = out_data, .dst_size = buffer->size);
  MR_TRY(MR_PJRT_CALL(api_of(buffer), Buffer_ToHostBuffer, &request));
  MR_TRY(mr_pjrt_take_event(api_of(buffer), request.event));
  if (is_packed(buffer->type.element)) {
    uint8_t mask = (uint8_t)((1 << mr_traits(buffer->type.element)->bits) - 1);
    for (size_t i = 0; i < buffer->size; i++) ((uint8_t *)out_data)[i] &= mask;
  }
  return MR_OK;
}

mr_status mr_pjrt_copy_to(PJRT_Buffer *source, const mr_memory *memory, PJRT_Buffer **out_copy) {
  PJRT_Buffer_CopyToMemory_Args request =
      MR_PJRT_ARGUMENTS(Buffer_CopyToMemory, .buffer = source, .dst_memory = memory->handle);
  const PJRT_Api *api = mr_pjrt_state_of(memory->device->client)->api;
  MR_TRY(MR_PJRT_CALL(api, Buffer_CopyToMemory, &request));
  *out_copy = request.dst_buffer;
  return MR_OK;
}

static mr_status copy_through_host(mr_buffer *buffer, mr_buffer *source) {
  const mr_allocator *allocator = mr_buffer_client(buffer)->allocator;
  void *data = mr_allocate(allocator, source->size + 1);
  if (!data) return mr_status_out_of_memory();
  mr_status status = mr_pjrt_download(source, data);
  if (!status) status = mr_pjrt_upload(buffer, data);
  mr_deallocate(allocator, data);
  return status;
}

mr_status mr_pjrt_copy(mr_buffer *buffer, mr_buffer *source) {
  PJRT_Buffer *copy = NULL;
  mr_status status = mr_pjrt_copy_to(mr_pjrt_buffer_of(source), buffer->memory, &copy);
  mr_status_code code = mr_status_get_code(status);
  // Some plugins refuse a copy within one memory, or between some two.
  if (code == MR_UNIMPLEMENTED || code == MR_INVALID_ARGUMENT) {
    mr_status_destroy(status);
    return copy_through_host(buffer, source);
  }
  buffer->handle = copy;
  return status ? status : await_buffer(buffer);
}

mr_status mr_pjrt_address(mr_buffer *buffer, void **out_address) {
  if (is_packed(buffer->type.element)) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "a plugin packs the elements of %s; copy the array to the host",
                            mr_element_type_name(buffer->type.element));
  }
  MR_TRY(await_buffer(buffer));
  PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args request =
      MR_PJRT_ARGUMENTS(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = mr_pjrt_buffer_of(buffer));
  MR_TRY(MR_PJRT_CALL(api_of(buffer), Buffer_OpaqueDeviceMemoryDataPointer, &request));
  *out_address = request.device_memory_ptr;
  return MR_OK;
}
