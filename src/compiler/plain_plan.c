#include "compiler/plain_plan.h"

#include "compiler/device_program.h"
#include "runtime/reshard.h"
#include "runtime/types.h"

static mr_indices count_from(mr_arena *arena, int first, int count) {
  mr_indices indices = {MR_NEW_ARRAY(arena, int, count), count};
  for (int i = 0; i < count; i++) indices.items[i] = first + i;
  return indices;
}

static void lay_out(mr_arena *arena, const mr_signature *signature, mr_plan *plan) {
  plan->arguments = count_from(arena, 0, signature->argument_count);
  plan->results = count_from(arena, signature->argument_count, signature->result_count);
  plan->value_count = signature->argument_count + signature->result_count;
  plan->values = MR_NEW_ARRAY(arena, mr_plan_value, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) {
    int result = i - signature->argument_count;
    const mr_parameter *parameter =
        result < 0 ? signature->arguments[i] : signature->results[result];
    plan->values[i] =
        (mr_plan_value){.type = parameter->type, .memory_kind = parameter->memory_kind};
  }

  mr_indices aliases = count_from(arena, 0, signature->result_count);
  for (int i = 0; i < aliases.count; i++) aliases.items[i] = signature->results[i]->alias;
  plan->program_count = 1;
  plan->programs = MR_NEW(arena, mr_device_program);
  *plan->programs = (mr_device_program){.name = signature->name,
                                        .text = "",
                                        .argument_count = signature->argument_count,
                                        .result_aliases = aliases};

  mr_step *call = MR_NEW(arena, mr_step);
  *call = (mr_step){.kind = MR_STEP_CALL, .inputs = plan->arguments, .outputs = plan->results};
  plan->mesh_count = 1;
  plan->meshes = MR_NEW(arena, mr_plan_mesh);
  *plan->meshes = (mr_plan_mesh){"", count_from(arena, 0, plan->device_count), call, 1};
}

static int64_t bytes_of(const mr_plan *plan, int value) {
  return (int64_t)mr_array_type_size(plan->values[value].type);
}

static mr_memory_statistics count_memory(const mr_plan *plan) {
  const mr_device_program *program = plan->programs;
  mr_memory_statistics memory = {.size = sizeof memory,
                                 .code_bytes = program->code_bytes,
                                 .constant_bytes = program->constant_bytes,
                                 .temporary_bytes = program->temporary_bytes};
  for (int i = 0; i < plan->arguments.count; i++) {
    memory.argument_bytes += bytes_of(plan, plan->arguments.items[i]);
  }
  for (int i = 0; i < plan->results.count; i++) {
    int64_t size = bytes_of(plan, plan->results.items[i]);
    memory.result_bytes += size;
    if (program->result_aliases.items[i] >= 0) memory.aliased_bytes += size;
  }
  memory.peak_bytes =
      memory.argument_bytes + memory.result_bytes - memory.aliased_bytes + memory.temporary_bytes;
  return memory;
}

// Where the options forbid the partitioner to choose, what states no sharding is replicated.
static const mr_sharding **forbid_choices(mr_arena *arena, const mr_parameter *const *parameters,
                                          int count, const bool *may_choose, int flag_count,
                                          int partition_count) {
  const mr_sharding **shardings = MR_NEW_ARRAY(arena, const mr_sharding *, count);
  mr_mesh_axis axis = {"devices", partition_count};
  const mr_mesh *mesh = mr_mesh_clone(arena, &(mr_mesh){.axes = &axis, .axis_count = 1});
  for (int i = 0; flag_count > 1 && i < mr_min(count, flag_count); i++) {
    if (may_choose[i] || *parameters[i]->sharding) continue;
    shardings[i] = mr_replicated_sharding(arena, mesh, parameters[i]->type.rank);
  }
  return shardings;
}

static mr_spmd_options partitioning_options(mr_arena *arena, const mr_image *image) {
  const mr_compile_options *options = &image->options;
  const mr_signature *signature = &image->signature;
  int count = signature->partition_count;
  return (mr_spmd_options){
      .partition_count = count,
      .argument_shardings = forbid_choices(arena, signature->arguments, signature->argument_count,
                                           options->propagate_to_arguments,
                                           options->propagate_to_argument_count, count),
      .result_shardings =
          forbid_choices(arena, signature->results, signature->result_count,
                         options->propagate_to_results, options->propagate_to_result_count, count),
      .replicates_arguments =
          options->propagate_to_argument_count == 1 && !*options->propagate_to_arguments,
      .replicates_results =
          options->propagate_to_result_count == 1 && !*options->propagate_to_results};
}

static void record_shardings(mr_arena *arena, const mr_parameter *const *parameters,
                             mr_shardings shardings, mr_plan_value *values) {
  for (int i = 0; i < shardings.count; i++) {
    mr_parameter *parameter = (mr_parameter *)parameters[i];
    const mr_sharding *sharding = shardings.items[i];
    parameter->sharding = mr_sharding_text(arena, sharding, MR_MESH_INLINE);
    if (sharding->memory_kind) {
      parameter->memory_kind = mr_copy_optional_text(arena, sharding->memory_kind);
    }
    int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, parameter->type.rank);
    values[i].type = mr_shard_array_type(sharding, parameter->type, dimensions);
    values[i].memory_kind = parameter->memory_kind;
  }
}

// A donation lapses where the shards of its two arrays differ.
static void record_aliases(const mr_signature *signature, const mr_device_program *program) {
  for (int i = 0; i < signature->result_count; i++) {
    mr_parameter *result = (mr_parameter *)signature->results[i];
    if (result->alias == program->result_aliases.items[i]) continue;
    ((mr_parameter *)signature->arguments[result->alias])->alias = -1;
    result->alias = -1;
  }
}

mr_status mr_make_plain_plan(mr_compilation *compilation, mr_module *module) {
  mr_image *image = compilation->image;
  const mr_signature *signature = &image->signature;
  mr_plan *plan = &image->plan;
  lay_out(image->arena, signature, plan);
  mr_spmd_options options = partitioning_options(compilation->scratch, image);
  mr_spmd_signature shardings = {0};
  MR_TRY(mr_compile_device_program(compilation, module, &options, plan->programs, &shardings));
  if (signature->partition_count > 1) {
    record_shardings(image->arena, signature->arguments, shardings.arguments, plan->values);
    record_shardings(image->arena, signature->results, shardings.results,
                     plan->values + signature->argument_count);
    record_aliases(signature, plan->programs);
  }
  image->memory = count_memory(plan);
  return MR_OK;
}
