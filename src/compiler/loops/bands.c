#include "compiler/loops/bands.h"

#include <math.h>

#include "compiler/loops/estimate.h"
#include "compiler/loops/index.h"

mr_band_walk mr_walk_of(const mr_nest *nest) {
  mr_node *index = nest->writes.items[0].stores[0].index;
  mr_band_walk walk = {index->least, 1};
  if (nest->loops.count && !mr_index_stride(index, nest->loops.items[0], &walk.stride))
    walk.stride = 0;
  return walk;
}

// Lanes across the rows of a border would span many bands, and gain little.
static bool has_lanes_across_bands(const mr_nest *nest, int64_t size) {
  enum { THIN = 16 };
  return nest->loops.count && nest->vector.variable == nest->loops.items[0] &&
         mr_walk_of(nest).stride > MR_LARGEST_SHUFFLED_STRIDE &&
         mr_nest_iterations(nest) * THIN < (double)size;
}

static double reach_of(const mr_nest *nest, int64_t output_size, mr_node *index, int64_t size) {
  mr_band_walk walk = mr_walk_of(nest);
  const mr_node *outermost = nest->loops.count ? nest->loops.items[0] : NULL;
  int64_t last = outermost ? outermost->greatest : 0;
  int64_t stride = 0;
  if (!outermost || !mr_index_stride(index, outermost, &stride) || stride < 0) stride = 0;
  // The distance is linear in the iteration, so the first and the last bound it.
  double start = (double)walk.first / (double)output_size;
  double drift =
      (double)(stride * last) / (double)size - (double)(walk.stride * last) / (double)output_size;
  double least = (double)index->least / (double)size - start + fmin(drift, 0);
  double most =
      (double)(index->greatest + 1 - stride * last) / (double)size - start + fmax(drift, 0);
  // All the lanes of a vector go with the first.
  if (outermost && outermost == nest->vector.variable && !has_lanes_across_bands(nest, output_size))
    most += (double)(walk.stride * nest->vector.lanes) / (double)output_size;
  double turns = round((least + most) / 2);
  return walk.stride > 0 ? fmax(most - turns, turns - least) : 1;
}

void mr_find_reach(const mr_loops *loops, const int64_t *sizes, mr_reach *reach) {
  const mr_nest *end = loops->nests.items + loops->nests.count;
  for (const mr_nest *nest = loops->nests.items; nest < end; nest++) {
    for (int i = 0; i < nest->nodes.count; i++) {
      const mr_node *node = nest->nodes.items[i];
      if (node->kind != MR_NODE_LOAD || !sizes[node->bits]) continue;
      reach->loads =
          fmax(reach->loads, reach_of(nest, sizes[0], node->operands[0], sizes[node->bits]));
    }
    for (int i = 0; i < nest->writes.count; i++) {
      const mr_store_set *write = &nest->writes.items[i];
      for (const mr_store *store = write->stores; store < write->stores + write->count; store++) {
        reach->stores =
            fmax(reach->stores, reach_of(nest, sizes[0], store->index, sizes[store->buffer]));
      }
    }
  }
}

void mr_share_in_bands(mr_loops *loops, int64_t size) {
  loops->banded_size = size;
  for (mr_nest *nest = loops->nests.items; nest < loops->nests.items + loops->nests.count; nest++) {
    if (has_lanes_across_bands(nest, size)) nest->vector = (mr_vector_plan){NULL, 1};
    nest->parallel = nest->loops.count ? nest->loops.items[0] : NULL;
  }
}
