// Chooses how to run a product, and on how many threads. The way depends on the shape alone.
#include "kernels/products/plan.h"

enum {
  // The least work that is worth a task, in vector multiply-adds: a few microseconds.
  TASK_WORK = 16 << 10,
  // What streaming one vector of B costs, in the same unit.
  STREAM_WORK = 4,
  TINY_SIDE = 64,  // A power of two.
};

static int64_t count_useful_threads(const mr_product_plan *plan, const mr_thread_pool *pool) {
  int64_t lanes = plan->product->routines->lanes;
  int64_t vectors = (plan->n + lanes - 1) >> __builtin_ctzll(lanes);
  double work = (double)(plan->batch * vectors) * (double)plan->k * (double)(plan->m + STREAM_WORK);
  if (work < 2 * TASK_WORK) return 1;
  int threads = mr_thread_pool_size(pool);
  return work < (double)threads * TASK_WORK ? (int64_t)work / TASK_WORK : threads;
}

// Even choosing a way would show in the time of one product of this size.
static bool is_tiny(const mr_product *product) {
  const mr_contraction *shape = product->shape;
  return (shape->a_rows.sizes[0] | shape->a_depth.sizes[0] | shape->columns) < TINY_SIDE &&
         shape->c_batch.count == 1 && shape->c_batch.sizes[0] == 1 &&
         shape->b_type == shape->type && shape->b_column_stride == 1 &&
         mr_is_plain_product(product);
}

static __attribute__((noinline)) void plan_and_run(const mr_product *product, mr_thread_pool *pool,
                                                   void *scratch) {
  const mr_contraction *shape = product->shape;
  // The rest is set where it is needed, since clearing it all takes a while.
  mr_product_plan plan;
  plan.product = product;
  plan.scratch = scratch;
  plan.batch = mr_axes_size(&shape->c_batch);
  plan.m = mr_axes_size(&shape->a_rows);
  plan.n = shape->columns;
  plan.k = mr_axes_size(&shape->a_depth);
  plan.b_size = shape->b_type == shape->type ? product->routines->element_size
                                             : (int64_t)mr_element_type_size(shape->b_type);
  plan.threads = count_useful_threads(&plan, pool);
  plan.pool = plan.threads > 1 ? pool : NULL;
  bool is_grouped = product->routines->depth_group > 1;
  if (is_grouped || (!mr_run_small_product(&plan) && !mr_run_skinny_product(&plan)))
    mr_run_blocked_product(&plan);
}

void mr_product_run(const mr_product *product, mr_thread_pool *pool, void *scratch) {
  if (mr_is_cancelled(product)) return;
  if (!is_tiny(product)) {
    plan_and_run(product, pool, scratch);
    return;
  }
  mr_small_product tiny = mr_describe_small_product(product);
  product->routines->multiply_small(&tiny);
  if (product->epilogue)
    product->epilogue(product->epilogue_buffers, 0, tiny.rows, 0, tiny.columns);
}
