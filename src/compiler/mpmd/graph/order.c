#include "compiler/mpmd/graph/order.h"

#include <stdlib.h>

enum { MOST_NAMED_IN_CYCLE = 12 };
// Only the relative order of unnamed vertices hangs on these.
enum { NAMED_DURATION = 1000, UNNAMED_DURATION = 1 };

// A large graph lies far apart in memory, so it is walked once and the rest works on this list.
static mr_precedences list_edges(mr_arena *arena, const mr_flow_graph *graph,
                                 const mr_precedences *extra) {
  mr_precedences edges = {0};
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = mr_wire_at(graph, vertex->inputs[i])->producer;
      if (producer >= 0) MR_PUSH(arena, &edges, ((mr_precedence){producer, v}));
    }
  }
  for (int i = 0; extra && i < extra->count; i++) MR_PUSH(arena, &edges, extra->items[i]);
  return edges;
}

static mr_neighbours find_neighbours(mr_arena *arena, int vertex_count, mr_precedences edges,
                                     bool is_forward) {
  mr_neighbours neighbours = {.starts = MR_NEW_ARRAY(arena, int, vertex_count + 2),
                              .items = MR_NEW_ARRAY(arena, int, edges.count)};
  for (int i = 0; i < edges.count; i++) {
    neighbours.starts[(is_forward ? edges.items[i].before : edges.items[i].after) + 2]++;
  }
  for (int v = 2; v < vertex_count + 2; v++) neighbours.starts[v] += neighbours.starts[v - 1];
  for (int i = 0; i < edges.count; i++) {
    mr_precedence edge = edges.items[i];
    int owner = is_forward ? edge.before : edge.after;
    neighbours.items[neighbours.starts[owner + 1]++] = is_forward ? edge.after : edge.before;
  }
  return neighbours;
}

mr_neighbours mr_flow_predecessors(mr_arena *arena, const mr_flow_graph *graph,
                                   const mr_precedences *extra) {
  return find_neighbours(arena, graph->vertices.count, list_edges(arena, graph, extra), false);
}

mr_neighbours mr_flow_successors(mr_arena *arena, const mr_flow_graph *graph,
                                 const mr_precedences *extra) {
  return find_neighbours(arena, graph->vertices.count, list_edges(arena, graph, extra), true);
}

// Each vertex of `path` waits for the next, and the last for `first`, which is among them.
static mr_status refuse_cycle(const mr_flow_graph *graph, const mr_vertex_list *vertices,
                              const mr_int_list *path, int first) {
  int start = 0;
  while (path->items[start] != first) start++;
  mr_writer text = {.arena = graph->arena};
  int named = 0;
  for (int i = start; i < path->count && named <= MOST_NAMED_IN_CYCLE; i++) {
    const mr_vertex *vertex = vertices->items[path->items[i]];
    if (vertex->kind != MR_VERTEX_COMPUTE) continue;
    const char *name = named == MOST_NAMED_IN_CYCLE ? "others" : mr_vertex_text(graph, vertex);
    mr_write_format(&text, "%s%s waits for ", name, named ? ", which" : "");
    named++;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "there is a cycle: %s%s", mr_writer_text(&text),
                          named > 1 ? "the first" : "itself");
}

mr_status mr_flow_sort(mr_flow_graph *graph, mr_precedences *extra) {
  enum { UNSEEN = -1, OPEN = -2 };
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  mr_neighbours before = mr_flow_predecessors(scratch, graph, extra);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  int *places = mr_filled_ints(scratch, old.count, UNSEEN);
  int *cursors = mr_arena_copy(scratch, before.starts, (size_t)old.count * sizeof(int));
  mr_int_list path = {0};
  for (int root = 0; root < old.count; root++) {
    if (places[root] == UNSEEN) MR_PUSH(scratch, &path, root);
    while (path.count) {
      int v = path.items[path.count - 1];
      places[v] = OPEN;
      if (cursors[v] == before.starts[v + 1]) {
        places[v] = graph->vertices.count;
        mr_flow_append(graph, old.items[v]);
        path.count--;
        continue;
      }
      int next = before.items[cursors[v]++];
      if (places[next] == OPEN) return refuse_cycle(graph, &old, &path, next);
      if (places[next] == UNSEEN) MR_PUSH(scratch, &path, next);
    }
  }
  for (int i = 0; extra && i < extra->count; i++) {
    extra->items[i] =
        (mr_precedence){places[extra->items[i].before], places[extra->items[i].after]};
  }
  mr_arena_destroy(scratch);
  return MR_OK;
}

// Following lanes: a simulated run, in which a vertex starts once its predecessors have ended and
// it is at the head of its lane.

typedef struct runner {
  int64_t start;
  int waits;  // Predecessors that have not run.
  int lane;   // Or -1.
  int visit;
  bool is_queued;
  bool has_run;
} runner;

typedef struct lane {
  int head;  // Its first entry that has not run.
  int end;
  int64_t free_at;
} lane;

typedef struct simulation {
  mr_arena *scratch;
  mr_neighbours before;
  mr_neighbours after;
  const mr_lane_entry *entries;
  runner *runners;
  lane *lanes;
  mr_int_list heap;
  int visit;
} simulation;

static bool starts_earlier(const simulation *run, int a, int b) {
  int64_t difference = run->runners[a].start - run->runners[b].start;
  if (!difference) difference = (run->runners[a].lane >= 0) - (run->runners[b].lane >= 0);
  return difference ? difference < 0 : a < b;
}

static void enqueue(simulation *run, int vertex) {
  runner *runner = &run->runners[vertex];
  runner->is_queued = true;
  if (runner->lane >= 0) runner->start = mr_max(runner->start, run->lanes[runner->lane].free_at);
  MR_PUSH(run->scratch, &run->heap, vertex);
  int *heap = run->heap.items;
  int place = run->heap.count - 1;
  for (; place && starts_earlier(run, vertex, heap[(place - 1) / 2]); place = (place - 1) / 2) {
    heap[place] = heap[(place - 1) / 2];
  }
  heap[place] = vertex;
}

static int dequeue(simulation *run) {
  int *heap = run->heap.items;
  int first = heap[0];
  int last = heap[--run->heap.count];
  int place = 0;
  for (int child = 1; child < run->heap.count; child = 2 * place + 1) {
    if (child + 1 < run->heap.count && starts_earlier(run, heap[child + 1], heap[child])) child++;
    if (!starts_earlier(run, heap[child], last)) break;
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = last;
  return first;
}

static int head_of(const simulation *run, int lane) {
  return run->entries[run->lanes[lane].head].vertex;
}

static void offer(simulation *run, int vertex) {
  const runner *runner = &run->runners[vertex];
  if (runner->waits || runner->is_queued) return;
  if (runner->lane < 0 || head_of(run, runner->lane) == vertex) enqueue(run, vertex);
}

static void finish(simulation *run, int vertex, int64_t duration) {
  runner *done = &run->runners[vertex];
  int64_t end = done->start + duration;
  done->has_run = true;
  if (done->lane >= 0) {
    lane *lane = &run->lanes[done->lane];
    lane->free_at = end;
    while (lane->head < lane->end && run->runners[head_of(run, done->lane)].has_run) lane->head++;
    if (lane->head < lane->end) offer(run, head_of(run, done->lane));
  }
  for (int i = run->after.starts[vertex]; i < run->after.starts[vertex + 1]; i++) {
    runner *next = &run->runners[run->after.items[i]];
    next->start = mr_max(next->start, end);
    next->waits--;
    offer(run, run->after.items[i]);
  }
}

static int blocker_of(const simulation *run, int vertex) {
  for (int i = run->before.starts[vertex]; i < run->before.starts[vertex + 1]; i++) {
    if (!run->runners[run->before.items[i]].has_run) return run->before.items[i];
  }
  return head_of(run, run->runners[vertex].lane);
}

// Nothing can start, so following the waits leads into a cycle. The graph itself has none, so some
// vertex on it waits only for its turn. The earliest of those goes out of turn.
static void break_stalemate(simulation *run, int vertex) {
  run->visit++;
  for (; run->runners[vertex].visit != run->visit; vertex = blocker_of(run, vertex)) {
    run->runners[vertex].visit = run->visit;
  }
  int chosen = -1;
  int member = vertex;
  do {
    if (!run->runners[member].waits && (chosen < 0 || member < chosen)) chosen = member;
    member = blocker_of(run, member);
  } while (member != vertex);
  enqueue(run, chosen);
}

static int compare_entries(const void *left, const void *right) {
  const mr_lane_entry *a = left;
  const mr_lane_entry *b = right;
  if (a->lane != b->lane) return a->lane - b->lane;
  return a->rank != b->rank ? a->rank - b->rank : a->vertex - b->vertex;
}

static void fill_lanes(simulation *run, mr_lane_entry *entries, int count) {
  if (count) qsort(entries, (size_t)count, sizeof *entries, compare_entries);
  run->entries = entries;
  run->lanes = MR_NEW_ARRAY(run->scratch, lane, count ? entries[count - 1].lane + 1 : 0);
  for (int i = 0; i < count; i++) {
    lane *lane = &run->lanes[entries[i].lane];
    if (!lane->end) lane->head = i;
    lane->end = i + 1;
    run->runners[entries[i].vertex].lane = entries[i].lane;
  }
}

void mr_flow_follow_lanes(mr_flow_graph *graph, const mr_precedences *extra, mr_lane_entry *entries,
                          int entry_count) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  mr_precedences edges = list_edges(scratch, graph, extra);
  simulation run = {.scratch = scratch,
                    .before = find_neighbours(scratch, graph->vertices.count, edges, false),
                    .after = find_neighbours(scratch, graph->vertices.count, edges, true),
                    .runners = MR_NEW_ARRAY(scratch, runner, graph->vertices.count)};
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    run.runners[v] = (runner){.waits = run.before.starts[v + 1] - run.before.starts[v], .lane = -1};
  }
  fill_lanes(&run, entries, entry_count);
  for (int v = 0; v < old.count; v++) offer(&run, v);
  int first_left = 0;
  mr_vertex_list ordered = {MR_NEW_ARRAY(scratch, mr_vertex *, old.count), 0, old.count};
  while (ordered.count < old.count) {
    while (run.runners[first_left].has_run) first_left++;
    if (!run.heap.count) break_stalemate(&run, first_left);
    int v = dequeue(&run);
    ordered.items[ordered.count++] = old.items[v];
    finish(&run, v, run.runners[v].lane >= 0 ? NAMED_DURATION : UNNAMED_DURATION);
  }
  mr_flow_store_in_order(graph, ordered);
  mr_arena_destroy(scratch);
}
