// Walks through each mesh's steps with a clock. The devices of a mesh keep pace with each other.
#include "meshrun/simulate.h"

#include <math.h>

#include "runtime/executable.h"
#include "runtime/types.h"

#define NOMINAL_FLOPS_PER_SECOND 200e9
#define NOMINAL_BYTES_PER_SECOND 100e9

typedef struct owned_simulation {
  mr_simulation simulation;
  mr_arena *arena;
} owned_simulation;

typedef struct mesh_clock {
  mr_simulated_mesh *report;
  int next_step;
  double now;
  double link_free;  // When what the mesh has sent will have left it.
  int64_t host;      // That has all its devices, or -1.
} mesh_clock;

typedef struct simulator {
  const mr_image *image;
  mr_cluster_model model;
  mr_arena *arena;
  mesh_clock *clocks;
  double *arrivals;        // By value, for those that are sent or offered. Otherwise negative.
  double product_seconds;  // Of all the devices together.
  mr_simulation *result;
} simulator;

static double sending_seconds(const mr_link_model *link, double bytes) {
  return link->bytes_per_second > 0 ? bytes / link->bytes_per_second : 0;
}

static double shard_bytes(const simulator *state, int value) {
  return (double)mr_array_type_size(state->image->plan.values[value].type);
}

static const mr_link_model *link_between(const simulator *state, int from, int to) {
  int source = state->image->plan.values[from].mesh;
  int target = state->image->plan.values[to].mesh;
  int64_t host = state->clocks[source].host;
  bool is_near = source == target || (host >= 0 && host == state->clocks[target].host);
  return is_near ? &state->model.host_link : &state->model.link;
}

static void call(simulator *state, mesh_clock *clock, const mr_device_work *work) {
  const mr_cluster_model *model = &state->model;
  double products = work->product_flops / model->flops_per_second;
  double compute = fmax(products, work->product_bytes / model->bytes_per_second) +
                   work->other_bytes / model->bytes_per_second + model->fragment_seconds;
  state->product_seconds += products * (double)clock->report->device_count;
  clock->report->compute_seconds += compute;
  clock->now += compute;
  for (int i = 0; i < work->traffic_count; i++) {
    const mr_traffic *traffic = &work->traffic[i];
    bool is_near = traffic->span <= (int64_t)model->devices_per_host;
    const mr_link_model *link = is_near ? &model->host_link : &model->link;
    double seconds = sending_seconds(link, traffic->bytes) + traffic->hops * link->latency_seconds;
    clock->report->collective_seconds += seconds;
    clock->report->sent_bytes += traffic->bytes;
    clock->now += seconds;
  }
}

// A mesh's transfers leave one after another, while it goes on.
static void send(simulator *state, mesh_clock *clock, int from, int to) {
  const mr_link_model *link = link_between(state, from, to);
  double bytes = shard_bytes(state, from);
  clock->link_free = fmax(clock->link_free, clock->now) + sending_seconds(link, bytes);
  clock->report->sent_bytes += bytes;
  state->arrivals[to] = clock->link_free + link->latency_seconds;
}

// Each device fetches its own shard, and waits for that.
static void reshard(simulator *state, mesh_clock *clock, int from, int to) {
  const mr_link_model *link = link_between(state, from, to);
  mr_simulated_mesh *sender = state->clocks[state->image->plan.values[from].mesh].report;
  double bytes = shard_bytes(state, to);
  clock->now += sending_seconds(link, bytes) + link->latency_seconds;
  sender->sent_bytes += bytes * (double)clock->report->device_count / (double)sender->device_count;
}

// False if the step waits for what has not been sent yet.
static bool take_step(simulator *state, mesh_clock *clock, const mr_step *step) {
  bool waits = step->kind == MR_STEP_RECEIVE || step->kind == MR_STEP_RESHARD;
  for (int i = 0; waits && i < step->inputs.count; i++) {
    if (state->arrivals[step->inputs.items[i]] < 0) return false;
    clock->now = fmax(clock->now, state->arrivals[step->inputs.items[i]]);
  }
  if (step->kind == MR_STEP_CALL) {
    call(state, clock, &state->image->plan.programs[step->program].work);
    return true;
  }
  for (int i = 0; i < step->outputs.count; i++) {
    int from = step->inputs.items[i];
    int to = step->outputs.items[i];
    if (step->kind == MR_STEP_TRANSFER) send(state, clock, from, to);
    if (step->kind == MR_STEP_OFFER) state->arrivals[to] = clock->now;
    if (step->kind == MR_STEP_RESHARD) reshard(state, clock, from, to);
  }
  return true;
}

static void run_meshes(simulator *state) {
  const mr_plan *plan = &state->image->plan;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (int m = 0; m < plan->mesh_count; m++) {
      mesh_clock *clock = &state->clocks[m];
      const mr_plan_mesh *mesh = &plan->meshes[m];
      while (clock->next_step < mesh->step_count &&
             take_step(state, clock, &mesh->steps[clock->next_step])) {
        clock->next_step++;
        has_moved = true;
      }
    }
  }
}

static int64_t find_host(const simulator *state, mr_indices positions) {
  const mr_compile_options *options = &state->image->options;
  int64_t host = -1;
  for (int i = 0; i < positions.count; i++) {
    int position = positions.items[i];
    int id = position < options->device_count ? options->device_ids[position] : position;
    int64_t own = id / (int64_t)state->model.devices_per_host;
    if (i && own != host) return -1;
    host = own;
  }
  return host;
}

static mesh_clock start_mesh(const simulator *state, int index) {
  const mr_image *image = state->image;
  const mr_plan_mesh *mesh = &image->plan.meshes[index];
  const mr_planned_mesh *planned = image->pipeline ? image->pipeline->meshes[index] : NULL;
  mr_simulated_mesh report = {
      .size = sizeof report,
      .name = mr_copy_optional_text(state->arena, mesh->name),
      .device_count = mesh->devices.count,
      .peak_bytes = planned ? planned->peak_bytes : image->memory.peak_bytes,
      .host_peak_bytes = planned ? planned->host_peak_bytes : 0};
  return (mesh_clock){mr_arena_copy(state->arena, &report, sizeof report),
                      .host = find_host(state, mesh->devices)};
}

static void sum_up(const simulator *state, mr_simulation *result) {
  const mr_plan *plan = &state->image->plan;
  const mr_simulated_mesh **meshes =
      MR_NEW_ARRAY(state->arena, const mr_simulated_mesh *, plan->mesh_count);
  *result = (mr_simulation){sizeof *result, .meshes = meshes, .mesh_count = plan->mesh_count};
  for (int m = 0; m < plan->mesh_count; m++) {
    result->seconds = fmax(result->seconds, state->clocks[m].now);
  }
  for (int m = 0; m < plan->mesh_count; m++) {
    mr_simulated_mesh *mesh = state->clocks[m].report;
    mesh->idle_seconds =
        fmax(result->seconds - mesh->compute_seconds - mesh->collective_seconds, 0);
    meshes[m] = mesh;
  }
  for (int i = 0; i < plan->program_count; i++) {
    result->unknown_loop_count += plan->programs[i].work.unknown_loop_count;
  }
  if (result->seconds > 0) {
    result->utilization = state->product_seconds / plan->device_count / result->seconds;
  }
}

static mr_status simulate_guarded(void *argument) {
  simulator *state = argument;
  const mr_plan *plan = &state->image->plan;
  mr_arena *scratch = mr_arena_create_child(state->arena);
  state->clocks = MR_NEW_ARRAY(scratch, mesh_clock, plan->mesh_count);
  state->arrivals = MR_NEW_ARRAY(scratch, double, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) state->arrivals[i] = -1;
  for (int m = 0; m < plan->mesh_count; m++) state->clocks[m] = start_mesh(state, m);
  run_meshes(state);
  owned_simulation *owned = MR_NEW(state->arena, owned_simulation);
  owned->arena = state->arena;
  state->result = &owned->simulation;
  sum_up(state, state->result);
  mr_arena_destroy(scratch);
  return MR_OK;
}

static mr_status complete_model(const mr_cluster_model *given, mr_cluster_model *out_model) {
  mr_cluster_model model;
  MR_TRY(mr_read_sized(given, &model, sizeof model));
  double numbers[] = {model.flops_per_second,         model.bytes_per_second,
                      model.fragment_seconds,         model.link.bytes_per_second,
                      model.link.latency_seconds,     model.host_link.bytes_per_second,
                      model.host_link.latency_seconds};
  for (size_t i = 0; i < MR_COUNT_OF(numbers); i++) {
    if (numbers[i] >= 0 && isfinite(numbers[i])) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "a cluster cannot have a rate or a time of %g",
                            numbers[i]);
  }
  if (!model.flops_per_second) model.flops_per_second = NOMINAL_FLOPS_PER_SECOND;
  if (!model.bytes_per_second) model.bytes_per_second = NOMINAL_BYTES_PER_SECOND;
  mr_link_model *near = &model.host_link;
  if (!near->bytes_per_second) near->bytes_per_second = model.link.bytes_per_second;
  if (!near->latency_seconds) near->latency_seconds = model.link.latency_seconds;
  if (!model.devices_per_host) model.devices_per_host = 1;
  if (model.devices_per_host > INT32_MAX) model.devices_per_host = INT32_MAX;
  *out_model = model;
  return MR_OK;
}

static mr_status check_simulable(const mr_image *image) {
  if (image->signature.is_symbolic) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "cannot simulate a program with symbolic shapes; bind them first");
  }
  for (int i = 0; i < image->plan.program_count; i++) {
    if (!image->plan.programs[i].is_left_out) continue;
    return mr_status_create(
        MR_FAILED_PRECONDITION,
        "a rank knows only its own fragments; compile in one process to simulate");
  }
  return MR_OK;
}

mr_status mr_simulation_create(const mr_executable *executable, const mr_cluster_model *model,
                               mr_simulation **out_simulation) {
  simulator state = {executable->image};
  MR_TRY(complete_model(model, &state.model));
  MR_TRY(check_simulable(state.image));
  state.arena = mr_arena_create(mr_arena_allocator(executable->arena));
  if (!state.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(simulate_guarded, &state);
  if (status) mr_arena_destroy(state.arena);
  if (!status) *out_simulation = state.result;
  return status;
}

void mr_simulation_destroy(mr_simulation *simulation) {
  if (simulation) mr_arena_destroy(((owned_simulation *)simulation)->arena);
}
