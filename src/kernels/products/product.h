// Running a contraction: blocking for the caches, and sharing the blocks among threads.
#ifndef MESHRUN_KERNELS_PRODUCTS_PRODUCT_H
#define MESHRUN_KERNELS_PRODUCTS_PRODUCT_H

#include "kernels/products/contraction.h"
#include "kernels/products/routines.h"

// C = alpha A B + beta C. The addresses already include the offsets of `shape`.
typedef struct mr_product {
  const mr_product_routines *routines;
  const mr_contraction *shape;
  const void *a;
  const void *b;
  void *c;
  double alpha;
  double beta;
  mr_epilogue epilogue;  // Or NULL.
  void *const *epilogue_buffers;
  const atomic_int *cancelled;  // Or NULL. Once it is set, blocks are skipped.
} mr_product;

// `scratch` has MR_GEMM_SCRATCH_BYTES for each of the pool's threads.
void mr_product_run(const mr_product *product, mr_thread_pool *pool, void *scratch);

#endif
