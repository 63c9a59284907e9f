#include "compiler/mpmd/lowering/lowering.h"

#include <string.h>

#include "runtime/types.h"

static mr_indices copy_indices(mr_arena *arena, const int *items, int count) {
  mr_indices indices = {MR_NEW_ARRAY(arena, int, count), count};
  for (int i = 0; i < count; i++) indices.items[i] = items[i];
  return indices;
}

// A device runs one list of steps, so it cannot serve two meshes.
static mr_status number_devices(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  mr_plan *plan = &lowering->plan;
  plan->mesh_count = program->mesh_count;
  plan->meshes = MR_NEW_ARRAY(lowering->arena, mr_plan_mesh, plan->mesh_count);
  MR_LIST(int) ids = {0};
  mr_map owners = {0};
  for (int m = 0; m < program->mesh_count; m++) {
    const mr_mpmd_mesh *mesh = &program->meshes[m];
    int size = mr_mesh_size(mesh->shape);
    plan->meshes[m].name = mr_copy_optional_text(lowering->arena, mesh->name);
    plan->meshes[m].devices = (mr_indices){MR_NEW_ARRAY(lowering->arena, int, size), size};
    for (int position = 0; position < size; position++) {
      int id = mesh->device_ids[position];
      void **owner = mr_map_slot(lowering->scratch, &owners, &id, sizeof id);
      if (*owner) {
        return mr_status_create(MR_INVALID_ARGUMENT,
                                "the meshes '%s' and '%s' share device %d; to run several stages "
                                "on it, assign them to one mesh",
                                (const char *)*owner, mesh->name, id);
      }
      *owner = (void *)mesh->name;
      plan->meshes[m].devices.items[position] = ids.count;
      MR_PUSH(lowering->arena, &ids, id);
    }
  }
  plan->device_count = ids.count;
  lowering->device_ids = ids.items;
  return MR_OK;
}

// There is room for one more value for each step, which a resharding needs.
static mr_status describe_values(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  mr_plan *plan = &lowering->plan;
  mr_arena *arena = lowering->arena;
  plan->value_count = program->value_count;
  plan->values = MR_NEW_ARRAY(arena, mr_plan_value, program->value_count + program->step_count);
  for (int i = 0; i < program->value_count; i++) {
    const mr_mpmd_value *value = &program->values[i];
    int rank = value->type->shape.count;
    int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, rank);
    mr_shard_shape(value->sharding, value->type->shape, dimensions);
    const char *kind = mr_copy_optional_text(arena, value->memory_kind);
    plan->values[i] =
        (mr_plan_value){value->mesh, {value->type->element, rank, dimensions}, kind ? kind : ""};
    MR_TRY(mr_array_type_check(plan->values[i].type));
  }
  plan->arguments = copy_indices(arena, program->inputs, program->input_count);
  plan->results = copy_indices(arena, program->outputs, program->output_count);
  return MR_OK;
}

// A value that is sent shares its storage with what arrives, so neither may be overwritten.
static void find_lifetimes(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  int count = program->value_count;
  lowering->last_uses = MR_NEW_ARRAY(lowering->scratch, int, count);
  lowering->is_lasting = MR_NEW_ARRAY(lowering->scratch, bool, count);
  lowering->is_overwritable = MR_NEW_ARRAY(lowering->scratch, bool, count);
  for (int i = 0; i < program->input_count; i++) {
    lowering->is_lasting[program->inputs[i]] = lowering->signature.arguments[i]->alias < 0;
  }
  for (int i = 0; i < program->output_count; i++) lowering->is_lasting[program->outputs[i]] = true;
  for (int i = 0; i < count; i++) {
    lowering->last_uses[i] = -1;
    lowering->is_overwritable[i] = !lowering->is_lasting[i];
  }
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    for (int i = 0; i < step->input_count; i++) lowering->last_uses[step->inputs[i]] = s;
    if (step->kind != MR_MPMD_TRANSFER) continue;
    lowering->is_overwritable[step->inputs[0]] = false;
    lowering->is_overwritable[step->outputs[0]] = false;
    if (program->values[step->inputs[0]].producer < 0) lowering->is_lasting[step->inputs[0]] = true;
  }
}

mr_status mr_lower_pipeline(mr_lowering *lowering, mr_module *module) {
  MR_TRY(mr_declare_bound_functions(module, lowering->options));
  MR_TRY(mr_partition_pipeline(lowering->scratch, module, lowering->options->pipeline,
                               &lowering->program));
  MR_TRY(mr_isolate_bound_calls(lowering));
  MR_TRY(number_devices(lowering));
  MR_TRY(describe_values(lowering));
  MR_TRY(mr_describe_ports(lowering));
  find_lifetimes(lowering);
  MR_TRY(mr_choose_programs(lowering));
  mr_emit_steps(lowering);
  return mr_plan_check(&lowering->plan);
}
