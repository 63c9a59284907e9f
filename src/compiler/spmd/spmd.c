#include "compiler/spmd/spmd.h"

#include "compiler/passes/transforms.h"
#include "compiler/spmd/grid.h"
#include "compiler/spmd/partition/partition.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/propagate.h"
#include "compiler/spmd/propagation/stated.h"
#include "ir/clone.h"

static mr_status propagate(mr_arena *scratch, mr_module *module, const mr_spmd_options *options,
                           mr_tiling_slots *out_slots) {
  if (options->partition_count < 1 || options->partition_count > MR_MAX_PARTITIONS) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a program can have 1 to %d partitions, not %d",
                            MR_MAX_PARTITIONS, options->partition_count);
  }
  mr_meshes meshes;
  MR_TRY(mr_read_meshes(scratch, module, &meshes));
  MR_TRY(mr_prepare_for_sharding(scratch, module, meshes));
  MR_TRY(mr_read_slots(scratch, module, meshes, options, out_slots));
  return mr_propagate_slots(out_slots);
}

// Whether propagation has left a stated sharding as it was.
static bool is_as_stated(const mr_grid *grid, const mr_tiling_slot *slot) {
  if (!slot->stated || mr_mesh_is_empty(slot->stated->mesh)) return false;
  for (int axis = 0; axis < slot->tiling.rank; axis++) {
    int count = mr_tile_count(grid, slot->tiling.axes[axis]);
    if (count != mr_sharding_tile_count(slot->stated, axis)) return false;
  }
  return true;
}

static const mr_sharding *spell(mr_arena *arena, const mr_tiling_slots *slots,
                                const mr_tiling_slot *slot, const mr_attribute *attributes) {
  mr_sharding sharding = is_as_stated(&slots->grid, slot)
                             ? *slot->stated
                             : mr_spell_tiling(slots->arena, &slots->grid, &slot->tiling);
  mr_dimension_sharding *closed = MR_NEW_ARRAY(slots->arena, mr_dimension_sharding, sharding.rank);
  for (int axis = 0; axis < sharding.rank; axis++) {
    closed[axis] = sharding.dimensions[axis];
    if (closed[axis].is_open) closed[axis] = (mr_dimension_sharding){closed[axis].axes};
  }
  sharding.dimensions = closed;
  sharding.memory_kind = slot->stated ? slot->stated->memory_kind : NULL;
  if (!sharding.memory_kind)
    sharding.memory_kind = mr_get_text(attributes, "mhlo.memory_kind", NULL);
  return mr_sharding_clone(arena, &sharding);
}

static mr_spmd_signature spell_signature(mr_arena *arena, const mr_tiling_slots *slots) {
  const mr_function *entry = slots->entry;
  int argument_count = entry->body->arguments.count;
  const mr_sharding **arguments = MR_NEW_ARRAY(arena, const mr_sharding *, argument_count);
  const mr_sharding **results = MR_NEW_ARRAY(arena, const mr_sharding *, entry->results.count);
  for (int i = 0; i < argument_count; i++) {
    arguments[i] = spell(arena, slots, mr_slot_of(slots, entry->body->arguments.items[i]),
                         entry->argument_attributes.items[i]);
  }
  for (int i = 0; i < entry->results.count; i++) {
    results[i] = spell(arena, slots, slots->results[i], entry->results.items[i].attributes);
  }
  return (mr_spmd_signature){{arguments, argument_count}, {results, entry->results.count}};
}

mr_status mr_propagate_shardings(mr_arena *arena, const mr_module *module,
                                 const mr_spmd_options *options, mr_spmd_signature *out_signature) {
  mr_arena *scratch = mr_arena_create_child(arena);
  mr_tiling_slots slots = {0};
  mr_status status = propagate(scratch, mr_clone_module(scratch, module, false), options, &slots);
  if (!status) *out_signature = spell_signature(arena, &slots);
  mr_arena_destroy(scratch);
  return status;
}

static mr_spmd_collective describe_collective(mr_arena *arena, const mr_op *op, bool is_in_loop) {
  mr_spmd_collective collective = {op->opcode, 2, .is_in_loop = is_in_loop,
                                   .source = mr_source_text(arena, op)};
  const mr_attribute *groups = mr_get(op->attributes, "replica_groups");
  if (groups && groups->kind == MR_ATTRIBUTE_DENSE) {
    collective.group_size = (int)mr_integers_at(groups->type->shape, 1, 0);
  }
  mr_writer types = {.arena = arena};
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    if (type->kind == MR_TYPE_TENSOR) collective.bytes += mr_type_byte_size(type);
    if (i) mr_write_text(&types, ", ");
    mr_type_print(&types, type);
  }
  collective.types = mr_writer_text(&types);
  return collective;
}

static void list_collectives(mr_arena *arena, const mr_block *block, bool is_in_loop,
                             mr_spmd_report *report) {
  MR_FOR_EACH_OP (op, block) {
    bool is_wrapper = op->opcode == MR_OP_ASYNC_START || op->opcode == MR_OP_ASYNC_DONE;
    if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE) && !is_wrapper) {
      MR_PUSH(arena, &report->collectives, describe_collective(arena, op, is_in_loop));
    }
    for (int i = 0; i < op->region_count; i++) {
      list_collectives(arena, op->regions[i], is_in_loop || op->opcode == MR_OP_WHILE, report);
    }
  }
}

static mr_status tidy(mr_module *module) {
  MR_FOR_EACH_OP (op, module->globals) {
    if (mr_op_is_named(op, "sdy.mesh")) mr_op_erase(op);
  }
  MR_TRY(mr_simplify(module));
  MR_TRY(mr_merge_duplicates(module));
  return mr_remove_dead_code(module);
}

mr_status mr_partition(mr_arena *arena, mr_module *module, const mr_spmd_options *options,
                       mr_spmd_report *out_report) {
  mr_arena *scratch = mr_arena_create_child(arena);
  mr_tiling_slots slots = {0};
  mr_status status = propagate(scratch, module, options, &slots);
  if (!status) {
    *out_report = (mr_spmd_report){spell_signature(arena, &slots)};
    mr_partition_entry(arena, module, &slots, out_report);
  }
  mr_arena_destroy(scratch);
  MR_TRY(status);
  module->attributes =
      mr_attribute_with(module->arena, module->attributes, "mhlo.num_partitions",
                        mr_integer_attribute(module->arena, MR_I32, options->partition_count));
  MR_TRY(tidy(module));
  list_collectives(arena, mr_module_entry(module)->body, false, out_report);
  return MR_OK;
}
