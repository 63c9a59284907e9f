// Rewrites the entry function to work on shards, once every slot has its tiling.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_PARTITION_H
#define MESHRUN_COMPILER_SPMD_PARTITION_PARTITION_H

#include "compiler/spmd/propagation/slots.h"

// Adds the report's fallbacks, which live in `arena`.
void mr_partition_entry(mr_arena *arena, mr_module *module, const mr_tiling_slots *slots,
                        mr_spmd_report *report);

// The place in the user's code, or "".
const char *mr_source_text(mr_arena *arena, const mr_op *op);

#endif
