// Tensors that start out as one repeated value and are then overwritten.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_FILLS_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_FILLS_H

#include "ir/module.h"

// Gives each loop and update a fill of its own, which is cheaper than a copy of a shared one.
void mr_separate_fills(mr_module *module, mr_block *block);

// Whether the op is such a fill, of which a loop overwrites every element before any is read.
bool mr_is_unread_fill(const mr_op *op);

#endif
