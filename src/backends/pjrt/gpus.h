// Common GPUs, described as XLA's CUDA plugin wants them in order to compile without one.
#ifndef MESHRUN_BACKENDS_PJRT_GPUS_H
#define MESHRUN_BACKENDS_PJRT_GPUS_H

#include "base/arena.h"

// A GpuTargetConfigProto as text, or NULL for an unknown name. Both need a guard.
const char *mr_pjrt_describe_gpu(mr_arena *arena, const char *name);
const char *mr_pjrt_gpu_names(mr_arena *arena);

#endif
