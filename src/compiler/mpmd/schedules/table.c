#include "compiler/mpmd/schedules/table.h"

typedef mr_schedule_key key;

static bool is_forward(const mr_schedule_place *place) {
  return place->pass == MR_SCHEDULE_FORWARD;
}

static bool is_last_mesh(const mr_schedule_place *place) {
  return place->mesh == place->mesh_count - 1;
}

static key gpipe(const mr_schedule_place *place) {
  return (key){{!is_forward(place), place->microbatch}};
}

// Round r runs forward `r`, and then the backward that `warmup` forwards have come before.
static key alternate(const mr_schedule_place *place, int64_t index, int64_t warmup) {
  if (is_forward(place)) return (key){{index, 0}};
  return (key){{index + warmup - 1, 2}};
}

static key one_forward_one_backward(const mr_schedule_place *place) {
  return alternate(place, place->microbatch, place->mesh_count - place->mesh);
}

static key gpipe_but_last_mesh(const mr_schedule_place *place) {
  return is_last_mesh(place) ? one_forward_one_backward(place) : gpipe(place);
}

// The meshes take the microbatches in groups, one for each mesh, through a stage at a time.
static int64_t circular_index(const mr_schedule_place *place, int64_t chunk) {
  int64_t group = mr_floor_divide(place->microbatch, place->mesh_count);
  int64_t member = place->microbatch - group * place->mesh_count;
  return (group * place->chunk_count + chunk) * place->mesh_count + member;
}

static int64_t circular_index_of_pass(const mr_schedule_place *place) {
  int64_t last = place->chunk_count - 1;
  return circular_index(place, is_forward(place) ? place->chunk : last - place->chunk);
}

static key circular(const mr_schedule_place *place) {
  return (key){{!is_forward(place), circular_index_of_pass(place)}};
}

static key circular_reversed(const mr_schedule_place *place) {
  int64_t index = circular_index(place, place->chunk);
  return is_forward(place) ? (key){{0, index}} : (key){{1, -index}};
}

// Narayanan et al. 2021, "Efficient Large-Scale Language Model Training on GPU Clusters".
static key interleaved(const mr_schedule_place *place) {
  if (place->chunk_count == 1) return one_forward_one_backward(place);
  int64_t later_meshes = place->mesh_count - place->mesh - 1;
  int64_t warmup = 2 * later_meshes + (place->chunk_count - 1) * place->mesh_count + 1;
  return alternate(place, circular_index_of_pass(place), warmup);
}

// Qi et al. 2024, "Zero Bubble Pipeline Parallelism". H1 is 1F1B with each mesh's weight gradients
// put off by as many rounds as there are meshes before it.
static key zero_bubble_h1(const mr_schedule_place *place) {
  if (place->pass != MR_SCHEDULE_WEIGHTS) return one_forward_one_backward(place);
  return (key){{place->microbatch + place->mesh_count - 1, 3}};
}

// The forwards that fit before a mesh's first backward, if a transfer takes `halves` / 2 of one.
static int64_t h2_warmup(int64_t later_meshes, int64_t halves) {
  return (2 + halves) * later_meshes + 1;
}

// The weight gradients end the schedule as the forwards begin it, with the meshes mirrored.
static key zero_bubble_h2(const mr_schedule_place *place, int64_t halves) {
  int64_t warmup = h2_warmup(place->mesh_count - place->mesh - 1, halves);
  if (place->pass != MR_SCHEDULE_WEIGHTS) return alternate(place, place->microbatch, warmup);
  int64_t round = place->microbatch + warmup - 1 + h2_warmup(place->mesh, halves);
  // A mesh in the middle first passes the round's forward on.
  bool is_in_middle = place->mesh > 0 && !is_last_mesh(place);
  return (key){{round, is_in_middle ? 1 : -1}};
}

static key zero_bubble_h2_zero(const mr_schedule_place *place) {
  return zero_bubble_h2(place, 0);
}

static key zero_bubble_h2_half(const mr_schedule_place *place) {
  return zero_bubble_h2(place, 1);
}

static key zero_bubble_h2_full(const mr_schedule_place *place) {
  return zero_bubble_h2(place, 2);
}

// Call i enters at mesh i. So a mesh sees its own call, then the earlier ones, then the later ones.
static key wrap_around(const mr_schedule_place *place) {
  bool has_wrapped = place->microbatch > place->mesh_number;
  return (key){{!is_forward(place), has_wrapped, -place->microbatch}};
}

// In a V, mesh i of p holds stage i on the way down and stage 2p - 1 - i on the way up.
enum { DOWN, UP };

static void list(mr_schedule_script *script, int chunk, mr_schedule_pass pass) {
  int *done = &script->done[chunk][pass];
  if (*done < script->microbatch_count) script->times[chunk][pass][(*done)++] = script->length++;
}

static void forward(mr_schedule_script *script, int chunk) {
  list(script, chunk, MR_SCHEDULE_FORWARD);
}

static void backward(mr_schedule_script *script, int chunk) {
  list(script, chunk, MR_SCHEDULE_BACKWARD);
}

static void whole_backward(mr_schedule_script *script, int chunk) {
  backward(script, chunk);
  list(script, chunk, MR_SCHEDULE_WEIGHTS);
}

// When the backward ran whose weight gradients are the chunk's next, or INT32_MAX if none waits.
static int waiting_since(const mr_schedule_script *script, int chunk) {
  int next = script->done[chunk][MR_SCHEDULE_WEIGHTS];
  if (next == script->done[chunk][MR_SCHEDULE_BACKWARD]) return INT32_MAX;
  return script->times[chunk][MR_SCHEDULE_BACKWARD][next];
}

// False if none are waiting.
static bool oldest_weights(mr_schedule_script *script) {
  int chunk = waiting_since(script, UP) < waiting_since(script, DOWN) ? UP : DOWN;
  if (waiting_since(script, chunk) == INT32_MAX) return false;
  list(script, chunk, MR_SCHEDULE_WEIGHTS);
  return true;
}

// Qi et al. 2024, "Pipeline Parallelism with Controllable Memory".
static void zero_bubble_v(mr_schedule_script *script) {
  int before = script->mesh;
  int rest = script->mesh_count - script->mesh;
  for (int i = 0; i < 2 * rest - 1; i++) forward(script, DOWN);
  for (int i = 0; i < before; i++) {
    forward(script, UP);
    forward(script, DOWN);
  }
  for (int i = 0; i < rest; i++) {
    forward(script, UP);
    whole_backward(script, UP);
  }
  while (script->done[UP][MR_SCHEDULE_FORWARD] < script->microbatch_count) {
    forward(script, DOWN);
    whole_backward(script, DOWN);
    forward(script, UP);
    whole_backward(script, UP);
  }
  for (int i = 0; i < before; i++) {
    backward(script, DOWN);
    backward(script, UP);
  }
  for (int i = 0; i < rest; i++) whole_backward(script, DOWN);
  while (oldest_weights(script)) continue;
}

// DeepSeek-AI 2024, "DeepSeek-V3 Technical Report", folded in half to a V.
static void dual_pipe_v(mr_schedule_script *script) {
  int through = script->mesh + 1;
  int later = script->mesh_count - through;
  for (int i = 0; i < 2 * later; i++) forward(script, DOWN);
  for (int i = 0; i < through; i++) {
    forward(script, DOWN);
    forward(script, UP);
  }
  for (int i = 0; i < later; i++) {
    whole_backward(script, UP);
    forward(script, UP);
  }
  while (script->done[UP][MR_SCHEDULE_FORWARD] < script->microbatch_count) {
    forward(script, DOWN);
    whole_backward(script, UP);
    forward(script, UP);
    whole_backward(script, DOWN);
  }
  // The second half of these put off their weight gradients, to fill the waits that follow.
  for (int i = 0; i < 2 * through; i++) {
    int chunk = i % 2 ? DOWN : UP;
    backward(script, chunk);
    if (i < through) list(script, chunk, MR_SCHEDULE_WEIGHTS);
  }
  for (int i = 0; i < later; i++) {
    oldest_weights(script);
    backward(script, DOWN);
  }
  while (oldest_weights(script)) continue;
}

const mr_schedule mr_schedule_table[] = {
    {.name = "None"},
    {.name = "GPipe", .key = gpipe},
    {.name = "1F1B", .key = one_forward_one_backward},
    {.name = "GPipeBut1F1BForLastMesh", .key = gpipe_but_last_mesh},
    {.name = "Circular", .key = circular},
    {.name = "CircularWithReversedBackward", .key = circular_reversed},
    {.name = "ZeroBubbleH1", .key = zero_bubble_h1, .wants_split = true},
    {.name = "ZeroBubbleH2ZeroTxLatency", .key = zero_bubble_h2_zero, .wants_split = true},
    {.name = "ZeroBubbleH2HalfTxLatency", .key = zero_bubble_h2_half, .wants_split = true},
    {.name = "ZeroBubbleH2FullTxLatency", .key = zero_bubble_h2_full, .wants_split = true},
    {.name = "ParallelPipelinesWithWrapAround", .key = wrap_around},
    {.name = "Interleaved1F1B", .key = interleaved},
    {.name = "ZeroBubbleV", .script = zero_bubble_v, .wants_split = true},
    {.name = "DualPipeV", .script = dual_pipe_v, .wants_split = true},
};
const int mr_schedule_count = MR_COUNT_OF(mr_schedule_table);
