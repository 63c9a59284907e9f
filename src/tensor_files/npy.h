// NumPy's format for one array: a header that is a Python dictionary, and then the elements.
#ifndef MESHRUN_TENSOR_FILES_NPY_H
#define MESHRUN_TENSOR_FILES_NPY_H

#include "tensor_files/contents.h"

#define MR_NPY_MAGIC "\x93NUMPY"

// Adds the array in `bytes` to `file`.
mr_status mr_npy_read(mr_tensor_file *file, const char *name, mr_bytes bytes);

// What goes before the tensor's data. Its size is a multiple of 64.
mr_bytes mr_npy_header(mr_arena *arena, const mr_host_tensor *tensor);

#endif
