// .npy, .npz and safetensors.
#include "meshrun/tensor_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "fuzz/support/fuzzer.h"
#include "meshrun/types.h"

static void add_written(mr_arena *arena, mr_tensor_format format, const mr_host_tensor *tensors,
                        size_t count) {
  char path[] = "/tmp/meshrun-seed-XXXXXX";
  close(mkstemp(path));
  mr_fuzz_require(mr_tensor_file_write(NULL, path, format, tensors, count), "writing a seed");
  mr_fuzz_add_file_seeds(arena, path);
  unlink(path);
}

void mr_fuzz_make_seeds(mr_arena *arena) {
  static const double data[12] = {1, 2, 3};
  const mr_host_tensor tensors[] = {
      {sizeof *tensors, "weights", MR_F32, 2, (const int64_t[]){2, 3}, data},
      {sizeof *tensors, "count", MR_I64, 0, NULL, data},
      {sizeof *tensors, "half", MR_BF16, 3, (const int64_t[]){2, 1, 2}, data},
      {sizeof *tensors, "none", MR_BOOL, 1, (const int64_t[]){0}, data},
  };
  for (size_t i = 0; i < MR_COUNT_OF(tensors); i++) {
    add_written(arena, MR_TENSOR_FORMAT_NPY, &tensors[i], 1);
    add_written(arena, MR_TENSOR_FORMAT_NPZ, tensors, i + 1);
    add_written(arena, MR_TENSOR_FORMAT_SAFETENSORS, tensors, i + 1);
  }
  mr_fuzz_add_file_seeds(arena, "tests/tensor_files/data/*");
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  (void)arena;
  mr_tensor_file *file = NULL;
  MR_TRY(mr_tensor_file_open_memory(&mr_fuzz_allocator, input.data, input.size, &file));
  for (size_t i = 0; i < mr_tensor_file_count(file); i++) {
    const mr_host_tensor *tensor = mr_tensor_file_get(file, i);
    size_t size =
        mr_array_type_size((mr_array_type){tensor->type, tensor->rank, tensor->dimensions});
    if (size != tensor->byte_size || mr_tensor_file_find(file, tensor->name) != tensor) abort();
    if (size) mr_hash_bytes(tensor->data, size);  // The sanitizer checks that it is all there.
  }
  mr_tensor_file_destroy(file);
  return MR_OK;
}
