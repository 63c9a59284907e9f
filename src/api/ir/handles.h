// From the handles of meshrun/ir.h to the IR. Nothing in a module is freed before the module is,
// so a handle can always be looked at, to see whether what it names is still in use.
#ifndef MESHRUN_API_IR_HANDLES_H
#define MESHRUN_API_IR_HANDLES_H

#include "base/guard.h"
#include "ir/builder.h"
#include "meshrun/ir.h"

// After running out of memory, the entries read only an argument that they never change.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

struct mr_ir_module {
  mr_module *inner;
  const char *name;      // For messages.
  const char *platform;  // Or NULL.
  mr_status error;
  mr_map depths;  // Of the compound attributes that were built.
  int borrowers;  // Passes and walks under way, which need the module to stay.
};

// Keeps the error, unless there is one already. It takes the status, and says whether that is OK.
bool mr_ir_record(mr_ir_module *module, mr_status status);
void mr_ir_fail(mr_ir_module *module, const char *format, ...) MR_PRINTF(2);

// Starts an entry that allocates. `fallback` is returned if it cannot.
#define MR_IR_GUARD(module, fallback)                \
  MR_ON_OUT_OF_MEMORY {                              \
    mr_ir_record(module, mr_status_out_of_memory()); \
    return fallback;                                 \
  }

#define MR_IR_NULL(kind, owner) ((mr_ir_##kind){owner, NULL})

// Each gives NULL, and records why, unless the handle names a part of `module` that is in use.
const mr_type *mr_ir_get_type(mr_ir_module *module, mr_ir_type type);
const mr_attribute *mr_ir_get_attribute(mr_ir_module *module, mr_ir_attribute attribute);
mr_function *mr_ir_get_function(mr_ir_module *module, mr_ir_function function);
mr_block *mr_ir_get_block(mr_ir_module *module, mr_ir_block block);
mr_op *mr_ir_get_op(mr_ir_module *module, mr_ir_op op);
mr_value *mr_ir_get_value(mr_ir_module *module, mr_ir_value value);

// The same for lists. They need a guard.
const mr_type **mr_ir_get_types(mr_ir_module *module, const mr_ir_type *types, int count);
mr_value **mr_ir_get_values(mr_ir_module *module, const mr_ir_value *values, int count);

// These record an error where they give false.
bool mr_ir_check_list(mr_ir_module *module, const void *items, int count);
bool mr_ir_check_index(mr_ir_module *module, const char *noun, int index, int count);
bool mr_ir_check_text(mr_ir_module *module, const char *noun, const char *text);

// The function that a block is in, or NULL if it has been erased.
mr_function *mr_ir_enclosing_function(const mr_module *module, const mr_block *block);

#endif
