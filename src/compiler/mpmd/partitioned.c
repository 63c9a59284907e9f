#include "compiler/mpmd/partitioned.h"

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/partition/body.h"
#include "compiler/mpmd/phases.h"

bool mr_module_is_pipeline(const mr_module *module) {
  return mr_module_uses_mpmd(module);
}

static mr_status read_plain(mr_arena *arena, mr_map *cache, const mr_type **type,
                            const mr_attribute **attributes) {
  const mr_mesh_tensor *tensor = NULL;
  MR_TRY(mr_read_mesh_tensor(arena, cache, *type, &tensor));
  *type = tensor->type;
  if (!tensor->memory_kind) return MR_OK;
  *attributes = mr_attribute_with(arena, *attributes, "mhlo.memory_kind",
                                  mr_string_attribute(arena, tensor->memory_kind));
  return MR_OK;
}

// The entry ends in a return of its used arguments, which is all that a description reads of it.
mr_status mr_pipeline_signature(mr_arena *arena, const mr_module *module,
                                const mr_module **out_signature) {
  const mr_function *entry = mr_module_entry(module);
  *out_signature = module;
  if (!entry || !entry->body->last) return MR_OK;
  mr_module *shell = mr_module_create_in(arena);
  shell->name = module->name;
  shell->attributes = module->attributes;
  mr_function *function = mr_module_add_function(shell, entry->name);
  function->is_public = true;
  mr_map cache = {0};
  MR_LIST(mr_value *) used = {0};
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const mr_value *argument = entry->body->arguments.items[i];
    const mr_type *type = argument->type;
    const mr_attribute *attributes = entry->argument_attributes.items[i];
    MR_TRY_IN(read_plain(arena, &cache, &type, &attributes), "argument %d", i);
    mr_value *plain = mr_function_add_argument(shell, function, type, attributes);
    plain->location = argument->location;
    if (argument->uses) MR_PUSH(arena, &used, plain);
  }
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result result = entry->results.items[i];
    MR_TRY_IN(read_plain(arena, &cache, &result.type, &result.attributes), "result %d", i);
    mr_function_add_result(shell, function, result.type, result.attributes);
  }
  mr_build_return(&(mr_builder){shell, function->body}, used.count, used.items);
  *out_signature = shell;
  return MR_OK;
}

typedef struct viewer {
  const mr_flow_graph *graph;
  int *numbers;  // By wire.
  MR_LIST(mr_mpmd_value) values;
  MR_LIST(mr_mpmd_body) bodies;
  mr_map body_indices;
  MR_LIST(const void *) key;
} viewer;

static void add_values(viewer *view, int count, const int *wires) {
  for (int i = 0; i < count; i++) {
    const mr_wire *wire = mr_wire_at(view->graph, wires[i]);
    view->numbers[wires[i]] = view->values.count;
    MR_PUSH(
        view->graph->arena, &view->values,
        (mr_mpmd_value){wire->type, wire->mesh, wire->sharding, wire->memory_kind, wire->producer});
  }
}

static const int *number_all(const viewer *view, int count, const int *wires) {
  int *numbers = MR_NEW_ARRAY(view->graph->arena, int, count);
  for (int i = 0; i < count; i++) numbers[i] = view->numbers[wires[i]];
  return numbers;
}

static const mr_sharding **shardings_of(const mr_flow_graph *graph, int count, const int *wires) {
  const mr_sharding **shardings = MR_NEW_ARRAY(graph->arena, const mr_sharding *, count);
  for (int i = 0; i < count; i++) shardings[i] = mr_wire_at(graph, wires[i])->sharding;
  return shardings;
}

// Equal shardings are one object, and name their mesh's shape.
static mr_status find_body(viewer *view, const mr_vertex *vertex, int *out_index) {
  const mr_flow_graph *graph = view->graph;
  mr_arena *arena = graph->arena;
  bool is_shared = mr_flow_is_on(graph, MR_ASSUME_HOMOGENEOUS_DEVICES) && vertex->output_count;
  view->key.count = 0;
  MR_PUSH(arena, &view->key, vertex->piece);
  MR_PUSH(arena, &view->key, is_shared ? NULL : &graph->settings.meshes.items[vertex->mesh]);
  for (int i = 0; i < vertex->input_count; i++) {
    MR_PUSH(arena, &view->key, mr_wire_at(graph, vertex->inputs[i])->sharding);
  }
  for (int i = 0; i < vertex->output_count; i++) {
    MR_PUSH(arena, &view->key, mr_wire_at(graph, vertex->outputs[i])->sharding);
  }
  int *index = mr_number_slot(arena, &view->body_indices, view->key.items,
                              (size_t)view->key.count * sizeof(void *));
  if (*index < 0) {
    mr_module *module = NULL;
    MR_TRY(mr_make_body(graph, vertex, &module));
    *index = view->bodies.count;
    MR_PUSH(arena, &view->bodies,
            (mr_mpmd_body){module, shardings_of(graph, vertex->input_count, vertex->inputs),
                           shardings_of(graph, vertex->output_count, vertex->outputs)});
  }
  *out_index = *index;
  return MR_OK;
}

static mr_status make_step(viewer *view, const mr_vertex *vertex, mr_mpmd_step *out_step) {
  add_values(view, vertex->output_count, vertex->outputs);
  *out_step = (mr_mpmd_step){.kind = vertex->piece ? MR_MPMD_FRAGMENT : MR_MPMD_TRANSFER,
                             .mesh = vertex->mesh,
                             .body = -1,
                             .info = mr_vertex_info(view->graph, vertex),
                             .location = vertex->location,
                             .inputs = number_all(view, vertex->input_count, vertex->inputs),
                             .outputs = number_all(view, vertex->output_count, vertex->outputs),
                             .input_count = vertex->input_count,
                             .output_count = vertex->output_count};
  return vertex->piece ? find_body(view, vertex, &out_step->body) : MR_OK;
}

static void mark_donations(const mr_flow_graph *graph, mr_function *entry) {
  for (int i = 0; i < graph->inputs.count; i++) {
    const mr_attribute **attributes = &entry->argument_attributes.items[i];
    *attributes = mr_input_attributes(graph, i, *attributes);
  }
}

mr_status mr_partition_pipeline(mr_arena *arena, const mr_module *module,
                                const mr_pipeline_config *config, mr_partitioned *out_partitioned) {
  mr_flow_graph *graph = NULL;
  MR_TRY(mr_run_phases(arena, module, config, MR_PHASE_PARTITIONED, &graph));
  viewer view = {.graph = graph, .numbers = MR_NEW_ARRAY(arena, int, graph->wires.count)};
  add_values(&view, graph->inputs.count, graph->inputs.items);
  mr_mpmd_step *steps = MR_NEW_ARRAY(arena, mr_mpmd_step, graph->vertices.count);
  for (int v = 0; v < graph->vertices.count; v++) {
    MR_TRY(make_step(&view, graph->vertices.items[v], &steps[v]));
  }
  *out_partitioned =
      (mr_partitioned){.meshes = graph->settings.meshes.items,
                       .values = view.values.items,
                       .bodies = view.bodies.items,
                       .steps = steps,
                       .inputs = number_all(&view, graph->inputs.count, graph->inputs.items),
                       .outputs = number_all(&view, graph->outputs.count, graph->outputs.items),
                       .is_donated = graph->is_donated,
                       .mesh_count = graph->settings.meshes.count,
                       .value_count = view.values.count,
                       .body_count = view.bodies.count,
                       .step_count = graph->vertices.count,
                       .input_count = graph->inputs.count,
                       .output_count = graph->outputs.count};
  MR_TRY(mr_pipeline_signature(arena, graph->library.module, &out_partitioned->signature));
  mark_donations(graph, mr_module_entry(out_partitioned->signature));
  return MR_OK;
}
