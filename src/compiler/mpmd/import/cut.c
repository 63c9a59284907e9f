// Cuts the program, in the order of its ops, into stages of equal cost at its narrowest points.
#include <math.h>

#include "compiler/mpmd/import/steps.h"
#include "compiler/passes/counters.h"
#include "ir/cost.h"

// A cut may miss the best balance by this share of a stage, for the sake of a narrower place.
#define BALANCE_SLACK 0.1
// In the time of one operation: what a transcendental and a byte of memory traffic take.
#define TRANSCENDENTAL_WEIGHT 8.0
#define BYTE_WEIGHT 1.0

typedef struct cutter {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_int_list line;     // The vertices that are dealt to stages.
  double *cost_before;  // By place on the line, and one more for the end.
  double *width;        // The bytes that a cut before this place sends.
} cutter;

static double piece_cost(cutter *cutter, const mr_vertex *vertex, double *known) {
  const mr_piece *piece = vertex->piece;
  if (!known[piece->id]) {
    mr_module *module = cutter->graph->library.module;
    mr_function function = {.name = "piece", .body = (mr_block *)piece->body};
    for (int i = 0; i < piece->result_count; i++) {
      mr_function_add_result(module, &function, mr_piece_result_type(piece, i), NULL);
    }
    mr_cost cost = mr_function_cost(cutter->scratch, module, &function, (mr_machine_rates){0});
    known[piece->id] = 1 + cost.flops + TRANSCENDENTAL_WEIGHT * cost.transcendentals +
                       BYTE_WEIGHT * cost.bytes_accessed;
  }
  bool is_loop = vertex->op && vertex->op->opcode == MR_OP_WHILE;
  return known[piece->id] * (double)(is_loop ? mr_max(mr_trip_count(vertex->op), 1) : 1);
}

// Reshaping or casting a weight is left unnamed, and so follows the stage that uses it.
static bool only_prepares(const mr_flow_graph *graph, const mr_vertex *vertex, const int *places) {
  if (!vertex->piece || !vertex->input_count) return true;
  if (vertex->input_count > 1 || !vertex->op) return false;
  mr_opcode opcode = vertex->op->opcode;
  int producer = mr_wire_at(graph, vertex->inputs[0])->producer;
  return (producer < 0 || places[producer] < 0) &&
         (mr_opcode_spreads_constants(opcode) || opcode == MR_OP_TRANSPOSE ||
          opcode == MR_OP_SLICE);
}

static void measure(cutter *cutter) {
  const mr_flow_graph *graph = cutter->graph;
  mr_arena *scratch = cutter->scratch;
  int *places = mr_filled_ints(scratch, graph->vertices.count, -1);
  int *firsts = mr_filled_ints(scratch, graph->wires.count, -1);
  int *lasts = MR_NEW_ARRAY(scratch, int, graph->wires.count);
  double *known = MR_NEW_ARRAY(scratch, double, graph->library.pieces.count);
  cutter->cost_before = MR_NEW_ARRAY(scratch, double, graph->vertices.count + 1);
  cutter->width = MR_NEW_ARRAY(scratch, double, graph->vertices.count + 2);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (only_prepares(graph, vertex, places)) continue;
    int place = places[v] = cutter->line.count;
    MR_PUSH(scratch, &cutter->line, v);
    cutter->cost_before[place + 1] = cutter->cost_before[place] + piece_cost(cutter, vertex, known);
    for (int i = 0; i < vertex->input_count + vertex->output_count; i++) {
      int output = i - vertex->input_count;
      int wire = output < 0 ? vertex->inputs[i] : vertex->outputs[output];
      if (firsts[wire] < 0) firsts[wire] = place;
      lasts[wire] = place;
    }
  }
  for (int wire = 0; wire < graph->wires.count; wire++) {
    const mr_type *type = mr_wire_at(graph, wire)->type;
    if (firsts[wire] < 0 || type->kind != MR_TYPE_TENSOR || !mr_type_is_static(type)) continue;
    cutter->width[firsts[wire] + 1] += (double)mr_type_byte_size(type);
    cutter->width[lasts[wire] + 1] -= (double)mr_type_byte_size(type);
  }
  for (int place = 1; place <= cutter->line.count; place++) {
    cutter->width[place] += cutter->width[place - 1];
  }
}

// Where the stage that starts at `start` ends, with `stages_left` to make, itself included.
static int choose_cut(const cutter *cutter, int start, int stages_left) {
  const double *before = cutter->cost_before;
  int last = cutter->line.count - (stages_left - 1);
  double share = (before[cutter->line.count] - before[start]) / stages_left;
  double goal = before[start] + share;
  double least_miss = INFINITY;
  for (int cut = start + 1; cut <= last; cut++) {
    least_miss = fmin(least_miss, fabs(before[cut] - goal));
  }
  int best = -1;
  for (int cut = start + 1; cut <= last; cut++) {
    double miss = fabs(before[cut] - goal);
    if (miss > least_miss + BALANCE_SLACK * share) continue;
    if (best < 0 || cutter->width[cut] < cutter->width[best] ||
        (cutter->width[cut] == cutter->width[best] && miss < fabs(before[best] - goal))) {
      best = cut;
    }
  }
  return best;
}

static void name_stage(const cutter *cutter, int stage, int start, int end) {
  mr_flow_graph *graph = cutter->graph;
  mr_fragment_info info = mr_unnamed_info();
  mr_origin origin = {mr_arena_format(graph->arena, "stage%d", stage), 0};
  mr_info_add_origins(graph->arena, &info, &origin, 1);
  info.stage = stage;
  for (int place = start; place < end; place++) {
    mr_vertex *vertex = graph->vertices.items[cutter->line.items[place]];
    vertex->info = info;
    vertex->mesh = stage % graph->settings.meshes.count;
    for (int i = 0; i < vertex->output_count; i++) {
      mr_wire_at(graph, vertex->outputs[i])->mesh = vertex->mesh;
    }
  }
}

mr_status mr_cut(mr_flow_graph *graph, int stage_count) {
  cutter cutter = {.graph = graph, .scratch = mr_arena_create_child(graph->arena)};
  measure(&cutter);
  if (cutter.line.count < stage_count) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "cannot cut %d stages: the program has only %d ops outside loops",
                            stage_count, cutter.line.count);
  }
  for (int stage = 0, start = 0; stage < stage_count; stage++) {
    int left = stage_count - stage;
    int end = left == 1 ? cutter.line.count : choose_cut(&cutter, start, left);
    name_stage(&cutter, stage, start, end);
    start = end;
  }
  mr_arena_destroy(cutter.scratch);
  return MR_OK;
}
