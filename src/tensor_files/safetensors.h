// The safetensors format: the size of a JSON header in 8 bytes, that header, and the data.
#ifndef MESHRUN_TENSOR_FILES_SAFETENSORS_H
#define MESHRUN_TENSOR_FILES_SAFETENSORS_H

#include "tensor_files/contents.h"

// Whether the bytes start as this format does, which has no magic number.
bool mr_safetensors_detect(mr_bytes bytes);

bool mr_safetensors_holds(mr_element_type type);

mr_status mr_safetensors_read(mr_tensor_file *file, mr_bytes bytes);
mr_status mr_safetensors_write(mr_arena *arena, mr_output *output, const mr_host_tensor *tensors,
                               size_t count);

#endif
