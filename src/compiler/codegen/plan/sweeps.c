#include "compiler/codegen/plan/sweeps.h"

#include <math.h>

#include "compiler/loops/bands.h"
#include "compiler/passes/counters.h"

enum {
  FEWEST_STEPS = 4,
  MOST_PASSES = 8,
  SMALLEST_BYTES = 1 << 20,  // Less stays in the cores' own caches anyway.
  SMALLEST_BAND_BYTES = 32 << 10,
  NEAR_CACHE_BYTES = 400 << 10,
  FAR_CACHE_BYTES = 4 << 20,  // A core's share of the last level.
  SHALLOWEST = 3,
  DEPTH_FOR_MEMORY = 10,  // Enough to hide the way to main memory.
};

// A pass is a step that goes over the grid. Any other step only counts.
static bool has_only_passes(const mr_step *loop) {
  const mr_sequence *body = &loop->sequences[1];
  int pass_count = 0;
  for (int i = 0; i < body->steps.count; i++) {
    const mr_step *step = body->steps.items[i];
    if (step->kind != MR_STEP_LOOPS || !step->fused->is_map || step->first_copies.count)
      return false;
    if (step->routine && step->fused->loops.most_tasks < 2) return false;
    pass_count += step->routine != NULL;
    for (int j = 0; j < step->fused->buffers.count; j++) {
      const mr_value *value = step->fused->buffers.items[j];
      bool is_of_grid = !mr_is_small(value);
      if (mr_is_defined_inside(value, loop->op) && is_of_grid != (step->routine != NULL))
        return false;
    }
  }
  for (int i = 0; i < loop->op->result_count; i++) {
    if (mr_is_small(loop->op->results[i]) && loop->op->results[i]->uses) return false;
  }
  return pass_count > 0 && pass_count <= MOST_PASSES && !body->final_copies.count;
}

static int64_t item_count(const mr_value *value) {
  return mr_element_count(value) * mr_part_count(value->type->element);
}

typedef struct footprint {
  mr_reach reach;
  mr_map buffers;
  double bytes;
} footprint;

static void add_pass(const mr_native_plan *plan, const mr_step *loop, const mr_step *pass,
                     footprint *total) {
  const mr_value_list *values = &pass->fused->buffers;
  int64_t *sizes = MR_NEW_ARRAY(plan->arena, int64_t, values->count);
  for (int i = 0; i < values->count; i++) {
    const mr_value *value = values->items[i];
    if (mr_is_defined_inside(value, loop->op)) sizes[i] = item_count(value);
    const mr_buffer *buffer = mr_stored_of(plan, value)->place.buffer;
    while (buffer->kind == MR_BUFFER_MERGED) buffer = buffer->parent;
    if (!mr_map_get(&total->buffers, buffer)) total->bytes += (double)mr_byte_size(value);
    mr_map_put(plan->arena, &total->buffers, buffer, buffer);
  }
  mr_find_reach(&pass->routine->fused->loops, sizes, &total->reach);
}

// How many passes a cache of this size lets a band stay for.
static int64_t depth_in(double cache_bytes, const footprint *total, int64_t band_count) {
  return (int64_t)(cache_bytes * (double)band_count / total->bytes) - 2;
}

static void plan_loop(mr_native_plan *plan, mr_step *loop) {
  const mr_sequence *body = &loop->sequences[1];
  footprint total = {0};
  for (int i = 0; i < body->steps.count; i++) {
    if (body->steps.items[i]->routine) add_pass(plan, loop, body->steps.items[i], &total);
  }
  // With this many bands, two that are not neighbours never touch the same memory.
  double most_bands = 0.99 / (total.reach.stores + fmax(total.reach.stores, total.reach.loads));
  int64_t band_count = (int64_t)fmin(most_bands, total.bytes / SMALLEST_BAND_BYTES);
  int64_t depth = depth_in(NEAR_CACHE_BYTES, &total, band_count);
  if (total.bytes > 4 * FAR_CACHE_BYTES)
    depth = mr_max(depth, mr_min(depth_in(FAR_CACHE_BYTES, &total, band_count), DEPTH_FOR_MEMORY));
  if (total.bytes < SMALLEST_BYTES || depth < SHALLOWEST || band_count < 4 * SHALLOWEST) return;
  loop->band_count = band_count;
  loop->sweep_depth = depth;
  for (int i = 0; i < body->steps.count; i++) {
    const mr_step *pass = body->steps.items[i];
    if (!pass->routine) continue;
    // Other steps may call the routine too. Bands are a valid way to share it for them as well.
    mr_share_in_bands((mr_loops *)&pass->routine->fused->loops,
                      item_count(pass->fused->buffers.items[0]));
  }
  // Passes overlap in time, so their temporaries cannot overlap in memory.
  for (int i = 0; i < plan->buffers.count; i++) {
    mr_buffer *buffer = plan->buffers.items[i];
    if (buffer->first <= loop->begin || buffer->first >= loop->end) continue;
    buffer->first = loop->begin;
    buffer->last = loop->end;
  }
}

static void plan_sequence(mr_native_plan *plan, const mr_sequence *sequence) {
  for (int i = 0; i < sequence->steps.count; i++) {
    mr_step *step = sequence->steps.items[i];
    for (int j = 0; j < step->sequence_count; j++) plan_sequence(plan, &step->sequences[j]);
    if (step->kind == MR_STEP_WHILE && mr_trip_count(step->op) >= FEWEST_STEPS &&
        mr_op_is_pure(step->op) && has_only_passes(step))
      plan_loop(plan, step);
  }
}

void mr_plan_sweeps(mr_native_plan *plan) {
  plan_sequence(plan, &plan->body);
}
