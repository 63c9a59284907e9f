// How generated code calls the heavy ops, which are written in C.
//
// A kernel never allocates: the memory plan holds its operands, results and workspaces, and the
// context lends each thread some scratch. Its results must not depend on the number of threads.
// Parameters are saved in executables, so they hold fixed-width integers and no pointers or
// padding, and do not depend on the instruction set or the thread count.
#ifndef MESHRUN_KERNELS_KERNEL_H
#define MESHRUN_KERNELS_KERNEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "base/thread_pool.h"

typedef enum mr_isa { MR_ISA_PORTABLE, MR_ISA_AVX2, MR_ISA_AVX512, MR_ISA_NEON } mr_isa;

// The state of one call in flight. Generated code knows the place of the first three fields.
typedef struct mr_context {
  const atomic_int *cancelled;  // Never NULL. Polled in loops; not zero ends the run.
  int32_t site;                 // The call site that is running, as an index into the program's.
  int32_t thread_count;
  mr_thread_pool *pool;
  mr_isa isa;
  const mr_allocator *allocator;
  char *scratch;  // Owned. It only grows, so a repeated call allocates nothing.
  size_t scratch_size;
  void *device_run;                   // The back end's own, for collectives and custom calls.
  struct mr_context_worker *workers;  // Owned.
  int worker_count;
} mr_context;

// Finishes a tile of the first result, seen as a row-major matrix. It is called once for each
// element, from any thread, as soon as the tile holds its final sums. Column bounds are multiples
// of MR_EPILOGUE_COLUMNS, or the end of the row.
typedef void (*mr_epilogue)(void *const *buffers, int64_t row_begin, int64_t row_end,
                            int64_t column_begin, int64_t column_end);
#define MR_EPILOGUE_COLUMNS 16

// Whether the operands' elements at flat index `left` go before those at `right`: 1 or 0.
typedef int32_t (*mr_comparator)(void *const *buffers, int64_t left, int64_t right);

typedef struct mr_kernel_call {
  const void *parameters;  // Aligned to 8 bytes.
  void *const *buffers;    // Operands, then results: dense, row-major, aligned to an element.
  union {                  // Generated code, or NULL.
    mr_epilogue epilogue;
    mr_comparator comparator;
  };
  void *const *callback_buffers;  // The first argument of either.
} mr_kernel_call;

typedef mr_status (*mr_kernel)(mr_context *context, const mr_kernel_call *call);

// The best that this CPU runs. MESHRUN_ISA (portable, avx2, avx512, neon) can lower it.
mr_isa mr_detect_isa(void);

void mr_context_initialize(mr_context *context, const mr_allocator *allocator,
                           mr_thread_pool *pool);
void mr_context_finalize(mr_context *context);

// Lends `size` aligned, uninitialised bytes until the next request. Call it outside parallel
// loops, and divide the memory among context->thread_count threads.
mr_status mr_context_scratch(mr_context *context, size_t size, void **out_scratch);

// Readies a context of one thread for each of this one's threads, so that each can call kernels by
// itself. All get the most scratch that any has needed.
mr_status mr_context_prepare_workers(mr_context *context);
mr_context *mr_context_worker(const mr_context *context, int thread);

#endif
