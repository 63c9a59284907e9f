// Maps the compiler's ELF objects into the process, never writable and executable at once.
#ifndef MESHRUN_BACKENDS_CPU_LOADER_H
#define MESHRUN_BACKENDS_CPU_LOADER_H

#include "backends/cpu/native_program.h"

typedef struct mr_loaded_code {
  mr_native_entry entry;
  void *mapping;
  size_t mapping_size;
} mr_loaded_code;

// Links the objects with one another and with the table of symbols, and keeps no pointer into them.
// It checks that they are for this architecture, but not that this CPU has their features.
mr_status mr_load_code(const mr_allocator *allocator, const mr_bytes *objects, int object_count,
                       mr_loaded_code *out_code);

// The same, but it keeps the calls of probes.h, which the first turns into no-ops. Imported
// functions run in `plain`, the first one's result, so that there is one copy of their variables.
mr_status mr_load_probed_code(const mr_allocator *allocator, const mr_bytes *objects,
                              int object_count, const mr_loaded_code *plain,
                              mr_loaded_code *out_code);

void mr_unload_code(mr_loaded_code *code);

#endif
