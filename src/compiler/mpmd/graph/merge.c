#include "compiler/mpmd/graph/merge.h"

#include <stdlib.h>

#include "compiler/mpmd/graph/order.h"

typedef struct merger {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_vertex_list old;
  int *next_members;  // By vertex, in program order, ending in -1.
  bool *escapes;      // By wire: it is used outside its group.
  int *numbers;       // By wire: its number in the recipe of the group `numbered_for`.
  int *numbered_for;
  mr_int_list recipe;
  mr_int_list inputs;
  mr_int_list outputs;
} merger;

int *mr_flow_lone_leaders(mr_arena *arena, const mr_flow_graph *graph) {
  int *leaders = MR_NEW_ARRAY(arena, int, graph->vertices.count);
  for (int v = 0; v < graph->vertices.count; v++) leaders[v] = v;
  return leaders;
}

// Gives each leader's first member, and links the others.
static int *link_members(mr_arena *arena, int count, const int *leaders, int *out_next_members) {
  int *firsts = mr_filled_ints(arena, count, -1);
  for (int v = count - 1; v >= 0; v--) {
    out_next_members[v] = firsts[leaders[v]];
    firsts[leaders[v]] = v;
  }
  return firsts;
}

static bool *find_escapes(mr_arena *arena, const mr_flow_graph *graph, const int *leaders) {
  bool *escapes = MR_NEW_ARRAY(arena, bool, graph->wires.count);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = mr_wire_at(graph, vertex->inputs[i])->producer;
      escapes[vertex->inputs[i]] |= producer >= 0 && leaders[producer] != leaders[v];
    }
  }
  for (int i = 0; i < graph->outputs.count; i++) escapes[graph->outputs.items[i]] = true;
  return escapes;
}

static void collect_boundary(merger *merger, int first) {
  merger->inputs.count = 0;
  merger->outputs.count = 0;
  for (int v = first; v >= 0; v = merger->next_members[v]) {
    const mr_vertex *member = merger->old.items[v];
    for (int i = 0; i < member->input_count; i++) {
      int wire = member->inputs[i];
      if (merger->numbered_for[wire] == first) continue;
      merger->numbered_for[wire] = first;
      merger->numbers[wire] = merger->inputs.count;
      MR_PUSH(merger->scratch, &merger->inputs, wire);
    }
    for (int i = 0; i < member->output_count; i++) {
      int wire = member->outputs[i];
      merger->numbered_for[wire] = first;
      if (merger->escapes[wire]) MR_PUSH(merger->scratch, &merger->outputs, wire);
    }
  }
}

static const mr_piece *compose_members(merger *merger, int first) {
  mr_int_list *recipe = &merger->recipe;
  int value_count = merger->inputs.count;
  recipe->count = 0;
  MR_PUSH(merger->scratch, recipe, value_count);
  MR_PUSH(merger->scratch, recipe, 0);
  for (int v = first; v >= 0; v = merger->next_members[v]) {
    const mr_vertex *member = merger->old.items[v];
    recipe->items[1]++;
    MR_PUSH(merger->scratch, recipe, member->piece->id);
    for (int i = 0; i < member->input_count; i++) {
      MR_PUSH(merger->scratch, recipe, merger->numbers[member->inputs[i]]);
    }
    for (int i = 0; i < member->output_count; i++) {
      merger->numbers[member->outputs[i]] = value_count++;
    }
  }
  for (int i = 0; i < merger->outputs.count; i++) {
    MR_PUSH(merger->scratch, recipe, merger->numbers[merger->outputs.items[i]]);
  }
  return mr_piece_compose(&merger->graph->library, recipe);
}

static int *copy_wires(mr_arena *arena, const mr_int_list *wires) {
  int *copy = MR_NEW_ARRAY(arena, int, wires->count);
  for (int i = 0; i < wires->count; i++) copy[i] = wires->items[i];
  return copy;
}

static void merge_members(merger *merger, mr_vertex *leader, int first) {
  collect_boundary(merger, first);
  bool is_alone = merger->next_members[first] < 0;
  if (is_alone && merger->inputs.count == leader->input_count) return;
  leader->piece = compose_members(merger, first);
  leader->op = NULL;
  leader->input_count = merger->inputs.count;
  leader->output_count = merger->outputs.count;
  leader->inputs = copy_wires(merger->graph->arena, &merger->inputs);
  leader->outputs = copy_wires(merger->graph->arena, &merger->outputs);
}

void mr_flow_merge(mr_flow_graph *graph, int *leaders) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  int count = graph->vertices.count;
  merger merger = {.graph = graph,
                   .scratch = scratch,
                   .next_members = MR_NEW_ARRAY(scratch, int, count),
                   .escapes = find_escapes(scratch, graph, leaders),
                   .numbers = MR_NEW_ARRAY(scratch, int, graph->wires.count),
                   .numbered_for = mr_filled_ints(scratch, graph->wires.count, -1)};
  int *firsts = link_members(scratch, count, leaders, merger.next_members);
  int *places = MR_NEW_ARRAY(scratch, int, count);
  merger.old = mr_flow_take_vertices(graph);
  for (int v = 0; v < count; v++) {
    if (leaders[v] != v) continue;
    if (merger.old.items[v]->piece) merge_members(&merger, merger.old.items[v], firsts[v]);
    places[v] = graph->vertices.count;
    mr_flow_append(graph, merger.old.items[v]);
  }
  for (int v = 0; v < count; v++) leaders[v] = places[leaders[v]];
  mr_arena_destroy(scratch);
}

static int compare_ints(const void *a, const void *b) {
  return *(const int *)a - *(const int *)b;
}

// Adds to `found`, which starts with a group's members, the lone unnamed vertices that feed it.
static void find_feeders(mr_arena *scratch, const mr_flow_graph *graph, const int *leaders,
                         int *seen_by, mr_int_list *found) {
  int first = found->items[0];
  for (int k = 0; k < found->count; k++) {
    const mr_vertex *vertex = graph->vertices.items[found->items[k]];
    for (int i = 0; i < vertex->input_count; i++) {
      int feeder = mr_wire_at(graph, vertex->inputs[i])->producer;
      if (feeder <= first || seen_by[feeder] == first || leaders[feeder] != feeder) continue;
      const mr_vertex *producer = graph->vertices.items[feeder];
      if (!producer->piece || mr_vertex_is_named(producer)) continue;
      seen_by[feeder] = first;
      MR_PUSH(scratch, found, feeder);
    }
  }
}

void mr_flow_close_groups(const mr_flow_graph *graph, int *leaders) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  int count = graph->vertices.count;
  int *next_members = MR_NEW_ARRAY(scratch, int, count);
  int *firsts = link_members(scratch, count, leaders, next_members);
  int *seen_by = mr_filled_ints(scratch, count, -1);
  for (int v = 0; v < count; v++) {
    if (firsts[v] >= 0 && next_members[firsts[v]] >= 0) continue;
    firsts[v] = -1;
  }
  mr_int_list found = {0};
  for (int leader = 0; leader < count; leader++) {
    found.count = 0;
    for (int v = firsts[leader]; v >= 0; v = next_members[v]) MR_PUSH(scratch, &found, v);
    if (!found.count) continue;
    find_feeders(scratch, graph, leaders, seen_by, &found);
    qsort(found.items, (size_t)found.count, sizeof(int), compare_ints);
    for (int k = 0; k < found.count; k++) {
      int v = found.items[k];
      const mr_vertex *vertex = graph->vertices.items[v];
      for (int i = 0; firsts[v] < 0 && i < vertex->input_count; i++) {
        int producer = mr_wire_at(graph, vertex->inputs[i])->producer;
        if (producer >= 0 && leaders[producer] == leader) leaders[v] = leader;
      }
    }
  }
  mr_arena_destroy(scratch);
}
