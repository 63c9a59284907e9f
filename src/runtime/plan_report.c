#include "runtime/plan_report.h"

#include <inttypes.h>

#include "meshrun/device.h"
#include "runtime/client.h"

static const int *list_meshes(mr_arena *arena, const mr_plan *plan, mr_indices values) {
  int *meshes = MR_NEW_ARRAY(arena, int, values.count);
  for (int i = 0; i < values.count; i++) meshes[i] = plan->values[values.items[i]].mesh;
  return meshes;
}

// `counts` has a row for each source mesh.
static void count_transfers(const mr_plan *plan, const mr_step *step, int *counts) {
  if (step->kind != MR_STEP_TRANSFER && step->kind != MR_STEP_RESHARD) return;
  for (int i = 0; i < step->inputs.count; i++) {
    int source = plan->values[step->inputs.items[i]].mesh;
    int target = plan->values[step->outputs.items[i]].mesh;
    if (source != target) counts[(size_t)source * plan->mesh_count + target]++;
  }
}

static bool complete_mesh(const mr_plan_mesh *steps, const mr_pipeline_plan *report,
                          mr_planned_mesh *mesh) {
  mesh->name = steps->name;
  mesh->devices = steps->devices.items;
  mesh->device_count = steps->devices.count;
  int call_count = 0;
  for (int i = 0; i < steps->step_count; i++) {
    if (steps->steps[i].kind != MR_STEP_CALL) continue;
    if (call_count == mesh->fragment_count) return false;
    mr_planned_fragment *fragment = (mr_planned_fragment *)mesh->fragments[call_count++];
    fragment->info.mesh = mesh->name;
    fragment->program = report->programs[steps->steps[i].program];
  }
  return call_count == mesh->fragment_count;
}

bool mr_plan_complete_report(mr_arena *arena, const mr_plan *plan, mr_pipeline_plan *report) {
  if (report->mesh_count != plan->mesh_count || report->program_count != plan->program_count) {
    return false;
  }
  for (int i = 0; i < plan->program_count; i++) {
    mr_fragment_program *program = (mr_fragment_program *)report->programs[i];
    program->name = plan->programs[i].name;
    program->text = plan->programs[i].text;
  }
  report->argument_meshes = list_meshes(arena, plan, plan->arguments);
  report->result_meshes = list_meshes(arena, plan, plan->results);
  size_t route_count = (size_t)plan->mesh_count * plan->mesh_count;
  int *routes = MR_NEW_ARRAY(arena, int, route_count);
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_plan_mesh *steps = &plan->meshes[m];
    mr_planned_mesh *mesh = (mr_planned_mesh *)report->meshes[m];
    if (!complete_mesh(steps, report, mesh)) return false;
    mesh->transfers_to = routes + (size_t)m * plan->mesh_count;
    for (int i = 0; i < steps->step_count; i++) count_transfers(plan, &steps->steps[i], routes);
  }
  for (size_t i = 0; i < route_count; i++) report->transfer_count += routes[i];
  return true;
}

int64_t mr_device_memory_limit(const mr_device *device) {
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  if (!mr_device_is_addressable(device)) return MR_ABSENT;
  mr_status status = mr_memory_get_statistics(mr_device_default_memory(device), &statistics);
  int64_t limit = status || statistics.bytes_limit <= 0 ? MR_ABSENT : statistics.bytes_limit;
  mr_status_destroy(status);
  return limit;
}

mr_status mr_plan_check_memory(const mr_pipeline_plan *report, mr_device *const *devices) {
  for (int m = 0; m < report->mesh_count; m++) {
    const mr_planned_mesh *mesh = report->meshes[m];
    for (int i = 0; i < mesh->device_count; i++) {
      const mr_device *device = devices[mesh->devices[i]];
      int64_t limit = mr_device_memory_limit(device);
      if (limit == MR_ABSENT || mesh->peak_bytes <= limit) continue;
      return mr_status_create(
          MR_RESOURCE_EXHAUSTED,
          "the plan needs %" PRId64
          " bytes on device %d of mesh '%s', over its memory limit of %" PRId64
          ". The peak is at %s. Its arguments take %" PRId64 " bytes, and up to %" PRId64
          " forward fragments wait for their backward pass; try the schedule 1F1B, the option "
          "fragment_remat, or smaller microbatches",
          mesh->peak_bytes, device->id, mesh->name, limit, mesh->peak_place, mesh->argument_bytes,
          mesh->most_live_activations);
    }
  }
  return MR_OK;
}
