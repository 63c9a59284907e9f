#include "compiler/mpmd/import/ports.h"

#include <limits.h>
#include <string.h>

#include "compiler/mpmd/graph/dialect.h"
#include "sharding/xla.h"

static mr_status place_wire(const mr_flow_graph *graph, const char *text, mr_wire *wire) {
  mr_mesh_place place;
  MR_TRY(mr_settings_find_place(graph->arena, &graph->settings, text, &place));
  wire->mesh = place.mesh;
  if (place.memory_kind) wire->memory_kind = place.memory_kind;
  return MR_OK;
}

// XLA's spelling names no axes, so it is read on the first mesh whose axes can express it.
static mr_status read_xla_sharding(mr_marks *marks, const mr_attribute *attributes, mr_wire *wire) {
  const char *text = mr_get_text(attributes, "mhlo.sharding", NULL);
  if (!text || !strstr(text, "devices=")) return MR_OK;
  const mr_flow_graph *graph = marks->graph;
  const mr_xla_sharding *stated = NULL;
  MR_TRY(mr_xla_parse(graph->arena, text, &stated));
  if (strncmp(text, "{{", 2) == 0) return MR_OK;  // A tuple's.
  for (int i = 0; !wire->sharding && i < graph->settings.meshes.count; i++) {
    wire->sharding = mr_xla_on_mesh(graph->arena, stated, graph->settings.meshes.items[i].shape);
  }
  return wire->sharding ? mr_sharding_check(wire->sharding, wire->type->shape) : MR_OK;
}

mr_status mr_read_wire(mr_marks *marks, const mr_type *type, const mr_attribute *attributes,
                       mr_wire *out_wire) {
  mr_arena *arena = marks->graph->arena;
  const mr_mesh_tensor *tensor = NULL;
  MR_TRY(mr_read_mesh_tensor(arena, &marks->tensors, type, &tensor));
  const char *kind = mr_get_text(attributes, "jax.memory_kind", tensor->memory_kind);
  kind = mr_plain_memory_kind(mr_get_text(attributes, "mhlo.memory_kind", kind));
  *out_wire = (mr_wire){.type = tensor->type, .memory_kind = kind, .mesh = -1, .producer = -1};
  if (tensor->mesh) MR_TRY(place_wire(marks->graph, tensor->mesh, out_wire));

  const mr_attribute *stated = mr_get(attributes, "sdy.sharding");
  const char *text = stated && stated->kind == MR_ATTRIBUTE_OPAQUE ? stated->text : NULL;
  if (tensor->sharding) text = tensor->sharding;
  if (!text) return read_xla_sharding(marks, attributes, out_wire);
  const mr_sharding *sharding = NULL;
  MR_TRY(mr_sharding_parse(arena, marks->meshes, text, &sharding));
  MR_TRY(mr_sharding_check(sharding, tensor->type->shape));
  if (!mr_mesh_is_empty(sharding->mesh)) out_wire->sharding = sharding;
  return MR_OK;
}

int mr_pin_wire(mr_flow_graph *graph, int wire, const mr_wire *stated,
                const mr_location *location) {
  if (stated->mesh < 0 && !stated->sharding && !stated->memory_kind) return wire;
  mr_mesh_place place = {stated->mesh, stated->memory_kind};
  mr_vertex *transfer = mr_flow_new_pass_on(graph, MR_VERTEX_TRANSFER, wire, place, location);
  mr_wire_at(graph, transfer->outputs[0])->sharding = stated->sharding;
  mr_flow_append(graph, transfer);
  return transfer->outputs[0];
}

static mr_status check_count(const char *key, int given, int expected) {
  if (!given || given == expected) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "`%s` has %d entries, but the program has %d", key,
                          given, expected);
}

static mr_status read_donations(mr_flow_graph *graph) {
  const mr_pipeline_config *config = &graph->settings.config;
  int count = graph->inputs.count;
  graph->is_donated = MR_NEW_ARRAY(graph->arena, bool, count);
  for (int i = 0; i < count; i++) {
    const mr_attribute *attributes = graph->entry->argument_attributes.items[i];
    graph->is_donated[i] = mr_get(attributes, "tf.aliasing_output") ||
                           mr_get_integer(attributes, "jax.buffer_donor", false);
  }
  for (int i = 0; i < config->donated_argument_count; i++) {
    int argument = config->donated_arguments[i];
    if (argument < 0 || argument >= count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "cannot donate argument %d: there are %d",
                              argument, count);
    }
    graph->is_donated[argument] = true;
  }
  return MR_OK;
}

mr_status mr_read_inputs(mr_marks *marks) {
  mr_flow_graph *graph = marks->graph;
  const mr_pipeline_config *config = &graph->settings.config;
  const mr_block *body = graph->entry->body;
  MR_TRY(check_count("input_meshes", config->input_mesh_count, body->arguments.count));
  for (int i = 0; i < body->arguments.count; i++) {
    mr_wire wire;
    MR_TRY_IN(mr_read_wire(marks, body->arguments.items[i]->type,
                           graph->entry->argument_attributes.items[i], &wire),
              "argument %d", i);
    const char *given = config->input_mesh_count ? config->input_meshes[i] : NULL;
    if (given) MR_TRY_IN(place_wire(graph, given, &wire), "input %d", i);
    if (!mr_type_is_static(wire.type)) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "argument %d has a symbolic shape: bind it first (--shapes)", i);
    }
    MR_PUSH(graph->arena, &graph->inputs, graph->wires.count);
    MR_PUSH(graph->arena, &graph->wires, wire);
  }
  return read_donations(graph);
}

mr_status mr_read_outputs(mr_marks *marks, const int *returned) {
  mr_flow_graph *graph = marks->graph;
  const mr_pipeline_config *config = &graph->settings.config;
  const mr_function *entry = graph->entry;
  MR_TRY(check_count("output_meshes", config->output_mesh_count, entry->results.count));
  for (int i = 0; i < entry->results.count; i++) {
    const mr_function_result *result = &entry->results.items[i];
    mr_wire stated;
    MR_TRY_IN(mr_read_wire(marks, result->type, result->attributes, &stated), "result %d", i);
    const char *given = config->output_mesh_count ? config->output_meshes[i] : NULL;
    if (given) MR_TRY_IN(place_wire(graph, given, &stated), "output %d", i);
    int wire = mr_pin_wire(graph, returned[i], &stated, entry->body->last->location);
    MR_PUSH(graph->arena, &graph->outputs, wire);
  }
  return MR_OK;
}

static int read_number(const mr_op *op, const char *name) {
  return (int)mr_max(MR_UNNUMBERED, mr_min(mr_get_integer(op->attributes, name, -1), INT_MAX));
}

mr_status mr_read_fragment(mr_marks *marks, const mr_op *op, int *out_mesh,
                           mr_fragment_info *out_info) {
  mr_flow_graph *graph = marks->graph;
  mr_wire wire = {0};
  MR_TRY_IN(place_wire(graph, mr_get_text(op->attributes, "mesh_name", ""), &wire), "%s",
            mr_location_text(graph->arena, op->location));
  *out_mesh = wire.mesh;
  *out_info = (mr_fragment_info){.stage = read_number(op, "stage_id"),
                                 .call_counter = read_number(op, "call_counter"),
                                 .is_remat = mr_get(op->attributes, "remat") != NULL};
  if (mr_get(op->attributes, "split_keep_transferred")) out_info->split = MR_SPLIT_KEEP_TRANSFERRED;
  if (mr_get(op->attributes, "split_drop_transferred")) out_info->split = MR_SPLIT_DROP_TRANSFERRED;
  const mr_attribute *origins = mr_get(op->attributes, "origin");
  for (int i = 0; origins && i < origins->count; i++) {
    mr_origin origin;
    MR_TRY_IN(mr_read_origin(graph->arena, origins->fields[i].value, &origin), "%s",
              mr_location_text(graph->arena, op->location));
    mr_info_add_origins(graph->arena, out_info, &origin, 1);
  }
  return MR_OK;
}
