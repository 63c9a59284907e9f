// Runs a chain of ops on large tensors, such as attention's scores, one tile at a time. The tile
// stays in a core's cache from its first op to its last, the tensors are never held whole, and
// threads take whole tiles. The tiles depend only on the shapes, and so do the results.
#include "compiler/passes/chains.h"
#include "compiler/passes/match.h"
#include "compiler/passes/tiles.h"
#include "compiler/passes/transforms.h"

enum {
  SMALLEST_SEED_BYTES = 1 << 20,
  TILE_BYTES = 128 << 10,  // Of the largest tensor. A few are live, in a cache of 512 kB or more.
  SHORTEST_RUN_BYTES = 256,
  FEWEST_TILES = 4,
  REPEAT_COST = 3,  // Reading weights again costs packing too.
  VECTOR_UNITS = 16,
};

typedef struct tiler {
  mr_arena *arena;
  mr_chain chain;
  int64_t tile_units;
  double gain;  // In bytes that need not leave the cache.
} tiler;

// A size near `ideal` and no smaller, which leaves no tail and fills whole vectors where it can.
static int64_t choose_tile_units(int64_t units, int64_t ideal) {
  int64_t best = 0;
  for (int64_t size = ideal; size < 2 * ideal && size <= units / FEWEST_TILES; size++) {
    if (units % size) continue;
    if (size % VECTOR_UNITS == 0) return size;
    if (!best) best = size;
  }
  if (best) return best;
  return ideal > 2 * VECTOR_UNITS ? mr_round_up(ideal, VECTOR_UNITS) : ideal;
}

static void plan_cached_tiles(tiler *t, const mr_op *seed, int axis) {
  const mr_chain *chain = &t->chain;
  double tiles = chain->largest_bytes / TILE_BYTES;
  double repeated = REPEAT_COST * chain->repeated_bytes;
  if (tiles * repeated > chain->saved_bytes / 2) tiles = chain->saved_bytes / 2 / (repeated + 1);
  if (tiles < FEWEST_TILES || chain->saved_bytes < SMALLEST_SEED_BYTES) return;
  t->tile_units = choose_tile_units(chain->units, mr_divide_up(chain->units, (int64_t)tiles));
  int64_t count = chain->units / t->tile_units;
  mr_integers shape = mr_shape(seed->results[0]);
  int64_t run = mr_integers_product((mr_integers){shape.items + axis, shape.count - axis}) / count;
  int64_t run_bytes = run * mr_traits(seed->results[0]->type->element)->size;
  if (count >= 2 && run_bytes >= SHORTEST_RUN_BYTES)
    t->gain = chain->saved_bytes - (double)count * repeated;
}

static void build_tile(mr_tiling *tiling, const mr_builder *builder, mr_part part) {
  const tiler *t = tiling->state;
  mr_map tiles = {0};
  for (int i = 0; i < t->chain.links.count; i++) {
    const mr_link *link = t->chain.links.items[i];
    const mr_op *op = link->op;
    if (!link->is_member) continue;
    mr_value *operands[MR_MOST_DIVIDED_OPERANDS];
    for (int j = 0; j < op->operand_count; j++) {
      operands[j] = mr_map_get(&tiles, op->operands[j]);
      if (operands[j]) continue;
      operands[j] =
          mr_build_tile_input(builder, op->operands[j], link->division.operand_axes[j], part);
    }
    const mr_op *copy = mr_build_part(builder, op, &link->division, part, operands);
    for (int j = 0; j < op->result_count; j++)
      mr_map_put(t->arena, &tiles, op->results[j], copy->results[j]);
  }
  for (int i = 0; i < tiling->outputs.count; i++)
    tiling->outputs.items[i].tile = mr_map_get(&tiles, tiling->outputs.items[i].result);
}

// Puts a loop in the chain's place. Returns the first op of that stretch of the block.
static mr_op *replace_chain(tiler *t, mr_module *module, const mr_op *seed) {
  mr_link *const *links = t->chain.links.items;
  int count = t->chain.links.count;
  const mr_op *before = links[0]->op->previous;
  mr_builder builder = {module, seed->block, links[count - 1]->op->next, seed->location};
  mr_tiling tiling = {t->chain.units, t->tile_units, .build_tile = build_tile, .state = t};
  for (int i = 0; i < count; i++) {
    for (int j = 0; links[i]->is_output && j < links[i]->op->result_count; j++) {
      MR_PUSH(t->arena, &tiling.outputs,
              (mr_tile_output){links[i]->op->results[j], links[i]->division.result_axis});
    }
  }
  mr_build_tiles(&builder, &tiling);
  for (int i = 0; i < tiling.outputs.count; i++)
    mr_value_replace_uses(tiling.outputs.items[i].result, tiling.outputs.items[i].collected);
  for (int i = 0; i < count; i++) {
    if (links[i]->follows) mr_block_insert(builder.block, builder.before, links[i]->op);
  }
  for (int i = count - 1; i >= 0; i--) {
    if (links[i]->is_member && !links[i]->follows) mr_op_erase(links[i]->op);
  }
  return before ? before->next : builder.block->first;
}

// Which chains to tile, and how finely.
typedef struct policy {
  int64_t smallest_seed_bytes;
  void (*plan)(tiler *t, const mr_op *seed, int axis);
} policy;

static bool is_seed(const policy *rules, const mr_op *op) {
  bool computes = op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION ||
                  op->opcode == MR_OP_GATHER || mr_op_is_elementwise(op);
  return computes && mr_op_is_plain(op) && mr_rank(op->results[0]) < MR_MAX_RANK &&
         mr_type_byte_size(op->results[0]->type) >= rules->smallest_seed_bytes &&
         op->results[0]->uses && !mr_is_formula(op->results[0]);
}

// Members that are no larger than a seed would only lead to the same chain again.
static void mark_tried(mr_arena *arena, mr_map *tried, const mr_chain *chain, const mr_op *seed) {
  for (int i = 0; i < chain->links.count; i++) {
    const mr_op *op = chain->links.items[i]->op;
    if (chain->links.items[i]->is_member &&
        mr_element_count(op->results[0]) <= mr_element_count(seed->results[0]))
      mr_map_put(arena, tried, op, op);
  }
}

// Returns the op from which to go on.
static mr_op *try_seed(mr_module *module, const policy *rules, mr_arena *arena, mr_map *tried,
                       mr_op *seed) {
  mr_arena *scratch = mr_arena_create_child(arena);
  tiler best = {0};
  mr_map_put(arena, tried, seed, seed);
  for (int axis = 0; axis < mr_rank(seed->results[0]); axis++) {
    tiler t = {scratch, mr_find_chain(scratch, seed, axis)};
    rules->plan(&t, seed, axis);
    if (axis == 0) mark_tried(arena, tried, &t.chain, seed);
    if (t.gain > 1.1 * best.gain) best = t;
  }
  mr_op *next = best.gain > 0 ? replace_chain(&best, module, seed) : seed->next;
  mr_arena_destroy(scratch);
  return next;
}

static void tile_block(mr_module *module, const policy *rules, mr_block *block) {
  mr_arena *arena = mr_arena_create_child(module->arena);
  mr_map tried = {0};
  for (mr_op *op = block->first; op;)
    op = is_seed(rules, op) && !mr_map_get(&tried, op) ? try_seed(module, rules, arena, &tried, op)
                                                       : op->next;
  mr_arena_destroy(arena);
  // A tile may itself be large enough to tile along another axis.
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++)
      tile_block(module, rules, op->regions[i]);
  }
}

static mr_status tile_module(mr_module *module, const policy *rules) {
  for (int i = 0; i < module->functions.count; i++)
    tile_block(module, rules, module->functions.items[i]->body);
  return MR_OK;
}

mr_status mr_tile_chains(mr_module *module) {
  return tile_module(module, &(policy){SMALLEST_SEED_BYTES, plan_cached_tiles});
}

static void plan_any_tiles(tiler *t, const mr_op *seed, int axis) {
  t->tile_units = mr_max(t->chain.units / 3, 1);
  bool has_output = false;
  for (int i = 0; i < t->chain.links.count; i++) has_output |= t->chain.links.items[i]->is_output;
  if (has_output && t->chain.units > 1 && mr_dimension(seed->results[0], axis) > 4)
    t->gain = t->chain.links.count;
}

mr_status mr_tile_all_chains(mr_module *module) {
  return tile_module(module, &(policy){64, plan_any_tiles});
}
