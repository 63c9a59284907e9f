#include "runtime/placement.h"

#include <string.h>

#include "base/map.h"
#include "runtime/reshard.h"
#include "runtime/types.h"
#include "sharding/handle.h"

typedef struct placing {
  const mr_executable *executable;
  const mr_plan_value *value;
  const char *text;
} placing;

static const mr_plan_mesh *mesh_of(const placing *work) {
  return &work->executable->image->plan.meshes[work->value->mesh];
}

static int real_id(const placing *work, int position) {
  const mr_executable *executable = work->executable;
  const mr_compile_options *options = &executable->image->options;
  int index = mesh_of(work)->devices.items[position];
  if (executable->devices) return executable->devices[index]->id;
  return index < options->device_count ? options->device_ids[index] : index;
}

static const mr_mesh *line_of_devices(mr_arena *arena, const char *axis_name, int count) {
  mr_mesh_axis axis = {axis_name, count};
  return mr_mesh_clone(arena, &(mr_mesh){.axes = &axis, .axis_count = 1});
}

// Each replica has arrays of its own.
static const mr_sharding *over_replicas(mr_arena *arena, const mr_sharding *sharding, int count) {
  int size = mr_mesh_size(sharding->mesh);
  mr_mesh *mesh = MR_NEW(arena, mr_mesh);
  mesh->axis_count = sharding->mesh->axis_count + 1;
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, mesh->axis_count);
  for (int i = 0; i < sharding->mesh->axis_count; i++) axes[i] = sharding->mesh->axes[i];
  axes[mesh->axis_count - 1] = (mr_mesh_axis){"replica", count};
  mesh->axes = axes;
  int *ids = MR_NEW_ARRAY(arena, int, (size_t)size *count);
  for (int i = 0; i < size * count; i++) {
    ids[i] = i % count * size + mr_mesh_device_id(sharding->mesh, i / count);
  }
  mesh->device_ids = ids;
  mr_sharding *spread = mr_arena_copy(arena, sharding, sizeof *sharding);
  mr_axis_part replicas = mr_whole_axis(mesh, mesh->axis_count - 1);
  spread->manual = (mr_axis_parts){mr_arena_copy(arena, &replicas, sizeof replicas), 1};
  spread->mesh = mesh;
  return spread;
}

// Its device ids are positions in the plan's mesh.
static mr_status read_sharding(mr_arena *arena, const placing *work,
                               const mr_sharding **out_sharding) {
  int replica_count = (int)mr_max(work->executable->image->signature.replica_count, 1);
  int partition_count = mesh_of(work)->devices.count / replica_count;
  if (partition_count <= 1) {
    *out_sharding = mr_single_device_sharding(arena, 0);
  } else if (*work->text) {
    MR_TRY(mr_sharding_parse(arena, (mr_meshes){0}, work->text, out_sharding));
  }
  if (!*out_sharding || mr_mesh_is_empty((*out_sharding)->mesh)) {
    *out_sharding =
        mr_replicated_sharding(arena, line_of_devices(arena, "devices", partition_count), 0);
  }
  if (replica_count > 1) *out_sharding = over_replicas(arena, *out_sharding, replica_count);
  return MR_OK;
}

static mr_status build(mr_arena *arena, const void *state, const mr_sharding **out_sharding) {
  const placing *work = state;
  const mr_sharding *local = NULL;
  MR_TRY(read_sharding(arena, work, &local));
  mr_mesh *mesh = mr_arena_copy(arena, local->mesh, sizeof *mesh);
  int size = mr_mesh_size(mesh);
  int *ids = MR_NEW_ARRAY(arena, int, size);
  bool is_in_order = mesh->axis_count > 0;
  for (int i = 0; i < size; i++) {
    int position = mr_mesh_device_id(mesh, i);
    if (position >= mesh_of(work)->devices.count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "%s does not fit a mesh of %d devices",
                              work->text, mesh_of(work)->devices.count);
    }
    ids[i] = real_id(work, position);
    is_in_order &= ids[i] == i;
  }
  mesh->device_ids = is_in_order ? NULL : ids;
  mr_sharding *real = mr_arena_copy(arena, local, sizeof *real);
  real->mesh = mesh;
  const char *kind = work->value->memory_kind;
  real->memory_kind = *kind ? mr_copy_optional_text(arena, kind) : NULL;
  *out_sharding = real;
  return MR_OK;
}

static void release_sharding(void *sharding) {
  mr_sharding_release(sharding);
}

static mr_status check_shard_type(const mr_sharding *sharding, mr_array_type whole,
                                  mr_array_type shard) {
  MR_TRY(mr_sharding_check_type(sharding, whole));
  int64_t dimensions[MR_MAX_RANK];
  if (mr_same_array_type(mr_shard_array_type(sharding, whole, dimensions), shard)) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s does not cut %s into shards of %s",
                          mr_sharding_to_text(sharding), MR_TYPE_TEXT(whole), MR_TYPE_TEXT(shard));
}

// Equal shardings are one object, so a call recognises the results of another by a pointer.
static mr_status place(const mr_executable *executable, mr_map *known,
                       const mr_parameter *parameter, int value_index,
                       const mr_sharding **out_sharding) {
  mr_arena *arena = executable->arena;
  const mr_plan_value *value = &executable->image->plan.values[value_index];
  placing work = {executable, value, parameter->sharding};
  if (mesh_of(&work)->devices.count == 1) work.text = "";
  const char *key = mr_arena_format(arena, "%d %s %s", value->mesh, value->memory_kind, work.text);
  void **slot = mr_map_slot(arena, known, key, strlen(key));
  if (!*slot) {
    MR_TRY(mr_sharding_build(mr_arena_allocator(arena), build, &work, (mr_sharding **)slot));
    mr_arena_defer(arena, release_sharding, *slot);
  }
  *out_sharding = *slot;
  return check_shard_type(*out_sharding, parameter->type, value->type);
}

mr_status mr_place_parameters(mr_executable *executable) {
  const mr_signature *signature = &executable->image->signature;
  const mr_plan *plan = &executable->image->plan;
  if (signature->is_symbolic) return MR_OK;
  const mr_sharding **shardings = MR_NEW_ARRAY(executable->arena, const mr_sharding *,
                                               plan->arguments.count + plan->results.count);
  executable->shardings = shardings;
  mr_map known = {0};
  for (int i = 0; i < plan->arguments.count; i++) {
    MR_TRY_IN(
        place(executable, &known, signature->arguments[i], plan->arguments.items[i], shardings++),
        "argument %d", i);
  }
  for (int i = 0; i < plan->results.count; i++) {
    MR_TRY_IN(place(executable, &known, signature->results[i], plan->results.items[i], shardings++),
              "result %d", i);
  }
  return MR_OK;
}

const mr_sharding *mr_executable_argument_sharding(const mr_executable *executable, int index) {
  bool exists =
      executable->shardings && index >= 0 && index < executable->image->plan.arguments.count;
  return exists ? executable->shardings[index] : NULL;
}

const mr_sharding *mr_executable_result_sharding(const mr_executable *executable, int index) {
  const mr_plan *plan = &executable->image->plan;
  bool exists = executable->shardings && index >= 0 && index < plan->results.count;
  return exists ? executable->shardings[plan->arguments.count + index] : NULL;
}

const mr_collective_summary *mr_executable_collective(const mr_executable *executable, int index) {
  const mr_plan *plan = &executable->image->plan;
  for (int i = 0; i < plan->program_count && index >= 0; i++) {
    const mr_partitioning *report = &plan->programs[i].partitioning;
    if (index < report->collective_count) return &report->collectives[index];
    index -= report->collective_count;
  }
  return NULL;
}

const mr_gathered_op *mr_executable_gathered_op(const mr_executable *executable, int index) {
  const mr_plan *plan = &executable->image->plan;
  for (int i = 0; i < plan->program_count && index >= 0; i++) {
    const mr_partitioning *report = &plan->programs[i].partitioning;
    if (index < report->gathered_op_count) return &report->gathered_ops[index];
    index -= report->gathered_op_count;
  }
  return NULL;
}
