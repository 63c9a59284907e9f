// Expands the custom calls of JAX's exports that need no kernel of their own.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/verify.h"

static bool has_top_k_shapes(const mr_op *op, int64_t axis) {
  if (op->result_count < 1 || op->operand_count != 2 * op->result_count) return false;
  if (axis < 0 || axis >= mr_rank(op->operands[0])) return false;
  mr_axes shape = mr_axes_from(mr_shape(op->operands[0]));
  if (mr_rank(op->results[0]) != shape.count) return false;
  if (mr_dimension(op->results[0], axis) > shape.items[axis]) return false;
  shape.items[axis] = mr_dimension(op->results[0], axis);
  for (int i = 0; i < op->result_count; i++) {
    if (op->results[i]->type->element != op->operands[i]->type->element) return false;
    if (!mr_integers_equal(mr_shape(op->results[i]), mr_axes_list(&shape))) return false;
  }
  return true;
}

// The exact answer is a valid approximation, and is what XLA gives on a CPU.
static mr_status lower_approximate_top_k(const mr_builder *builder, mr_op *op) {
  mr_module *module = builder->module;
  int64_t axis = mr_get_integer(mr_get(op->attributes, "mhlo.backend_config"), "reduction_dim", -1);
  if (!has_top_k_shapes(op, axis)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT,
                       "@ApproxTopK needs inputs, their initial values and a reduction_dim that "
                       "fit its results");
  }
  int count = op->result_count;
  const mr_type **types = MR_NEW_ARRAY(module->arena, const mr_type *, count);
  for (int i = 0; i < count; i++) types[i] = op->operands[i]->type;
  mr_op *sort = mr_build_op(builder, MR_OP_SORT, count, op->operands, count, types);
  mr_set_integer(builder, sort, "dimension", axis);
  mr_op_set_attribute(module, sort, "is_stable", mr_bool_attribute(true));
  MR_TRY(mr_add_called_region(builder, sort, op));
  MR_TRY(mr_verify_op(module, sort));
  mr_value **results = MR_NEW_ARRAY(module->arena, mr_value *, count);
  for (int i = 0; i < count; i++) {
    int64_t k = mr_dimension(op->results[i], axis);
    results[i] = mr_build_slice_axis(builder, sort->results[i], (int)axis, 0, k);
  }
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_status lower(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  if (mr_op_is_custom_call(op, "ApproxTopK")) return lower_approximate_top_k(builder, op);
  if (mr_op_is_custom_call(op, "AllocateBuffer") && op->result_count == 1 &&
      op->results[0]->type->kind == MR_TYPE_TENSOR) {
    return mr_replace_with(op, mr_build_zeros(builder, op->results[0]->type));
  }
  return MR_OK;
}

mr_status mr_lower_custom_calls(mr_module *module) {
  static const mr_rule rule = {"custom-call", MR_OP_CUSTOM_CALL, lower};
  MR_TRY(mr_apply_rules(module, &rule, 1));
  // Inlining again drops the functions that only those calls named.
  return module->functions.count > 1 ? mr_inline(module) : MR_OK;
}
