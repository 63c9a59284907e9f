#include "compiler/mpmd/import/outline.h"

#include <string.h>

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/passes/inline.h"
#include "compiler/passes/match.h"
#include "ir/clone.h"

enum { MOST_OUTLINED_OPS = 4000000 };

// Checking.

static mr_status expect_same_types(mr_marks *marks, const mr_op *op, int count,
                                   mr_value *const *values, mr_value *const *expected) {
  mr_arena *arena = marks->graph->arena;
  for (int i = 0; i < count; i++) {
    const mr_mesh_tensor *a = NULL;
    const mr_mesh_tensor *b = NULL;
    MR_TRY(mr_read_mesh_tensor(arena, &marks->tensors, values[i]->type, &a));
    MR_TRY(mr_read_mesh_tensor(arena, &marks->tensors, expected[i]->type, &b));
    if (mr_type_equal(a->type, b->type)) continue;
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected %s, but found %s",
                       mr_type_text(arena, b->type), mr_type_text(arena, a->type));
  }
  return MR_OK;
}

static mr_status check_body(mr_marks *marks, const mr_op *op, const mr_block *body) {
  bool is_loop = mr_op_is_named(op, "mpmd.for");
  if (!body || !body->last || body->last->result_count) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected a body that ends in a return");
  }
  if (body->arguments.count != op->operand_count + is_loop ||
      body->last->operand_count != op->result_count ||
      (is_loop && op->result_count != op->operand_count)) {
    return mr_op_error(
        op, MR_INVALID_ARGUMENT, "its %d operands and %d results do not fit a body with %d and %d",
        op->operand_count, op->result_count, body->arguments.count, body->last->operand_count);
  }
  MR_TRY(expect_same_types(marks, op, op->operand_count, op->operands, body->arguments.items));
  MR_TRY(expect_same_types(marks, op, op->result_count, body->last->operands, op->results));
  if (!is_loop) return MR_OK;
  const mr_type *index = body->arguments.items[op->operand_count]->type;
  if (index->kind != MR_TYPE_TENSOR || index->shape.count || !mr_is_integer(index->element) ||
      mr_get_integer(op->attributes, "iterations", -1) < 0) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected an integer index and `iterations`");
  }
  return expect_same_types(marks, op, op->result_count, op->results, op->operands);
}

mr_opcode mr_reduction_of(const mr_op *op) {
  static const struct {
    const char *word;
    mr_opcode opcode;
  } kinds[] = {{"<add>", MR_OP_ADD},      {"<max>", MR_OP_MAXIMUM}, {"<min>", MR_OP_MINIMUM},
               {"<mul>", MR_OP_MULTIPLY}, {"<or>", MR_OP_OR},       {"<and>", MR_OP_AND}};
  const mr_attribute *kind = mr_get(op->attributes, "reduction");
  for (size_t i = 0; kind && kind->kind == MR_ATTRIBUTE_OPAQUE && i < MR_COUNT_OF(kinds); i++) {
    if (strstr(kind->text, kinds[i].word)) return kinds[i].opcode;
  }
  return MR_OP_UNKNOWN;
}

static bool passes_on(const mr_op *op) {
  static const char *const names[] = {"mpmd.named_tensor", "mpmd.broadcast", "mpmd.reduce",
                                      "mpmd.transfer",     "mpmd.assign",    "mpmd.unassign"};
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    if (mr_op_is_named(op, names[i])) return true;
  }
  return false;
}

mr_status mr_check_mpmd_op(mr_marks *marks, const mr_op *op) {
  if (mr_op_is_named(op, "mpmd.call") || mr_op_is_named(op, "mpmd.fragment_call")) {
    const mr_function *callee = mr_callee_of(marks, op);
    return check_body(marks, op, callee ? callee->body : NULL);
  }
  if (mr_op_is_named(op, "mpmd.named_computation") || mr_op_is_named(op, "mpmd.fragment") ||
      mr_op_is_named(op, "mpmd.for")) {
    return check_body(marks, op, op->region_count == 1 ? op->regions[0] : NULL);
  }
  if (!passes_on(op)) return mr_op_error(op, MR_UNIMPLEMENTED, "this op is not known here");
  bool takes_many = mr_op_is_named(op, "mpmd.reduce") && mr_reduction_of(op) != MR_OP_UNKNOWN;
  if (op->result_count != 1 || !op->operand_count || (op->operand_count > 1 && !takes_many)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "expected one operand and one result");
  }
  for (int i = 0; i < op->operand_count; i++) {
    MR_TRY(expect_same_types(marks, op, 1, &op->operands[i], op->results));
  }
  return MR_OK;
}

// Copying.

typedef struct copier {
  mr_marks *marks;
  mr_cloner cloner;
  const mr_assigned_name *outer;
  int depth;
  int op_count;
} copier;

static mr_value *constrain(mr_marks *marks, const mr_builder *builder, mr_value *value,
                           const mr_attribute *attributes) {
  const mr_attribute *stated = mr_get(attributes, "sdy.sharding");
  if (stated && stated->kind == MR_ATTRIBUTE_OPAQUE) {
    const mr_sharding *sharding = NULL;
    mr_status status =
        mr_sharding_parse(marks->graph->arena, marks->meshes, stated->text, &sharding);
    bool says_nothing = !status && mr_mesh_is_empty(sharding->mesh);
    mr_status_destroy(status);  // Propagation reports it, with its place.
    if (says_nothing) return value;
  }
  return mr_build_stated_constraint(builder, value, attributes);
}

const mr_piece *mr_outline_constraint(mr_marks *marks, const mr_type *type,
                                      const mr_attribute *attributes) {
  if (!attributes || type->kind != MR_TYPE_TENSOR) return NULL;
  mr_piece_library *library = &marks->graph->library;
  mr_builder builder = mr_piece_start(library, NULL);
  mr_value *argument = mr_block_add_argument(library->module, builder.block, type);
  mr_value *result = constrain(marks, &builder, argument, attributes);
  return result == argument ? NULL : mr_piece_finish(library, &builder, 1, &result);
}

static mr_status copy_op(copier *copier, const mr_builder *builder, const mr_op *op);

static mr_value **look_up(copier *copier, int count, mr_value *const *values) {
  mr_value **copies = MR_NEW_ARRAY(copier->cloner.scratch, mr_value *, count + 1);
  for (int i = 0; i < count; i++) copies[i] = mr_cloner_lookup(&copier->cloner, values[i]);
  return copies;
}

static void map_all(copier *copier, int count, mr_value *const *values, mr_value *const *copies) {
  for (int i = 0; i < count; i++) mr_cloner_map(&copier->cloner, values[i], copies[i]);
}

// Leaves in `*values` what the block returns for them.
static mr_status inline_block(copier *copier, const mr_builder *builder, const mr_block *block,
                              mr_value ***values) {
  const mr_function *function = block->function;
  for (int i = 0; function && i < block->arguments.count; i++) {
    (*values)[i] =
        constrain(copier->marks, builder, (*values)[i], function->argument_attributes.items[i]);
  }
  map_all(copier, block->arguments.count, block->arguments.items, *values);
  for (const mr_op *op = block->first; op->next; op = op->next)
    MR_TRY(copy_op(copier, builder, op));
  *values = look_up(copier, block->last->operand_count, block->last->operands);
  for (int i = 0; function && i < function->results.count; i++) {
    (*values)[i] =
        constrain(copier->marks, builder, (*values)[i], function->results.items[i].attributes);
  }
  return MR_OK;
}

static mr_status inline_loop(copier *copier, const mr_builder *builder, const mr_op *op,
                             mr_value ***values) {
  const mr_block *body = op->regions[0];
  const mr_type *index = body->arguments.items[op->operand_count]->type;
  for (int64_t i = 0; i < mr_get_integer(op->attributes, "iterations", 0); i++) {
    if (++copier->op_count > MOST_OUTLINED_OPS) {
      return mr_op_error(op, MR_RESOURCE_EXHAUSTED, "it is too long to unroll");
    }
    (*values)[op->operand_count] = mr_build_integer(builder, index->element, index->shape, i);
    MR_TRY(inline_block(copier, builder, body, values));
  }
  return MR_OK;
}

static mr_status copy_plain_op(copier *copier, const mr_builder *builder, const mr_op *op,
                               mr_value ***values) {
  const mr_type **types = MR_NEW_ARRAY(copier->cloner.scratch, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i]->type;
  mr_op *copy =
      mr_build_op(builder, op->opcode, op->operand_count, *values, op->result_count, types);
  copy->name = op->name;
  copy->attributes = op->attributes;
  for (int r = 0; r < op->region_count; r++) {
    const mr_block *region = op->regions[r];
    mr_builder inside = mr_builder_in_new_region(builder, copy, 0, NULL);
    for (int i = 0; i < region->arguments.count; i++) {
      const mr_value *argument = region->arguments.items[i];
      mr_cloner_map(&copier->cloner, argument,
                    mr_block_add_argument(inside.module, inside.block, argument->type));
    }
    MR_FOR_EACH_OP (inner, region) MR_TRY(copy_op(copier, &inside, inner));
  }
  *values = copy->results;
  return MR_OK;
}

static const char *spell_assignment(const mr_flow_graph *graph, const mr_assigned_name *name) {
  const char *mesh = graph->settings.meshes.items[name->place.mesh].name;
  if (name->stage == MR_UNNUMBERED) return mesh;
  return mr_arena_format(graph->arena, "%s (stage %d)", mesh, name->stage);
}

static mr_status check_nesting(copier *copier, const mr_op *op) {
  mr_mark mark;
  MR_TRY(mr_mark_of(copier->marks, op, &mark));
  const mr_assigned_name *inner = mark.assigned;
  const mr_assigned_name *outer = copier->outer;
  if (!inner || !outer) return MR_OK;
  if (inner->place.mesh == outer->place.mesh &&
      (inner->stage == outer->stage || inner->stage == MR_UNNUMBERED)) {
    return MR_OK;
  }
  const mr_flow_graph *graph = copier->marks->graph;
  return mr_op_error(op, MR_INVALID_ARGUMENT,
                     "\"%s\" is assigned to %s, but is nested inside \"%s\", which is assigned to "
                     "%s; nested names must agree on mesh and stage",
                     inner->name, spell_assignment(graph, inner), outer->name,
                     spell_assignment(graph, outer));
}

static mr_status expand(copier *copier, const mr_builder *builder, const mr_op *op,
                        mr_value ***values) {
  if (mr_op_is_mpmd(op)) MR_TRY(mr_check_mpmd_op(copier->marks, op));
  const mr_function *callee = mr_callee_of(copier->marks, op);
  if (callee) return inline_block(copier, builder, callee->body, values);
  if (!mr_op_is_mpmd(op)) return copy_plain_op(copier, builder, op, values);
  if (mr_op_is_named(op, "mpmd.for")) return inline_loop(copier, builder, op, values);
  if (!passes_on(op)) return inline_block(copier, builder, op->regions[0], values);
  for (int i = 1; i < op->operand_count; i++) {
    (*values)[0] = mr_build_binary(builder, mr_reduction_of(op), (*values)[0], (*values)[i]);
  }
  return MR_OK;
}

static mr_status copy_op(copier *copier, const mr_builder *builder, const mr_op *op) {
  if (copier->depth > MR_DEEPEST_CALLS || ++copier->op_count > MOST_OUTLINED_OPS) {
    return mr_op_error(op, MR_RESOURCE_EXHAUSTED, "calls recurse, or nest too deep to inline");
  }
  MR_TRY(check_nesting(copier, op));
  mr_builder here = *builder;
  if (op->location) here.location = op->location;
  mr_value **values = look_up(copier, op->operand_count, op->operands);
  copier->depth++;
  MR_TRY(expand(copier, &here, op, &values));
  copier->depth--;
  map_all(copier, op->result_count, op->results, values);
  return MR_OK;
}

static mr_status add_input(copier *copier, const mr_builder *builder, const mr_value *value,
                           mr_outline *outline) {
  mr_arena *arena = copier->marks->graph->arena;
  const mr_mesh_tensor *tensor = NULL;
  MR_TRY(mr_read_mesh_tensor(arena, &copier->marks->tensors, value->type, &tensor));
  MR_PUSH(arena, &outline->inputs, value);
  mr_cloner_map(&copier->cloner, value,
                mr_block_add_argument(builder->module, builder->block, tensor->type));
  return MR_OK;
}

static mr_status add_captures(copier *copier, const mr_builder *builder, const mr_op *root,
                              const mr_op *op, mr_outline *outline) {
  for (int r = 0; r < op->region_count; r++) {
    MR_FOR_EACH_OP (inner, op->regions[r]) {
      for (int i = 0; i < inner->operand_count; i++) {
        mr_value *value = inner->operands[i];
        if (mr_cloner_lookup(&copier->cloner, value) != value) continue;
        if (!mr_is_defined_inside(value, root)) MR_TRY(add_input(copier, builder, value, outline));
      }
      MR_TRY(add_captures(copier, builder, root, inner, outline));
    }
  }
  return MR_OK;
}

mr_status mr_outline_op(mr_marks *marks, const mr_op *op, const mr_assigned_name *outer,
                        mr_outline *out_outline) {
  mr_piece_library *library = &marks->graph->library;
  mr_arena *scratch = mr_arena_create_child(library->arena);
  copier copier = {marks, {.target = library->module, .scratch = scratch}, outer};
  mr_builder builder = mr_piece_start(library, op->location);
  *out_outline = (mr_outline){0};
  for (int i = 0; i < op->operand_count; i++) {
    MR_TRY(add_input(&copier, &builder, op->operands[i], out_outline));
  }
  MR_TRY(add_captures(&copier, &builder, op, op, out_outline));
  MR_TRY(copy_op(&copier, &builder, op));
  mr_value **results = look_up(&copier, op->result_count, op->results);
  out_outline->piece = mr_piece_finish(library, &builder, op->result_count, results);
  mr_arena_destroy(scratch);
  return MR_OK;
}
