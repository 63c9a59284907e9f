// The CPU engine's code generator: from a function in engine form to native objects.
//
// Engine form is what the CPU pipeline of passes leaves. Values are static, unquantized tensors
// or tokens. No op has an empty result, but for constants, loops, branches and kernel calls; an
// empty operand feeds only those and terminators. The ops are:
//   - those with the trait MR_ELEMENTWISE (but for quantizing) or MR_INDEX_MAP;
//   - constant, after_all, and bitcast_convert between real types of one width;
//   - reduce, reduce_window, scatter, meshrun.scan, dot_general and convolution, in all their
//   forms;
//   - optimization_barrier of one tensor, which makes sure that it is stored;
//   - while, case, meshrun.kernel_call, and the terminators.
// A region that works on scalars holds only ops of the first two kinds. It may use outer values.
#ifndef MESHRUN_COMPILER_CODEGEN_CODEGEN_H
#define MESHRUN_COMPILER_CODEGEN_CODEGEN_H

#include "backends/cpu/native_program.h"
#include "ir/module.h"

typedef struct mr_codegen_options {
  const char *triple;  // NULL for this machine's, with its CPU and features unless `cpu` is given.
  const char *cpu;     // LLVM's name, such as "x86-64-v3". NULL with a triple is the baseline.
  // For each result, the argument whose memory it takes over, or -1. NULL if none does.
  const int *result_aliases;
  mr_thread_pool *pool;        // For compiling objects side by side. It never changes the output.
  const char *dump_directory;  // Gets the plan, the loops and LLVM's IR as text. Or NULL.
  bool omits_probes;           // A profile then shows no kernels.
} mr_codegen_options;

// Opens LLVM if that has not been done. mr_codegen does so too; this is for timing it apart.
mr_status mr_codegen_prepare(void);

// Compiles `function`, which it may change. The program lives in `arena`. Needs a guard.
mr_status mr_codegen(mr_arena *arena, mr_module *module, mr_function *function,
                     const mr_codegen_options *options, mr_native_program *out_program);

#endif
