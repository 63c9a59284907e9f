#include "compiler/mpmd/import/reverse.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/mpmd/graph/order.h"
#include "compiler/mpmd/schedules/schedule.h"

// Positive if the rule's backward fragments ascend, negative if they descend, or else 0.
static int direction_of(const mr_fragment_list *rule) {
  int first = MR_UNNUMBERED;
  for (int i = 0; rule->items && i < rule->count; i++) {
    const mr_fragment_info *info = &rule->items[i];
    if (!info->origins || mr_info_transpose_count(info) < 1 || info->call_counter < 0) continue;
    if (first == MR_UNNUMBERED) first = info->call_counter;
    if (info->call_counter != first) return info->call_counter - first;
  }
  return 0;
}

bool mr_wants_ascending_backward(const mr_flow_graph *graph) {
  const mr_pipeline_config *config = &graph->settings.config;
  for (int i = 0; i < config->schedule_rule_count; i++) {
    int direction = direction_of(&config->schedule_rules[i]);
    if (direction) return direction > 0;
  }
  const mr_schedule *schedule = NULL;
  mr_status_destroy(mr_schedule_find(config->schedule, &schedule));
  return schedule && mr_schedule_orders(schedule) &&
         !strstr(mr_schedule_name(schedule), "ReversedBackward");
}

// A vertex's part in a chain of sums or of writes.
typedef struct link {
  int length;    // Of the chain that ends here. 0 if it is in none.
  int operand;   // The one that carries the chain.
  int previous;  // Or -1.
  bool has_next;
} link;

typedef struct reverser {
  mr_folder *folder;
  mr_flow_graph *graph;
  const int *loop_starts;
  const int *use_counts;
  link *links;
} reverser;

static bool continues(const reverser *reverser, const mr_vertex *vertex, int wire) {
  int index = mr_wire_at(reverser->graph, wire)->producer;
  if (index < 0 || !reverser->links[index].length || reverser->use_counts[wire] != 1) return false;
  const mr_vertex *previous = reverser->graph->vertices.items[index];
  int stack = mr_fact_of(reverser->folder, wire)->stack;
  return previous->op->opcode == vertex->op->opcode &&
         reverser->loop_starts[previous->scope] == reverser->loop_starts[vertex->scope] &&
         stack == mr_fact_of(reverser->folder, vertex->outputs[0])->stack;
}

static link find_link(const reverser *reverser, const mr_vertex *vertex) {
  link best = {.previous = -1};
  if (reverser->loop_starts[vertex->scope] < 0 || !vertex->op) return best;
  bool is_write = vertex->op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE &&
                  mr_fact_of(reverser->folder, vertex->outputs[0])->stack >= 0;
  bool is_sum = vertex->op->opcode == MR_OP_ADD && !vertex->op->results[0]->type->quantization &&
                vertex->op->operands[0] != vertex->op->operands[1];
  for (int i = 0; i < (is_sum ? 2 : is_write); i++) {
    int producer = mr_wire_at(reverser->graph, vertex->inputs[i])->producer;
    link candidate = {.operand = i, .previous = -1};
    if (continues(reverser, vertex, vertex->inputs[i])) {
      candidate = (link){reverser->links[producer].length + 1, i, producer};
    } else if (producer < 0 || !reverser->graph->vertices.items[producer]->scope) {
      candidate.length = 1;
    }
    if (candidate.length > best.length) best = candidate;
  }
  return best;
}

typedef struct placing {
  int start;
  int counter;
  int vertex;
} placing;

static int compare_placings(const void *left, const void *right) {
  const placing *a = left;
  const placing *b = right;
  if (a->start != b->start) return a->start - b->start;
  return a->counter != b->counter ? a->counter - b->counter : a->vertex - b->vertex;
}

static placing placing_of(const reverser *reverser, int index) {
  const mr_vertex *vertex = reverser->graph->vertices.items[index];
  int start = reverser->loop_starts[vertex->scope];
  if (start < 0) return (placing){index, MR_UNNUMBERED, index};
  return (placing){start, vertex->info.call_counter, index};
}

// The wires keep their places in the chain, and the vertices are dealt to them anew.
static void reorder_chain(const reverser *reverser, int last) {
  mr_vertex *const *vertices = reverser->graph->vertices.items;
  int length = reverser->links[last].length;
  placing *members = MR_NEW_ARRAY(reverser->folder->scratch, placing, length);
  int *wires = MR_NEW_ARRAY(reverser->folder->scratch, int, length + 1);
  for (int i = length - 1, v = last; i >= 0; i--, v = reverser->links[v].previous) {
    members[i] = placing_of(reverser, v);
    wires[i + 1] = vertices[v]->outputs[0];
    wires[i] = vertices[v]->inputs[reverser->links[v].operand];
  }
  qsort(members, (size_t)length, sizeof *members, compare_placings);
  for (int i = 0; i < length; i++) {
    int v = members[i].vertex;
    vertices[v]->inputs[reverser->links[v].operand] = wires[i];
    vertices[v]->outputs[0] = wires[i + 1];
  }
}

mr_status mr_reverse_scans(mr_folder *folder, const int *loop_starts) {
  mr_flow_graph *graph = folder->graph;
  int count = graph->vertices.count;
  reverser reverser = {folder, graph, loop_starts, mr_flow_count_uses(folder->scratch, graph),
                       MR_NEW_ARRAY(folder->scratch, link, count)};
  placing *placings = MR_NEW_ARRAY(folder->scratch, placing, count);
  for (int v = 0; v < count; v++) {
    placings[v] = placing_of(&reverser, v);
    reverser.links[v] = find_link(&reverser, graph->vertices.items[v]);
    if (reverser.links[v].previous >= 0) reverser.links[reverser.links[v].previous].has_next = true;
  }
  for (int v = 0; v < count; v++) {
    if (reverser.links[v].length > 1 && !reverser.links[v].has_next) reorder_chain(&reverser, v);
  }
  qsort(placings, (size_t)count, sizeof *placings, compare_placings);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int i = 0; i < count; i++) mr_flow_append(graph, old.items[placings[i].vertex]);
  return mr_flow_sort(graph, NULL);
}
