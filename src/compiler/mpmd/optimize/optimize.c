// A schedule is a wish, which gives way where data or a rule needs another order. A rule is
// binding.
#include "compiler/mpmd/optimize/optimize.h"

#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/optimize/steps.h"
#include "compiler/mpmd/schedules/schedule.h"

// By vertex. Each mesh has a lane for what the schedule orders, and one for other named fragments,
// which keep the program's order.
typedef struct wishes {
  int *lanes;
  int *ranks;
} wishes;

static bool is_unit(const mr_vertex *vertex) {
  return vertex->info.call_counter != MR_UNNUMBERED && mr_info_transpose_count(&vertex->info) >= 0;
}

static mr_schedule_unit unit_of(const mr_vertex *vertex) {
  const mr_fragment_info *info = &vertex->info;
  mr_schedule_pass pass = info->split == MR_SPLIT_DROP_TRANSFERRED ? MR_SCHEDULE_WEIGHTS
                          : mr_info_transpose_count(info)          ? MR_SCHEDULE_BACKWARD
                                                                   : MR_SCHEDULE_FORWARD;
  return (mr_schedule_unit){vertex->mesh, info->stage, info->call_counter, pass};
}

static mr_status ask_schedule(mr_arena *scratch, const mr_flow_graph *graph, wishes *out_wishes) {
  const mr_schedule *schedule = NULL;
  MR_TRY(mr_schedule_find(graph->settings.config.schedule, &schedule));
  int count = graph->vertices.count;
  *out_wishes = (wishes){mr_filled_ints(scratch, count, -1), mr_flow_lone_leaders(scratch, graph)};
  MR_LIST(mr_schedule_unit) units = {0};
  int *vertices = MR_NEW_ARRAY(scratch, int, count);
  for (int v = 0; v < count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (!mr_vertex_is_named(vertex)) continue;
    bool is_ordered = mr_schedule_orders(schedule) && is_unit(vertex);
    out_wishes->lanes[v] = 2 * vertex->mesh + is_ordered;
    if (!is_ordered) continue;
    vertices[units.count] = v;
    MR_PUSH(scratch, &units, unit_of(vertex));
  }
  if (!units.count) return MR_OK;
  int mesh_count = graph->settings.meshes.count;
  const char **names = MR_NEW_ARRAY(scratch, const char *, mesh_count);
  for (int i = 0; i < mesh_count; i++) names[i] = graph->settings.meshes.items[i].name;
  int *order = MR_NEW_ARRAY(scratch, int, units.count);
  MR_TRY(mr_schedule_sort(scratch, schedule, names, mesh_count, units.items, units.count, order));
  for (int i = 0; i < units.count; i++) out_wishes->ranks[vertices[order[i]]] = i;
  return MR_OK;
}

// A wish for one vertex, which outlasts merging and sorting as the wish of its leader.
typedef struct wish {
  int lane;
  int rank;
} wish;

static mr_map keep_wishes(mr_arena *scratch, const mr_flow_graph *graph, const wishes *wishes) {
  mr_map kept = {0};
  for (int v = 0; v < graph->vertices.count; v++) {
    if (wishes->lanes[v] < 0) continue;
    wish own = {wishes->lanes[v], wishes->ranks[v]};
    mr_map_put(scratch, &kept, graph->vertices.items[v], mr_arena_copy(scratch, &own, sizeof own));
  }
  return kept;
}

static mr_status apply_merge_rules(mr_arena *scratch, mr_flow_graph *graph, const wishes *wishes,
                                   mr_precedences *orders) {
  int *leaders = NULL;
  MR_TRY(mr_match_merge_rules(scratch, graph, wishes->ranks, &leaders));
  mr_flow_merge(graph, leaders);
  int kept = 0;
  for (int i = 0; i < orders->count; i++) {
    mr_precedence order = orders->items[i];
    bool is_inside = order.before != order.after && leaders[order.before] == leaders[order.after];
    if (is_inside) continue;
    orders->items[kept++] = (mr_precedence){leaders[order.before], leaders[order.after]};
  }
  orders->count = kept;
  return MR_OK;
}

static mr_status put_in_order(mr_arena *scratch, mr_flow_graph *graph) {
  wishes wishes;
  mr_precedences orders;
  MR_TRY(ask_schedule(scratch, graph, &wishes));
  MR_TRY(mr_match_schedule_rules(scratch, graph, &orders));
  mr_map kept = keep_wishes(scratch, graph, &wishes);
  bool merges = graph->settings.config.merge_rule_count > 0;
  if (merges) MR_TRY(apply_merge_rules(scratch, graph, &wishes, &orders));
  MR_TRY_IN(mr_flow_sort(graph, &orders), "the %s rules cannot be kept",
            !merges        ? "schedule"
            : orders.count ? "merge and schedule"
                           : "merge");
  MR_LIST(mr_lane_entry) entries = {0};
  for (int v = 0; v < graph->vertices.count; v++) {
    const wish *own = mr_map_get(&kept, graph->vertices.items[v]);
    if (own) MR_PUSH(scratch, &entries, (mr_lane_entry){own->lane, own->rank, v});
  }
  mr_flow_follow_lanes(graph, &orders, entries.items, entries.count);
  return MR_OK;
}

mr_status mr_optimize_graph(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  MR_TRY(put_in_order(scratch, graph));
  mr_arena_destroy(scratch);
  if (mr_flow_is_on(graph, MR_MERGE_AFTER_SCHEDULING)) {
    // Only the counters are printed, and resuming from text must give the same.
    for (int v = 0; v < graph->vertices.count; v++) {
      graph->vertices.items[v]->scope = graph->vertices.items[v]->info.call_counter;
    }
    MR_TRY(mr_flow_group(graph, (mr_grouping){.merges_unnamed = true}));
  }
  if (mr_flow_is_on(graph, MR_FRAGMENT_REMAT)) MR_TRY(mr_rematerialize(graph));
  mr_shrink_residuals(graph);
  graph->phase = MR_PHASE_OPTIMIZED;
  return MR_OK;
}
