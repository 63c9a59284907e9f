// One shard's data on one device, shared by the arrays and calls that use it.
//
// Donation needs no waiting or bookkeeping: a call owns a reference to each argument, donating
// drops the array's, and storage is overwritten only by whoever holds the sole reference.
#ifndef MESHRUN_RUNTIME_BUFFER_H
#define MESHRUN_RUNTIME_BUFFER_H

#include "runtime/client.h"
#include "runtime/event.h"

struct mr_buffer {
  atomic_int references;
  int result_mark;  // Not zero while mr_execute_into is checking it as a result.
  // The storage, which the back end sets. Both are NULL until the buffer has been computed.
  void *data;  // Its address on the host, if it has one.
  void *handle;
  mr_event *ready;  // The work that computes it, or NULL. Fixed before the buffer is shared.
  // The back end has been given that work, and itself makes later work wait for it.
  atomic_bool is_submitted;
  bool is_borrowed;
  mr_memory *memory;
  mr_array_type type;
  size_t size;
  mr_release_function release;  // For borrowed data, or NULL.
  void *release_state;
  int64_t dimensions[];
};

// A buffer with no storage yet.
mr_status mr_buffer_create(mr_memory *memory, mr_array_type type, mr_buffer **out_buffer);

mr_buffer *mr_buffer_retain(mr_buffer *buffer);

// Accepts NULL.
void mr_buffer_release(mr_buffer *buffer);

// Blocks until it is computed.
mr_status mr_buffer_await(mr_buffer *buffer);

// Whether the caller, who owns a reference, may overwrite the storage or take it away.
static inline bool mr_buffer_is_reusable(const mr_buffer *buffer) {
  return !buffer->is_borrowed && mr_reference_is_sole(&buffer->references);
}

static inline mr_client *mr_buffer_client(const mr_buffer *buffer) {
  return buffer->memory->device->client;
}

#endif
