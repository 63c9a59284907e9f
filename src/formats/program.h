// Reads a program in any of its formats, told apart by content. Needs a guard.
//
// A serialized jax.export.Exported comes out as a plain module. Its entry function takes every
// argument of the exported function in order, used or not, and nothing else: the platform index and
// the tokens of ordered effects are made inside. It carries what the export knew as attributes:
//
//   on the module           jax.function_name   a string
//                           jax.device_count    an integer
//   on arguments, results   jax.symbolic_shape  where a dimension is symbolic: an array with each
//                                               dimension as a string, as in ["b", "2*n + 1", "4"]
//                           jax.memory_kind     a string, unless it is the device's memory
//
// Shardings stay where the module has them, in `sdy.sharding` or `mhlo.sharding`. JAX records none
// for an unused argument.
#ifndef MESHRUN_FORMATS_PROGRAM_H
#define MESHRUN_FORMATS_PROGRAM_H

#include "ir/module.h"

typedef struct mr_read_options {
  const char *file_name;  // Starts error messages. May be NULL.
  const char *platform;   // As JAX names it: "cpu" (also for NULL), "cuda", "rocm" or "tpu".
} mr_read_options;

// Reads StableHLO text, bytecode or a JAX export into `arena`, keeping no pointer into `contents`.
// It does not verify. Other files get an error that says what they are and what to do.
mr_status mr_read_program(mr_arena *arena, mr_bytes contents, mr_read_options options,
                          mr_module **out_module);

// The name that the source gave an argument, such as "params['w']", or NULL.
const char *mr_argument_name(const mr_function *function, int index);

#endif
