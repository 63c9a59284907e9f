// Arrays in a plugin's memory. A token is held as an empty array of booleans, as JAX holds it.
#ifndef MESHRUN_BACKENDS_PJRT_BUFFER_H
#define MESHRUN_BACKENDS_PJRT_BUFFER_H

#include "backends/pjrt/client.h"
#include "runtime/buffer.h"

// These are the back end's table's.
mr_status mr_pjrt_upload(mr_buffer *buffer, const void *data);
mr_status mr_pjrt_copy(mr_buffer *buffer, mr_buffer *source);
bool mr_pjrt_borrow(mr_buffer *buffer, const void *data);
mr_status mr_pjrt_download(mr_buffer *buffer, void *out_data);
void mr_pjrt_free(mr_buffer *buffer);
mr_status mr_pjrt_address(mr_buffer *buffer, void **out_address);

PJRT_Buffer *mr_pjrt_buffer_of(const mr_buffer *buffer);

// It does not wait for the copy.
mr_status mr_pjrt_copy_to(PJRT_Buffer *source, const mr_memory *memory, PJRT_Buffer **out_copy);

// PJRT_Buffer_Type_INVALID and MR_INVALID_ELEMENT stand for a type that the other side lacks.
PJRT_Buffer_Type mr_pjrt_type_for(mr_element_type element);
mr_element_type mr_pjrt_element_for(PJRT_Buffer_Type type);

#endif
