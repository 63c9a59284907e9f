// Finds an axis along which a loop runs many independent copies of itself, as under jax.vmap.
#ifndef MESHRUN_COMPILER_PASSES_BATCH_AXES_H
#define MESHRUN_COMPILER_PASSES_BATCH_AXES_H

#include "compiler/passes/parts.h"

typedef struct mr_batch {
  mr_arena *arena;
  const mr_op *loop;
  mr_map axes;       // Of the loop's results, and of the values inside it that are divided.
  mr_map divisions;  // Of the ops that make those, other than loops and branches.
  int64_t units;     // Every divided axis has a multiple of this many positions.
  bool has_changed;
  bool has_conflict;
} mr_batch;

// Follows an axis of one carry through the whole loop. False if some op mixes positions along it.
bool mr_find_batch(mr_arena *arena, const mr_op *loop, int carry, int axis, mr_batch *out_batch);

// MR_WHOLE for a value that is not divided.
int mr_batch_axis(const mr_batch *batch, const mr_value *value);

#endif
