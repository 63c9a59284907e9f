// Programs before they are compiled. These functions are not in libmeshrun_rt.
#ifndef MESHRUN_PROGRAM_H
#define MESHRUN_PROGRAM_H

#include "meshrun/cost.h"
#include "meshrun/signature.h"

typedef struct mr_program_options {
  size_t size;
  const mr_allocator *allocator;  // Must outlive the program.
  const char *name;               // For messages. By default the path, or "program".
  const char *entry;     // The function to run. By default `main`, or else the only public one.
  const char *platform;  // Chooses within an export for several platforms. By default "cpu".
} mr_program_options;

// Reads and verifies StableHLO text or bytecode, a serialized jax.export.Exported, or the source
// that a saved executable carries. They are told apart by content, and `data` is copied.
// A program never changes, so threads may share it.
MR_API mr_status mr_program_read(const void *data, size_t size, const mr_program_options *options,
                                 mr_program **out_program);

// The path "-" is standard input.
MR_API mr_status mr_program_read_file(const char *path, const mr_program_options *options,
                                      mr_program **out_program);

MR_API void mr_program_destroy(mr_program *program);

// What it gives lives as long as the program. It fails if the program has no entry function, or one
// whose arguments and results are not arrays.
MR_API mr_status mr_program_get_signature(const mr_program *program,
                                          const mr_signature **out_signature);

// For static shapes. The cost lives as long as the program.
MR_API mr_status mr_program_get_cost(mr_program *program, const mr_cost **out_cost);

// As StableHLO text.
MR_API mr_status mr_program_print(const mr_program *program, bool with_locations,
                                  mr_blob *out_text);

// The same into a file, which is replaced atomically. The path "-" is standard output.
MR_API mr_status mr_program_save(const mr_program *program, bool with_locations, const char *path);

// Makes a new program by the passes of a comma-separated list.
MR_API mr_status mr_program_run_passes(const mr_program *program, const char *passes,
                                       mr_program **out_program);

// NULL past the last.
MR_API const char *mr_pass_name(int index);
MR_API const char *mr_pass_summary(int index);

#endif
