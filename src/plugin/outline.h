// An executable's signature as a small MLIR module. PJRT's users read the shardings and shard
// shapes that the compiler chose from the optimised program, so that is what they get in its place.
#ifndef MESHRUN_PLUGIN_OUTLINE_H
#define MESHRUN_PLUGIN_OUTLINE_H

#include "plugin/objects.h"

// Both need a guard. The dimensions and the text live in `arena`.
mr_status mr_plugin_shard_type(mr_arena *arena, const mr_signature *signature,
                               const mr_parameter *parameter, mr_array_type *out_type);
mr_status mr_plugin_outline(mr_arena *arena, const mr_signature *signature, const char **out_text);

#endif
