#include "compiler/passes/collectives/groups.h"

#include <inttypes.h>

#include "compiler/passes/match.h"

// What the ids in an op's table stand for.
typedef enum id_kind { REPLICAS, PARTITIONS, REPLICAS_WITH_ALL_PARTITIONS, POSITIONS } id_kind;

mr_device_grid mr_module_device_grid(const mr_module *module) {
  enum { MOST = 1 << 15 };  // So that the product fits. No executable has as many.
  int64_t replicas = mr_get_integer(module->attributes, "mhlo.num_replicas", 1);
  int64_t partitions = mr_get_integer(module->attributes, "mhlo.num_partitions", 1);
  replicas = mr_max(1, mr_min(replicas, MOST));
  partitions = mr_max(1, mr_min(partitions, MOST));
  return (mr_device_grid){(int)replicas, (int)partitions, (int)(replicas * partitions)};
}

int64_t mr_op_channel(const mr_op *op) {
  return mr_max(0, mr_get_integer(mr_get(op->attributes, "channel_handle"), "handle", 0));
}

static id_kind kind_of_ids(const mr_op *op, mr_device_grid grid) {
  if (mr_get(op->attributes, "use_global_device_ids")) return POSITIONS;
  if (mr_op_channel(op) == 0) return REPLICAS;
  switch (op->opcode) {
    case MR_OP_ALL_GATHER:
    case MR_OP_ALL_REDUCE:
    case MR_OP_REDUCE_SCATTER:
      return REPLICAS_WITH_ALL_PARTITIONS;
    case MR_OP_SEND:
    case MR_OP_RECV:
      // These always have a channel, so it cannot tell which is meant.
      return grid.partition_count > 1 ? PARTITIONS : REPLICAS;
    default:
      return PARTITIONS;
  }
}

static int id_count(id_kind kind, mr_device_grid grid) {
  if (kind == POSITIONS) return grid.device_count;
  return kind == PARTITIONS ? grid.partition_count : grid.replica_count;
}

// A table's pattern repeats for each id of the kind that it does not name.
static int copy_count(id_kind kind, mr_device_grid grid) {
  return grid.device_count / id_count(kind, grid);
}

static int position_of(id_kind kind, mr_device_grid grid, int id, int copy) {
  if (kind == POSITIONS) return id;
  return kind == PARTITIONS ? copy * grid.partition_count + id : id * grid.partition_count + copy;
}

static const char *id_name(id_kind kind) {
  if (kind == POSITIONS) return "device";
  return kind == PARTITIONS ? "partition" : "replica";
}

static mr_status check_id(const mr_op *op, id_kind kind, mr_device_grid grid, int64_t id) {
  if (id >= 0 && id < id_count(kind, grid)) return MR_OK;
  return mr_op_error(op, MR_INVALID_ARGUMENT, "it names %s %" PRId64 ", but the program has %d",
                     id_name(kind), id, id_count(kind, grid));
}

// An empty table is one group of all.
static mr_status read_table(const mr_module *module, const mr_op *op, id_kind kind,
                            mr_device_grid grid, mr_device_groups *out_listed) {
  mr_arena *arena = module->arena;
  const mr_attribute *table = mr_get(op->attributes, "replica_groups");
  if (table && table->kind != MR_ATTRIBUTE_DENSE) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "its groups are axes of a mesh; partition it first");
  }
  int64_t entry_count = table ? mr_type_element_count(table->type) : 0;
  int64_t width = entry_count ? table->type->shape.items[1] : id_count(kind, grid);
  for (int64_t first = 0; first < mr_max(entry_count, 1); first += width) {
    mr_device_group group = {0};
    for (int64_t i = 0; i < width; i++) {
      int64_t id = entry_count ? mr_dense_index(table, first + i) : i;
      if (id == -1) continue;
      MR_TRY(check_id(op, kind, grid, id));
      MR_PUSH(arena, &group, (int)id);
    }
    if (group.count) MR_PUSH(arena, &out_listed->list, group);
  }
  return MR_OK;
}

static mr_status check_cover(mr_arena *arena, const mr_op *op, id_kind kind, mr_device_grid grid,
                             const mr_device_groups *listed) {
  bool *is_listed = MR_NEW_ARRAY(arena, bool, id_count(kind, grid));
  for (int g = 0; g < listed->list.count; g++) {
    for (int i = 0; i < listed->list.items[g].count; i++) {
      int id = listed->list.items[g].items[i];
      MR_TRY(check_id(op, kind, grid, id));
      if (is_listed[id]) {
        return mr_op_error(op, MR_INVALID_ARGUMENT, "it names %s %d twice", id_name(kind), id);
      }
      is_listed[id] = true;
    }
  }
  if (op->opcode == MR_OP_COLLECTIVE_BROADCAST || op->opcode == MR_OP_COLLECTIVE_REDUCE) {
    return MR_OK;
  }
  for (int id = 0; id < id_count(kind, grid); id++) {
    if (is_listed[id]) continue;
    return mr_op_error(op, MR_INVALID_ARGUMENT, "its groups leave out %s %d of %d", id_name(kind),
                       id, id_count(kind, grid));
  }
  return MR_OK;
}

static void expand(mr_arena *arena, id_kind kind, mr_device_grid grid, mr_device_group listed,
                   mr_device_groups *groups) {
  mr_device_group group = {0};
  int copies = copy_count(kind, grid);
  for (int copy = 0; copy < copies; copy++) {
    for (int i = 0; i < listed.count; i++) {
      MR_PUSH(arena, &group, position_of(kind, grid, listed.items[i], copy));
    }
    if (kind == REPLICAS_WITH_ALL_PARTITIONS && copy < copies - 1) continue;
    groups->largest = (int)mr_max(groups->largest, group.count);
    MR_PUSH(arena, &groups->list, group);
    group = (mr_device_group){0};
  }
}

static bool fits_shapes(const mr_op *op, int64_t size) {
  if (op->opcode == MR_OP_ALL_TO_ALL)
    return mr_get_integer(op->attributes, "split_count", 0) == size;
  bool gathers = op->opcode == MR_OP_ALL_GATHER;
  if (!gathers && op->opcode != MR_OP_REDUCE_SCATTER) return true;
  int64_t axis =
      mr_get_integer(op->attributes, gathers ? "all_gather_dim" : "scatter_dimension", 0);
  for (int i = 0; i < op->result_count; i++) {
    int64_t whole = mr_dimension(gathers ? op->results[i] : op->operands[i], axis);
    int64_t part = mr_dimension(gathers ? op->operands[i] : op->results[i], axis);
    if (whole % size != 0 || whole / size != part) return false;
  }
  return true;
}

mr_status mr_resolve_groups(const mr_module *module, const mr_op *op,
                            mr_device_groups *out_groups) {
  mr_arena *arena = module->arena;
  mr_device_grid grid = mr_module_device_grid(module);
  id_kind kind = kind_of_ids(op, grid);
  mr_device_groups listed = {0};
  MR_TRY(read_table(module, op, kind, grid, &listed));
  MR_TRY(check_cover(arena, op, kind, grid, &listed));
  *out_groups = (mr_device_groups){0};
  for (int g = 0; g < listed.list.count; g++) {
    expand(arena, kind, grid, listed.list.items[g], out_groups);
  }
  for (int g = 0; g < out_groups->list.count; g++) {
    int size = out_groups->list.items[g].count;
    if (fits_shapes(op, size)) continue;
    return mr_op_error(op, MR_INVALID_ARGUMENT, "a group of %d devices cannot make %s from %s",
                       size, mr_type_text(arena, op->results[0]->type),
                       mr_type_text(arena, op->operands[0]->type));
  }
  return MR_OK;
}

mr_status mr_resolve_sources(const mr_module *module, const mr_op *op, int **out_sources) {
  mr_device_grid grid = mr_module_device_grid(module);
  id_kind kind = kind_of_ids(op, grid);
  int *sources = MR_NEW_ARRAY(module->arena, int, grid.device_count);
  for (int i = 0; i < grid.device_count; i++) sources[i] = -1;
  const mr_attribute *pairs = mr_get(op->attributes, "source_target_pairs");
  int64_t entry_count = pairs ? mr_type_element_count(pairs->type) : 0;
  for (int64_t i = 0; i + 1 < entry_count; i += 2) {
    int64_t source = mr_dense_index(pairs, i);
    int64_t target = mr_dense_index(pairs, i + 1);
    MR_TRY(check_id(op, kind, grid, source));
    MR_TRY(check_id(op, kind, grid, target));
    for (int copy = 0; copy < copy_count(kind, grid); copy++) {
      sources[position_of(kind, grid, (int)target, copy)] =
          position_of(kind, grid, (int)source, copy);
    }
  }
  *out_sources = sources;
  return MR_OK;
}

void mr_state_device_counts(mr_module *module, int replica_count, int partition_count) {
  mr_arena *arena = module->arena;
  module->attributes = mr_attribute_with(arena, module->attributes, "mhlo.num_replicas",
                                         mr_integer_attribute(arena, MR_I32, replica_count));
  module->attributes = mr_attribute_with(arena, module->attributes, "mhlo.num_partitions",
                                         mr_integer_attribute(arena, MR_I32, partition_count));
}
