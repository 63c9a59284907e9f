// XLA's CompileOptionsProto, which is how every plugin takes its options. Both need a guard.
#ifndef MESHRUN_BACKENDS_PJRT_COMPILE_OPTIONS_H
#define MESHRUN_BACKENDS_PJRT_COMPILE_OPTIONS_H

#include "base/bytes.h"
#include "meshrun/types.h"

// Appends one override. A message may be written in pieces, which its reader merges.
void mr_pjrt_write_override(mr_writer *message, const mr_option *option);

// Appends a replica for each device. With no device, the program is portable.
void mr_pjrt_write_devices(mr_writer *message, mr_device *const *devices, int count);

#endif
