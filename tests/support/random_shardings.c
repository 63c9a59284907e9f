#include "support/random_shardings.h"

#include "base/hash.h"
#include "compiler/passes/match.h"
#include "support/test.h"

enum { MOST_AXES = 16 };

static int pick(uint64_t *seed, int count) {
  return (int)mr_test_random_between(seed, 0, count - 1);
}

// Not 1, unless the number is.
static int pick_divisor(uint64_t *seed, int number) {
  int divisor = number;
  do {
    divisor = 1 + pick(seed, number);
  } while (number % divisor || (divisor == 1 && number > 1));
  return divisor;
}

const mr_mesh *mr_random_mesh(mr_arena *arena, uint64_t *seed, int device_count) {
  mr_mesh_axis axes[MOST_AXES];
  mr_mesh mesh = {.axes = axes};
  for (int rest = device_count; rest > 1 || mesh.axis_count == 0; mesh.axis_count++) {
    int size = pick_divisor(seed, rest);
    axes[mesh.axis_count] =
        (mr_mesh_axis){mr_arena_format(arena, "%c", 'a' + mesh.axis_count), size};
    rest /= size;
  }
  int *ids = MR_NEW_ARRAY(arena, int, device_count);
  for (int i = 0; i < device_count; i++) {
    int other = pick(seed, i + 1);
    ids[i] = ids[other];
    ids[other] = i;
  }
  if (pick(seed, 4) == 0) mesh.device_ids = ids;
  return mr_mesh_clone(arena, &mesh);
}

static void insert_part(mr_arena *arena, uint64_t *seed, mr_axis_parts *parts, mr_axis_part part) {
  mr_axis_part *items = MR_NEW_ARRAY(arena, mr_axis_part, parts->count + 1);
  int place = pick(seed, parts->count + 1);
  for (int i = 0; i < parts->count; i++) items[i + (i >= place)] = parts->items[i];
  items[place] = part;
  *parts = (mr_axis_parts){items, parts->count + 1};
}

const mr_sharding *mr_random_sharding(mr_arena *arena, uint64_t *seed, const mr_mesh *mesh,
                                      int rank) {
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, rank);
  mr_sharding sharding = {mesh, dimensions, rank};
  for (int axis = 0; axis < mesh->axis_count; axis++) {
    for (int pre_size = 1; pre_size < mesh->axes[axis].size;) {
      int rest = mesh->axes[axis].size / pre_size;
      mr_axis_part part = {axis, pre_size, pick(seed, 3) ? rest : pick_divisor(seed, rest)};
      pre_size *= part.size;
      if (rank && pick(seed, 5)) {
        insert_part(arena, seed, &dimensions[pick(seed, rank)].axes, part);
      } else if (pick(seed, 4) == 0) {
        insert_part(arena, seed, &sharding.replicated, part);
      }
    }
  }
  for (int i = 0; i < rank; i++) {
    dimensions[i].is_open = pick(seed, 4) == 0;
    dimensions[i].has_priority = pick(seed, 8) == 0;
    if (dimensions[i].has_priority) dimensions[i].priority = pick(seed, 3);
  }
  return mr_arena_copy(arena, &sharding, sizeof sharding);
}

typedef struct sharder {
  mr_arena *arena;
  uint64_t seed;
  const mr_mesh *meshes[2];
} sharder;

static const mr_attribute *with_sharding(sharder *sharder, const mr_attribute *attributes,
                                         const mr_type *type) {
  const mr_mesh *mesh = sharder->meshes[pick(&sharder->seed, 6) == 0];
  const mr_sharding *sharding =
      mr_random_sharding(sharder->arena, &sharder->seed, mesh, type->shape.count);
  const char *text = mr_sharding_text(sharder->arena, sharding, MR_MESH_INLINE);
  return mr_attribute_with(sharder->arena, attributes, "sdy.sharding",
                           mr_opaque_attribute(sharder->arena, text));
}

static void shard_ops(sharder *sharder, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++) {
      shard_ops(sharder, op->regions[i]);
    }
    if (op->result_count != 1 || pick(&sharder->seed, 4)) continue;
    op->attributes = with_sharding(sharder, op->attributes, op->results[0]->type);
  }
}

int mr_shard_at_random(const mr_random_program *program) {
  mr_module *module = program->module;
  sharder sharder = {module->arena};
  for (int i = 0; i < program->arguments.count; i++) {
    sharder.seed = mr_hash_combine(sharder.seed, mr_attribute_hash(program->arguments.items[i]));
  }
  static const int counts[] = {1, 2, 2, 3, 4, 4, 4, 5, 6, 6, 7, 8, 8};
  int device_count = counts[pick(&sharder.seed, MR_COUNT_OF(counts))];
  for (size_t i = 0; i < MR_COUNT_OF(sharder.meshes); i++) {
    sharder.meshes[i] = mr_random_mesh(module->arena, &sharder.seed, device_count);
  }
  mr_function *entry = mr_module_entry(module);
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const mr_attribute **attributes = &entry->argument_attributes.items[i];
    if (pick(&sharder.seed, 5) == 0) continue;
    *attributes = with_sharding(&sharder, *attributes, entry->body->arguments.items[i]->type);
  }
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result *result = &entry->results.items[i];
    if (pick(&sharder.seed, 2))
      result->attributes = with_sharding(&sharder, result->attributes, result->type);
  }
  shard_ops(&sharder, entry->body);
  module->attributes = mr_attribute_with(module->arena, module->attributes, "mhlo.num_partitions",
                                         mr_integer_attribute(module->arena, MR_I32, device_count));
  return device_count;
}
