// Plays each schedule on a chain of stages, and holds it to its formulas.
#include <string.h>

#include "compiler/mpmd/schedules/table.h"
#include "support/test.h"

enum { MOST_MESHES = 6, MOST_STAGES = 3 * MOST_MESHES, MOST_MICROBATCHES = 24 };
enum { MOST_UNITS = MOST_STAGES * MOST_MICROBATCHES * MR_SCHEDULE_PASS_COUNT };

// Each pass takes one tick, so a backward that is not split takes two.
typedef struct chain {
  const char *schedule;
  int meshes;
  int microbatches;
  int chunks;
  bool is_v;
  bool is_split;
  bool hides_stages;
} chain;

typedef struct outcome {
  int idle;        // The ticks of the whole run in which a mesh does nothing.
  int inner_idle;  // The most that a mesh has between its first fragment and its last.
  int live[MOST_MESHES];
} outcome;

typedef struct game {
  chain shape;
  mr_schedule_unit units[MOST_UNITS];
  int stages[MOST_UNITS];
  int order[MOST_UNITS];
  int count;
  int ends[MOST_STAGES][MOST_MICROBATCHES][MR_SCHEDULE_PASS_COUNT];  // Zero until it has run.
} game;

static void add_unit(game *state, int stage, int microbatch, mr_schedule_pass pass) {
  int meshes = state->shape.meshes;
  int mesh = state->shape.is_v && stage >= meshes ? 2 * meshes - 1 - stage : stage % meshes;
  state->stages[state->count] = stage;
  state->units[state->count++] =
      (mr_schedule_unit){mesh, state->shape.hides_stages ? -1 : stage, microbatch, pass};
}

static mr_status sort_guarded(void *pointer) {
  static const char *const names[MOST_MESHES] = {"a", "b", "c", "d", "e", "f"};
  game *state = pointer;
  const mr_schedule *schedule = NULL;
  MR_TRY(mr_schedule_find(state->shape.schedule, &schedule));
  mr_arena *arena = mr_arena_create(NULL);
  mr_status status = mr_schedule_sort(arena, schedule, names, state->shape.meshes, state->units,
                                      state->count, state->order);
  mr_arena_destroy(arena);
  return status;
}

static mr_status sort(game *state, chain shape) {
  memset(state, 0, sizeof *state);
  state->shape = shape;
  int stage_count = shape.meshes * shape.chunks;
  for (int microbatch = 0; microbatch < shape.microbatches; microbatch++) {
    for (int s = 0; s < stage_count; s++) add_unit(state, s, microbatch, MR_SCHEDULE_FORWARD);
    for (int s = stage_count - 1; s >= 0; s--) {
      add_unit(state, s, microbatch, MR_SCHEDULE_BACKWARD);
      if (shape.is_split) add_unit(state, s, microbatch, MR_SCHEDULE_WEIGHTS);
    }
  }
  return mr_guard(sort_guarded, state);
}

// When the unit's input is there, or -1 if that has not been made.
static int ready_time(const game *state, int index) {
  const mr_schedule_unit *unit = &state->units[index];
  int stage = state->stages[index];
  mr_schedule_pass pass = MR_SCHEDULE_BACKWARD;
  if (unit->pass == MR_SCHEDULE_FORWARD) {
    if (stage-- == 0) return 0;
    pass = MR_SCHEDULE_FORWARD;
  } else if (unit->pass == MR_SCHEDULE_BACKWARD) {
    bool is_last = stage == state->shape.meshes * state->shape.chunks - 1;
    if (is_last) pass = MR_SCHEDULE_FORWARD;
    stage += !is_last;
  }
  int end = state->ends[stage][unit->call_counter][pass];
  return end ? end : -1;
}

static outcome play(chain shape) {
  static game state;
  assert_ok(sort(&state, shape));
  int length = state.count / shape.meshes;
  int busy = 3 * shape.chunks * shape.microbatches;
  mr_schedule_pass last_pass = shape.is_split ? MR_SCHEDULE_WEIGHTS : MR_SCHEDULE_BACKWARD;
  int next[MOST_MESHES] = {0};
  int clocks[MOST_MESHES] = {0};
  int live[MOST_MESHES] = {0};
  outcome result = {0};
  for (int left = state.count; left;) {
    int before = left;
    for (int mesh = 0; mesh < shape.meshes; mesh++) {
      int index = next[mesh] < length ? state.order[mesh * length + next[mesh]] : -1;
      if (index < 0 || ready_time(&state, index) < 0) continue;
      const mr_schedule_unit *unit = &state.units[index];
      int ticks = unit->pass == MR_SCHEDULE_BACKWARD && !shape.is_split ? 2 : 1;
      clocks[mesh] = (int)mr_max(clocks[mesh], ready_time(&state, index)) + ticks;
      state.ends[state.stages[index]][unit->call_counter][unit->pass] = clocks[mesh];
      live[mesh] += (unit->pass == MR_SCHEDULE_FORWARD) - (unit->pass == last_pass);
      result.live[mesh] = (int)mr_max(result.live[mesh], live[mesh]);
      next[mesh]++;
      left--;
    }
    if (left < before) continue;
    fail_msg("%s is stuck with %d meshes, %d chunks and %d microbatches", shape.schedule,
             shape.meshes, shape.chunks, shape.microbatches);
  }
  for (int mesh = 0; mesh < shape.meshes; mesh++) {
    result.idle = (int)mr_max(result.idle, clocks[mesh] - busy);
    result.inner_idle = (int)mr_max(result.inner_idle, clocks[mesh] - mesh - busy);
  }
  return result;
}

#define FOR_EACH_SIZE(p, m)              \
  for (int p = 1; p <= MOST_MESHES; p++) \
    for (int m = 1; m <= MOST_MICROBATCHES; m++)

// An idle time of 3 (p - 1) over a busy time of 3 m is a bubble of (p - 1) / m.
static void test_simple_schedules_share_a_bubble_and_differ_in_memory(void **unused) {
  (void)unused;
  FOR_EACH_SIZE(p, m) {
    outcome none = play((chain){"None", p, m, 1});
    outcome gpipe = play((chain){"GPipe", p, m, 1});
    outcome alternating = play((chain){"1F1B", p, m, 1});
    outcome mixed = play((chain){"GPipeBut1F1BForLastMesh", p, m, 1});
    assert_int_equal(none.idle, 3 * (p - 1) * m);
    assert_int_equal(gpipe.idle, 3 * (p - 1));
    assert_int_equal(alternating.idle, 3 * (p - 1));
    assert_int_equal(mixed.idle, 3 * (p - 1));
    for (int mesh = 0; mesh < p; mesh++) {
      assert_int_equal(none.live[mesh], 1);
      assert_int_equal(gpipe.live[mesh], m);
      assert_int_equal(alternating.live[mesh], mr_min(p - mesh, m));
      assert_int_equal(mixed.live[mesh], mesh == p - 1 ? 1 : m);
    }
  }
}

// The same idle time over a busy time of 3 v m.
static void test_chunks_divide_the_bubble(void **unused) {
  (void)unused;
  FOR_EACH_SIZE(p, m) {
    for (int v = 2; v <= 3; v++) {
      outcome circular = play((chain){"Circular", p, m, v});
      outcome reversed = play((chain){"CircularWithReversedBackward", p, m, v});
      outcome interleaved = play((chain){"Interleaved1F1B", p, m, v, .hides_stages = m % 2});
      if (m % p) continue;
      assert_int_equal(circular.idle, 3 * (p - 1));
      assert_int_equal(reversed.idle, 3 * (p - 1));
      assert_int_equal(interleaved.idle, 3 * (p - 1));
      assert_int_equal(circular.live[0], v * m);
      assert_int_equal(interleaved.live[0], mr_min((v + 1) * p - 1, v * m));
    }
  }
}

static void test_split_backwards_fill_the_bubble(void **unused) {
  (void)unused;
  FOR_EACH_SIZE(p, m) {
    outcome h1 = play((chain){"ZeroBubbleH1", p, m, 1, .is_split = true});
    outcome h2 = play((chain){"ZeroBubbleH2ZeroTxLatency", p, m, 1, .is_split = true});
    outcome half = play((chain){"ZeroBubbleH2HalfTxLatency", p, m, 1, .is_split = true});
    outcome full = play((chain){"ZeroBubbleH2FullTxLatency", p, m, 1, .is_split = true});
    for (int mesh = 0; mesh < p; mesh++) assert_int_equal(h1.live[mesh], mr_min(p, m));
    assert_int_equal(h2.live[0], mr_min(2 * p - 1, m));
    assert_int_equal(half.live[0], mr_min(3 * p - 2, m));
    assert_int_equal(full.live[0], mr_min(4 * p - 3, m));
    if (m >= p) assert_int_equal(h1.idle, p - 1);
    if (m >= 2 * p - 1) assert_int_equal(h2.inner_idle, 0);
    if (m >= 3 * p - 2) assert_int_equal(half.inner_idle, 0);
    if (m >= 4 * p - 3) assert_int_equal(full.inner_idle, 0);
  }
}

static void test_v_schedules(void **unused) {
  (void)unused;
  FOR_EACH_SIZE(p, m) {
    play((chain){"ZeroBubbleV", p, m, 2, .is_v = true});
    play((chain){"DualPipeV", p, m, 2, .is_v = true, .hides_stages = true});
    outcome zero = play((chain){"ZB-V", p, m, 2, .is_v = true, .is_split = true});
    outcome dual = play((chain){"dual_pipe_v", p, m, 2, .is_v = true, .is_split = true});
    if (m < 2 * p) continue;
    assert_int_equal(zero.inner_idle, 0);
    assert_in_range(dual.idle, 0, 2 * (p - 1));
    for (int mesh = 0; mesh < p; mesh++) {
      assert_int_equal(zero.live[mesh], 2 * p);
      assert_int_equal(dual.live[mesh], 2 * p + 1);
    }
  }
}

static void test_wrapping_meshes_start_with_their_own_calls(void **unused) {
  (void)unused;
  static game state;
  assert_ok(sort(&state, (chain){"ParallelPipelinesWithWrapAround", 3, 3, 1}));
  const int expected[3][3] = {{0, 2, 1}, {1, 0, 2}, {2, 1, 0}};
  for (int mesh = 0; mesh < 3; mesh++) {
    for (int i = 0; i < 3; i++) {
      assert_int_equal(state.units[state.order[6 * mesh + i]].call_counter, expected[mesh][i]);
    }
  }
}

static void test_refusals_name_the_cure(void **unused) {
  (void)unused;
  static game state;
  assert_error(sort(&state, (chain){"2F2B", 2, 2, 1}), "the schedules are None, GPipe, 1F1B");
  assert_error(sort(&state, (chain){"DualPipeV", 2, 4, 1}), "two stages on each mesh");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_simple_schedules_share_a_bubble_and_differ_in_memory),
      cmocka_unit_test(test_chunks_divide_the_bubble),
      cmocka_unit_test(test_split_backwards_fill_the_bubble),
      cmocka_unit_test(test_v_schedules),
      cmocka_unit_test(test_wrapping_meshes_start_with_their_own_calls),
      cmocka_unit_test(test_refusals_name_the_cure),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
