// Files of named tensors: NumPy's .npy and .npz, and safetensors.
#ifndef MESHRUN_TENSOR_FILE_H
#define MESHRUN_TENSOR_FILE_H

#include <stddef.h>
#include <stdint.h>

#include "meshrun/allocator.h"
#include "meshrun/element_type.h"
#include "meshrun/export.h"
#include "meshrun/status.h"

typedef enum mr_tensor_format {
  MR_TENSOR_FORMAT_UNKNOWN = 0,
  MR_TENSOR_FORMAT_NPY,
  MR_TENSOR_FORMAT_NPZ,
  MR_TENSOR_FORMAT_SAFETENSORS
} mr_tensor_format;

// A tensor in host memory: dense, row-major, in this machine's byte order.
typedef struct mr_host_tensor {
  size_t size;       // sizeof(mr_host_tensor).
  const char *name;  // Empty for an .npy file's tensor. In an .npz it lacks the ".npy".
  mr_element_type type;
  int rank;
  const int64_t *dimensions;
  const void *data;  // From a file, it is read-only and aligned to an element.
  size_t byte_size;  // Ignored when writing.
  // Not zero if the file gives only the elements' width, as NumPy does for bfloat16 and the other
  // types of ml_dtypes. `type` is then MR_U8 or MR_U16, and may be taken for any type of its size.
  size_t is_untyped;
} mr_host_tensor;

// An open file never changes, so threads may share it.
typedef struct mr_tensor_file mr_tensor_file;

// Tells the format by content, and checks the whole file. The path "-" is standard input.
// A large file is mapped, so it must not be truncated or overwritten in place while it is open.
MR_API mr_status mr_tensor_file_open(const mr_allocator *allocator, const char *path,
                                     mr_tensor_file **out_file);

// The same for bytes that must outlive the file.
MR_API mr_status mr_tensor_file_open_memory(const mr_allocator *allocator, const void *data,
                                            size_t size, mr_tensor_file **out_file);

// Accepts NULL.
MR_API void mr_tensor_file_destroy(mr_tensor_file *file);

MR_API mr_tensor_format mr_tensor_file_format(const mr_tensor_file *file);
MR_API size_t mr_tensor_file_count(const mr_tensor_file *file);

// Tensors are in the file's order, and live as long as it does. NULL if there is no such tensor.
MR_API const mr_host_tensor *mr_tensor_file_get(const mr_tensor_file *file, size_t index);
MR_API const mr_host_tensor *mr_tensor_file_find(const mr_tensor_file *file, const char *name);

// Writes an array of `count` tensors, and replaces `path` only once all is written. The path "-" is
// standard output. MR_TENSOR_FORMAT_UNKNOWN goes by the ending, ".npy" or ".safetensors", and is
// otherwise .npz. A tensor with a NULL or empty name is called arr_N after its position.
MR_API mr_status mr_tensor_file_write(const mr_allocator *allocator, const char *path,
                                      mr_tensor_format format, const mr_host_tensor *tensors,
                                      size_t count);

#endif
