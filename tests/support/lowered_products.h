// Checks mr_lower_products and its kernels together: a function is evaluated, lowered, and then run
// op by op with its kernel calls going to each build of the real kernels.
#ifndef MESHRUN_TESTS_SUPPORT_LOWERED_PRODUCTS_H
#define MESHRUN_TESTS_SUPPORT_LOWERED_PRODUCTS_H

#include "ir/builder.h"
#include "support/products.h"

typedef struct mr_product_trial {
  mr_arena *arena;  // Its own, to be destroyed after the check.
  mr_function *function;
  mr_builder builder;
  MR_LIST(const mr_attribute *) arguments;
  uint64_t *seed;
  double tolerance;  // Relative to the largest finite magnitude; 0 asks for equality.
} mr_product_trial;

mr_product_trial mr_product_trial_begin(mr_arena *parent, uint64_t *seed);

// A new argument that holds small integers, so that sums are exact in any order.
mr_value *mr_product_trial_argument(mr_product_trial *trial, mr_element_type type,
                                    mr_integers shape);

// Ends the function, lowers it and compares the results.
void mr_product_trial_check(mr_product_trial *trial, mr_thread_pool *pool, mr_value *result);

// In the lowered function: the ops with this opcode, or the calls of this kernel.
int mr_product_trial_count(const mr_product_trial *trial, mr_opcode opcode, const char *kernel);

// A random permutation.
void mr_test_shuffle(uint64_t *seed, int count, int64_t *out_order);

#endif
