// Programs as StableHLO text. Both directions need a guard.
#ifndef MESHRUN_FORMATS_TEXT_H
#define MESHRUN_FORMATS_TEXT_H

#include "ir/module.h"

// Reads pretty and generic forms into `arena`, keeping no pointer into `text`. It does not verify.
// `file_name` starts error messages, and is the location of the ops that state none.
mr_status mr_parse_text(mr_arena *arena, mr_bytes text, const char *file_name,
                        mr_module **out_module);

typedef struct mr_print_options {
  bool with_locations;
} mr_print_options;

// Writes text that mr_parse_text and MLIR read back as the same module.
void mr_print_module(mr_writer *writer, const mr_module *module, mr_print_options options);

// One op, without locations. A value from outside it is named by its id, as in %v12.
void mr_print_op(mr_writer *writer, const mr_module *module, const mr_op *op);

#endif
