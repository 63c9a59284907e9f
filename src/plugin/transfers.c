#include "plugin/transfers.h"

#include <stdlib.h>

#include "backends/pjrt/buffer.h"
#include "base/shape.h"
#include "plugin/buffers.h"
#include "plugin/events.h"

static mr_status read_type(PJRT_Buffer_Type element, const int64_t *dimensions, size_t rank,
                           mr_array_type *out_type) {
  *out_type = (mr_array_type){mr_pjrt_element_for(element), (int)rank, dimensions};
  if (out_type->element && rank <= MR_MAX_RANK) return MR_OK;
  return mr_status_create(MR_UNIMPLEMENTED, "meshrun has no arrays of PJRT's type %d and rank %zu",
                          element, rank);
}

static void row_major_strides(mr_array_type type, int64_t *out_strides) {
  mr_row_major_strides((mr_integers){type.dimensions, type.rank}, out_strides);
  for (int i = 0; i < type.rank; i++) out_strides[i] *= (int64_t)mr_element_type_size(type.element);
}

// The strides in bytes of a layout, where NULL is row-major.
static mr_status read_layout(const PJRT_Buffer_MemoryLayout *layout, mr_array_type type,
                             int64_t *out_strides) {
  row_major_strides(type, out_strides);
  if (!layout) return MR_OK;
  const PJRT_Buffer_MemoryLayout_Tiled *tiled = &layout->tiled;
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || tiled->num_tiles ||
      tiled->minor_to_major_size != (size_t)type.rank) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "meshrun takes only layouts that are an order of the axes");
  }
  int64_t stride = (int64_t)mr_element_type_size(type.element);
  for (int axis = 0; axis < type.rank; axis++) {
    if (!mr_integers_contain((mr_integers){tiled->minor_to_major, type.rank}, axis)) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the layout lacks axis %d", axis);
    }
  }
  for (int i = 0; i < type.rank; i++) {
    out_strides[tiled->minor_to_major[i]] = stride;
    stride *= type.dimensions[tiled->minor_to_major[i]];
  }
  return MR_OK;
}

static bool is_row_major(mr_array_type type, const int64_t *strides) {
  int64_t dense[MR_MAX_RANK];
  row_major_strides(type, dense);
  for (int i = 0; i < type.rank && mr_array_type_size(type); i++) {
    if (type.dimensions[i] > 1 && strides[i] != dense[i]) return false;
  }
  return true;
}

static mr_status require_row_major(const PJRT_Buffer_MemoryLayout *layout, mr_array_type type) {
  int64_t strides[MR_MAX_RANK];
  MR_TRY(read_layout(layout, type, strides));
  return is_row_major(type, strides)
             ? MR_OK
             : mr_status_create(MR_UNIMPLEMENTED, "meshrun's arrays are row-major");
}

// For an array that is not empty.
static void copy_strided(mr_array_type type, char *to, const int64_t *to_strides, const char *from,
                         const int64_t *from_strides) {
  size_t element_size = mr_element_type_size(type.element);
  int last = type.rank - 1;
  int64_t index[MR_MAX_RANK] = {0};
  do {
    char *to_row = to;
    const char *from_row = from;
    for (int axis = 0; axis < last; axis++) {
      to_row += index[axis] * to_strides[axis];
      from_row += index[axis] * from_strides[axis];
    }
    bool is_contiguous =
        to_strides[last] == from_strides[last] && to_strides[last] == (int64_t)element_size;
    int64_t run = is_contiguous ? type.dimensions[last] : 1;
    for (int64_t i = 0; i < type.dimensions[last]; i += run) {
      memcpy(to_row + i * to_strides[last], from_row + i * from_strides[last],
             (size_t)run * element_size);
    }
  } while (mr_next_index((mr_integers){type.dimensions, last}, index));
}

static PJRT_Memory *choose_memory(const PJRT_Client *client, PJRT_Memory *memory,
                                  const PJRT_Device *device) {
  return memory ? memory : (device ? device : client->devices[0])->memories[0];
}

static mr_status upload(mr_memory *memory, mr_array_type type, const void *data,
                        const int64_t *strides, mr_array **out_array) {
  if (!strides || is_row_major(type, strides))
    return mr_array_from_host(memory, type, data, out_array);
  MR_TRY(mr_array_create(memory, type, out_array));
  void *dense = NULL;
  int64_t dense_strides[MR_MAX_RANK];
  row_major_strides(type, dense_strides);
  mr_status status = mr_array_data(*out_array, &dense);
  if (status) mr_array_destroy(*out_array);
  if (!status) copy_strided(type, dense, dense_strides, data, strides);
  return status;
}

// It always copies, so a caller who changes the host's array afterwards changes no result.
static PJRT_Error *from_host(PJRT_Client_BufferFromHostBuffer_Args *call) {
  mr_array_type type;
  MR_PLUGIN_TRY(read_type(call->type, call->dims, call->num_dims, &type));
  MR_PLUGIN_TRY(require_row_major(call->device_layout, type));
  const int64_t *strides = call->num_byte_strides == call->num_dims ? call->byte_strides : NULL;
  mr_array *array = NULL;
  MR_PLUGIN_TRY(upload(choose_memory(call->client, call->memory, call->device)->memory, type,
                       call->data, strides, &array));
  MR_PLUGIN_TRY(mr_plugin_wrap_array(call->client, array, &call->buffer));
  call->done_with_host_buffer = mr_plugin_event(MR_OK);
  return NULL;
}

static PJRT_Error *create_uninitialized(PJRT_Client_CreateUninitializedBuffer_Args *call) {
  mr_array_type type;
  MR_PLUGIN_TRY(read_type(call->shape_element_type, call->shape_dims, call->shape_num_dims, &type));
  MR_PLUGIN_TRY(require_row_major(call->shape_layout, type));
  mr_array *array = NULL;
  MR_PLUGIN_TRY(mr_array_create(choose_memory(call->client, call->memory, call->device)->memory,
                                type, &array));
  return mr_plugin_error(mr_plugin_wrap_array(call->client, array, &call->buffer));
}

typedef struct loan {
  void (*end)(void *data, void *state);
  void *data;
  void *state;
} loan;

static void end_loan(void *state) {
  loan *ended = state;
  if (ended->end) ended->end(ended->data, ended->state);
  free(ended);
}

static PJRT_Error *create_view(PJRT_Client_CreateViewOfDeviceBuffer_Args *call) {
  mr_array_type type;
  MR_PLUGIN_TRY(read_type(call->element_type, call->dims, call->num_dims, &type));
  MR_PLUGIN_TRY(require_row_major(call->layout, type));
  loan *lent = malloc(sizeof *lent);
  if (!lent) return mr_plugin_error(mr_status_out_of_memory());
  *lent = (loan){call->on_delete_callback, call->device_buffer_ptr, call->on_delete_callback_arg};
  mr_array *array = NULL;
  mr_memory *memory = choose_memory(call->client, call->memory, call->device)->memory;
  mr_status status = mr_array_borrow(memory, type, lent->data, end_loan, lent, &array);
  if (status) free(lent);
  return mr_plugin_error(status ? status
                                : mr_plugin_wrap_array(call->client, array, &call->buffer));
}

static mr_status download(mr_array *array, void *to, const int64_t *strides) {
  mr_array_type type = mr_array_get_type(array);
  if (is_row_major(type, strides)) return mr_array_to_host(array, to, mr_array_byte_size(array));
  void *dense = NULL;
  int64_t dense_strides[MR_MAX_RANK];
  row_major_strides(type, dense_strides);
  MR_TRY(mr_array_data(array, &dense));
  copy_strided(type, to, strides, dense, dense_strides);
  return MR_OK;
}

static PJRT_Error *to_host(PJRT_Buffer_ToHostBuffer_Args *call) {
  mr_array *array = call->src->array;
  size_t size = mr_array_byte_size(array);
  if (!call->dst) {
    call->dst_size = size;
    call->event = NULL;
    return NULL;
  }
  if (call->dst_size < size) {
    return mr_plugin_error(mr_status_create(
        MR_INVALID_ARGUMENT, "the array takes %zu bytes, not %zu", size, call->dst_size));
  }
  int64_t strides[MR_MAX_RANK];
  MR_PLUGIN_TRY(read_layout(call->host_layout, mr_array_get_type(array), strides));
  call->event = mr_plugin_event(download(array, call->dst, strides));
  return NULL;
}

static PJRT_Error *bytes_to_host(PJRT_Buffer_CopyRawToHost_Args *call) {
  int64_t size = (int64_t)mr_array_byte_size(call->buffer->array);
  if (call->offset < 0 || call->transfer_size < 0 || call->transfer_size > size - call->offset) {
    return mr_plugin_error(
        mr_status_create(MR_OUT_OF_RANGE, "the bytes asked for lie outside the array"));
  }
  void *data = NULL;
  MR_PLUGIN_TRY(mr_array_data(call->buffer->array, &data));
  if (call->transfer_size)
    memcpy(call->dst, (char *)data + call->offset, (size_t)call->transfer_size);
  call->event = mr_plugin_event(MR_OK);
  return NULL;
}

static PJRT_Error *copy(const PJRT_Buffer *source, const PJRT_Memory *memory,
                        PJRT_Buffer **out_buffer) {
  mr_array *array = NULL;
  MR_PLUGIN_TRY(mr_array_copy(source->array, memory->memory, MR_COPY_ALWAYS, &array));
  return mr_plugin_error(mr_plugin_wrap_array(memory->device->client, array, out_buffer));
}

static PJRT_Error *copy_to_device(PJRT_Buffer_CopyToDevice_Args *call) {
  return copy(call->buffer, call->dst_device->memories[0], &call->dst_buffer);
}

static PJRT_Error *copy_to_memory(PJRT_Buffer_CopyToMemory_Args *call) {
  return copy(call->buffer, call->dst_memory, &call->dst_buffer);
}

void mr_plugin_add_transfers(PJRT_Api *api) {
  api->PJRT_Client_BufferFromHostBuffer = from_host;
  api->PJRT_Client_CreateUninitializedBuffer = create_uninitialized;
  api->PJRT_Client_CreateViewOfDeviceBuffer = create_view;
  api->PJRT_Buffer_ToHostBuffer = to_host;
  api->PJRT_Buffer_CopyRawToHost = bytes_to_host;
  api->PJRT_Buffer_CopyToDevice = copy_to_device;
  api->PJRT_Buffer_CopyToMemory = copy_to_memory;
}
