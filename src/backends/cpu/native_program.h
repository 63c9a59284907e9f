// What the code generator hands to the CPU back end, and the convention by which it is called.
#ifndef MESHRUN_BACKENDS_CPU_NATIVE_PROGRAM_H
#define MESHRUN_BACKENDS_CPU_NATIVE_PROGRAM_H

#include "base/bytes.h"
#include "kernels/kernel.h"

// Raised whenever this convention, mr_context or a kernel's parameters change. An executable that
// was saved under another version is compiled again from the source that it carries.
#define MR_NATIVE_ABI_VERSION 1

#define MR_NATIVE_ENTRY_SYMBOL "meshrun_main"

// `buffers` points to the arguments' data and then the results', each aligned to its element.
// A result overlaps nothing else, unless it was compiled to alias an argument: then both entries
// must be the same pointer. Other arguments are only read. `arena` has arena_size uninitialised
// bytes; it and `constants` are aligned to MR_BUFFER_ALIGNMENT.
typedef mr_status (*mr_native_entry)(mr_context *context, void *const *buffers, char *arena,
                                     const char *constants);

// A generated loop nest, of which each call does share `task` of `task_count`.
typedef void (*mr_native_task)(void *const *buffers, int64_t task, int64_t task_count);

typedef struct mr_native_program {
  const char *triple;
  const char *cpu;
  const char *features;  // LLVM's list, such as "+avx2,+fma".
  // Position-independent ELF objects, which refer to one another and to the table of symbols.
  const mr_bytes *objects;
  int object_count;
  mr_bytes constants;
  int64_t arena_size;
  const char *const *sites;  // For each value of mr_context.site, its op and source line.
  int site_count;
  const struct mr_trace_label *probes;  // What a profile says of each step: see probes.h.
  int probe_count;
} mr_native_program;

// Beside the kernels and a few functions of libc and libm, generated code calls these.

// Spreads `function` over at most `most_tasks` tasks of the context's pool.
void mr_native_parallel(mr_context *context, mr_native_task function, void *const *buffers,
                        int64_t most_tasks);

// The same with no more tasks than threads.
void mr_native_once_a_thread(mr_context *context, mr_native_task function, void *const *buffers,
                             int64_t most_tasks);

// The start of the memory in which one thread keeps a tile's temporaries.
typedef struct mr_frame_header {
  char *outer_frame;  // Or the arena.
  int64_t tile;
} mr_frame_header;

// Calls `body` for each of `count` tiles, with a frame in place of the arena. The caller's thread
// uses `frame`, and each other thread one of the same size.
mr_status mr_native_tiles(mr_context *context, mr_native_entry body, void *const *buffers,
                          char *outer_frame, const char *constants, char *frame, int64_t frame_size,
                          int64_t count);

typedef struct mr_native_pass {
  mr_native_task function;
  void *const *buffers;
} mr_native_pass;

// Does `step_count` steps of `pass_count` passes, up to `depth` passes at a time on each band.
// `passes` lists those of an even step and then those of an odd one.
mr_status mr_native_sweep(mr_context *context, const mr_native_pass *passes, int64_t pass_count,
                          int64_t step_count, int64_t band_count, int64_t depth);

// As memcpy, shared among the context's threads.
void mr_native_copy(mr_context *context, void *destination, const void *source, int64_t size);

// The status with which to leave once *context->cancelled is set.
mr_status mr_native_cancelled(mr_context *context);

#endif
