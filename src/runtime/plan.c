#include "runtime/plan.h"

#include "runtime/types.h"

static bool all_within(mr_indices indices, int least, int limit) {
  for (int i = 0; i < indices.count; i++) {
    if (indices.items[i] < least || indices.items[i] >= limit) return false;
  }
  return true;
}

static bool all_on_mesh(const mr_plan *plan, mr_indices values, int mesh) {
  for (int i = 0; i < values.count; i++) {
    if (plan->values[values.items[i]].mesh != mesh) return false;
  }
  return true;
}

static bool is_valid_transfer(const mr_plan *plan, const mr_step *step) {
  if (step->inputs.count != step->outputs.count) return false;
  for (int i = 0; i < step->inputs.count; i++) {
    const mr_plan_value *source = &plan->values[step->inputs.items[i]];
    const mr_plan_value *target = &plan->values[step->outputs.items[i]];
    if (plan->meshes[source->mesh].devices.count != plan->meshes[target->mesh].devices.count ||
        !mr_same_array_type(source->type, target->type)) {
      return false;
    }
  }
  return true;
}

static bool is_valid_resharding(const mr_plan *plan, int mesh, const mr_step *step) {
  return step->inputs.count == 1 && step->outputs.count == 1 && step->resharding >= 0 &&
         step->resharding < plan->resharding_count && all_on_mesh(plan, step->outputs, mesh);
}

static bool is_valid_step(const mr_plan *plan, int mesh, const mr_step *step) {
  if (!all_within(step->inputs, 0, plan->value_count) ||
      !all_within(step->outputs, 0, plan->value_count) ||
      !all_within(step->kept, 0, plan->value_count) || !all_on_mesh(plan, step->kept, mesh)) {
    return false;
  }
  if (step->kind == MR_STEP_RESHARD) return is_valid_resharding(plan, mesh, step);
  if (!all_on_mesh(plan, step->inputs, mesh)) return false;
  if (step->kind == MR_STEP_OFFER) {
    return is_valid_transfer(plan, step) && all_on_mesh(plan, step->outputs, mesh);
  }
  if (step->kind == MR_STEP_TRANSFER) return is_valid_transfer(plan, step);
  if (step->kind == MR_STEP_FREE || step->kind == MR_STEP_RECEIVE) return step->outputs.count == 0;
  if (step->kind != MR_STEP_CALL || step->program < 0 || step->program >= plan->program_count) {
    return false;
  }
  const mr_device_program *program = &plan->programs[step->program];
  return step->inputs.count == program->argument_count &&
         step->outputs.count == program->result_aliases.count &&
         all_within(program->result_aliases, -1, program->argument_count) &&
         all_on_mesh(plan, step->outputs, mesh);
}

mr_status mr_plan_check(const mr_plan *plan) {
  if (plan->device_count < 1 || !all_within(plan->arguments, 0, plan->value_count) ||
      !all_within(plan->results, 0, plan->value_count)) {
    return mr_status_create(MR_INTERNAL, "the plan's devices, arguments or results are malformed");
  }
  for (int i = 0; i < plan->value_count; i++) {
    MR_TRY_IN(mr_array_type_check(plan->values[i].type), "value %d of the plan", i);
    if (plan->values[i].mesh < 0 || plan->values[i].mesh >= plan->mesh_count) {
      return mr_status_create(MR_INTERNAL, "value %d of the plan is on no mesh", i);
    }
  }
  for (int i = 0; i < plan->resharding_count; i++) {
    MR_TRY_IN(mr_array_type_check(plan->reshardings[i].type), "resharding %d of the plan", i);
  }
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_plan_mesh *mesh = &plan->meshes[m];
    if (mesh->devices.count < 1 || !all_within(mesh->devices, 0, plan->device_count)) {
      return mr_status_create(MR_INTERNAL, "the devices of the plan's mesh %d are malformed", m);
    }
    for (int s = 0; s < mesh->step_count; s++) {
      if (is_valid_step(plan, m, &mesh->steps[s])) continue;
      return mr_status_create(MR_INTERNAL, "step %d of the plan's mesh %d is malformed", s, m);
    }
  }
  return MR_OK;
}
