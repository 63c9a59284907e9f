// One device's part of an op. Most ops just run on the shards of their operands; those below must
// also know where their shard lies in the whole.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_LOCAL_OP_H
#define MESHRUN_COMPILER_SPMD_PARTITION_LOCAL_OP_H

#include "compiler/spmd/partition/choose.h"
#include "compiler/spmd/partition/halo.h"
#include "ir/clone.h"

typedef struct mr_local_op {
  const mr_op *whole;
  const mr_spmd_builder *builder;
  mr_arena *arena;  // The module's.
  mr_map *halos;
  mr_cloner *cloner;  // Knows the shards of what the op's regions capture.
  mr_op_plan plan;
  mr_value **operands;             // Shards in the plan's tilings.
  const mr_attribute *attributes;  // At first those of the whole op.
  mr_value **results;
} mr_local_op;

static inline mr_split mr_operand_split(const mr_local_op *op, int operand, int64_t axis) {
  return op->plan.tilings[operand].axes[axis];
}

static inline mr_split mr_result_split(const mr_local_op *op, int64_t axis) {
  return op->plan.tilings[op->whole->operand_count].axes[axis];
}

const mr_type *mr_local_result_type(const mr_local_op *op, int result);
void mr_set_local_integers(mr_local_op *op, const char *name, mr_integers values);

// Fills `results` from an op like the whole one, with the current operands and attributes.
void mr_build_local_op(mr_local_op *op);

// Puts `fill` in an operand's padding along the reduced factors.
void mr_fill_reduced_padding(mr_local_op *op, int operand, mr_value *fill);

// Starts a halo over all of an operand's axis, for the tiles of `split`.
mr_halo mr_operand_halo(const mr_local_op *op, int operand, int axis, mr_split split);
void mr_exchange_halo(mr_local_op *op, int operand, const mr_halo *halo);

// In movement.c.
void mr_partition_constant(mr_local_op *op);
void mr_partition_iota(mr_local_op *op);
void mr_partition_slice(mr_local_op *op);
void mr_partition_pad(mr_local_op *op);
void mr_partition_reverse(mr_local_op *op);
void mr_partition_concatenate(mr_local_op *op);

// In indexing.c.
void mr_partition_dynamic_slice(mr_local_op *op);
void mr_partition_dynamic_update_slice(mr_local_op *op);
void mr_partition_gather(mr_local_op *op);
void mr_partition_scatter(mr_local_op *op);

// In reductions.c.
void mr_partition_reduce(mr_local_op *op);
void mr_partition_dot(mr_local_op *op);
void mr_partition_reduce_window(mr_local_op *op);
void mr_partition_convolution(mr_local_op *op);

#endif
