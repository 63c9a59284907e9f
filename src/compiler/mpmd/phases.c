#include "compiler/mpmd/phases.h"

#include <string.h>

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/import/import.h"
#include "compiler/mpmd/optimize/optimize.h"
#include "compiler/mpmd/partition/body.h"
#include "compiler/mpmd/partition/partition.h"
#include "formats/common/quote.h"
#include "ir/clone.h"

mr_status mr_run_phases(mr_arena *arena, const mr_module *module, const mr_pipeline_config *config,
                        mr_pipeline_phase last, mr_flow_graph **out_graph) {
  MR_TRY(mr_import_graph(arena, module, config, out_graph));
  mr_flow_graph *graph = *out_graph;
  if (last >= MR_PHASE_OPTIMIZED && graph->phase < MR_PHASE_OPTIMIZED) {
    MR_TRY(mr_optimize_graph(graph));
  }
  // Reading drops the copies that keep outputs apart, and the text may have been edited.
  bool partitions = last == MR_PHASE_PARTITIONED || graph->phase == MR_PHASE_PARTITIONED;
  return partitions ? mr_partition_graph(graph) : MR_OK;
}

const mr_attribute *mr_input_attributes(const mr_flow_graph *graph, int input,
                                        const mr_attribute *attributes) {
  if (!graph->is_donated[input] || mr_get(attributes, "tf.aliasing_output")) return attributes;
  return mr_attribute_with(graph->arena, attributes, "jax.buffer_donor", mr_bool_attribute(true));
}

typedef struct printer {
  const mr_flow_graph *graph;
  mr_arena *arena;
  mr_module *module;
  mr_value **values;           // By wire.
  const mr_function **bodies;  // By piece.
  mr_map types;
} printer;

static const mr_type *mesh_tensor_of(printer *printer, int index) {
  const mr_wire *wire = mr_wire_at(printer->graph, index);
  uintptr_t key[] = {(uintptr_t)wire->type, (uintptr_t)wire->sharding, (uintptr_t)wire->memory_kind,
                     (uintptr_t)wire->mesh};
  void **slot = mr_map_slot(printer->arena, &printer->types, key, sizeof key);
  if (*slot) return *slot;
  mr_writer text = {.arena = printer->arena};
  mr_write_format(&text, "!mpmd.mesh_tensor<\"%s\", ",
                  printer->graph->settings.meshes.items[wire->mesh].name);
  mr_type_print(&text, wire->type);
  if (wire->sharding) {
    const char *spelled = mr_sharding_text(printer->arena, wire->sharding, MR_MESH_INLINE);
    mr_write_format(&text, ", sharding=%s", strchr(spelled, '<'));
  }
  if (wire->memory_kind) {
    mr_write_text(&text, ", memory_kind=");
    mr_write_quoted(&text, wire->memory_kind, strlen(wire->memory_kind));
  }
  mr_write_text(&text, ">");
  mr_type type = {.kind = MR_TYPE_OPAQUE, .spelling = mr_writer_text(&text)};
  *slot = mr_arena_copy(printer->arena, &type, sizeof type);
  return *slot;
}

static const char *callee_of(printer *printer, const mr_vertex *vertex) {
  const mr_function **body = &printer->bodies[vertex->piece->id];
  if (*body) return (*body)->name;
  const char *name = mr_vertex_is_named(vertex) ? vertex->info.origins[0].name : "unnamed";
  int suffix = printer->module->functions.count;
  const char *unique = NULL;
  do {
    unique = mr_arena_format(printer->arena, "%s_fragment%d", name, suffix++);
  } while (mr_module_find_function(printer->graph->library.module, unique));
  *body = mr_add_piece_function(printer->module, printer->graph, vertex->piece, unique);
  return (*body)->name;
}

static const mr_attribute *fragment_attributes(printer *printer, const mr_vertex *vertex) {
  mr_arena *arena = printer->arena;
  mr_fragment_info info = mr_vertex_info(printer->graph, vertex);
  const mr_attribute **origins = MR_NEW_ARRAY(arena, const mr_attribute *, info.origin_count);
  for (int i = 0; i < info.origin_count; i++)
    origins[i] = mr_origin_attribute(arena, info.origins[i]);
  const mr_attribute *unit = mr_unit_attribute();
  mr_field fields[] = {
      {"callee", mr_symbol_attribute(arena, callee_of(printer, vertex))},
      {"mesh_name", mr_string_attribute(arena, info.mesh)},
      {"origin", mr_array_attribute(arena, info.origin_count, origins)},
      {"stage_id", info.stage < 0 ? NULL : mr_integer_attribute(arena, MR_I64, info.stage)},
      {"call_counter",
       info.call_counter < 0 ? NULL : mr_integer_attribute(arena, MR_U32, info.call_counter)},
      {"remat", info.is_remat ? unit : NULL},
      {"split_keep_transferred", info.split == MR_SPLIT_KEEP_TRANSFERRED ? unit : NULL},
      {"split_drop_transferred", info.split == MR_SPLIT_DROP_TRANSFERRED ? unit : NULL}};
  int count = 0;
  for (size_t i = 0; i < MR_COUNT_OF(fields); i++) {
    if (fields[i].value) fields[count++] = fields[i];
  }
  return mr_dictionary_attribute(arena, count, fields);
}

static mr_value **values_of(const printer *printer, int count, const int *wires) {
  mr_value **values = MR_NEW_ARRAY(printer->arena, mr_value *, count);
  for (int i = 0; i < count; i++) values[i] = printer->values[wires[i]];
  return values;
}

static void add_op(printer *printer, mr_block *block, const mr_vertex *vertex) {
  const mr_type **types = MR_NEW_ARRAY(printer->arena, const mr_type *, vertex->output_count);
  for (int i = 0; i < vertex->output_count; i++) {
    types[i] = mesh_tensor_of(printer, vertex->outputs[i]);
  }
  mr_builder builder = {printer->module, block, NULL, vertex->location};
  mr_op *op = mr_build_op(&builder, MR_OP_UNKNOWN, vertex->input_count,
                          values_of(printer, vertex->input_count, vertex->inputs),
                          vertex->output_count, types);
  op->name = vertex->piece ? "mpmd.fragment_call" : "mpmd.transfer";
  if (vertex->piece) op->attributes = fragment_attributes(printer, vertex);
  for (int i = 0; i < vertex->output_count; i++)
    printer->values[vertex->outputs[i]] = op->results[i];
}

static const mr_attribute *topology_attributes(const mr_flow_graph *graph) {
  mr_arena *arena = graph->arena;
  mr_writer text = {.arena = arena};
  MR_LIST(int64_t) ids = {0};
  mr_write_text(&text, "#mpmd.topology<");
  for (int m = 0; m < graph->settings.meshes.count; m++) {
    const mr_mpmd_mesh *mesh = &graph->settings.meshes.items[m];
    const char *shape = strchr(mr_mesh_text(arena, mesh->shape), '<');
    mr_write_format(&text, "%s<\"%s\" : %s>", m ? ", " : "", mesh->name, shape);
    for (int i = 0; i < mr_mesh_size(mesh->shape); i++) MR_PUSH(arena, &ids, mesh->device_ids[i]);
  }
  mr_write_text(&text, ">");
  const mr_attribute *attributes = mr_attribute_with(arena, graph->entry->attributes, "topology",
                                                     mr_opaque_attribute(arena, text.data));
  return mr_attribute_with(arena, attributes, MR_DEVICES_ATTRIBUTE,
                           mr_integers_attribute(arena, (mr_integers){ids.items, ids.count}));
}

// The type now says where the value lives.
static const mr_attribute *without_placement(mr_arena *arena, const mr_attribute *attributes) {
  static const char *const names[] = {"sdy.sharding", "mhlo.sharding", "mhlo.memory_kind",
                                      "jax.memory_kind"};
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    if (!mr_get(attributes, names[i])) continue;
    attributes = mr_attribute_with(arena, attributes, names[i], NULL);
  }
  return attributes;
}

static void add_entry(printer *printer) {
  const mr_flow_graph *graph = printer->graph;
  const mr_function *source = graph->entry;
  mr_function *entry = mr_module_add_function(printer->module, source->name);
  entry->is_public = true;
  entry->location = source->location;
  entry->attributes = topology_attributes(graph);
  for (int i = 0; i < graph->inputs.count; i++) {
    int wire = graph->inputs.items[i];
    const mr_attribute *own =
        without_placement(printer->arena, source->argument_attributes.items[i]);
    printer->values[wire] = mr_function_add_argument(
        printer->module, entry, mesh_tensor_of(printer, wire), mr_input_attributes(graph, i, own));
    printer->values[wire]->location = source->body->arguments.items[i]->location;
  }
  for (int v = 0; v < graph->vertices.count; v++)
    add_op(printer, entry->body, graph->vertices.items[v]);
  mr_value **results = values_of(printer, graph->outputs.count, graph->outputs.items);
  for (int i = 0; i < graph->outputs.count; i++) {
    mr_function_add_result(printer->module, entry, results[i]->type,
                           without_placement(printer->arena, source->results.items[i].attributes));
  }
  mr_builder builder = {printer->module, entry->body, NULL, source->body->last->location};
  mr_build_return(&builder, graph->outputs.count, results);
}

mr_module *mr_module_from_graph(const mr_flow_graph *graph) {
  mr_arena *arena = graph->arena;
  const mr_module *source = graph->library.module;
  mr_module *module = mr_module_create_in(arena);
  module->name = source->name;
  module->location = source->location;
  module->attributes = mr_attribute_with(arena, source->attributes, MR_PHASE_ATTRIBUTE,
                                         mr_string_attribute(arena, mr_phase_name(graph->phase)));
  mr_cloner cloner = {.target = module, .scratch = arena};
  MR_FOR_EACH_OP (op, source->globals)
    mr_block_insert(module->globals, NULL, mr_clone_op(&cloner, op));
  printer printer = {
      .graph = graph,
      .arena = arena,
      .module = module,
      .values = MR_NEW_ARRAY(arena, mr_value *, graph->wires.count),
      .bodies = MR_NEW_ARRAY(arena, const mr_function *, graph->library.pieces.count)};
  add_entry(&printer);
  return module;
}
