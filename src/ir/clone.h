// Copying ops, blocks and functions, within a module or between two.
#ifndef MESHRUN_IR_CLONE_H
#define MESHRUN_IR_CLONE_H

#include "ir/module.h"

// Start one as `mr_cloner cloner = {.target = module, .scratch = arena}`.
typedef struct mr_cloner {
  mr_module *target;
  mr_arena *scratch;  // Holds the maps.
  bool is_deep;  // Copies types, attributes and locations too, so that the source may be destroyed.
  mr_map values;
  mr_map locations;
} mr_cloner;

// Copies made from now on use `replacement` for `value`. A value with no mapping stands for itself.
void mr_cloner_map(mr_cloner *cloner, const mr_value *value, mr_value *replacement);
mr_value *mr_cloner_lookup(const mr_cloner *cloner, mr_value *value);

// The copy is in no block. Its results are mapped.
mr_op *mr_clone_op(mr_cloner *cloner, const mr_op *op);
mr_block *mr_clone_block(mr_cloner *cloner, const mr_block *block);

// Adds a copy to the target, under another name if this one is taken.
mr_function *mr_clone_function(mr_cloner *cloner, const mr_function *function);

// A copy in `arena`. Unless it is deep, `module` must outlive it.
mr_module *mr_clone_module(mr_arena *arena, const mr_module *module, bool is_deep);

#endif
