// Between the attributes of a StableHLO op and those of its VHLO twin, which has no defaults,
// spreads structs over the op, and has tensors for arrays and strings for symbols.
#ifndef MESHRUN_FORMATS_BYTECODE_VHLO_ATTRIBUTES_H
#define MESHRUN_FORMATS_BYTECODE_VHLO_ATTRIBUTES_H

#include "formats/common/canonical.h"
#include "ir/module.h"

// Gives `op` the canonical form of `fields`, which this changes.
mr_status mr_attributes_from_vhlo(mr_module *module, mr_op *op, mr_field_list *fields);

// The dictionary of `op` with its structs spread out, and without what has its default value.
const mr_attribute *mr_attributes_for_vhlo(mr_arena *arena, const mr_op *op);

// The value of an attribute that `op` leaves out, or NULL if it has no default.
const mr_attribute *mr_vhlo_default(mr_arena *arena, const mr_op *op, const char *name);

#endif
