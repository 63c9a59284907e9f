// Builds a new body beside the old one. The regions of an op are filled before the op is made, so
// that whatever they need from outside can still be appended to the blocks around them.
#include "compiler/spmd/partition/partition.h"

#include "compiler/passes/match.h"
#include "compiler/spmd/grid.h"
#include "compiler/spmd/partition/local_op.h"
#include "compiler/spmd/partition/one_device.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"

typedef struct rewriter {
  mr_partitioner partitioner;
  mr_module *module;
  mr_arena *scratch;
  mr_arena *report_arena;
  mr_spmd_report *report;
} rewriter;

static void (*const handlers[MR_OP_COUNT])(mr_local_op *op) = {
    [MR_OP_CONCATENATE] = mr_partition_concatenate,
    [MR_OP_CONSTANT] = mr_partition_constant,
    [MR_OP_CONVOLUTION] = mr_partition_convolution,
    [MR_OP_DOT_GENERAL] = mr_partition_dot,
    [MR_OP_DYNAMIC_SLICE] = mr_partition_dynamic_slice,
    [MR_OP_DYNAMIC_UPDATE_SLICE] = mr_partition_dynamic_update_slice,
    [MR_OP_GATHER] = mr_partition_gather,
    [MR_OP_IOTA] = mr_partition_iota,
    [MR_OP_PAD] = mr_partition_pad,
    [MR_OP_REDUCE] = mr_partition_reduce,
    [MR_OP_REDUCE_WINDOW] = mr_partition_reduce_window,
    [MR_OP_REVERSE] = mr_partition_reverse,
    [MR_OP_SCATTER] = mr_partition_scatter,
    [MR_OP_SLICE] = mr_partition_slice,
};

const char *mr_source_text(mr_arena *arena, const mr_op *op) {
  bool is_known = mr_location_find_file(op->location) || mr_location_find_name(op->location);
  return is_known ? mr_arena_format(arena, "%s", mr_location_text(arena, op->location)) : "";
}

static const mr_tiling *tiling_of(const rewriter *rewriter, const mr_value *value) {
  return &mr_slot_of(rewriter->partitioner.slots, value)->tiling;
}

static const mr_type *shard_type(const rewriter *rewriter, const mr_value *value) {
  return mr_shard_type(rewriter->module->arena, rewriter->partitioner.builder.grid,
                       tiling_of(rewriter, value), value->type);
}

static mr_value *fetch_whole(rewriter *rewriter, const mr_value *value) {
  mr_tiling whole = mr_whole_tiling(mr_rank(value), rewriter->partitioner.builder.order);
  return mr_fetch_shard(&rewriter->partitioner, value, &whole);
}

// The shards of `values`, each tiled as the matching one of `models` is.
static mr_value **fetch_like(rewriter *rewriter, int count, mr_value *const *values,
                             mr_value *const *models) {
  mr_value **shards = MR_NEW_ARRAY(rewriter->scratch, mr_value *, count);
  for (int i = 0; i < count; i++) {
    shards[i] = mr_fetch_shard(&rewriter->partitioner, values[i], tiling_of(rewriter, models[i]));
  }
  return shards;
}

static void define_as_assigned(rewriter *rewriter, const mr_value *value, mr_value *shard) {
  mr_define_shard(&rewriter->partitioner, value, shard, tiling_of(rewriter, value));
}

static void map_captures(rewriter *rewriter, mr_cloner *cloner, const mr_op *owner,
                         const mr_op *op) {
  for (int i = 0; op != owner && i < op->operand_count; i++) {
    if (mr_is_defined_inside(op->operands[i], owner)) continue;
    mr_cloner_map(cloner, op->operands[i], fetch_whole(rewriter, op->operands[i]));
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) map_captures(rewriter, cloner, owner, inner);
  }
}

static void report_fallback(rewriter *rewriter, const mr_op *op) {
  mr_arena *arena = rewriter->report_arena;
  const char *target = mr_get_text(op->attributes, "call_target_name", NULL);
  const char *name =
      mr_arena_format(arena, "%s%s%s", op->name, target ? " @" : "", target ? target : "");
  MR_PUSH(arena, &rewriter->report->fallbacks, (mr_spmd_fallback){name, mr_source_text(arena, op)});
}

static bool splits_any_factor(const mr_op_plan *plan) {
  for (int factor = 0; factor < plan->rule->factors.count; factor++) {
    if (plan->splits[factor].count) return true;
  }
  return false;
}

// The older form of a manual region shows only in its values.
static bool is_in_manual_region(const rewriter *rewriter, const mr_op *op) {
  for (const mr_op *parent = op->block->parent; parent; parent = parent->block->parent) {
    if (mr_op_is_named(parent, MR_MANUAL_COMPUTATION)) return true;
  }
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_slot_of(rewriter->partitioner.slots, op->operands[i])->manual) return true;
  }
  return false;
}

static void partition_by_rule(rewriter *rewriter, const mr_op *op) {
  mr_partitioner *partitioner = &rewriter->partitioner;
  mr_arena *scratch = mr_arena_create_child(rewriter->scratch);
  mr_cloner cloner = {.target = rewriter->module, .scratch = scratch};
  mr_local_op local = {.whole = op,
                       .builder = &partitioner->builder,
                       .arena = rewriter->module->arena,
                       .halos = &partitioner->halos,
                       .cloner = &cloner,
                       .plan = mr_plan_op(scratch, partitioner, op),
                       .operands = MR_NEW_ARRAY(scratch, mr_value *, op->operand_count),
                       .attributes = op->attributes,
                       .results = MR_NEW_ARRAY(scratch, mr_value *, op->result_count)};
  if (local.plan.gathers) report_fallback(rewriter, op);
  for (int i = 0; i < op->operand_count; i++) {
    local.operands[i] = mr_fetch_shard(partitioner, op->operands[i], &local.plan.tilings[i]);
  }
  map_captures(rewriter, &cloner, op, op);
  if (handlers[op->opcode] && splits_any_factor(&local.plan)) {
    handlers[op->opcode](&local);
  } else {
    mr_build_local_op(&local);
    mr_confine_to_device(&local, is_in_manual_region(rewriter, op));
  }
  for (int i = 0; i < op->result_count; i++) {
    mr_define_shard(partitioner, op->results[i], local.results[i],
                    &local.plan.tilings[op->operand_count + i]);
  }
  mr_arena_destroy(scratch);
}

static void partition_ops(rewriter *rewriter, const mr_block *block);

static mr_block *partition_region(rewriter *rewriter, const mr_op *op, int index) {
  mr_builder *ops = &rewriter->partitioner.builder.ops;
  mr_builder outside = *ops;
  const mr_block *whole = op->regions[index];
  mr_block *region = mr_block_create(rewriter->module);
  ops->block = region;
  for (int i = 0; i < whole->arguments.count; i++) {
    const mr_value *argument = whole->arguments.items[i];
    define_as_assigned(
        rewriter, argument,
        mr_block_add_argument(rewriter->module, region, shard_type(rewriter, argument)));
  }
  partition_ops(rewriter, whole);
  if (op->opcode == MR_OP_WHILE && index == 0) {
    mr_build_return(ops, 1, (mr_value *[]){fetch_whole(rewriter, whole->last->operands[0])});
  } else {
    mr_build_return(ops, op->result_count,
                    fetch_like(rewriter, op->result_count, whole->last->operands, op->results));
  }
  *ops = outside;
  return region;
}

// Loops, branches and barriers pass their values on in the tilings of their results.
static void partition_flow(rewriter *rewriter, const mr_op *op) {
  bool is_branch = op->opcode == MR_OP_CASE || op->opcode == MR_OP_IF;
  mr_value *selector = is_branch ? fetch_whole(rewriter, op->operands[0]) : NULL;
  mr_value **operands =
      is_branch ? &selector : fetch_like(rewriter, op->operand_count, op->operands, op->results);
  mr_block **regions = MR_NEW_ARRAY(rewriter->scratch, mr_block *, op->region_count);
  for (int i = 0; i < op->region_count; i++) regions[i] = partition_region(rewriter, op, i);
  const mr_type **types = MR_NEW_ARRAY(rewriter->scratch, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = shard_type(rewriter, op->results[i]);
  mr_op *local = mr_build_op(&rewriter->partitioner.builder.ops, op->opcode, op->operand_count,
                             operands, op->result_count, types);
  local->attributes = op->attributes;
  for (int i = 0; i < op->region_count; i++) mr_op_add_region(rewriter->module, local, regions[i]);
  for (int i = 0; i < op->result_count; i++) {
    define_as_assigned(rewriter, op->results[i], local->results[i]);
  }
}

// The same shards, as the outside and the inside of a manual computation see them.
typedef struct crossing {
  mr_tiling outer;
  mr_tiling inner;
} crossing;

static crossing plan_crossing(const mr_grid *grid, mr_digit_set manual, const mr_tiling_slot *slot,
                              const mr_value *inner) {
  crossing crossing = {slot->tiling, slot->tiling};
  crossing.inner.unreduced &= ~manual;
  for (int axis = 0; axis < slot->tiling.rank; axis++) {
    mr_split split = slot->tiling.axes[axis];
    mr_split major = mr_split_avoiding(split, ~manual);
    mr_split minor = mr_split_range(split, major.count, split.count);
    crossing.inner.axes[axis] = mr_split_dividing(grid, minor, mr_dimension(inner, axis));
    crossing.outer.axes[axis] = mr_split_join(major, crossing.inner.axes[axis]);
  }
  return crossing;
}

static void partition_manual(rewriter *rewriter, const mr_op *op,
                             const mr_manual_boundary *boundary) {
  mr_partitioner *partitioner = &rewriter->partitioner;
  const mr_grid *grid = partitioner->builder.grid;
  const mr_block *body = op->regions[0];
  for (int i = 0; i < op->operand_count; i++) {
    const mr_value *inner = body->arguments.items[i];
    crossing crossing = plan_crossing(grid, boundary->digits, boundary->inputs[i], inner);
    mr_define_shard(partitioner, inner,
                    mr_fetch_shard(partitioner, op->operands[i], &crossing.outer), &crossing.inner);
  }
  mr_device_order order = partitioner->builder.order;
  partitioner->builder.order = boundary->order;
  partition_ops(rewriter, body);
  for (int i = 0; i < op->result_count; i++) {
    const mr_value *inner = body->last->operands[i];
    crossing crossing = plan_crossing(grid, boundary->digits, boundary->outputs[i], inner);
    mr_define_shard(partitioner, op->results[i],
                    mr_fetch_shard(partitioner, inner, &crossing.inner), &crossing.outer);
  }
  partitioner->builder.order = order;
}

static void partition_shape_change(rewriter *rewriter, const mr_op *op, const mr_tiling *outer) {
  mr_partitioner *partitioner = &rewriter->partitioner;
  mr_tiling whole = mr_whole_tiling(outer->rank, partitioner->builder.order);
  bool is_entry = mr_op_is_custom_call(op, MR_FULL_TO_SHARD);
  mr_value *shard = mr_fetch_shard(partitioner, op->operands[0], is_entry ? outer : &whole);
  mr_define_shard(partitioner, op->results[0], shard, is_entry ? &whole : outer);
}

static void partition_op(rewriter *rewriter, const mr_op *op) {
  const mr_manual_boundary *boundary = mr_map_get(&rewriter->partitioner.slots->boundaries, op);
  if (boundary && op->region_count) {
    partition_manual(rewriter, op, boundary);
  } else if (boundary) {
    partition_shape_change(rewriter, op, &boundary->inputs[0]->tiling);
  } else if (mr_op_is_control_flow(op) || op->opcode == MR_OP_OPTIMIZATION_BARRIER) {
    partition_flow(rewriter, op);
  } else if (mr_op_is_named(op, MR_SHARDING_CONSTRAINT) ||
             mr_op_is_named(op, MR_PROPAGATION_BARRIER)) {
    define_as_assigned(rewriter, op->results[0],
                       *fetch_like(rewriter, 1, op->operands, op->results));
  } else if (!mr_op_is_named(op, MR_SHARDING_GROUP)) {
    partition_by_rule(rewriter, op);
  }
}

static void partition_ops(rewriter *rewriter, const mr_block *block) {
  mr_builder *ops = &rewriter->partitioner.builder.ops;
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    ops->location = op->location;
    partition_op(rewriter, op);
  }
}

static int64_t find_last_channel(const mr_block *block) {
  int64_t last = 0;
  MR_FOR_EACH_OP (op, block) {
    int64_t handle = mr_get_integer(mr_get(op->attributes, "channel_handle"), "handle", 0);
    last = mr_max(last, mr_min(handle, INT32_MAX));
    for (int i = 0; i < op->region_count; i++)
      last = mr_max(last, find_last_channel(op->regions[i]));
  }
  return last;
}

static void add_argument(rewriter *rewriter, const mr_value *argument) {
  const mr_spmd_builder *builder = &rewriter->partitioner.builder;
  mr_value *shard =
      mr_block_add_argument(rewriter->module, builder->ops.block, shard_type(rewriter, argument));
  shard->location = argument->location;
  const mr_sharding *stated = mr_slot_of(rewriter->partitioner.slots, argument)->stated;
  bool is_on_one =
      stated && mr_sharding_is_single_device(stated) && builder->grid->device_count > 1;
  if (is_on_one && argument->uses && argument->type->kind == MR_TYPE_TENSOR) {
    shard = mr_build_broadcast_from(builder, shard, mr_mesh_device_id(stated->mesh, 0));
  }
  define_as_assigned(rewriter, argument, shard);
}

static void note_running_sum(rewriter *rewriter, const mr_value *value, int result) {
  const mr_tiling_slots *slots = rewriter->partitioner.slots;
  const mr_op *sum = mr_value_made_by(value, MR_OP_ADD);
  if (!sum || !mr_value_has_one_use(value)) return;
  int side = sum->operands[0]->producer != NULL;
  const mr_value *argument = sum->operands[side];
  const mr_value *term = sum->operands[!side];
  if (argument->producer || !mr_value_has_one_use(argument) || !mr_value_has_one_use(term)) return;
  mr_tiling parts = *mr_computed_tiling(&rewriter->partitioner, term);
  mr_tiling whole = parts;
  whole.unreduced = 0;
  if (!parts.unreduced || parts.combiner != MR_OP_ADD || parts.order) return;
  if (!mr_tiling_equal(&whole, &slots->results[result]->tiling)) return;
  mr_sharding spelled = mr_spell_tiling(rewriter->scratch, &slots->grid, &parts);
  mr_arena *arena = rewriter->report_arena;
  MR_PUSH(arena, &rewriter->report->running_sums,
          (mr_spmd_running_sum){argument->index, result, mr_sharding_clone(arena, &spelled)});
}

void mr_partition_entry(mr_arena *arena, mr_module *module, const mr_tiling_slots *slots,
                        mr_spmd_report *report) {
  mr_function *entry = mr_module_entry(module);
  const mr_block *whole = entry->body;
  mr_block *body = mr_block_create(module);
  body->function = entry;
  int64_t last_channel = find_last_channel(whole);
  int replica_count = (int)mr_get_integer(module->attributes, "mhlo.num_replicas", 1);
  mr_spmd_builder builder = {{module, body}, slots->arena,  &slots->grid,
                             NULL,           replica_count, &last_channel};
  mr_shard_version **versions = MR_NEW_ARRAY(slots->arena, mr_shard_version *, module->value_count);
  rewriter rewriter = {{builder, slots, versions}, module, slots->arena, arena, report};

  for (int i = 0; i < whole->arguments.count; i++) {
    add_argument(&rewriter, whole->arguments.items[i]);
    const mr_attribute **attributes = &entry->argument_attributes.items[i];
    *attributes = mr_without_shardings(module->arena, *attributes);
  }
  partition_ops(&rewriter, whole);
  mr_value **results = MR_NEW_ARRAY(slots->arena, mr_value *, entry->results.count);
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result *result = &entry->results.items[i];
    note_running_sum(&rewriter, whole->last->operands[i], i);
    results[i] =
        mr_fetch_shard(&rewriter.partitioner, whole->last->operands[i], &slots->results[i]->tiling);
    result->type = results[i]->type;
    result->attributes = mr_without_shardings(module->arena, result->attributes);
  }
  mr_build_return(&rewriter.partitioner.builder.ops, entry->results.count, results);
  entry->body = body;
}
