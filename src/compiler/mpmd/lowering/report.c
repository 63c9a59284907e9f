// What can be known of a plan before it runs: its timeline and its memory.
#include <math.h>
#include <string.h>

#include "compiler/mpmd/lowering/lowering.h"
#include "runtime/plan_report.h"
#include "runtime/types.h"

enum { ON_DEVICE, ON_HOST, PLACE_COUNT };

static int64_t size_of(const mr_plan *plan, int value) {
  return (int64_t)mr_array_type_size(plan->values[value].type);
}

static int place_of(const mr_plan *plan, int value) {
  return strstr(plan->values[value].memory_kind, "host") ? ON_HOST : ON_DEVICE;
}

static mr_memory_statistics count_program_memory(const mr_plan *plan,
                                                 const mr_device_program *program,
                                                 const mr_mpmd_step *call) {
  mr_memory_statistics memory = {.size = sizeof memory,
                                 .code_bytes = program->code_bytes,
                                 .constant_bytes = program->constant_bytes,
                                 .temporary_bytes = program->temporary_bytes};
  for (int i = 0; i < call->input_count; i++)
    memory.argument_bytes += size_of(plan, call->inputs[i]);
  for (int i = 0; i < call->output_count; i++) {
    int64_t size = size_of(plan, call->outputs[i]);
    memory.result_bytes += size;
    if (program->result_aliases.items[i] >= 0) memory.aliased_bytes += size;
  }
  memory.peak_bytes =
      memory.argument_bytes + memory.result_bytes - memory.aliased_bytes + memory.temporary_bytes;
  return memory;
}

static void report_programs(const mr_lowering *lowering, const mr_cost *costs,
                            mr_pipeline_plan *report) {
  mr_arena *arena = lowering->arena;
  const mr_plan *plan = &lowering->plan;
  mr_fragment_program **programs = MR_NEW_ARRAY(arena, mr_fragment_program *, plan->program_count);
  for (int i = 0; i < plan->program_count; i++) {
    const mr_program_recipe *recipe = &lowering->recipes.items[i];
    mr_memory_statistics memory =
        count_program_memory(plan, &plan->programs[i], recipe->first_call);
    programs[i] = MR_NEW(arena, mr_fragment_program);
    *programs[i] = (mr_fragment_program){
        .size = sizeof(mr_fragment_program),
        .cost = mr_arena_copy(arena, &costs[i], sizeof *costs),
        .memory = mr_arena_copy(arena, &memory, sizeof memory),
        .bound_function =
            recipe->binding ? mr_copy_optional_text(arena, recipe->binding->function) : NULL,
        .overrides = recipe->overrides,
        .override_count = recipe->override_count};
  }
  report->programs = (const mr_fragment_program *const *)programs;
  report->program_count = plan->program_count;
}

static mr_fragment_info copy_info(mr_arena *arena, mr_fragment_info info) {
  mr_origin *origins = MR_NEW_ARRAY(arena, mr_origin, info.origin_count);
  for (int i = 0; i < info.origin_count; i++) {
    origins[i] = info.origins[i];
    origins[i].name = mr_copy_optional_text(arena, origins[i].name);
  }
  info.origins = origins;
  info.mesh = NULL;
  return info;
}

typedef MR_LIST(const mr_planned_fragment *) fragment_list;

static void simulate(const mr_lowering *lowering, const mr_cost *costs, mr_planned_mesh **meshes,
                     mr_pipeline_plan *report) {
  const mr_partitioned *program = &lowering->program;
  double *ready = MR_NEW_ARRAY(lowering->scratch, double, program->value_count);
  double *clocks = MR_NEW_ARRAY(lowering->scratch, double, program->mesh_count);
  fragment_list *lists = MR_NEW_ARRAY(lowering->scratch, fragment_list, program->mesh_count);
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    double time = 0;
    for (int i = 0; i < step->input_count; i++) time = fmax(time, ready[step->inputs[i]]);
    if (step->kind == MR_MPMD_FRAGMENT) {
      double seconds = costs[lowering->step_programs[s]].optimal_seconds /
                       lowering->plan.meshes[step->mesh].devices.count;
      double start = fmax(time, clocks[step->mesh]);
      time = clocks[step->mesh] = start + seconds;
      mr_planned_fragment fragment = {sizeof fragment, copy_info(lowering->arena, step->info), NULL,
                                      start, time};
      MR_PUSH(lowering->arena, &lists[step->mesh],
              mr_arena_copy(lowering->arena, &fragment, sizeof fragment));
      meshes[step->mesh]->busy_seconds += seconds;
    }
    for (int i = 0; i < step->output_count; i++) ready[step->outputs[i]] = time;
  }
  double busy = 0;
  for (int m = 0; m < program->mesh_count; m++) {
    meshes[m]->fragments = lists[m].items;
    meshes[m]->fragment_count = lists[m].count;
    report->seconds = fmax(report->seconds, clocks[m]);
    busy += meshes[m]->busy_seconds;
  }
  report->bubble = busy > 0 ? fmax(report->seconds * program->mesh_count / busy - 1, 0) : 0;
}

static bool has_pass(const mr_mpmd_step *step, bool is_backward) {
  for (int i = 0; step->kind == MR_MPMD_FRAGMENT && i < step->info.origin_count; i++) {
    if ((step->info.origins[i].transpose_count > 0) == is_backward) return true;
  }
  return false;
}

// A forward fragment is live until the last backward fragment of its call that reads its results.
static void count_live_activations(const mr_lowering *lowering, mr_planned_mesh **meshes) {
  const mr_partitioned *program = &lowering->program;
  int *ends = MR_NEW_ARRAY(lowering->scratch, int, program->step_count);
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    for (int i = 0; has_pass(step, true) && i < step->input_count; i++) {
      int producer = program->values[step->inputs[i]].producer;
      if (producer < 0 || !has_pass(&program->steps[producer], false)) continue;
      if (program->steps[producer].info.call_counter == step->info.call_counter) ends[producer] = s;
    }
  }
  int *ending = MR_NEW_ARRAY(lowering->scratch, int, program->step_count);
  int *live = MR_NEW_ARRAY(lowering->scratch, int, program->mesh_count);
  for (int s = 0; s < program->step_count; s++) {
    int mesh = program->steps[s].mesh;
    if (ends[s]) {
      ending[ends[s]]++;
      live[mesh]++;
    }
    meshes[mesh]->most_live_activations = mr_max(meshes[mesh]->most_live_activations, live[mesh]);
    live[mesh] -= ending[s];
  }
}

// Follows what the allocators of one device will count.
typedef struct ledger {
  const mr_plan *plan;
  mr_planned_mesh *mesh;
  bool *is_counted;  // For each value.
  int64_t bytes[PLACE_COUNT];
} ledger;

static void count(ledger *books, int value, bool is_counted) {
  if (books->is_counted[value] == is_counted) return;
  books->is_counted[value] = is_counted;
  int64_t size = size_of(books->plan, value);
  books->bytes[place_of(books->plan, value)] += is_counted ? size : -size;
}

static void count_all(ledger *books, mr_indices values, bool is_counted) {
  for (int i = 0; i < values.count; i++) count(books, values.items[i], is_counted);
}

static void note_peak(ledger *books, int64_t temporary_bytes, const char *place) {
  mr_planned_mesh *mesh = books->mesh;
  mesh->host_peak_bytes = mr_max(mesh->host_peak_bytes, books->bytes[ON_HOST]);
  if (mesh->peak_place && books->bytes[ON_DEVICE] + temporary_bytes <= mesh->peak_bytes) return;
  mesh->peak_bytes = books->bytes[ON_DEVICE] + temporary_bytes;
  mesh->peak_place = place;
}

static void follow_step(ledger *books, const mr_step *step) {
  int64_t temporary_bytes = 0;
  if (step->kind == MR_STEP_FREE) count_all(books, step->inputs, false);
  if (step->kind == MR_STEP_RECEIVE) count_all(books, step->inputs, true);
  if (step->kind == MR_STEP_RESHARD) count_all(books, step->outputs, true);
  if (step->kind == MR_STEP_CALL) {
    const mr_device_program *program = &books->plan->programs[step->program];
    for (int i = 0; i < program->result_aliases.count; i++) {
      int alias = program->result_aliases.items[i];
      if (alias < 0 || mr_step_keeps(step, step->inputs.items[alias])) continue;
      count(books, step->inputs.items[alias], false);
    }
    count_all(books, step->outputs, true);
    temporary_bytes = program->temporary_bytes;
  }
  note_peak(books, temporary_bytes, step->name);
}

static void count_memory(const mr_lowering *lowering, mr_planned_mesh **meshes) {
  const mr_plan *plan = &lowering->plan;
  bool *is_counted = MR_NEW_ARRAY(lowering->scratch, bool, plan->value_count);
  for (int i = 0; i < plan->results.count; i++) {
    int value = plan->results.items[i];
    mr_planned_mesh *mesh = meshes[plan->values[value].mesh];
    *(place_of(plan, value) == ON_HOST ? &mesh->host_result_bytes : &mesh->result_bytes) +=
        size_of(plan, value);
  }
  for (int m = 0; m < plan->mesh_count; m++) {
    ledger books = {plan, meshes[m], is_counted};
    for (int i = 0; i < plan->arguments.count; i++) {
      int value = plan->arguments.items[i];
      if (plan->values[value].mesh == m) count(&books, value, true);
    }
    meshes[m]->argument_bytes = books.bytes[ON_DEVICE];
    meshes[m]->host_argument_bytes = books.bytes[ON_HOST];
    note_peak(&books, 0, "the start of the call");
    for (int i = 0; i < plan->meshes[m].step_count; i++) {
      follow_step(&books, &plan->meshes[m].steps[i]);
    }
  }
}

const mr_pipeline_plan *mr_report_plan(const mr_lowering *lowering, const mr_cost *costs) {
  mr_arena *arena = lowering->arena;
  int mesh_count = lowering->plan.mesh_count;
  mr_planned_mesh **meshes = MR_NEW_ARRAY(arena, mr_planned_mesh *, mesh_count);
  for (int m = 0; m < mesh_count; m++) {
    meshes[m] = MR_NEW(arena, mr_planned_mesh);
    meshes[m]->size = sizeof(mr_planned_mesh);
  }
  mr_pipeline_plan *report = MR_NEW(arena, mr_pipeline_plan);
  *report = (mr_pipeline_plan){.size = sizeof *report,
                               .meshes = (const mr_planned_mesh *const *)meshes,
                               .mesh_count = mesh_count};
  report_programs(lowering, costs, report);
  simulate(lowering, costs, meshes, report);
  count_live_activations(lowering, meshes);
  count_memory(lowering, meshes);
  mr_plan_complete_report(arena, &lowering->plan, report);
  return report;
}
