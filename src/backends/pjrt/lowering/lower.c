#include "backends/pjrt/lowering/lower.h"

#include <string.h>

#include "backends/pjrt/lowering/collectives.h"
#include "backends/pjrt/lowering/formulas.h"
#include "backends/pjrt/lowering/zeta.h"
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

typedef struct late_op {
  mr_opcode opcode;
  int since;  // The minor version of StableHLO 1.
} late_op;

static const late_op late_ops[] = {
    {MR_OP_EXP2, 23}, {MR_OP_LOG2, 23}, {MR_OP_FMA, 24}, {MR_OP_TAN, 4}};

static bool is_before(const mr_stablehlo_version *version, int minor) {
  return version->major < 1 || (version->major == 1 && version->minor < minor);
}

// The first op for which `is_wanted` holds, or NULL.
static const mr_op *find_op(const mr_block *block, bool (*is_wanted)(const mr_op *op)) {
  for (const mr_op *op = block->first; op; op = op->next) {
    if (is_wanted(op)) return op;
    for (int i = 0; i < op->region_count; i++) {
      const mr_op *found = find_op(op->regions[i], is_wanted);
      if (found) return found;
    }
  }
  return NULL;
}

static bool is_scan(const mr_op *op) {
  return op->opcode == MR_OP_CHLO_SCAN;
}

static bool is_ragged_dot(const mr_op *op) {
  return op->opcode == MR_OP_RAGGED_DOT;
}

// XLA has no bitcast of booleans, nor one that regroups complex numbers.
static bool is_odd_bitcast(const mr_op *op) {
  if (op->opcode != MR_OP_BITCAST_CONVERT) return false;
  mr_element_type from = op->operands[0]->type->element;
  mr_element_type to = op->results[0]->type->element;
  return from == MR_BOOL || to == MR_BOOL || mr_is_complex(from) || mr_is_complex(to);
}

static bool takes_six_bit_floats(const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_traits(op->operands[i]->type->element)->bits == 6) return true;
  }
  return false;
}

// A stable sort and a slice, which XLA knows for what it is.
static mr_status lower_top_k(const mr_builder *builder, mr_op *op) {
  mr_module *module = builder->module;
  mr_value *input = op->operands[0];
  int axis = mr_rank(input) - 1;
  mr_value *operands[] = {input, mr_build_iota(builder, MR_I32, mr_shape(input), axis)};
  mr_op *sort = mr_build_op(builder, MR_OP_SORT, 2, operands, 2,
                            (const mr_type *[]){input->type, operands[1]->type});
  mr_set_integer(builder, sort, "dimension", axis);
  mr_op_set_attribute(module, sort, "is_stable", mr_bool_attribute(true));

  const mr_type *key = mr_tensor_type(module->arena, input->type->element, MR_NO_INTEGERS);
  const mr_type *index = mr_tensor_type(module->arena, MR_I32, MR_NO_INTEGERS);
  mr_builder body =
      mr_builder_in_new_region(builder, sort, 4, (const mr_type *[]){key, key, index, index});
  mr_value *const *keys = body.block->arguments.items;
  mr_value *is_greater = mr_build_compare(&body, "GT", keys[0], keys[1]);
  if (mr_is_float(key->element)) {
    mr_op_set_attribute(
        module, is_greater->producer, "compare_type",
        mr_enum_attribute(module->arena, "stablehlo.comparison_type", "TOTALORDER"));
  }
  mr_build_return(&body, 1, &is_greater);

  int64_t k = mr_dimension(op->results[0], axis);
  mr_op_replace(op, (mr_value *[]){mr_build_slice_axis(builder, sort->results[0], axis, 0, k),
                                   mr_build_slice_axis(builder, sort->results[1], axis, 0, k)});
  return MR_OK;
}

static bool needs_formula(const mr_op *op, const mr_stablehlo_version *version) {
  for (size_t i = 0; i < MR_COUNT_OF(late_ops); i++) {
    if (op->opcode == late_ops[i].opcode) return is_before(version, late_ops[i].since);
  }
  // XLA lacks these on complex numbers, or orders them by their real parts alone.
  if (op->opcode == MR_OP_CBRT || op->opcode == MR_OP_MAXIMUM || op->opcode == MR_OP_MINIMUM) {
    return mr_is_complex(op->results[0]->type->element);
  }
  return strncmp(op->name, "chlo.", 5) == 0 && mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE);
}

static mr_status decompose(const mr_builder *builder, mr_op *op, void *version) {
  switch (op->opcode) {
    case MR_OP_TOP_K:
      return lower_top_k(builder, op);
    case MR_OP_ZETA:
    case MR_OP_POLYGAMMA:
      return mr_replace_with(op, mr_build_zeta_or_polygamma(builder, op));
    case MR_OP_SQUARE:
      if (mr_is_complex(op->results[0]->type->element)) break;
      return mr_replace_with(
          op, mr_build_binary(builder, MR_OP_MULTIPLY, op->operands[0], op->operands[0]));
    default:
      break;
  }
  return needs_formula(op, version) ? mr_replace_with_formula(builder, op) : MR_OK;
}

// Barriers stay: they are how a program keeps XLA from undoing its rematerialisation.
static mr_status drop_annotation(const mr_builder *builder, mr_op *op, void *state) {
  static const char *const names[] = {"sdy.sharding", "sdy.sharding_rule", "mhlo.sharding"};
  (void)state;
  if (op->opcode != MR_OP_OPTIMIZATION_BARRIER && mr_op_is_annotation(op) &&
      op->result_count <= op->operand_count) {
    mr_op_replace(op, op->operands);
    return MR_OK;
  }
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    if (mr_get(op->attributes, names[i])) mr_op_set_attribute(builder->module, op, names[i], NULL);
  }
  return MR_OK;
}

static const mr_type *token_stand_in(mr_arena *arena) {
  return mr_tensor_type(arena, MR_BOOL, MR_INTEGERS(0));
}

static void state_arguments(mr_module *module, mr_function *entry) {
  mr_builder builder = mr_builder_before(module, entry->body->first);
  for (int i = 0; i < entry->body->arguments.count; i++) {
    mr_value *argument = entry->body->arguments.items[i];
    entry->argument_attributes.items[i] = NULL;
    if (argument->type->kind != MR_TYPE_TOKEN) continue;
    mr_value_replace_uses(
        argument, mr_build_value(&builder, MR_OP_AFTER_ALL, 0, NULL, argument->type, NULL, NULL));
    argument->type = token_stand_in(module->arena);
  }
}

static void state_results(mr_module *module, mr_function *entry, const int *result_aliases) {
  mr_arena *arena = module->arena;
  mr_builder builder = mr_builder_before(module, entry->body->last);
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result *result = &entry->results.items[i];
    result->attributes = NULL;
    if (result->type->kind == MR_TYPE_TOKEN) {
      result->type = token_stand_in(arena);
      mr_op_set_operand(entry->body->last, i, mr_build_zeros(&builder, result->type));
    }
    if (result_aliases[i] < 0) continue;
    entry->argument_attributes.items[result_aliases[i]] = mr_attribute_with(
        arena, NULL, "tf.aliasing_output", mr_integer_attribute(arena, MR_I32, i));
  }
}

static void state_entry(mr_module *module, const int *result_aliases) {
  mr_arena *arena = module->arena;
  mr_function *entry = mr_module_entry(module);
  state_arguments(module, entry);
  state_results(module, entry, result_aliases);
  entry->name = "main";
  entry->is_public = true;
  entry->attributes = NULL;
  *mr_map_slot(arena, &module->functions_by_name, entry->name, strlen(entry->name)) = entry;
  module->globals = mr_block_create(module);
  const mr_attribute *replicas = mr_get(module->attributes, "mhlo.num_replicas");
  module->attributes = mr_attribute_with(arena, NULL, "mhlo.num_replicas", replicas);
}

// What the plugin has ops for stays as it is, since its compiler knows its devices best.
static mr_status expand(mr_module *module) {
  const mr_block *body = mr_module_entry(module)->body;
  MR_TRY(mr_resolve_shapes(module));
  MR_TRY(mr_lower_collectives(module));
  MR_TRY(mr_lower_rare_collectives(module));
  MR_TRY(mr_lower_custom_calls(module));
  MR_TRY(mr_lower_quantized(module));
  MR_TRY(mr_lower_einsum(module));
  if (find_op(body, is_scan)) MR_TRY(mr_lower_regions(module));
  if (find_op(body, is_ragged_dot)) MR_TRY(mr_lower_dot_forms(module));
  if (find_op(body, is_odd_bitcast)) MR_TRY(mr_lower_bitcasts(module));
  const mr_op *refused = find_op(body, takes_six_bit_floats);
  if (refused) return mr_op_error(refused, MR_UNIMPLEMENTED, "PJRT has no floats of 6 bits");
  return MR_OK;
}

mr_status mr_lower_for_plugin(mr_module *module, mr_stablehlo_version version,
                              const int *result_aliases) {
  MR_TRY(mr_rewrite_module(module, drop_annotation, NULL));
  MR_TRY(expand(module));
  MR_TRY(mr_rewrite_module(module, decompose, &version));
  state_entry(module, result_aliases);
  return MR_OK;
}
