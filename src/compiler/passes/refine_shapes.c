// One walk in program order: each op meets static operands, takes its static form, gets its result
// shapes, is verified again and, if it computes on sizes, is folded for the ops after it.
#include "compiler/passes/refine_shapes.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/passes/dynamic_shapes.h"
#include "compiler/passes/match.h"
#include "compiler/passes/respell.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/transforms.h"
#include "ir/verify.h"

// In the message, {0} stands for the first operand after the condition, and so on.
static mr_status refuse_shapes(mr_arena *arena, const mr_op *op) {
  mr_writer text = {.arena = arena};
  for (const char *at = mr_get_text(op->attributes, "error_message", "a shape assertion failed");
       *at; at++) {
    char *end = NULL;
    bool opens = at[0] == '{' && at[1] >= '0' && at[1] <= '9';
    long position = opens ? strtol(at + 1, &end, 10) : 0;
    mr_axes value;
    if (opens && *end == '}' && position < op->operand_count - 1 &&
        mr_match_integers(op->operands[position + 1], &value) && value.count == 1) {
      mr_write_format(&text, "%lld", (long long)value.items[0]);
      at = end;
    } else {
      mr_write(&text, at, 1);
    }
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "%s", mr_writer_text(&text));
}

static mr_status check_assertion(mr_module *module, mr_op *op) {
  int64_t holds = 0;
  if (op->operand_count == 0 || op->result_count > 0 ||
      !mr_match_integer(op->operands[0], &holds)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT,
                       "@shape_assertion needs a condition on shapes alone");
  }
  if (!holds) return refuse_shapes(module->arena, op);
  mr_op_erase(op);
  return MR_OK;
}

static mr_status refine_values(mr_module *module, const mr_op *op, int count,
                               mr_value *const *values, mr_value *const *models) {
  for (int i = 0; i < count; i++) {
    if (mr_type_is_static(values[i]->type)) continue;
    MR_TRY(mr_refine_value(module, op, values[i], mr_shape(models[i])));
  }
  return MR_OK;
}

static mr_status refine_block(mr_module *module, mr_block *block);

static mr_status refine_regions(mr_module *module, mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    mr_block *region = op->regions[i];
    if (op->opcode == MR_OP_WHILE) {
      MR_TRY(refine_values(module, op, op->operand_count, region->arguments.items, op->operands));
    }
    for (int j = 0; j < region->arguments.count; j++) {
      if (mr_type_is_static(region->arguments.items[j]->type)) continue;
      return mr_op_error(op, MR_UNIMPLEMENTED, "the shapes that its region takes are not known");
    }
    MR_TRY(refine_block(module, region));
  }
  if (!mr_op_is_control_flow(op)) return MR_OK;
  mr_value *const *models =
      op->opcode == MR_OP_WHILE ? op->operands : op->regions[0]->last->operands;
  return refine_values(module, op, op->result_count, op->results, models);
}

static mr_status refine_op(mr_module *module, mr_op *op) {
  if (mr_op_is_custom_call(op, "shape_assertion")) return check_assertion(module, op);
  mr_builder builder = mr_builder_before(module, op);
  // The other branches may be for other platforms, or for other shapes.
  mr_block *taken = mr_match_taken_branch(op);
  if (taken) {
    MR_TRY(refine_block(module, taken));
    for (int i = 0; i < op->result_count; i++) {
      MR_TRY(mr_refine_value(module, op, op->results[i], mr_shape(taken->last->operands[i])));
    }
    mr_replace_with_block(&builder, op, taken, NULL);
    return MR_OK;
  }
  MR_TRY(mr_respell_broadcasting(&builder, op));
  if (!op->block) return MR_OK;
  MR_TRY(refine_regions(module, op));
  MR_TRY(mr_make_op_static(&builder, op));
  MR_TRY(mr_infer_shapes(module, op));
  for (int i = 0; i < op->result_count; i++) {
    if (mr_type_is_static(op->results[i]->type)) continue;
    return mr_op_error(op, MR_UNIMPLEMENTED,
                       "the shape of its result, %s, does not follow from the arguments' shapes",
                       mr_type_text(module->arena, op->results[i]->type));
  }
  MR_TRY(mr_verify_op(module, op));
  if (op->opcode == MR_OP_GET_DIMENSION_SIZE) return mr_respell_dimension_size(&builder, op);
  int64_t budget = 0;  // Computations on sizes are small enough to be free.
  bool may_fold = op->opcode != MR_OP_CONSTANT && mr_op_is_plain(op);
  return may_fold ? mr_fold_constants(&builder, op, &budget) : MR_OK;
}

static mr_status refine_block(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) MR_TRY(refine_op(module, op));
  return MR_OK;
}

static mr_status refine_entry(mr_module *module) {
  mr_function *entry = mr_module_entry(module);
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const mr_type *type = entry->body->arguments.items[i]->type;
    if (mr_type_is_static(type)) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "argument %d, a %s, needs a static shape", i,
                            mr_type_text(module->arena, type));
  }
  MR_TRY(refine_block(module, entry->body));
  const mr_op *terminator = entry->body->last;
  for (int i = 0; i < entry->results.count; i++) {
    mr_value result = {.type = entry->results.items[i].type};
    MR_TRY(mr_refine_value(module, terminator, &result, mr_shape(terminator->operands[i])));
    entry->results.items[i].type = result.type;
  }
  mr_remove_dead_ops(entry->body);
  MR_TRY(mr_respell(module));
  // Inlining again drops the functions that only dynamic custom calls named.
  return module->functions.count > 1 ? mr_inline(module) : MR_OK;
}

static bool is_dynamic_op(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_DYNAMIC_BROADCAST_IN_DIM:
    case MR_OP_DYNAMIC_CONV:
    case MR_OP_DYNAMIC_GATHER:
    case MR_OP_DYNAMIC_IOTA:
    case MR_OP_DYNAMIC_PAD:
    case MR_OP_DYNAMIC_RESHAPE:
    case MR_OP_REAL_DYNAMIC_SLICE:
    case MR_OP_SET_DIMENSION_SIZE:
      return true;
    case MR_OP_CUSTOM_CALL: {
      const char *prefix = "stablehlo.dynamic_";
      const char *target = mr_get_text(op->attributes, "call_target_name", "");
      return strncmp(target, prefix, strlen(prefix)) == 0 ||
             strcmp(target, "shape_assertion") == 0 ||
             mr_get(op->attributes, "indices_of_shape_operands");
    }
    default:
      return false;
  }
}

static bool has_dynamic_shapes(const mr_block *block) {
  for (int i = 0; i < block->arguments.count; i++) {
    if (!mr_type_is_static(block->arguments.items[i]->type)) return true;
  }
  MR_FOR_EACH_OP (op, block) {
    if (is_dynamic_op(op)) return true;
    for (int i = 0; i < op->result_count; i++) {
      if (!mr_type_is_static(op->results[i]->type)) return true;
    }
    for (int i = 0; i < op->region_count; i++) {
      if (has_dynamic_shapes(op->regions[i])) return true;
    }
  }
  return false;
}

static mr_status prepare(mr_module *module) {
  MR_TRY(mr_inline(module));
  MR_TRY(mr_flatten_tuples(module));
  MR_TRY(mr_respell(module));
  return mr_merge_duplicates(module);  // So that a slice's start is seen again in its limit.
}

mr_status mr_resolve_shapes(mr_module *module) {
  const mr_function *entry = mr_module_entry(module);
  if (entry && !has_dynamic_shapes(entry->body)) return MR_OK;
  MR_TRY(prepare(module));
  return refine_entry(module);
}

// Within the verifier's bound on a tensor's bytes, whatever its element type.
static bool is_too_large(mr_integers shape) {
  double count = 1;
  for (int axis = 0; axis < shape.count; axis++) count *= (double)mr_max(shape.items[axis], 1);
  return count > 0x1p52;
}

mr_status mr_refine_shapes(mr_module *module, int argument_count, const mr_integers *shapes) {
  MR_TRY(prepare(module));
  const mr_block *body = mr_module_entry(module)->body;
  if (argument_count != body->arguments.count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected the shapes of %d arguments, but got %d",
                            body->arguments.count, argument_count);
  }
  for (int i = 0; i < argument_count; i++) {
    if (is_too_large(shapes[i])) {
      return mr_status_create(MR_INVALID_ARGUMENT, "argument %d has too many elements", i);
    }
    MR_TRY_IN(mr_refine_value(module, NULL, body->arguments.items[i], shapes[i]), "argument %d", i);
  }
  return refine_entry(module);
}
