// The scheduled loops of a group, and the other code that a kernel calls back.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_GROUP_LOOPS_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_GROUP_LOOPS_H

#include "compiler/codegen/fusion/element.h"
#include "compiler/loops/schedule.h"

typedef struct mr_fused {
  mr_loops loops;
  mr_value_list buffers;  // The outputs come first.
  int output_count;
  bool is_map;  // It writes every element of its outputs, and reads none.
  mr_node
      *answer;  // In place of loops: an offset, or a comparison of the items at variables 0 and 1.
} mr_fused;

mr_fused mr_build_group(mr_arena *arena, const mr_op_role *roles, const mr_group *group,
                        int vector_bytes);

// The group as an epilogue of its kernel call. False if it does not suit.
bool mr_build_epilogue(mr_arena *arena, const mr_op_role *roles, const mr_group *group,
                       int vector_bytes, mr_fused *out_fused);

mr_fused mr_build_comparator(mr_arena *arena, const mr_op *call);

// The offset in bytes at which a dynamic_slice starts in its operand.
mr_fused mr_build_slice_offset(mr_arena *arena, const mr_op *slice);

#endif
