// NumPy's format for several arrays: a zip archive of .npy files.
#ifndef MESHRUN_TENSOR_FILES_NPZ_H
#define MESHRUN_TENSOR_FILES_NPZ_H

#include "tensor_files/contents.h"

mr_status mr_npz_read(mr_tensor_file *file, mr_bytes bytes);

// The entries are stored, with their data aligned so that a mapped file needs no copies.
mr_status mr_npz_write(mr_arena *arena, mr_output *output, const mr_host_tensor *tensors,
                       size_t count);

#endif
