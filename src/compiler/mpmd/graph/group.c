// Chooses which vertices form one fragment.
//
// A group forms around a named vertex and has a position in the program. A vertex joins one only
// if all that it depends on is in that group or in earlier ones, and all that depends on it is in
// that group or in later ones. So no cycle can form, and no search for paths is needed. A vertex in
// no such group is called loose. An unnamed vertex stays within its call, so that every microbatch
// gets the same fragments.
#include <limits.h>

#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/graph/order.h"

typedef struct member {
  int group;       // The named vertex that started it, or -1 if loose.
  int position;    // Of a group that this vertex started.
  bool is_read;    // Something outside that group uses it.
  int ready;       // If loose: the last position that it depends on, or -1.
  int needed_by;   // If loose: the first position that needs it through other loose vertices.
  int first_user;  // If loose: the first group that uses it directly, or -1.
  bool is_sent;
  int depth;  // If loose: how many borders lie on the loose paths that lead to it.
  int lead;   // If loose: the vertex whose fragment it joins.
} member;

typedef struct grouper {
  mr_flow_graph *graph;
  mr_grouping grouping;
  member *members;
} grouper;

static mr_vertex *vertex_at(const grouper *grouper, int index) {
  return grouper->graph->vertices.items[index];
}

static int producer_of(const grouper *grouper, const mr_vertex *vertex, int input) {
  return mr_wire_at(grouper->graph, vertex->inputs[input])->producer;
}

static int position_of(const grouper *grouper, int vertex) {
  const member *member = &grouper->members[vertex];
  return member->group < 0 ? member->ready : grouper->members[member->group].position;
}

// The last position that the vertex depends on, other than directly on `group`.
static int last_dependence(const grouper *grouper, const mr_vertex *vertex, int group) {
  int last = -1;
  for (int i = 0; i < vertex->input_count; i++) {
    int producer = producer_of(grouper, vertex, i);
    if (producer < 0 || (group >= 0 && grouper->members[producer].group == group)) continue;
    last = (int)mr_max(last, position_of(grouper, producer));
  }
  return last;
}

static bool may_join(const grouper *grouper, const mr_vertex *vertex, int group) {
  const mr_vertex *leader = vertex_at(grouper, group);
  if (!vertex->piece || vertex->mesh != leader->mesh) return false;
  if (!mr_vertex_is_named(vertex)) {
    return grouper->grouping.merges_unnamed &&
           (vertex->scope == leader->scope ||
            mr_flow_is_on(grouper->graph, MR_ABSORB_ON_ENTRY_FUNCTION));
  }
  const mr_fragment_info *a = &vertex->info;
  const mr_fragment_info *b = &leader->info;
  return grouper->grouping.merges_named && vertex->scope == leader->scope &&
         a->call_counter == b->call_counter && a->split == b->split &&
         mr_info_transpose_count(a) == mr_info_transpose_count(b) &&
         (a->stage == b->stage || a->stage == MR_UNNUMBERED || b->stage == MR_UNNUMBERED);
}

// The last group that feeds the vertex and that it may join, or -1.
static int find_feeder(const grouper *grouper, const mr_vertex *vertex) {
  int best = -1;
  for (int i = 0; i < vertex->input_count; i++) {
    int producer = producer_of(grouper, vertex, i);
    int group = producer < 0 ? -1 : grouper->members[producer].group;
    if (group < 0 || !may_join(grouper, vertex, group)) continue;
    if (best < 0 || position_of(grouper, group) > position_of(grouper, best)) best = group;
  }
  return best;
}

// A fragment must not come to wait for another mesh's work on another microbatch.
static bool waits_for_other_call(const grouper *grouper, const mr_vertex *vertex, int group) {
  for (int i = 0; i < vertex->input_count; i++) {
    int producer = producer_of(grouper, vertex, i);
    if (producer < 0 || vertex_at(grouper, producer)->kind != MR_VERTEX_TRANSFER) continue;
    int sender = producer_of(grouper, vertex_at(grouper, producer), 0);
    if (sender < 0 || grouper->members[producer].ready < 0) continue;
    if (vertex_at(grouper, sender)->scope != vertex_at(grouper, group)->scope) return true;
  }
  return false;
}

static void absorb_info(mr_arena *arena, mr_fragment_info *into, const mr_fragment_info *info) {
  mr_info_add_origins(arena, into, info->origins, info->origin_count);
  if (into->stage == MR_UNNUMBERED) into->stage = info->stage;
  into->is_remat &= info->is_remat;
}

static int choose_group(grouper *grouper, int index) {
  const mr_vertex *vertex = vertex_at(grouper, index);
  int group = find_feeder(grouper, vertex);
  bool fits = group >= 0 && last_dependence(grouper, vertex, group) < position_of(grouper, group);
  if (!mr_vertex_is_named(vertex)) {
    return fits && !waits_for_other_call(grouper, vertex, group) ? group : -1;
  }
  if (group < 0 || (!fits && grouper->members[group].is_read)) return index;
  if (!fits) grouper->members[group].position = index;  // Nothing waits for it yet.
  absorb_info(grouper->graph->arena, &vertex_at(grouper, group)->info, &vertex->info);
  return group;
}

static void join_producers(grouper *grouper) {
  for (int v = 0; v < grouper->graph->vertices.count; v++) {
    const mr_vertex *vertex = vertex_at(grouper, v);
    int group = choose_group(grouper, v);
    grouper->members[v] = (member){.group = group,
                                   .position = v,
                                   .ready = last_dependence(grouper, vertex, -1),
                                   .needed_by = INT_MAX,
                                   .first_user = -1,
                                   .lead = -1};
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = producer_of(grouper, vertex, i);
      int source = producer < 0 ? -1 : grouper->members[producer].group;
      if (source >= 0 && source != group) grouper->members[source].is_read = true;
    }
  }
}

static void join_users(grouper *grouper) {
  for (int v = grouper->graph->vertices.count - 1; v >= 0; v--) {
    const mr_vertex *vertex = vertex_at(grouper, v);
    member *self = &grouper->members[v];
    if (self->group < 0 && self->first_user >= 0) {
      int position = position_of(grouper, self->first_user);
      bool fits = position < self->needed_by && !self->is_sent;
      if (fits && may_join(grouper, vertex, self->first_user)) self->group = self->first_user;
      self->needed_by = (int)mr_min(self->needed_by, position);
    }
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = producer_of(grouper, vertex, i);
      if (producer < 0) continue;
      member *source = &grouper->members[producer];
      source->is_sent |= vertex->kind == MR_VERTEX_TRANSFER;
      if (self->group < 0) {
        source->needed_by = (int)mr_min(source->needed_by, self->needed_by);
      } else if (source->first_user < 0 ||
                 position_of(grouper, v) < position_of(grouper, source->first_user)) {
        source->first_user = self->group;
      }
    }
  }
}

// Loose vertices of one mesh that become ready together, with no border between them, are one
// fragment. Readiness and depth never fall along a wire, so these form no cycle either.
static void gather_loose(grouper *grouper, mr_arena *scratch) {
  bool keeps_calls_apart = !grouper->grouping.merges_unnamed;
  mr_map leads = {0};
  for (int v = 0; v < grouper->graph->vertices.count; v++) {
    const mr_vertex *vertex = vertex_at(grouper, v);
    member *self = &grouper->members[v];
    if (self->group >= 0) continue;
    self->ready = last_dependence(grouper, vertex, -1);
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = producer_of(grouper, vertex, i);
      if (producer < 0 || grouper->members[producer].group >= 0) continue;
      const mr_vertex *source = vertex_at(grouper, producer);
      bool is_border = !source->piece || (keeps_calls_apart && source->scope != vertex->scope);
      self->depth = (int)mr_max(self->depth, grouper->members[producer].depth + is_border);
    }
    self->lead = v;
    if (!vertex->piece) continue;
    int key[] = {vertex->mesh, self->ready, self->depth, keeps_calls_apart ? vertex->scope : 0};
    int *lead = mr_number_slot(scratch, &leads, key, sizeof key);
    if (*lead < 0) *lead = v;
    self->lead = *lead;
  }
}

// What depends on no named vertex, such as the decay of a momentum, would run at the very start.
// Where all its users are in one loose fragment, it goes there instead.
static void delay_early_loose(grouper *grouper, mr_arena *scratch) {
  enum { UNUSED = -1, SEVERAL = -2 };
  int *wanted_in = mr_filled_ints(scratch, grouper->graph->vertices.count, UNUSED);
  for (int v = grouper->graph->vertices.count - 1; v >= 0; v--) {
    const mr_vertex *vertex = vertex_at(grouper, v);
    member *self = &grouper->members[v];
    bool is_loose = self->group < 0 && vertex->piece;
    if (is_loose && self->ready < 0 && wanted_in[v] >= 0 &&
        (grouper->grouping.merges_unnamed ||
         vertex->scope == vertex_at(grouper, wanted_in[v])->scope)) {
      self->lead = wanted_in[v];
    }
    for (int i = 0; i < vertex->input_count; i++) {
      int producer = producer_of(grouper, vertex, i);
      if (producer < 0) continue;
      bool agrees = wanted_in[producer] == UNUSED || wanted_in[producer] == self->lead;
      wanted_in[producer] = is_loose && agrees ? self->lead : SEVERAL;
    }
  }
}

// A group is led by the vertex at its position, and a loose fragment by its last member.
static int *choose_leaders(const grouper *grouper, mr_arena *scratch) {
  int count = grouper->graph->vertices.count;
  int *leaders = MR_NEW_ARRAY(scratch, int, count);
  int *last_members = mr_filled_ints(scratch, count, -1);
  for (int v = count - 1; v >= 0; v--) {
    const member *self = &grouper->members[v];
    if (self->group >= 0) {
      leaders[v] = position_of(grouper, v);
      if (self->group == v) vertex_at(grouper, leaders[v])->info = vertex_at(grouper, v)->info;
      continue;
    }
    if (last_members[self->lead] < 0) last_members[self->lead] = v;
    leaders[v] = last_members[self->lead];
    mr_vertex *leader = vertex_at(grouper, leaders[v]);
    if (leader->scope == vertex_at(grouper, v)->scope) continue;
    leader->scope = 0;
    leader->info.call_counter = MR_UNNUMBERED;
  }
  return leaders;
}

mr_status mr_flow_group(mr_flow_graph *graph, mr_grouping grouping) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  grouper grouper = {graph, grouping, MR_NEW_ARRAY(scratch, member, graph->vertices.count)};
  join_producers(&grouper);
  join_users(&grouper);
  gather_loose(&grouper, scratch);
  delay_early_loose(&grouper, scratch);
  mr_flow_merge(graph, choose_leaders(&grouper, scratch));
  mr_arena_destroy(scratch);
  return mr_flow_sort(graph, NULL);
}
