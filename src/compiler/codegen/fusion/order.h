// Orders the ops so that updates can work in place.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_ORDER_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_ORDER_H

#include "ir/module.h"

// Moves reads of a tensor's old contents ahead of the update that overwrites them, where they do
// not depend on it. Returns each op's position by its id, with an op's regions right after it.
int *mr_order_ops(mr_arena *arena, const mr_module *module, mr_block *body);

#endif
