#include "support/lock_step.h"

#include <math.h>

#include "compiler/check/judge.h"
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/test.h"

enum { MOST_DEVICES = 16 };

typedef struct shards {
  const mr_attribute *on[MOST_DEVICES];
} shards;

typedef struct machine {
  mr_arena *arena;
  mr_module *module;
  int device_count;
  shards *values;      // By id.
  mr_builder builder;  // Makes the ops that stand for a collective.
} machine;

// Evaluates ops that the machine's builder made from constants.
static const mr_attribute *fold(machine *machine, const mr_value *value) {
  if (mr_value_constant(value)) return mr_value_constant(value);
  const mr_op *op = value->producer;
  const mr_attribute **operands =
      MR_NEW_ARRAY(machine->arena, const mr_attribute *, op->operand_count);
  const mr_attribute **results =
      MR_NEW_ARRAY(machine->arena, const mr_attribute *, op->result_count);
  for (int i = 0; i < op->operand_count; i++) operands[i] = fold(machine, op->operands[i]);
  assert_ok(mr_evaluate_op(machine->arena, machine->module, op, operands, results));
  return results[value->index];
}

static mr_value *held_by(machine *machine, const mr_value *value, int64_t device) {
  return mr_build_constant(&machine->builder, machine->values[value->id].on[device]);
}

static mr_value *part_of(machine *machine, mr_value *value, int64_t axis, int64_t part,
                         int64_t count) {
  int64_t size = mr_dimension(value, axis) / count;
  return mr_build_slice_axis(&machine->builder, value, (int)axis, part * size, (part + 1) * size);
}

static mr_value *receive(machine *machine, const mr_op *op, int device) {
  const mr_attribute *pairs = mr_get(op->attributes, "source_target_pairs");
  for (int64_t i = 0; i < mr_type_element_count(pairs->type); i += 2) {
    if (mr_dense_index(pairs, i + 1) != device) continue;
    return held_by(machine, op->operands[0], mr_dense_index(pairs, i));
  }
  return mr_build_zeros(&machine->builder, op->results[0]->type);
}

static mr_value *communicate(machine *machine, const mr_op *op, int device) {
  if (op->opcode == MR_OP_COLLECTIVE_PERMUTE) return receive(machine, op, device);
  const mr_builder *builder = &machine->builder;
  const mr_attribute *groups = mr_get(op->attributes, "replica_groups");
  int count = (int)groups->type->shape.items[1];
  int at = 0;
  while (mr_dense_index(groups, at) != device) at++;
  int member = at % count;
  mr_value *parts[MOST_DEVICES] = {0};
  for (int i = 0; i < count; i++) {
    parts[i] = held_by(machine, op->operands[0], mr_dense_index(groups, at - member + i));
    if (op->opcode == MR_OP_ALL_TO_ALL) {
      parts[i] = part_of(machine, parts[i], mr_get_integer(op->attributes, "split_dimension", 0),
                         member, count);
    }
    if (i && op->region_count) {
      parts[0] = mr_build_binary(builder, mr_match_combiner(op->regions[0]), parts[0], parts[i]);
    }
  }
  if (op->opcode == MR_OP_REDUCE_SCATTER) {
    return part_of(machine, parts[0], mr_get_integer(op->attributes, "scatter_dimension", 0),
                   member, count);
  }
  if (op->opcode != MR_OP_ALL_GATHER && op->opcode != MR_OP_ALL_TO_ALL) return parts[0];
  const char *axis = op->opcode == MR_OP_ALL_GATHER ? "all_gather_dim" : "concat_dimension";
  return mr_build_concatenate(builder, count, parts, (int)mr_get_integer(op->attributes, axis, 0));
}

static void capture(machine *machine, mr_cloner *cloner, const mr_op *op, int device) {
  for (int i = 0; i < op->operand_count; i++) {
    if (!machine->values[op->operands[i]->id].on[device]) continue;
    mr_cloner_map(cloner, op->operands[i], held_by(machine, op->operands[i], device));
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) capture(machine, cloner, inner, device);
  }
}

static void run_on_device(machine *machine, const mr_op *op, int device) {
  mr_value *single = NULL;
  mr_value **results = &single;
  if (op->opcode == MR_OP_PARTITION_ID) {
    single = mr_build_integer(&machine->builder, MR_U32, MR_NO_INTEGERS, device);
  } else if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE)) {
    single = communicate(machine, op, device);
  } else {
    mr_cloner cloner = {.target = machine->module, .scratch = machine->arena};
    capture(machine, &cloner, op, device);
    results = mr_clone_op(&cloner, op)->results;
  }
  for (int i = 0; i < op->result_count; i++) {
    machine->values[op->results[i]->id].on[device] = fold(machine, results[i]);
  }
}

static void assign(machine *machine, int count, mr_value *const *targets,
                   mr_value *const *sources) {
  shards *copies = MR_NEW_ARRAY(machine->arena, shards, count);
  for (int i = 0; i < count; i++) copies[i] = machine->values[sources[i]->id];
  for (int i = 0; i < count; i++) machine->values[targets[i]->id] = copies[i];
}

static int64_t agreed_integer(const machine *machine, const mr_value *value) {
  const shards *held = &machine->values[value->id];
  for (int device = 1; device < machine->device_count; device++) {
    assert_int_equal(mr_dense_index(held->on[device], 0), mr_dense_index(held->on[0], 0));
  }
  return mr_dense_index(held->on[0], 0);
}

static void run_block(machine *machine, const mr_block *block);

static void run_region(machine *machine, const mr_op *op, int64_t index) {
  const mr_block *region = op->regions[index];
  assign(machine, region->arguments.count, region->arguments.items, op->results);
  run_block(machine, region);
}

static void run_control_flow(machine *machine, const mr_op *op) {
  if (op->opcode == MR_OP_CASE) {
    int64_t index = agreed_integer(machine, op->operands[0]);
    if (index < 0 || index >= op->region_count) index = op->region_count - 1;
    run_region(machine, op, index);
    assign(machine, op->result_count, op->results, op->regions[index]->last->operands);
    return;
  }
  assign(machine, op->result_count, op->results, op->operands);
  while (run_region(machine, op, 0), agreed_integer(machine, op->regions[0]->last->operands[0])) {
    run_region(machine, op, 1);
    assign(machine, op->result_count, op->results, op->regions[1]->last->operands);
  }
}

static void run_block(machine *machine, const mr_block *block) {
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    if (mr_op_is_control_flow(op)) {
      run_control_flow(machine, op);
      continue;
    }
    for (int device = 0; device < machine->device_count; device++)
      run_on_device(machine, op, device);
  }
}

// Where a device's part of an array starts and ends. One outside the mesh has none.
static bool find_domain(const mr_sharding *sharding, mr_integers shape, int device, int64_t *starts,
                        int64_t *sizes) {
  int position = mr_mesh_position_of(sharding->mesh, device);
  if (position >= 0) mr_index_domain(sharding, shape, position, starts, sizes);
  return position >= 0;
}

static const mr_attribute *cut_shard(machine *machine, const mr_attribute *whole,
                                     const mr_sharding *sharding, const mr_type *type, int device) {
  const mr_builder *builder = &machine->builder;
  mr_value *junk = mr_is_float(type->element)
                       ? mr_build_real(builder, type->element, MR_NO_INTEGERS, NAN)
                       : mr_build_integer(builder, type->element, MR_NO_INTEGERS, 5);
  int64_t starts[MR_MAX_RANK];
  int64_t sizes[MR_MAX_RANK];
  if (!find_domain(sharding, whole->type->shape, device, starts, sizes)) {
    return fold(machine, mr_build_filled(builder, junk, type->shape));
  }
  int64_t lows[MR_MAX_RANK];
  int64_t highs[MR_MAX_RANK];
  for (int axis = 0; axis < type->shape.count; axis++) {
    lows[axis] = -starts[axis];
    highs[axis] = starts[axis] + type->shape.items[axis] - whole->type->shape.items[axis];
  }
  return fold(machine,
              mr_build_pad(builder, mr_build_constant(builder, whole), junk, lows, highs, NULL));
}

static mr_status assemble(machine *machine, const mr_value *result, const mr_sharding *sharding,
                          const mr_type *type, const mr_attribute **out_whole) {
  const mr_builder *builder = &machine->builder;
  static const int64_t origin[MR_MAX_RANK] = {0};
  mr_value *whole = mr_build_zeros(builder, type);
  mr_map seen = {0};
  for (int device = 0; device < machine->device_count; device++) {
    int64_t starts[MR_MAX_RANK] = {0};
    int64_t sizes[MR_MAX_RANK];
    if (!find_domain(sharding, type->shape, device, starts, sizes)) continue;
    mr_value *part = mr_build_slice(builder, held_by(machine, result, device), origin, sizes, NULL);
    if (mr_element_count(part) == 0) continue;
    const mr_attribute *held = fold(machine, part);
    void **earlier = mr_map_slot(machine->arena, &seen, starts, sizeof starts);
    if (*earlier && mr_find_mismatch(machine->arena, held, *earlier, (mr_tolerance){0})) {
      return mr_status_create(MR_INTERNAL, "device %d disagrees with an earlier one", device);
    }
    *earlier = (void *)held;
    mr_value *corner[MR_MAX_RANK];
    for (int axis = 0; axis < type->shape.count; axis++) {
      corner[axis] = mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, starts[axis]);
    }
    whole = mr_build_dynamic_update_slice(builder, whole, part, corner);
  }
  *out_whole = fold(machine, whole);
  return MR_OK;
}

mr_status mr_run_in_lock_step(mr_arena *arena, mr_module *module, int device_count,
                              const mr_attribute *const *arguments,
                              const mr_attribute **out_results, mr_spmd_report *out_report) {
  MR_TRY(mr_canonicalize(module));
  const mr_function *entry = mr_module_entry(module);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, entry->results.count);
  for (int i = 0; i < entry->results.count; i++) types[i] = entry->results.items[i].type;
  MR_TRY(mr_partition(arena, module, &(mr_spmd_options){device_count}, out_report));
  MR_TRY(mr_verify_module(module));

  machine machine = {arena,
                     module,
                     device_count,
                     MR_NEW_ARRAY(arena, shards, module->value_count),
                     {module, mr_block_create(module)}};
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const mr_value *argument = entry->body->arguments.items[i];
    for (int device = 0; device < device_count; device++) {
      machine.values[argument->id].on[device] = cut_shard(
          &machine, arguments[i], out_report->signature.arguments.items[i], argument->type, device);
    }
  }
  run_block(&machine, entry->body);
  for (int i = 0; i < entry->results.count; i++) {
    MR_TRY_IN(assemble(&machine, entry->body->last->operands[i],
                       out_report->signature.results.items[i], types[i], &out_results[i]),
              "result %d", i);
  }
  return MR_OK;
}
