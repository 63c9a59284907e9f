// meshrun as a PJRT plugin: the objects behind PJRT's handles.
//
// An error or an event is a status, and a device's description is the device. The client is
// synchronous, so every event that it hands out is already complete.
#ifndef MESHRUN_PLUGIN_OBJECTS_H
#define MESHRUN_PLUGIN_OBJECTS_H

#include <pjrt_c_api.h>
#include <stdatomic.h>
#include <string.h>

#include "base/bytes.h"
#include "meshrun/meshrun.h"

#define MR_PLUGIN_PLATFORM "meshrun"

// How JAX holds a token.
#define MR_PLUGIN_TOKEN_TYPE ((mr_array_type){MR_BOOL, 1, (const int64_t[]){0}})

struct PJRT_Memory {
  mr_memory *memory;
  PJRT_Device *device;
  int kind_id;
  const char *text;
};

struct PJRT_Device {
  mr_device *device;
  PJRT_Client *client;
  PJRT_Memory **memories;  // The default one first.
  size_t memory_count;
  const char *text;
};

// A caller destroys its buffers and executables before their client.
struct PJRT_Client {
  mr_arena *arena;
  mr_client *client;
  PJRT_Device **devices;
  size_t device_count;
  PJRT_Memory **memories;
  size_t memory_count;
};

struct PJRT_Buffer {
  mr_array *array;
  PJRT_Memory *memory;
  // While others point into the data, a second handle keeps it from being freed or overwritten.
  mr_array *pin;
  int external_references;
  int64_t minor_to_major[];
};

// One object serves as PJRT's loaded executable and as its plain one.
struct PJRT_Executable {
  atomic_int references;
  mr_arena *arena;
  mr_executable *executable;
  PJRT_Client *client;
  bool is_deleted;
  PJRT_Device **devices;  // None for a portable executable.
  size_t device_count;
  PJRT_Buffer_Type *result_types;  // Of one shard, as are the dimensions.
  int64_t *result_dimensions;
  size_t *result_ranks;
  const char **result_memory_kinds;
  size_t *result_memory_kind_sizes;
  const char *outline;
  mr_bytes assignment;
  PJRT_NamedValue costs[4];
};

static inline PJRT_Error *mr_plugin_error(mr_status status) {
  return (PJRT_Error *)status;
}

// Returns from a function of PJRT's if `call` fails.
#define MR_PLUGIN_TRY(call)                                   \
  do {                                                        \
    mr_status mr_try_status = (call);                         \
    if (mr_try_status) return mr_plugin_error(mr_try_status); \
  } while (0)

static inline PJRT_Error *mr_plugin_give_text(const char *text, const char **out_text,
                                              size_t *out_size) {
  *out_text = text;
  *out_size = strlen(text);
  return NULL;
}

#endif
