#include "compiler/mpmd/partition/body.h"

#include <string.h>

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/passes/passes.h"
#include "ir/clone.h"

typedef MR_LIST(const mr_function *) function_list;

static void import_mentioned(mr_cloner *cloner, const mr_module *source,
                             const mr_attribute *attribute, function_list *pending) {
  if (!attribute) return;
  for (int i = 0; i < attribute->count; i++) {
    import_mentioned(cloner, source, attribute->fields[i].value, pending);
  }
  if (attribute->kind != MR_ATTRIBUTE_SYMBOL) return;
  const mr_function *function = mr_module_find_function(source, attribute->text);
  if (!function || mr_module_find_function(cloner->target, attribute->text)) return;
  mr_clone_function(cloner, function)->is_public = false;
  MR_PUSH(cloner->scratch, pending, function);
}

static void import_callees(mr_cloner *cloner, const mr_module *source, const mr_block *block,
                           function_list *pending) {
  MR_FOR_EACH_OP (op, block) {
    import_mentioned(cloner, source, op->attributes, pending);
    for (int i = 0; i < op->region_count; i++) {
      import_callees(cloner, source, op->regions[i], pending);
    }
  }
}

mr_function *mr_add_piece_function(mr_module *module, const mr_flow_graph *graph,
                                   const mr_piece *piece, const char *name) {
  const mr_module *source = graph->library.module;
  mr_cloner cloner = {.target = module, .scratch = mr_arena_create_child(graph->arena)};
  mr_function *function = mr_module_add_function(module, name);
  for (int i = 0; i < piece->argument_count; i++) {
    const mr_value *parameter = piece->body->arguments.items[i];
    mr_cloner_map(&cloner, parameter,
                  mr_function_add_argument(module, function, parameter->type, NULL));
  }
  for (int i = 0; i < piece->result_count; i++) {
    mr_function_add_result(module, function, mr_piece_result_type(piece, i), NULL);
  }
  MR_FOR_EACH_OP (op, piece->body) mr_block_insert(function->body, NULL, mr_clone_op(&cloner, op));
  function_list pending = {0};
  import_callees(&cloner, source, piece->body, &pending);
  for (int i = 0; i < pending.count; i++) {
    import_callees(&cloner, source, pending.items[i]->body, &pending);
  }
  mr_arena_destroy(cloner.scratch);
  return function;
}

// The fragment's own axes, and with a size of 1 those that only the program's mesh has.
static const mr_mesh *widened(mr_arena *arena, const mr_mesh *shape, const mr_mesh *stated) {
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, shape->axis_count + stated->axis_count);
  memcpy(axes, shape->axes, (size_t)shape->axis_count * sizeof *axes);
  mr_mesh mesh = {.axes = axes, .axis_count = shape->axis_count};
  for (int i = 0; i < stated->axis_count; i++) {
    if (mr_mesh_find_axis(shape, stated->axes[i].name) >= 0) continue;
    axes[mesh.axis_count++] = (mr_mesh_axis){stated->axes[i].name, 1};
  }
  return mr_arena_copy(arena, &mesh, sizeof mesh);
}

// The first shard_map on the mesh of this name, or NULL.
static const mr_op *find_manual(const mr_block *block, const char *mention) {
  MR_FOR_EACH_OP (op, block) {
    const mr_attribute *shardings = mr_get(op->attributes, "out_shardings");
    if (mr_op_is_named(op, "sdy.manual_computation") && shardings &&
        shardings->kind == MR_ATTRIBUTE_OPAQUE && strstr(shardings->text, mention)) {
      return op;
    }
    for (int i = 0; i < op->region_count; i++) {
      const mr_op *found = find_manual(op->regions[i], mention);
      if (found) return found;
    }
  }
  return NULL;
}

// The shardings inside a stage name the program's mesh. On a mesh of another size, that mesh takes
// the stage's sizes.
static mr_status fit_mesh(const mr_flow_graph *graph, const mr_vertex *vertex, mr_module *module,
                          mr_op *op) {
  mr_arena *arena = graph->arena;
  const mr_attribute *text = mr_get(op->attributes, "mesh");
  if (!mr_op_is_named(op, "sdy.mesh") || !text || text->kind != MR_ATTRIBUTE_OPAQUE) return MR_OK;
  const mr_mesh *shape = graph->settings.meshes.items[vertex->mesh].shape;
  const char *name = mr_get_text(op->attributes, "sym_name", "");
  const mr_mesh *stated = NULL;
  MR_TRY(mr_mesh_parse(arena, name, text->text, &stated));
  if (!stated->axis_count) return MR_OK;
  mr_mesh fitted = {.axes = stated->axes, .axis_count = stated->axis_count};
  if (mr_mesh_size(stated) != mr_mesh_size(shape)) {
    const mr_op *manual = find_manual(vertex->piece->body, mr_arena_format(arena, "@%s,", name));
    if (manual) {
      return mr_op_error(manual, MR_INVALID_ARGUMENT, "it is written for %d devices, but has %d",
                         mr_mesh_size(stated), mr_mesh_size(shape));
    }
    fitted = *widened(arena, shape, stated);
  }
  mr_op_set_attribute(module, op, "mesh", mr_opaque_attribute(arena, mr_mesh_text(arena, &fitted)));
  mr_op_set_attribute(module, op, "stablehlo.mesh", NULL);
  return MR_OK;
}

static mr_status fill_body(const mr_flow_graph *graph, const mr_vertex *vertex, mr_module *module) {
  mr_arena *arena = graph->arena;
  int device_count = mr_mesh_size(graph->settings.meshes.items[vertex->mesh].shape);
  module->attributes = mr_attribute_with(arena, NULL, "mhlo.num_partitions",
                                         mr_integer_attribute(arena, MR_I32, device_count));
  mr_function *entry = mr_add_piece_function(module, graph, vertex->piece, "main");
  entry->is_public = true;
  entry->location = vertex->location;
  mr_cloner cloner = {.target = module, .scratch = arena};
  MR_FOR_EACH_OP (op, graph->library.module->globals) {
    mr_op *copy = mr_clone_op(&cloner, op);
    mr_block_insert(module->globals, NULL, copy);
    MR_TRY(fit_mesh(graph, vertex, module, copy));
  }
  for (int i = 1; i < module->functions.count; i++) {
    if (!module->functions.items[i]->body->last) return MR_OK;  // It waits to be bound.
  }
  return mr_canonicalize(module);
}

mr_status mr_make_body(const mr_flow_graph *graph, const mr_vertex *vertex,
                       mr_module **out_module) {
  *out_module = mr_module_create_in(graph->arena);
  MR_TRY_IN(fill_body(graph, vertex, *out_module), "in %s", mr_vertex_text(graph, vertex));
  return MR_OK;
}
