// The tensors of an open file, and what the readers and writers of all formats share.
// The functions that take a file or an arena need a guard.
#ifndef MESHRUN_TENSOR_FILES_CONTENTS_H
#define MESHRUN_TENSOR_FILES_CONTENTS_H

#include "base/bytes.h"
#include "base/file.h"
#include "base/list.h"
#include "base/map.h"
#include "meshrun/tensor_file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

#define mr_malformed(...) mr_status_create(MR_INVALID_ARGUMENT, __VA_ARGS__)
#define MR_TRUNCATED_CURE "the file is truncated, so copy or save it again"

struct mr_tensor_file {
  mr_arena *arena;  // Holds this struct too.
  mr_file source;
  mr_tensor_format format;
  MR_LIST(const mr_host_tensor *) tensors;
  mr_map tensors_by_name;
};

// Aligned, uninitialised memory that lives as long as the file.
void *mr_tensor_file_allocate(mr_tensor_file *file, size_t size);

// Copies the tensor's name and dimensions, and its data only if that is not aligned.
mr_status mr_tensor_file_add(mr_tensor_file *file, const mr_host_tensor *tensor);

// Sets byte_size, after checking the type and the dimensions.
mr_status mr_host_tensor_measure(mr_host_tensor *tensor);

// Unsigned little-endian integers of up to 8 bytes.
uint64_t mr_load_little_endian(const void *data, size_t size);
void mr_write_little_endian(mr_writer *writer, uint64_t value, size_t size);

#endif
