// CHLO's ops that broadcast their operands, such as chlo.broadcast_add, as a broadcast and an op.
#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/dynamic_shapes.h"
#include "compiler/passes/respell.h"
#include "compiler/passes/rewrite.h"
#include "ir/verify.h"

#define PREFIX "chlo.broadcast_"
#define MAX_OPERANDS 3

// MR_OP_UNKNOWN for any other op.
static mr_opcode plain_opcode(mr_arena *arena, const mr_op *op) {
  static const char *const dialects[] = {"stablehlo", "chlo"};
  if (op->opcode != MR_OP_UNKNOWN || strncmp(op->name, PREFIX, strlen(PREFIX)) != 0) {
    return MR_OP_UNKNOWN;
  }
  for (size_t i = 0; i < MR_COUNT_OF(dialects); i++) {
    const char *name = mr_arena_format(arena, "%s.%s", dialects[i], op->name + strlen(PREFIX));
    mr_opcode opcode = mr_opcode_find(name, strlen(name));
    if (mr_opcode_has_trait(opcode, MR_ELEMENTWISE)) return opcode;
  }
  return MR_OP_UNKNOWN;
}

static bool takes_static_tensors(const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    const mr_type *type = op->operands[i]->type;
    if (type->kind != MR_TYPE_TENSOR || !mr_type_is_static(type)) return false;
  }
  return op->operand_count <= MAX_OPERANDS && op->result_count == 1 &&
         op->results[0]->type->kind == MR_TYPE_TENSOR;
}

// The result's axis for each of the operand's. Unless the op states them, they are the last ones.
static bool place_axes(const mr_op *op, const mr_value *operand, int rank, mr_axes *out_axes) {
  mr_integers stated = mr_get_integers(op->attributes, "broadcast_dimensions");
  int count = mr_rank(operand);
  bool is_stated = stated.count > 0 && count > 0 && count < rank;
  if (is_stated && stated.count != count) return false;
  out_axes->count = 0;
  for (int i = 0; i < count; i++) {
    int64_t axis = is_stated ? stated.items[i] : rank - count + i;
    if (axis < 0 || axis >= rank || (i > 0 && axis <= out_axes->items[i - 1])) return false;
    mr_axes_add(out_axes, axis);
  }
  return true;
}

static bool find_shape(const mr_op *op, mr_axes *out_axes, mr_axes *out_shape) {
  out_shape->count = 0;
  for (int i = 0; i < op->operand_count; i++) {
    while (out_shape->count < mr_rank(op->operands[i])) mr_axes_add(out_shape, 1);
  }
  for (int i = 0; i < op->operand_count; i++) {
    if (!place_axes(op, op->operands[i], out_shape->count, &out_axes[i])) return false;
    for (int axis = 0; axis < out_axes[i].count; axis++) {
      int64_t size = mr_dimension(op->operands[i], axis);
      int64_t *common = &out_shape->items[out_axes[i].items[axis]];
      if (*common == 1) *common = size;
      if (size != 1 && size != *common) return false;
    }
  }
  return true;
}

static void copy_enum(mr_module *module, const mr_op *from, mr_op *to, const char *attribute,
                      const char *enum_name) {
  const char *text = mr_get_text(from->attributes, attribute, NULL);
  if (!text) return;
  mr_op_set_attribute(module, to, attribute, mr_enum_attribute(module->arena, enum_name, text));
}

mr_status mr_respell_broadcasting(const mr_builder *builder, mr_op *op) {
  mr_module *module = builder->module;
  mr_opcode opcode = plain_opcode(module->arena, op);
  if (opcode == MR_OP_UNKNOWN || !takes_static_tensors(op)) return MR_OK;
  mr_axes axes[MAX_OPERANDS];
  mr_axes shape;
  if (!find_shape(op, axes, &shape)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "its operands do not broadcast to one shape");
  }
  MR_TRY(mr_refine_value(module, op, op->results[0], mr_axes_list(&shape)));
  mr_value *operands[MAX_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] =
        mr_build_broadcast(builder, op->operands[i], mr_axes_list(&shape), mr_axes_list(&axes[i]));
  }
  mr_op *plain =
      mr_build_op(builder, opcode, op->operand_count, operands, 1, &op->results[0]->type);
  copy_enum(module, op, plain, "comparison_direction", "stablehlo.comparison_direction");
  copy_enum(module, op, plain, "compare_type", "stablehlo.comparison_type");
  MR_TRY(mr_verify_op(module, plain));
  return mr_replace_with(op, plain->results[0]);
}
