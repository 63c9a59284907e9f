// Spells rare and legacy ops in common ones, so that later passes meet one form of each.
#include "compiler/passes/respell.h"

#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

typedef struct named_function {
  const char *name;  // After "chlo." or "mhlo.".
  mr_opcode opcode;
  int operand_count;
} named_function;

static const named_function named_functions[] = {
    {"acos", MR_OP_ACOS, 1},       {"acosh", MR_OP_ACOSH, 1},
    {"asin", MR_OP_ASIN, 1},       {"asinh", MR_OP_ASINH, 1},
    {"atan", MR_OP_ATAN, 1},       {"atanh", MR_OP_ATANH, 1},
    {"cosh", MR_OP_COSH, 1},       {"bessel_i1e", MR_OP_BESSEL_I1E, 1},
    {"digamma", MR_OP_DIGAMMA, 1}, {"erf", MR_OP_ERF, 1},
    {"erf_inv", MR_OP_ERF_INV, 1}, {"erfc", MR_OP_ERFC, 1},
    {"lgamma", MR_OP_LGAMMA, 1},   {"mulhi", MR_OP_MULHI, 2},
    {"sinh", MR_OP_SINH, 1},       {"next_after", MR_OP_NEXT_AFTER, 2},
    {"square", MR_OP_SQUARE, 1},   {"polygamma", MR_OP_POLYGAMMA, 2},
    {"tan", MR_OP_TAN, 1},         {"zeta", MR_OP_ZETA, 2},
};

// Anything may carry a known name, so the signature is checked before the name is believed.
static bool fits_function(const mr_op *op, const named_function *function) {
  if (op->operand_count != function->operand_count || op->result_count != 1) return false;
  const mr_type *type = op->results[0]->type;
  for (int i = 0; i < op->operand_count; i++) {
    if (!mr_type_equal(op->operands[i]->type, type)) return false;
  }
  if (type->kind != MR_TYPE_TENSOR || type->quantization) return false;
  if (function->opcode == MR_OP_MULHI) return mr_is_integer(type->element);
  return mr_is_float(type->element);
}

static bool fits_top_k(const mr_op *op, const mr_attribute *attributes) {
  int64_t k = mr_get_integer(attributes, "k", -1);
  if (op->operand_count != 1 || op->result_count != 2 || k < 0) return false;
  if (!mr_get_integer(attributes, "largest", true)) return false;
  const mr_type *input = op->operands[0]->type;
  mr_axes shape = mr_axes_from(input->shape);
  if (shape.count == 0 || input->quantization || mr_is_complex(input->element)) return false;
  int64_t *length = &shape.items[shape.count - 1];
  if (*length != MR_DYNAMIC && *length < k) return false;
  *length = k;
  for (int i = 0; i < 2; i++) {
    const mr_type *type = op->results[i]->type;
    if (type->element != (i ? MR_I32 : input->element)) return false;
    if (!mr_integers_equal(type->shape, mr_axes_list(&shape))) return false;
  }
  return true;
}

// Makes an op with the results and the sharding of `op`, and puts it in its place.
static mr_op *replace_by(const mr_builder *builder, mr_op *op, mr_opcode opcode, int operand_count,
                         mr_value *const *operands) {
  static const char *const kept[] = {"sdy.sharding", "mhlo.sharding"};
  const mr_type **types = MR_NEW_ARRAY(builder->module->arena, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i]->type;
  mr_op *made = mr_build_op(builder, opcode, operand_count, operands, op->result_count, types);
  for (size_t i = 0; i < MR_COUNT_OF(kept); i++) {
    const mr_attribute *sharding = mr_get(op->attributes, kept[i]);
    if (sharding) mr_op_set_attribute(builder->module, made, kept[i], sharding);
  }
  if (opcode == MR_OP_CASE) {
    mr_op_add_region(builder->module, made, op->regions[1]);
    mr_op_add_region(builder->module, made, op->regions[0]);
  }
  mr_op_replace(op, made->results);
  return made;
}

static void respell_named(const mr_builder *builder, mr_op *op, const char *name,
                          const mr_attribute *attributes) {
  if (strncmp(name, "chlo.", 5) != 0 && strncmp(name, "mhlo.", 5) != 0) return;
  name += 5;
  if ((strcmp(name, "top_k") == 0 || strcmp(name, "topk") == 0) && fits_top_k(op, attributes)) {
    mr_op *top_k = replace_by(builder, op, MR_OP_TOP_K, 1, op->operands);
    mr_set_integer(builder, top_k, "k", mr_get_integer(attributes, "k", 0));
    return;
  }
  for (size_t i = 0; i < MR_COUNT_OF(named_functions); i++) {
    const named_function *function = &named_functions[i];
    if (strcmp(name, function->name) != 0 || !fits_function(op, function)) continue;
    replace_by(builder, op, function->opcode, op->operand_count, op->operands);
  }
}

mr_status mr_respell_composite(const mr_builder *builder, mr_op *composite) {
  respell_named(builder, composite, mr_get_text(composite->attributes, "name", ""),
                mr_get(composite->attributes, "composite_attributes"));
  return MR_OK;
}

static mr_status respell_custom_call(const mr_builder *builder, mr_op *call) {
  const char *name = mr_get_text(call->attributes, "call_target_name", "");
  if (strcmp(name, "cpu_lgamma_ffi") == 0) name = "chlo.lgamma";
  if (strcmp(name, "cpu_digamma_ffi") == 0) name = "chlo.digamma";
  respell_named(builder, call, name, mr_get(call->attributes, "mhlo.attributes"));
  return MR_OK;
}

static mr_status respell_if(const mr_builder *builder, mr_op *op) {
  mr_value *index = mr_build_convert(builder, op->operands[0], MR_I32);
  replace_by(builder, op, MR_OP_CASE, 1, &index);
  return MR_OK;
}

static mr_status respell_tan(const mr_builder *builder, mr_op *op) {
  replace_by(builder, op, MR_OP_TAN, 1, op->operands);
  return MR_OK;
}

static mr_status respell_create_token(const mr_builder *builder, mr_op *op) {
  replace_by(builder, op, MR_OP_AFTER_ALL, 0, NULL);
  return MR_OK;
}

static mr_status respell_broadcast(const mr_builder *builder, mr_op *op) {
  if (!mr_type_is_static(op->results[0]->type)) return MR_OK;
  int rank = mr_rank(op->results[0]);
  mr_axes axes = {0};
  for (int axis = rank - mr_rank(op->operands[0]); axis < rank; axis++) mr_axes_add(&axes, axis);
  mr_op *broadcast = replace_by(builder, op, MR_OP_BROADCAST_IN_DIM, 1, op->operands);
  mr_set_integers(builder, broadcast, "broadcast_dimensions", mr_axes_list(&axes));
  return MR_OK;
}

static mr_status respell_dot(const mr_builder *builder, mr_op *op) {
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(mr_rank(op->operands[0]) - 1),
                      .right_contracting = MR_INTEGERS(0)};
  const mr_type *type = op->results[0]->type;
  mr_value *dot = mr_build_dot(builder, op->operands[0], op->operands[1], axes, type->element);
  dot->type = type;
  mr_op_set_attribute(builder->module, dot->producer, "precision_config",
                      mr_get(op->attributes, "precision_config"));
  return mr_replace_with(op, dot);
}

static mr_status respell_constant_like(const mr_builder *builder, mr_op *op) {
  const mr_attribute *value = mr_get(op->attributes, "value");
  const mr_type *type = op->results[0]->type;
  if (!value || !mr_type_is_static(type)) return MR_OK;
  mr_value *constant = NULL;
  if (value->kind == MR_ATTRIBUTE_FLOAT) {
    constant = mr_build_real(builder, type->element, type->shape, value->real);
  } else if (value->kind == MR_ATTRIBUTE_INTEGER) {
    constant = mr_build_integer(builder, type->element, type->shape, value->integer);
  } else if (value->kind == MR_ATTRIBUTE_DENSE) {
    constant =
        mr_build_constant(builder, mr_splat_attribute(builder->module->arena, type, value->data));
  }
  return mr_replace_with(op, constant);
}

mr_status mr_respell_dimension_size(const mr_builder *builder, mr_op *op) {
  int64_t size = mr_dimension(op->operands[0], mr_get_integer(op->attributes, "dimension", 0));
  if (size == MR_DYNAMIC) return MR_OK;
  if (size > INT32_MAX) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "the size %lld does not fit in 32 bits",
                       (long long)size);
  }
  return mr_replace_with(op, mr_build_integer(builder, MR_I32, MR_NO_INTEGERS, size));
}

// The result has the operand's axes before `dim`, the index's own axes, and the operand's others.
static mr_status respell_index_select(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  mr_value *operand = op->operands[0];
  int index_rank = mr_rank(op->operands[1]);
  int64_t axis = mr_get_integer(op->attributes, "dim", 0);
  int64_t batch_count = mr_get_integer(op->attributes, "batch_dims", 0);
  if (axis < 0) axis += mr_rank(operand);
  if (batch_count < 0) batch_count += index_rank;
  bool fits = batch_count >= 0 && batch_count <= mr_min(axis, index_rank) &&
              axis < mr_rank(operand) &&
              mr_rank(op->results[0]) == mr_rank(operand) - 1 + index_rank - batch_count;
  if (!fits) return mr_op_error(op, MR_INVALID_ARGUMENT, "dim or batch_dims is out of range");

  mr_axes sizes = mr_axes_from(mr_shape(operand));
  mr_axes batch = {0};
  mr_axes offsets = {0};
  for (int i = 0; i < sizes.count; i++) {
    if (i < batch_count || i == axis) sizes.items[i] = mr_min(sizes.items[i], 1);
    if (i < batch_count) {
      mr_axes_add(&batch, i);
    } else if (i != axis) {
      mr_axes_add(&offsets, i < axis ? i : i - 1 + index_rank - batch_count);
    }
  }
  mr_indexing_layout layout = {mr_axes_list(&offsets), MR_INTEGERS(axis), mr_axes_list(&batch),
                               mr_axes_list(&batch),   MR_INTEGERS(axis), index_rank};
  return mr_replace_with(op, mr_build_gather(builder, operand, op->operands[1], layout,
                                             mr_axes_list(&sizes), mr_shape(op->results[0])));
}

// One with a dynamic result waits until the shapes are refined.
static mr_status respell_unknown(const mr_builder *builder, mr_op *op) {
  if (op->result_count != 1 || !mr_type_is_static(op->results[0]->type)) return MR_OK;
  return mr_respell_broadcasting(builder, op);
}

static const mr_rule rules[] = {
    {"composite", MR_OP_COMPOSITE, mr_respell_composite},
    {"custom-call", MR_OP_CUSTOM_CALL, respell_custom_call},
    {"broadcasting", MR_OP_UNKNOWN, respell_unknown},
    {"if", MR_OP_IF, respell_if},
    {"tan", MR_OP_CHLO_TAN, respell_tan},
    {"create-token", MR_OP_CREATE_TOKEN, respell_create_token},
    {"broadcast", MR_OP_BROADCAST, respell_broadcast},
    {"dot", MR_OP_DOT, respell_dot},
    {"constant-like", MR_OP_CONSTANT_LIKE, respell_constant_like},
    {"dimension-size", MR_OP_GET_DIMENSION_SIZE, mr_respell_dimension_size},
    {"index-select", MR_OP_TORCH_INDEX_SELECT, respell_index_select},
};

mr_status mr_respell(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
