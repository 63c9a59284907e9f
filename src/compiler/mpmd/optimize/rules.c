#include <string.h>

#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/optimize/steps.h"

enum { MOST_SUGGESTIONS = 6 };

typedef struct catalog {
  const mr_flow_graph *graph;
  mr_arena *scratch;
  mr_map by_info;  // To the list of the vertices that have it.
  mr_writer key;
} catalog;

static mr_int_list *entry_for(catalog *catalog, int mesh, const mr_fragment_info *info) {
  mr_writer *key = &catalog->key;
  key->size = 0;
  int numbers[] = {mesh, info->stage, info->call_counter, (int)info->split};
  mr_write(key, numbers, sizeof numbers);
  for (int i = 0; i < info->origin_count; i++) {
    mr_write(key, &info->origins[i].transpose_count, sizeof(int));
    mr_write(key, info->origins[i].name, strlen(info->origins[i].name) + 1);
  }
  void **slot = mr_map_slot(catalog->scratch, &catalog->by_info, key->data, key->size);
  if (!*slot) *slot = MR_NEW(catalog->scratch, mr_int_list);
  return *slot;
}

static catalog list_fragments(mr_arena *scratch, const mr_flow_graph *graph) {
  catalog catalog = {.graph = graph, .scratch = scratch, .key.arena = scratch};
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (!vertex->piece) continue;
    mr_int_list *entry = entry_for(&catalog, vertex->mesh, &vertex->info);
    MR_PUSH(scratch, entry, v);
  }
  return catalog;
}

// With the origins sorted, and their names in the graph's arena.
static mr_status read_info(const mr_flow_graph *graph, const mr_fragment_info *given, int *out_mesh,
                           mr_fragment_info *out_info) {
  if (!given->mesh || (given->origin_count && !given->origins)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a fragment needs a mesh and its origins");
  }
  mr_mesh_place place;
  MR_TRY(mr_settings_find_place(graph->arena, &graph->settings, given->mesh, &place));
  *out_mesh = place.mesh;
  *out_info = (mr_fragment_info){.stage = (int)mr_max(given->stage, MR_UNNUMBERED),
                                 .call_counter = (int)mr_max(given->call_counter, MR_UNNUMBERED),
                                 .split = given->split};
  for (int i = 0; i < given->origin_count; i++) {
    mr_origin origin = given->origins[i];
    if (!origin.name || origin.transpose_count < 0) {
      return mr_status_create(MR_INVALID_ARGUMENT, "an origin needs a name and a transpose count");
    }
    origin.name = mr_arena_copy_text(graph->arena, origin.name, strlen(origin.name));
    mr_info_add_origins(graph->arena, out_info, &origin, 1);
  }
  return MR_OK;
}

static mr_status refuse_unmatched(const catalog *catalog, int mesh, const mr_fragment_info *given) {
  const mr_flow_graph *graph = catalog->graph;
  mr_writer others = {.arena = catalog->scratch};
  int count = 0;
  for (int v = 0; v < graph->vertices.count && count <= MOST_SUGGESTIONS; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (vertex->mesh != mesh || !mr_vertex_is_named(vertex)) continue;
    const char *text = count == MOST_SUGGESTIONS ? "..." : mr_vertex_text(graph, vertex);
    mr_write_format(&others, "%s%s", count++ ? ", " : "", text);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "%s matches no fragment; that mesh has %s",
                          mr_fragment_info_text(catalog->scratch, given),
                          count ? mr_writer_text(&others) : "no named ones");
}

// The vertices that a rule's fragments name, in its order.
static mr_status match(catalog *catalog, mr_fragment_list fragments, mr_int_list *out_vertices) {
  *out_vertices = (mr_int_list){0};
  if (fragments.count < 1 || !fragments.items) {
    return mr_status_create(MR_INVALID_ARGUMENT, "it names no fragment");
  }
  mr_vertex *const *vertices = catalog->graph->vertices.items;
  for (int i = 0; i < fragments.count; i++) {
    int mesh = 0;
    mr_fragment_info info;
    MR_TRY(read_info(catalog->graph, &fragments.items[i], &mesh, &info));
    const mr_int_list *found = entry_for(catalog, mesh, &info);
    if (!found->count) return refuse_unmatched(catalog, mesh, &fragments.items[i]);
    for (int k = 0; k < found->count; k++) MR_PUSH(catalog->scratch, out_vertices, found->items[k]);
    if (mesh == vertices[out_vertices->items[0]]->mesh) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "%s and %s are on different meshes",
                            mr_vertex_text(catalog->graph, vertices[out_vertices->items[0]]),
                            mr_vertex_text(catalog->graph, vertices[found->items[0]]));
  }
  return MR_OK;
}

mr_status mr_match_schedule_rules(mr_arena *scratch, const mr_flow_graph *graph,
                                  mr_precedences *out_orders) {
  const mr_pipeline_config *config = &graph->settings.config;
  *out_orders = (mr_precedences){0};
  if (!config->schedule_rule_count) return MR_OK;
  catalog catalog = list_fragments(scratch, graph);
  for (int r = 0; r < config->schedule_rule_count; r++) {
    mr_int_list order;
    MR_TRY_IN(match(&catalog, config->schedule_rules[r], &order), "schedule rule %d", r);
    for (int i = 1; i < order.count; i++) {
      MR_PUSH(scratch, out_orders, (mr_precedence){order.items[i - 1], order.items[i]});
    }
  }
  return MR_OK;
}

static int find_leader(int *leaders, int vertex) {
  while (leaders[vertex] != vertex) vertex = leaders[vertex] = leaders[leaders[vertex]];
  return vertex;
}

// A later rule may name the target.
static mr_status apply_merge_rule(catalog *catalog, const mr_merge_rule *rule, const int *ranks,
                                  int *leaders) {
  mr_int_list sources;
  MR_TRY(match(catalog, rule->sources, &sources));
  int leader = find_leader(leaders, sources.items[0]);
  for (int i = 1; i < sources.count; i++) {
    int other = find_leader(leaders, sources.items[i]);
    int first = ranks[other] < ranks[leader] ? other : leader;
    leaders[other] = leaders[leader] = first;
    leader = first;
  }
  mr_vertex *merged = catalog->graph->vertices.items[leader];
  int mesh = 0;
  mr_fragment_info target;
  MR_TRY(read_info(catalog->graph, &rule->target, &mesh, &target));
  if (mesh != merged->mesh) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the target is on %s, but a source is %s",
                            rule->target.mesh, mr_vertex_text(catalog->graph, merged));
  }
  merged->info = target;
  mr_int_list *entry = entry_for(catalog, mesh, &target);
  MR_PUSH(catalog->scratch, entry, leader);
  return MR_OK;
}

mr_status mr_match_merge_rules(mr_arena *scratch, mr_flow_graph *graph, const int *ranks,
                               int **out_leaders) {
  const mr_pipeline_config *config = &graph->settings.config;
  int *leaders = mr_flow_lone_leaders(scratch, graph);
  catalog catalog = list_fragments(scratch, graph);
  for (int r = 0; r < config->merge_rule_count; r++) {
    MR_TRY_IN(apply_merge_rule(&catalog, &config->merge_rules[r], ranks, leaders), "merge rule %d",
              r);
  }
  for (int v = 0; v < graph->vertices.count; v++) leaders[v] = find_leader(leaders, v);
  mr_flow_close_groups(graph, leaders);
  *out_leaders = leaders;
  return MR_OK;
}
