#include "compiler/mpmd/import/import.h"

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/graph/order.h"
#include "compiler/mpmd/import/marks.h"
#include "compiler/mpmd/import/steps.h"
#include "compiler/mpmd/schedules/schedule.h"
#include "compiler/passes/transforms.h"
#include "ir/clone.h"

static void set_default(mr_flow_graph *graph, mr_pipeline_switch option, bool is_on) {
  if (!graph->settings.is_stated[option]) graph->settings.is_on[option] = is_on;
}

static bool makes_tuples(const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == MR_OP_TUPLE) return true;
    for (int i = 0; i < op->region_count; i++) {
      if (makes_tuples(op->regions[i])) return true;
    }
  }
  return false;
}

static mr_status start_graph(mr_flow_graph *graph, const mr_module *source,
                             const mr_pipeline_config *config) {
  mr_module *module = mr_clone_module(graph->arena, source, false);
  bool has_tuples = false;
  for (int i = 0; i < module->functions.count; i++) {
    has_tuples |= makes_tuples(module->functions.items[i]->body);
  }
  if (has_tuples) MR_TRY(mr_flatten_tuples(module));
  graph->library = (mr_piece_library){.module = module, .arena = graph->arena};
  graph->entry = mr_module_entry(module);
  if (!graph->entry || !graph->entry->body->last) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the module has no entry function with a body");
  }
  mr_pipeline_config topology;
  MR_TRY(mr_read_topology(graph->arena, graph->entry, &topology));
  MR_TRY(mr_settings_create(graph->arena, config, &topology, &graph->settings));
  const mr_schedule *schedule = NULL;
  MR_TRY(mr_schedule_find(graph->settings.config.schedule, &schedule));
  set_default(graph, MR_SPLIT_BACKWARD_FRAGMENTS, mr_schedule_wants_split(schedule));
  // Stock JAX has no way to mark a broadcast or a reduction.
  bool is_stock = !mr_module_uses_mpmd(module);
  set_default(graph, MR_INFER_TRANSFERS, is_stock);
  set_default(graph, MR_INFER_CROSS_MESH_REDUCTIONS, is_stock);
  graph->phase = mr_read_phase(module);
  return MR_OK;
}

// The names of one stage form one fragment for each direction and call. A recomputation that could
// not join its backward fragment stays apart, since later stages wait for it.
static mr_status merge_stages(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  int *leaders = mr_flow_lone_leaders(scratch, graph);
  mr_map firsts = {0};
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    const mr_fragment_info *info = &vertex->info;
    if (info->stage == MR_UNNUMBERED) continue;
    int key[] = {vertex->mesh,       info->stage,      mr_info_transpose_count(info),
                 info->call_counter, (int)info->split, info->is_remat};
    int *first = mr_number_slot(scratch, &firsts, key, sizeof key);
    if (*first < 0) *first = v;
    leaders[v] = *first;
    mr_info_add_origins(graph->arena, &graph->vertices.items[*first]->info, info->origins,
                        info->origin_count);
  }
  mr_flow_close_groups(graph, leaders);
  mr_flow_merge(graph, leaders);
  mr_arena_destroy(scratch);
  MR_TRY_IN(mr_flow_sort(graph, NULL),
            "the names of one stage cannot form one fragment (give them different stages)");
  return MR_OK;
}

mr_status mr_import_graph(mr_arena *arena, const mr_module *module,
                          const mr_pipeline_config *config, mr_flow_graph **out_graph) {
  mr_flow_graph *graph = MR_NEW(arena, mr_flow_graph);
  *out_graph = graph;
  graph->arena = arena;
  MR_TRY(start_graph(graph, module, config));
  mr_flattened found;
  MR_TRY(mr_flatten(graph, &found));
  int stage_count = (int)graph->settings.config.automatic_stage_count;
  if (!found.has_stages && graph->phase == MR_PHASE_NONE) {
    MR_TRY(stage_count ? mr_cut(graph, stage_count) : mr_refuse_unmarked(graph));
  }
  MR_TRY(mr_anchor(graph));
  mr_place(graph);
  if (graph->phase != MR_PHASE_NONE) return MR_OK;

  if (found.has_unplaced) {
    bool merges_now = !mr_flow_is_on(graph, MR_MERGE_AFTER_SCHEDULING);
    MR_TRY(mr_flow_group(graph, (mr_grouping){.merges_named = true, .merges_unnamed = merges_now}));
    MR_TRY(merge_stages(graph));
  }
  if (mr_flow_is_on(graph, MR_SPLIT_BACKWARD_FRAGMENTS)) mr_split_backward(graph);
  // A module that came partitioned keeps its order, unless a configuration asks for another.
  const mr_pipeline_config *given = &graph->settings.config;
  bool asks_for_order = given->schedule || given->schedule_rule_count || given->merge_rule_count;
  bool is_ordered = !found.has_unplaced && !asks_for_order &&
                    (found.has_fragment_calls || !graph->settings.has_config);
  graph->phase = is_ordered ? MR_PHASE_OPTIMIZED : MR_PHASE_IMPORTED;
  return MR_OK;
}
