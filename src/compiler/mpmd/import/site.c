#include "compiler/mpmd/import/site.h"

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/import/ports.h"
#include "compiler/passes/match.h"

static mr_status prepare_named(mr_marks *marks, const mr_op *op, mr_mark mark, mr_site *site) {
  site->kind = MR_SITE_NAMED;
  site->place = mark.assigned->place;
  site->info.stage = mark.assigned->stage;
  mr_info_add_origins(marks->graph->arena, &site->info, &mark.origin, 1);
  return mr_outline_op(marks, op, mark.assigned, &site->outline);
}

mr_status mr_site_keep_whole(mr_marks *marks, const mr_op *op, mr_site *site) {
  if (site->inside.is_mixed) {
    return mr_op_error(op, MR_INVALID_ARGUMENT,
                       "it holds stages of several meshes (the first at %s), but %s is not known "
                       "before the run; use a scan, or move it inside a stage",
                       mr_location_text(marks->graph->arena, site->inside.first->location),
                       op->opcode == MR_OP_WHILE ? "its length" : "which of them run");
  }
  if (site->inside.mark.assigned) return prepare_named(marks, op, site->inside.mark, site);
  site->kind = MR_SITE_UNNAMED;
  return mr_outline_op(marks, op, NULL, &site->outline);
}

static mr_status read_results(mr_marks *marks, const mr_op *op, mr_site *site) {
  mr_arena *arena = marks->graph->arena;
  site->results = MR_NEW_ARRAY(arena, mr_wire, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    MR_TRY_IN(mr_read_wire(marks, op->results[i]->type, NULL, &site->results[i]), "%s",
              mr_location_text(arena, op->location));
  }
  const mr_attribute *stated = mr_get(op->attributes, "out_shardings");
  if (!stated || stated->kind != MR_ATTRIBUTE_OPAQUE) return MR_OK;
  mr_shardings shardings;
  MR_TRY(mr_shardings_parse(arena, marks->meshes, stated->text, &shardings));
  for (int i = 0; i < shardings.count && i < op->result_count; i++) {
    MR_TRY(mr_sharding_check(shardings.items[i], site->results[i].type->shape));
    site->results[i].sharding = shardings.items[i];
  }
  return MR_OK;
}

static mr_status prepare_fragment(mr_marks *marks, const mr_op *op, mr_site *site) {
  mr_flow_graph *graph = marks->graph;
  site->kind = MR_SITE_FRAGMENT;
  MR_TRY(mr_read_fragment(marks, op, &site->place.mesh, &site->info));
  MR_TRY(read_results(marks, op, site));
  const mr_mesh *shape = graph->settings.meshes.items[site->place.mesh].shape;
  for (int i = 0; i < op->result_count; i++) {
    mr_wire *result = &site->results[i];
    if (!result->sharding) continue;
    result->sharding =
        mr_sharding_on_mesh(graph->arena, result->sharding, shape, result->type->shape.count);
  }
  // Thousands of fragments may call one function.
  site->outline.piece = site->callee ? mr_map_get(&marks->pieces, site->callee) : NULL;
  if (site->outline.piece) {
    for (int i = 0; i < op->operand_count; i++) {
      MR_PUSH(graph->arena, &site->outline.inputs, op->operands[i]);
    }
    return MR_OK;
  }
  MR_TRY(mr_outline_op(marks, op, NULL, &site->outline));
  bool is_general = site->callee != NULL;
  for (int i = 0; i < op->operand_count; i++) {
    for (int k = 0; k < i; k++) is_general &= op->operands[k] != op->operands[i];
  }
  if (is_general) mr_map_put(graph->arena, &marks->pieces, site->callee, site->outline.piece);
  return MR_OK;
}

static void prepare_pin(mr_marks *marks, mr_mesh_place place, mr_site *site) {
  site->kind = MR_SITE_PIN;
  site->results = MR_NEW(marks->graph->arena, mr_wire);
  *site->results = (mr_wire){.mesh = place.mesh, .memory_kind = place.memory_kind};
}

static mr_status prepare_reduce(mr_marks *marks, const mr_op *op, mr_site *site) {
  site->kind = MR_SITE_REDUCE;
  if (op->operand_count == 1) return MR_OK;
  mr_piece_library *library = &marks->graph->library;
  mr_builder builder = mr_piece_start(library, op->location);
  mr_value *left = mr_block_add_argument(library->module, builder.block, op->results[0]->type);
  mr_value *right = mr_block_add_argument(library->module, builder.block, op->results[0]->type);
  mr_value *result = mr_build_binary(&builder, mr_reduction_of(op), left, right);
  site->outline.piece = mr_piece_finish(library, &builder, 1, &result);
  return MR_OK;
}

static mr_status prepare_mpmd(mr_marks *marks, const mr_op *op, mr_site *site) {
  if (mr_op_is_named(op, "mpmd.fragment") || mr_op_is_named(op, "mpmd.fragment_call")) {
    return prepare_fragment(marks, op, site);
  }
  if (mr_op_is_named(op, "mpmd.transfer") || mr_op_is_named(op, "mpmd.assign")) {
    site->kind = MR_SITE_PIN;
    return read_results(marks, op, site);
  }
  if (mr_op_is_named(op, "mpmd.reduce")) return prepare_reduce(marks, op, site);
  site->kind = mr_op_is_named(op, "mpmd.call")        ? MR_SITE_MICROBATCH
               : mr_op_is_named(op, "mpmd.for")       ? MR_SITE_FOR
               : mr_op_is_named(op, "mpmd.broadcast") ? MR_SITE_BROADCAST
                                                      : MR_SITE_IDENTITY;
  return MR_OK;
}

// The memory that JAX's device_put moves a value to, or NULL if the op is no such move.
static const char *placement_of(const mr_op *op) {
  if (op->operand_count != 1 || op->result_count != 1) return NULL;
  if (!mr_op_is_custom_call(op, "annotate_device_placement")) return NULL;
  const mr_attribute *frontend = mr_get(op->attributes, "mhlo.frontend_attributes");
  return mr_get_text(frontend, "_xla_buffer_placement", NULL);
}

static mr_status prepare_plain(mr_marks *marks, const mr_op *op, mr_site *site) {
  MR_TRY(mr_summarize_regions(marks, op, &site->inside));
  const char *memory_kind = placement_of(op);
  bool is_branch = op->opcode == MR_OP_CASE || op->opcode == MR_OP_IF;
  if (site->callee) {
    site->kind = MR_SITE_CALL;
  } else if (op->opcode == MR_OP_OPTIMIZATION_BARRIER) {
    site->kind = MR_SITE_IDENTITY;  // It would draw values of several meshes together.
  } else if (memory_kind) {
    prepare_pin(marks, (mr_mesh_place){-1, mr_plain_memory_kind(memory_kind)}, site);
  } else if (site->inside.first && (is_branch || op->opcode == MR_OP_WHILE)) {
    site->kind = is_branch ? MR_SITE_BRANCH : MR_SITE_WHILE;
  } else {
    return mr_site_keep_whole(marks, op, site);
  }
  return MR_OK;
}

mr_status mr_site_prepare(mr_marks *marks, const mr_op *op, mr_site *site) {
  site->jax = mr_jax_scope_of(op);
  site->callee = mr_callee_of(marks, op);
  site->info = mr_unnamed_info();
  site->place.mesh = -1;
  if (mr_op_is_mpmd(op)) MR_TRY(mr_check_mpmd_op(marks, op));
  mr_mark mark;
  MR_TRY(mr_mark_of(marks, op, &mark));
  if (!mark.origin.name) {
    return mr_op_is_mpmd(op) ? prepare_mpmd(marks, op, site) : prepare_plain(marks, op, site);
  }
  if (!mark.assigned) {
    return mr_op_error(op, MR_INVALID_ARGUMENT,
                       "the name \"%s\" is unassigned: give it a mesh in the configuration's "
                       "`assignment`",
                       mark.origin.name);
  }
  if (!mr_op_is_named(op, "mpmd.named_tensor")) return prepare_named(marks, op, mark, site);
  prepare_pin(marks, mark.assigned->place, site);
  return MR_OK;
}
