// A loop that advances a batch of independent states, as jax.vmap of a scan does, runs all its
// steps on one tile of the batch at a time. Threads then meet once, and not after each op of each
// step, and a tile's state stays in the first cache.
#include "compiler/passes/batch_axes.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/tiles.h"
#include "compiler/passes/transforms.h"

enum {
  FEWEST_STEPS = 4,
  LEAST_WORK = 200000,  // In elements, over all ops and steps.
  TILE_BYTES = 16 << 10,
  USUAL_TILE_COUNT = 8,
  FEWEST_LANES = 64,  // Of the batch, in a tile, unless each member fills vectors by itself,
  WIDE_MEMBER = 128,  // with this many elements.
  CACHED_WEIGHTS = 32 << 10,  // Bytes. More are worth sharing among many rows.
  MOST_TRIED_CARRIES = 4,
};

typedef struct census {
  double divided_work;
  double whole_work;  // What each tile would repeat.
  int64_t most_elements;
  int64_t most_bytes;
  int64_t weight_bytes;
} census;

static void count_op(const mr_batch *batch, const mr_op *op, double steps, census *found) {
  const mr_value *result =
      op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE ? op->operands[1] : op->results[0];
  const mr_division *division = mr_map_get(&batch->divisions, op);
  if (!division) {
    if (!mr_is_formula(op->results[0]))
      found->whole_work += steps * (double)mr_element_count(result);
    return;
  }
  found->divided_work += steps * (double)mr_element_count(result);
  found->most_elements = mr_max(found->most_elements, mr_element_count(result));
  found->most_bytes = mr_max(found->most_bytes, mr_type_byte_size(result->type));
  bool is_product = op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION;
  for (int i = 0; is_product && i < op->operand_count; i++) {
    if (division->operand_axes[i] == MR_WHOLE)
      found->weight_bytes = mr_max(found->weight_bytes, mr_type_byte_size(op->operands[i]->type));
  }
}

static void take_census(const mr_batch *batch, const mr_op *control, double steps, census *found) {
  if (control->opcode == MR_OP_WHILE) steps *= (double)mr_max(mr_trip_count(control), FEWEST_STEPS);
  for (int i = 0; i < control->region_count; i++) {
    MR_FOR_EACH_OP (op, control->regions[i]) {
      if (mr_op_is_control_flow(op)) {
        take_census(batch, op, steps, found);
      } else if (op->result_count) {
        count_op(batch, op, steps, found);
      }
    }
  }
}

// The least divisor of `units` from `least` on, which for lanes is a multiple of 16 if possible.
static int64_t round_to_divisor(int64_t units, int64_t least) {
  int64_t best = units;
  for (int64_t size = least; size <= mr_min(2 * least, units / 2); size++) {
    if (units % size) continue;
    if (size % 16 == 0) return size;
    best = mr_min(best, size);
  }
  return best;
}

// All the units if tiles would not pay.
static int64_t choose_profitable_units(const mr_batch *batch) {
  int64_t trip_count = mr_trip_count(batch->loop);
  census found = {0};
  take_census(batch, batch->loop, 1, &found);
  if ((trip_count >= 0 && trip_count < FEWEST_STEPS) || found.divided_work < LEAST_WORK)
    return batch->units;
  int64_t least = found.most_elements / batch->units >= WIDE_MEMBER ? 1 : FEWEST_LANES;
  if (found.weight_bytes)
    least = mr_max(least, found.weight_bytes > CACHED_WEIGHTS ? FEWEST_LANES : 2);
  int64_t tiles = mr_max(found.most_bytes / TILE_BYTES, USUAL_TILE_COUNT);
  int64_t units = round_to_divisor(batch->units, mr_max(least, batch->units / tiles));
  int64_t tile_count = batch->units / units;
  bool repeats_little = 8 * found.whole_work * (double)tile_count <= found.divided_work;
  return repeats_little ? units : batch->units;
}

typedef struct divider {
  mr_module *module;
  mr_batch *batch;
  mr_part part;
} divider;

static void read_part(const divider *d, mr_op *user, int operand, int axis) {
  mr_value *value = user->operands[operand];
  if (mr_batch_axis(d->batch, value) != MR_WHOLE) return;
  mr_builder builder = mr_builder_before(d->module, user);
  mr_op_set_operand(user, operand, mr_build_tile_input(&builder, value, axis, d->part));
}

static void shrink(const divider *d, mr_value *value, int axis) {
  mr_axes shape = mr_axes_from(mr_shape(value));
  shape.items[axis] = shape.items[axis] / d->part.total * d->part.count;
  value->type = mr_type_with_shape(d->module->arena, value->type, mr_axes_list(&shape));
}

static void divide_op(const divider *d, mr_op *op, const mr_division *division) {
  for (int i = 0; i < op->operand_count; i++) read_part(d, op, i, division->operand_axes[i]);
  mr_builder builder = mr_builder_before(d->module, op);
  mr_op_replace(op, mr_build_part(&builder, op, division, d->part, op->operands)->results);
}

// Users go first, so that each still finds its operands as the search left them.
static void divide_control(const divider *d, mr_op *op) {
  bool is_loop = op->opcode == MR_OP_WHILE;
  for (int result = 0; result < op->result_count; result++) {
    int axis = mr_batch_axis(d->batch, op->results[result]);
    if (axis == MR_WHOLE) continue;
    shrink(d, op->results[result], axis);
    if (is_loop) read_part(d, op, result, axis);
    for (int i = 0; i < op->region_count; i++) {
      if (is_loop) shrink(d, op->regions[i]->arguments.items[result], axis);
      if (i >= is_loop) read_part(d, op->regions[i]->last, result, axis);
    }
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP_BACKWARD (inner, op->regions[i]) {
      const mr_division *division = mr_map_get(&d->batch->divisions, inner);
      if (division) {
        divide_op(d, inner, division);
      } else if (mr_op_is_control_flow(inner)) {
        divide_control(d, inner);
      }
    }
  }
}

// The loop moves into the tile, where its results stand for their parts.
static void build_tile(mr_tiling *tiling, const mr_builder *builder, mr_part part) {
  mr_batch *batch = tiling->state;
  mr_op *loop = (mr_op *)batch->loop;
  mr_block_insert(builder->block, builder->before, loop);
  divide_control(&(divider){builder->module, batch, part}, loop);
}

static void tile_loop(mr_module *module, mr_op *loop, mr_batch *batch, int64_t tile_units) {
  mr_tiling tiling = {batch->units, tile_units, .build_tile = build_tile, .state = batch};
  mr_builder builder = {module, loop->block, loop->next, loop->location};
  for (int i = 0; i < loop->result_count; i++) {
    mr_value *result = loop->results[i];
    if (!result->uses) continue;
    // This keeps the whole shape, and the users, while the result itself shrinks.
    mr_value *stand_in = mr_build_zeros(&builder, result->type);
    mr_value_replace_uses(result, stand_in);
    MR_PUSH(batch->arena, &tiling.outputs,
            (mr_tile_output){stand_in, mr_batch_axis(batch, result), result});
  }
  mr_build_tiles(&builder, &tiling);
  for (int i = 0; i < tiling.outputs.count; i++)
    mr_value_replace_uses(tiling.outputs.items[i].result, tiling.outputs.items[i].collected);
}

static bool divides_used_results(const mr_batch *batch) {
  for (int i = 0; i < batch->loop->result_count; i++) {
    const mr_value *result = batch->loop->results[i];
    if (result->uses && mr_batch_axis(batch, result) == MR_WHOLE) return false;
  }
  return true;
}

typedef int64_t (*unit_chooser)(const mr_batch *batch);

static bool try_carry(mr_module *module, mr_op *loop, int carry, unit_chooser choose_units) {
  bool is_tiled = false;
  for (int axis = 0; axis < mr_rank(loop->results[carry]) && !is_tiled; axis++) {
    mr_arena *scratch = mr_arena_create_child(module->arena);
    mr_batch batch;
    if (mr_find_batch(scratch, loop, carry, axis, &batch) && divides_used_results(&batch)) {
      int64_t tile_units = choose_units(&batch);
      is_tiled = tile_units < batch.units;
      if (is_tiled) tile_loop(module, loop, &batch, tile_units);
    }
    mr_arena_destroy(scratch);
  }
  return is_tiled;
}

static bool try_loop(mr_module *module, mr_op *loop, unit_chooser choose_units) {
  if (!mr_op_is_plain(loop) || !mr_op_is_pure(loop)) return false;
  for (int carry = 0, tried = 0; carry < loop->result_count && tried < MOST_TRIED_CARRIES;
       carry++) {
    if (!loop->results[carry]->uses || mr_element_count(loop->results[carry]) < 2) continue;
    if (try_carry(module, loop, carry, choose_units)) return true;
    tried++;
  }
  return false;
}

static void tile_block(mr_module *module, mr_block *block, unit_chooser choose_units) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == MR_OP_WHILE && try_loop(module, op, choose_units)) continue;
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++)
      tile_block(module, op->regions[i], choose_units);
  }
}

mr_status mr_tile_loops(mr_module *module) {
  for (int i = 0; i < module->functions.count; i++)
    tile_block(module, module->functions.items[i]->body, choose_profitable_units);
  return MR_OK;
}

static int64_t choose_any_units(const mr_batch *batch) {
  int64_t units = round_to_divisor(batch->units, mr_max(batch->units / 3, 1));
  return units < batch->units ? units : 1;
}

mr_status mr_tile_all_loops(mr_module *module) {
  for (int i = 0; i < module->functions.count; i++)
    tile_block(module, module->functions.items[i]->body, choose_any_units);
  return MR_OK;
}
