// Devices and their memories. They belong to their client, and live as long as it does.
#ifndef MESHRUN_DEVICE_H
#define MESHRUN_DEVICE_H

#include "meshrun/types.h"

MR_API mr_client *mr_device_client(const mr_device *device);
MR_API int mr_device_id(const mr_device *device);           // Unique over all processes.
MR_API int mr_device_local_id(const mr_device *device);     // -1 unless it is addressable.
MR_API int mr_device_hardware_id(const mr_device *device);  // The driver's number, or -1.
MR_API int mr_device_process_index(const mr_device *device);
MR_API bool mr_device_is_addressable(const mr_device *device);
MR_API const char *mr_device_kind(const mr_device *device);

MR_API int mr_device_memory_count(const mr_device *device);
MR_API mr_memory *mr_device_memory(const mr_device *device, int index);  // NULL past the last.
MR_API mr_memory *mr_device_default_memory(const mr_device *device);

// A NULL or empty `kind` is the default memory's.
MR_API mr_status mr_device_find_memory(const mr_device *device, const char *kind,
                                       mr_memory **out_memory);

MR_API mr_device *mr_memory_device(const mr_memory *memory);
MR_API int mr_memory_id(const mr_memory *memory);

// Such as "device", "pinned_host" or "unpinned_host".
MR_API const char *mr_memory_kind(const mr_memory *memory);

// Whether the host can read its arrays through a pointer.
MR_API bool mr_memory_is_on_host(const mr_memory *memory);

// The value of a figure that the back end does not have.
#define MR_ABSENT (-1)

typedef struct mr_allocator_statistics {
  size_t size;
  int64_t allocation_count;  // Since the client was made.
  int64_t bytes_in_use;
  int64_t peak_bytes_in_use;
  int64_t bytes_limit;
  int64_t bytes_reserved;  // Taken from the system: in use, pooled, and lost to rounding.
  int64_t peak_bytes_reserved;
  int64_t bytes_reservable_limit;
  int64_t pool_bytes;  // Freed, and kept for the next allocation.
  int64_t peak_pool_bytes;
  int64_t largest_allocation;
  int64_t largest_free_block;
} mr_allocator_statistics;

// The caller sets `size`.
MR_API mr_status mr_memory_get_statistics(mr_memory *memory,
                                          mr_allocator_statistics *out_statistics);

// Gives pooled memory back to the system.
MR_API void mr_memory_trim(mr_memory *memory);

#endif
