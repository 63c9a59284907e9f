// Each mesh's list of steps.
//
// The partitioned program's steps are in an order in which all can run. The meshes' lists keep that
// order, but that sends move up to their values' producers, and receipts down to their first uses.
// Neither makes any wait longer, so no plan can deadlock.
#include <string.h>

#include "compiler/mpmd/lowering/lowering.h"
#include "runtime/types.h"

typedef MR_LIST(mr_step) step_list;
typedef MR_LIST(int) index_list;

typedef struct value_state {
  int first_send;      // The transfers that read it, linked through `next_sends`. Or -1.
  int remaining_uses;  // By steps that are not in a list yet.
  int offer;           // Of a transfer's output that is resharded, the value to read. Or -1.
  bool is_sent;        // Of a transfer's output.
  bool is_present;
} value_state;

typedef struct emitter {
  mr_lowering *lowering;
  const mr_partitioned *program;
  step_list *lists;
  value_state *values;
  int *next_sends;
  MR_LIST(mr_resharding) reshardings;
  mr_map known_reshardings;
} emitter;

static mr_indices indices(const emitter *state, const int *items, int count) {
  if (!count) return (mr_indices){0};
  return (mr_indices){mr_arena_copy(state->lowering->arena, items, count * sizeof(int)), count};
}

static void append(emitter *state, int mesh, mr_step step) {
  MR_PUSH(state->lowering->scratch, &state->lists[mesh], step);
}

// Frees those of `values` that have no use left.
static void free_dead(emitter *state, int mesh, const int *values, int count) {
  index_list dead = {0};
  for (int i = 0; i < count; i++) {
    value_state *value = &state->values[values[i]];
    if (value->remaining_uses != 0 || state->lowering->is_lasting[values[i]]) continue;
    value->remaining_uses = -1;
    MR_PUSH(state->lowering->scratch, &dead, values[i]);
  }
  if (!dead.count) return;
  append(state, mesh, (mr_step){MR_STEP_FREE, .inputs = indices(state, dead.items, dead.count)});
}

static const char *name_transfer(const emitter *state, const mr_mpmd_step *transfer) {
  const mr_mpmd_value *source = &state->program->values[transfer->inputs[0]];
  return mr_arena_format(state->lowering->arena, "the transfer from %s to %s",
                         state->program->meshes[source->mesh].name,
                         state->program->meshes[transfer->mesh].name);
}

static void send(emitter *state, const mr_mpmd_step *transfer) {
  int from = transfer->inputs[0];
  int to = transfer->outputs[0];
  const mr_mpmd_value *source = &state->program->values[from];
  mr_step step = {MR_STEP_TRANSFER, name_transfer(state, transfer)};
  state->values[to].is_sent = true;
  if (!mr_same_layout(source->sharding, state->program->values[to].sharding, source->type->shape)) {
    mr_plan *plan = &state->lowering->plan;
    step.kind = MR_STEP_OFFER;
    state->values[to].offer = plan->value_count;
    to = plan->value_count++;
    plan->values[to] = plan->values[from];
  }
  step.inputs = indices(state, &from, 1);
  step.outputs = indices(state, &to, 1);
  append(state, source->mesh, step);
  state->values[from].remaining_uses--;
}

// What stays on its mesh and does not go to host memory is best left until it is needed.
static bool is_sent_early(const mr_partitioned *program, const mr_mpmd_step *transfer) {
  return program->values[transfer->inputs[0]].mesh != transfer->mesh ||
         program->values[transfer->outputs[0]].memory_kind;
}

static void receive(emitter *state, int value);

static void send_early(emitter *state, int value) {
  for (int s = state->values[value].first_send; s >= 0; s = state->next_sends[s]) {
    const mr_mpmd_step *transfer = &state->program->steps[s];
    if (!is_sent_early(state->program, transfer)) continue;
    send(state, transfer);
    if (transfer->mesh == state->program->values[value].mesh) receive(state, transfer->outputs[0]);
  }
}

static int find_resharding(emitter *state, const mr_mpmd_step *transfer) {
  mr_arena *arena = state->lowering->arena;
  mr_arena *scratch = state->lowering->scratch;
  const mr_mpmd_value *source = &state->program->values[transfer->inputs[0]];
  const mr_mpmd_value *target = &state->program->values[transfer->outputs[0]];
  const char *from = mr_sharding_text(scratch, source->sharding, MR_MESH_INLINE);
  const char *to = mr_sharding_text(scratch, target->sharding, MR_MESH_INLINE);
  const char *key =
      mr_arena_format(scratch, "%s%s%s", mr_type_text(scratch, source->type), from, to);
  void **slot = mr_map_slot(scratch, &state->known_reshardings, key, strlen(key));
  if (!*slot) {
    *slot = mr_arena_copy(scratch, &state->reshardings.count, sizeof(int));
    mr_integers shape = source->type->shape;
    mr_array_type type = {source->type->element, shape.count, shape.items};
    MR_PUSH(arena, &state->reshardings,
            (mr_resharding){mr_array_type_copy(type, MR_NEW_ARRAY(arena, int64_t, shape.count)),
                            mr_copy_optional_text(arena, from), mr_copy_optional_text(arena, to)});
  }
  return *(int *)*slot;
}

// Does whatever it takes for the value to be on its mesh.
static void receive(emitter *state, int value) {
  value_state *target = &state->values[value];
  if (target->is_present) return;
  const mr_mpmd_step *transfer = &state->program->steps[state->program->values[value].producer];
  if (!target->is_sent) receive(state, transfer->inputs[0]);
  if (target->is_present) return;
  if (!target->is_sent) {
    send(state, transfer);
    free_dead(state, transfer->mesh, transfer->inputs, 1);
  }
  mr_step step = {MR_STEP_RECEIVE, name_transfer(state, transfer)};
  step.inputs = indices(state, &value, 1);
  if (target->offer >= 0) {
    step.kind = MR_STEP_RESHARD;
    step.outputs = step.inputs;
    step.inputs = indices(state, &target->offer, 1);
    step.resharding = find_resharding(state, transfer);
  }
  append(state, transfer->mesh, step);
  target->is_present = true;
  send_early(state, value);
  free_dead(state, transfer->mesh, &value, 1);
}

static bool is_passed_twice(const mr_mpmd_step *fragment, int argument) {
  for (int i = 0; i < fragment->input_count; i++) {
    if (i != argument && fragment->inputs[i] == fragment->inputs[argument]) return true;
  }
  return false;
}

static mr_indices find_kept(const emitter *state, int index) {
  const mr_lowering *lowering = state->lowering;
  const mr_mpmd_step *fragment = &state->program->steps[index];
  int program = lowering->step_programs[index];
  mr_indices aliases = lowering->plan.programs[program].result_aliases;
  bool is_bound = lowering->recipes.items[program].binding != NULL;
  index_list kept = {0};
  for (int i = 0; i < aliases.count; i++) {
    if (aliases.items[i] < 0) continue;
    int value = fragment->inputs[aliases.items[i]];
    bool dies = lowering->is_overwritable[value] && lowering->last_uses[value] == index;
    if (dies && !(is_bound && is_passed_twice(fragment, aliases.items[i]))) continue;
    MR_PUSH(lowering->scratch, &kept, value);
  }
  return indices(state, kept.items, kept.count);
}

static const char *name_fragment(const mr_lowering *lowering, const mr_mpmd_step *fragment) {
  const char *info = mr_fragment_info_text(lowering->scratch, &fragment->info);
  if (!mr_location_find_file(fragment->location)) {
    return mr_arena_format(lowering->arena, "fragment %s", info);
  }
  return mr_arena_format(lowering->arena, "fragment %s (%s)", info,
                         mr_location_text(lowering->scratch, fragment->location));
}

static void call(emitter *state, int index) {
  const mr_mpmd_step *fragment = &state->program->steps[index];
  for (int i = 0; i < fragment->input_count; i++) receive(state, fragment->inputs[i]);
  append(state, fragment->mesh,
         (mr_step){.kind = MR_STEP_CALL,
                   .name = name_fragment(state->lowering, fragment),
                   .program = state->lowering->step_programs[index],
                   .inputs = indices(state, fragment->inputs, fragment->input_count),
                   .outputs = indices(state, fragment->outputs, fragment->output_count),
                   .kept = find_kept(state, index)});
  for (int i = 0; i < fragment->input_count; i++) {
    state->values[fragment->inputs[i]].remaining_uses--;
  }
  for (int i = 0; i < fragment->output_count; i++) {
    state->values[fragment->outputs[i]].is_present = true;
    send_early(state, fragment->outputs[i]);
  }
  free_dead(state, fragment->mesh, fragment->inputs, fragment->input_count);
  free_dead(state, fragment->mesh, fragment->outputs, fragment->output_count);
}

static void find_uses(emitter *state) {
  const mr_partitioned *program = state->program;
  for (int i = 0; i < program->value_count; i++) {
    state->values[i] = (value_state){.first_send = -1, .offer = -1};
  }
  for (int s = program->step_count - 1; s >= 0; s--) {
    const mr_mpmd_step *step = &program->steps[s];
    for (int i = 0; i < step->input_count; i++) state->values[step->inputs[i]].remaining_uses++;
    if (step->kind != MR_MPMD_TRANSFER) continue;
    state->next_sends[s] = state->values[step->inputs[0]].first_send;
    state->values[step->inputs[0]].first_send = s;
  }
}

void mr_emit_steps(mr_lowering *lowering) {
  const mr_partitioned *program = &lowering->program;
  emitter state = {.lowering = lowering,
                   .program = program,
                   .lists = MR_NEW_ARRAY(lowering->scratch, step_list, program->mesh_count),
                   .values = MR_NEW_ARRAY(lowering->scratch, value_state, program->value_count),
                   .next_sends = MR_NEW_ARRAY(lowering->scratch, int, program->step_count)};
  find_uses(&state);
  for (const int *input = program->inputs; input < program->inputs + program->input_count;
       input++) {
    state.values[*input].is_present = true;
    send_early(&state, *input);
    free_dead(&state, program->values[*input].mesh, input, 1);
  }
  for (int s = 0; s < program->step_count; s++) {
    const mr_mpmd_step *step = &program->steps[s];
    if (step->kind == MR_MPMD_FRAGMENT) {
      call(&state, s);
    } else if (is_sent_early(program, step)) {
      receive(&state, step->inputs[0]);  // A mesh that passes a value on must first get it.
    }
  }
  for (int i = 0; i < program->value_count; i++) receive(&state, i);

  mr_plan *plan = &lowering->plan;
  for (int m = 0; m < plan->mesh_count; m++) {
    const step_list *list = &state.lists[m];
    plan->meshes[m].step_count = list->count;
    plan->meshes[m].steps = MR_NEW_ARRAY(lowering->arena, mr_step, list->count);
    for (int i = 0; i < list->count; i++) plan->meshes[m].steps[i] = list->items[i];
  }
  plan->reshardings = state.reshardings.items;
  plan->resharding_count = state.reshardings.count;
}
