// Making the kernel calls of backends/cpu/collectives.h. Those that talk to other devices have a
// side effect, which keeps them in program order and inside their loops.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_CALLS_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_CALLS_H

#include "backends/cpu/collectives.h"
#include "compiler/passes/collectives/groups.h"
#include "ir/builder.h"

// The op that is being lowered.
typedef struct mr_collective_site {
  const mr_builder *builder;
  mr_op *op;
  mr_device_groups groups;
} mr_collective_site;

// The running device's position, as a ui32.
mr_value *mr_build_position(const mr_builder *builder);

// The entry of `table` for the running device, as an i32.
mr_value *mr_build_device_entry(const mr_builder *builder, const int *table);

// A device that is in no group forms one of its own.
mr_value **mr_build_collective(const mr_collective_site *site, mr_collective_kind kind, int count,
                               const mr_collective_part *parts, mr_value *const *operands,
                               const mr_type *const *result_types);

// Each position gets the operands of its source, or zeros if that is -1.
mr_value **mr_build_permute_call(const mr_collective_site *site, const int *sources, int count,
                                 mr_value *const *operands);

// `peers` has each position's partner, or -1.
void mr_build_send(const mr_collective_site *site, const int *peers, mr_value *operand);
mr_value *mr_build_receive(const mr_collective_site *site, const int *peers, const mr_type *type);

#endif
