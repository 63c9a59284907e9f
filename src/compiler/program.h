// A program is a verified module, with the bytes from which it was read.
#ifndef MESHRUN_COMPILER_PROGRAM_H
#define MESHRUN_COMPILER_PROGRAM_H

#include <pthread.h>

#include "ir/module.h"
#include "meshrun/program.h"
#include "runtime/image.h"

struct mr_program {
  mr_arena *arena;  // Holds the program itself.
  mr_source source;
  const mr_module *module;  // mr_module_entry finds the entry that was asked for.
  mr_signature signature;
  mr_status signature_error;  // A module with no fit entry can still be printed and changed.
  pthread_mutex_t mutex;      // Guards the cost, and the arena once the program has been made.
  const mr_cost *cost;
};

mr_status mr_program_from_source(const mr_allocator *allocator, const mr_source *source,
                                 mr_program **out_program);

// A copy of the module to work on, in `arena`, whose entry takes and gives no tuples, and
// whose scatters go by XLA's rule. The program must outlive it. Needs a guard.
mr_status mr_program_clone_flat(mr_arena *arena, const mr_program *program, mr_module **out_module);

mr_status mr_module_to_blob(const mr_module *module, bool with_locations, mr_blob *out_text);

// A program that is read from the module's text. `source` gives its name and platform.
mr_status mr_program_from_module(const mr_module *module, mr_source source,
                                 mr_program **out_program);

// A program made from a copy of the module, which `change` works on under a guard.
mr_status mr_program_change(const mr_program *program,
                            mr_status (*change)(mr_module *module, void *state), void *state,
                            mr_program **out_program);

// Takes `status`, and makes its message start with the source's name.
mr_status mr_source_name_error(const mr_source *source, mr_status status);

// The cost of a module's entry, at the nominal speed that docs/c_api.md states. Needs a guard.
mr_cost mr_entry_cost(mr_arena *arena, const mr_module *module);

// A deep copy. Needs a guard.
mr_source mr_source_copy(mr_arena *arena, const mr_source *source);

#endif
