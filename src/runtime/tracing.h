// The runtime's part in a profile: programs, and the data that moves between them.
#ifndef MESHRUN_RUNTIME_TRACING_H
#define MESHRUN_RUNTIME_TRACING_H

#include "base/trace.h"
#include "runtime/buffer.h"
#include "runtime/executable.h"

static inline mr_trace_device mr_traced_device(const mr_device *device) {
  return (mr_trace_device){device->client->platform_name, device->id};
}

// Reports a program that ran on `device` from `start`, which is not 0, until now. If `finished` is
// not NULL, it runs until that is ready. `step` is NULL on the direct path.
void mr_trace_program(int64_t start, const mr_executable *executable, const mr_step *step,
                      const mr_device *device, mr_event *finished);

// The same for a step that sends, receives or reshards.
void mr_trace_move(int64_t start, const mr_executable *executable, const mr_step *step,
                   const mr_device *device);

// The back end's functions of these names, as transfers in the profile.
mr_status mr_traced_upload(mr_buffer *buffer, const void *data);
mr_status mr_traced_download(mr_buffer *buffer, void *out_data);
mr_status mr_traced_copy(mr_buffer *buffer, mr_buffer *source);

#endif
