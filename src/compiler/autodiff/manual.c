// Derivatives of sdy.manual_computation, which is JAX's shard_map.
//
// Along a manual axis that its sharding does not name, an operand is copied to each device, so the
// copies' cotangents are summed. A result is the same on each, so they share its cotangent equally.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/grow.h"
#include "compiler/autodiff/residuals.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/rewrite.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"
#include "sharding/reader.h"

typedef MR_LIST(const mr_sharding *) sharding_list;

typedef struct manual {
  mr_module *module;
  mr_op *op;
  const mr_mesh *mesh;
  mr_axis_parts axes;
  sharding_list in;
  sharding_list out;
} manual;

static mr_status read_list(manual *work, mr_meshes meshes, const char *name, int count,
                           sharding_list *list) {
  const char *text = mr_spelling_of(work->op->attributes, name);
  mr_shardings shardings = {0};
  if (text) MR_TRY(mr_shardings_parse(work->module->arena, meshes, text, &shardings));
  if (shardings.count != count)
    return mr_status_create(MR_INVALID_ARGUMENT, "expected %d %s", count, name);
  for (int i = 0; i < count; i++) {
    if (shardings.items[i]->unreduced.count)
      return mr_status_create(MR_UNIMPLEMENTED, "it has no derivative with unreduced axes");
    work->mesh = shardings.items[i]->mesh;
    MR_PUSH(work->module->arena, list, shardings.items[i]);
  }
  return MR_OK;
}

static mr_status read_manual(manual *work) {
  const mr_op *op = work->op;
  const mr_block *body = op->regions[0];
  const char *axes = mr_spelling_of(op->attributes, "manual_axes");
  if (!axes || !body->last || body->arguments.count != op->operand_count ||
      body->last->operand_count != op->result_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected manual_axes, and a body that fits");
  }
  mr_meshes meshes;
  MR_TRY(mr_read_meshes(work->module->arena, work->module, &meshes));
  MR_TRY(read_list(work, meshes, "in_shardings", op->operand_count, &work->in));
  MR_TRY(read_list(work, meshes, "out_shardings", op->result_count, &work->out));
  mr_spelling_reader reader = mr_spelling_start(work->module->arena, axes);
  mr_spelling_expect(&reader, "#sdy<manual_axes");
  work->axes = mr_spelling_axes(&reader, work->mesh, NULL);
  mr_spelling_expect(&reader, ">");
  return mr_spelling_finish(&reader);
}

static void write_shardings(const manual *work) {
  mr_arena *arena = work->module->arena;
  const char *in =
      mr_shardings_text(arena, (mr_shardings){work->in.items, work->in.count}, MR_MESH_BY_NAME);
  const char *out =
      mr_shardings_text(arena, (mr_shardings){work->out.items, work->out.count}, MR_MESH_BY_NAME);
  mr_op_set_attribute(work->module, work->op, "in_shardings", mr_opaque_attribute(arena, in));
  mr_op_set_attribute(work->module, work->op, "out_shardings", mr_opaque_attribute(arena, out));
}

// Gives what the body sees of `whole`, which has the type of `model`.
static mr_value *pass_in(manual *work, mr_value *whole, const mr_sharding *sharding,
                         const mr_value *model) {
  mr_append_operand(work->module, work->op, whole);
  MR_PUSH(work->module->arena, &work->in, sharding);
  return mr_block_add_argument(work->module, work->op->regions[0], model->type);
}

static mr_value *pass_out(manual *work, mr_value *part, const mr_sharding *sharding,
                          const mr_type *whole) {
  mr_append_operand(work->module, work->op->regions[0]->last, part);
  MR_PUSH(work->module->arena, &work->out, sharding);
  return mr_append_result(work->module, work->op, whole);
}

static mr_status forward_manual(const mr_derivation *at) {
  mr_sweep *sweep = at->sweep;
  mr_op *op = at->op;
  manual work = {sweep->module, op};
  MR_TRY(mr_blame_op(op, read_manual(&work)));
  mr_block *body = op->regions[0];
  for (int i = 0, count = op->operand_count; i < count; i++) {
    const mr_value *argument = body->arguments.items[i];
    if (mr_is_active(sweep->active, argument))
      mr_set_derivative(sweep, argument, pass_in(&work, at->given[i], work.in.items[i], argument));
  }
  MR_TRY(mr_sweep_forward(sweep, body));
  for (int i = 0, count = op->result_count; i < count; i++) {
    if (!mr_is_active(sweep->active, op->results[i])) continue;
    at->made[i] = pass_out(&work, mr_derivative_of(sweep, body->last->operands[i]),
                           work.out.items[i], op->results[i]->type);
  }
  write_shardings(&work);
  return MR_OK;
}

static bool splits_along(const mr_sharding *sharding, int axis) {
  for (int i = 0; i < sharding->rank; i++) {
    mr_axis_parts parts = sharding->dimensions[i].axes;
    for (int j = 0; j < parts.count; j++) {
      if (parts.items[j].axis == axis) return true;
    }
  }
  return false;
}

static mr_axis_parts unnamed_axes(const manual *work, const mr_sharding *sharding) {
  MR_LIST(mr_axis_part) parts = {0};
  for (int i = 0; i < work->axes.count; i++) {
    if (!splits_along(sharding, work->axes.items[i].axis))
      MR_PUSH(work->module->arena, &parts, work->axes.items[i]);
  }
  return (mr_axis_parts){parts.items, parts.count};
}

static mr_axes with_first(int64_t size, const mr_value *value) {
  mr_axes shape = {{size}, 1};
  for (int axis = 0; axis < mr_rank(value); axis++) mr_axes_add(&shape, mr_dimension(value, axis));
  return shape;
}

// Returns a value that differs along the axes that `sharding` leaves unnamed, as a stack of wholes
// like `model`.
static mr_value *pass_out_stacked(manual *work, mr_value *part, const mr_sharding *sharding,
                                  const mr_value *model) {
  mr_arena *arena = work->module->arena;
  int rank = mr_rank(part) + 1;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, rank);
  dimensions[0].axes = unnamed_axes(work, sharding);
  for (int i = 1; i < rank; i++) {
    if (i <= sharding->rank) dimensions[i] = sharding->dimensions[i - 1];
    dimensions[i].is_open |= i > sharding->rank && work->axes.count < work->mesh->axis_count;
  }
  mr_sharding *stacked = MR_NEW(arena, mr_sharding);
  *stacked = (mr_sharding){work->mesh, dimensions, rank};
  mr_axes local = with_first(1, part);
  mr_axes whole = with_first(mr_axis_parts_size(dimensions[0].axes), model);
  mr_builder end = mr_builder_at_end(work->module, work->op->regions[0]);
  return pass_out(work, mr_build_reshape(&end, part, mr_axes_list(&local)), stacked,
                  mr_type_with_shape(arena, part->type, mr_axes_list(&whole)));
}

static void pass_residuals(const mr_sweep *sweep, manual *forward, manual *reverse) {
  mr_block *body = reverse->op->regions[0];
  mr_remove_dead_ops(body);
  mr_builder start = mr_builder_before(sweep->module, body->first);
  mr_residuals residuals = {{.target = sweep->module, .scratch = sweep->scratch}};
  mr_choose_residuals(&residuals, forward->op->regions[0], body);
  for (int i = 0; i < residuals.kept.count; i++) {
    mr_value *value = residuals.kept.items[i];
    mr_value *passed = NULL;
    if (value->producer) {
      mr_value *stack = pass_out_stacked(forward, value, &(mr_sharding){0}, value);
      const mr_value *row = forward->op->regions[0]->last->operands[stack->index];
      passed = mr_build_reshape(
          &start, pass_in(reverse, stack, forward->out.items[stack->index], row), mr_shape(value));
    } else {
      passed = pass_in(reverse, forward->op->operands[value->index],
                       forward->in.items[value->index], value);
    }
    mr_cloner_map(&residuals.stand_ins, value, passed);
  }
  mr_supply_residuals(&residuals, start.before);
}

static mr_status reverse_manual(const mr_derivation *at) {
  mr_op *op = at->op;
  manual forward = {at->sweep->module, op};
  MR_TRY(mr_blame_op(op, read_manual(&forward)));
  const mr_block *body = op->regions[0];
  manual reverse = {forward.module, mr_build_op(at->builder, MR_OP_UNKNOWN, 0, NULL, 0, NULL),
                    forward.mesh, forward.axes};
  reverse.op->name = op->name;
  reverse.op->attributes = op->attributes;
  mr_builder inside = mr_builder_in_new_region(at->builder, reverse.op, 0, NULL);
  inside.before = mr_build_op(&inside, body->last->opcode, 0, NULL, 0, NULL);
  inside.before->name = body->last->name;

  mr_sweep inner = mr_nested_sweep(at->sweep);
  for (int i = 0; i < op->result_count; i++) {
    if (!at->given[i]) continue;
    const mr_value *returned = body->last->operands[i];
    mr_value *cotangent = pass_in(&reverse, at->given[i], forward.out.items[i], returned);
    int sharers = mr_axis_parts_size(unnamed_axes(&forward, forward.out.items[i]));
    mr_accumulate(&inner, &inside, returned, scale(&inside, cotangent, 1.0 / sharers));
  }
  MR_TRY(mr_sweep_reverse(&inner, body, &inside));
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *cotangent = mr_derivative_of(&inner, body->arguments.items[i]);
    if (!cotangent) continue;
    mr_value *stack = pass_out_stacked(&reverse, cotangent, forward.in.items[i], op->operands[i]);
    mr_contribute(at, i, sum_over(at->builder, stack, MR_INTEGERS(0)));
  }
  pass_residuals(at->sweep, &forward, &reverse);
  write_shardings(&forward);
  write_shardings(&reverse);
  return MR_OK;
}

const mr_op_derivative *mr_find_manual_derivative(const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_manual, .reverse = reverse_manual};
  return mr_op_is_named(op, MR_MANUAL_COMPUTATION) && op->region_count == 1 ? &rule : NULL;
}
