// Walks a module: checks types, dominance and terminators, and gives each op to its rule.
#include <math.h>

#include "ir/verify.h"
#include "ir/verify/signature.h"

typedef struct verifier {
  mr_arena *arena;
  const mr_module *module;
  const mr_op_rule *rules[MR_OP_COUNT];
  bool *is_visible;  // By value. NULL where dominance is not checked.
  MR_LIST(const mr_type *) types;
} verifier;

static const char *quantization_fault(const mr_type *type) {
  const mr_quantization *quantization = type->quantization;
  if (!mr_is_integer(type->element) || mr_traits(type->element)->bits > 32) {
    return "a storage type of at most 32 integer bits";
  }
  if (!mr_is_float(quantization->expressed)) return "a floating-point expressed type";
  int64_t limit = (int64_t)1 << (mr_traits(type->element)->bits - mr_is_signed(type->element));
  if (quantization->storage_min < (mr_is_signed(type->element) ? -limit : 0) ||
      quantization->storage_max >= limit ||
      quantization->storage_min >= quantization->storage_max) {
    return "a storage range within the storage type";
  }
  if (quantization->dimension >= type->shape.count) return "a quantized axis below the rank";
  int64_t count = quantization->dimension < 0 ? 1 : type->shape.items[quantization->dimension];
  if (quantization->count < 1 || !mr_sizes_compatible(quantization->count, count)) {
    return "one scale for each index of the quantized axis";
  }
  for (int i = 0; i < quantization->count; i++) {
    uint64_t bits = mr_float_encode(quantization->expressed, quantization->scales[i]);
    double scale = mr_float_decode(quantization->expressed, bits);
    if (!(scale > 0) || isinf(scale)) return "scales that are positive and finite";
    int64_t zero_point = quantization->zero_points[i];
    if (zero_point < quantization->storage_min || zero_point > quantization->storage_max) {
      return "zero points within the storage range";
    }
  }
  return NULL;
}

// What the type should have had, or NULL if it is sound.
static const char *type_fault(const mr_type *type) {
  for (int i = 0; i < type->member_count; i++) {
    const char *fault = type_fault(type->members[i]);
    if (fault) return fault;
  }
  if (type->kind != MR_TYPE_TENSOR) return NULL;
  if (mr_traits(type->element)->kind == MR_KIND_NONE) return "elements that are numbers";
  if (type->shape.count > MR_MAX_RANK) return "at most 32 dimensions";
  // Zeros are passed over, so that no product of some of the sizes overflows either.
  int64_t room = MR_LARGEST_EXTENT / mr_traits(type->element)->size;
  for (int i = 0; i < type->shape.count; i++) {
    int64_t size = type->shape.items[i];
    if (size == MR_DYNAMIC || size == 0) continue;
    if (size < 0) return "sizes that are not negative";
    if (size > room) return "at most 2^56 bytes";
    room /= size;
  }
  return type->quantization ? quantization_fault(type) : NULL;
}

static mr_status define(verifier *state, const mr_op *owner, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (state->is_visible) state->is_visible[values[i]->id] = true;
    const char *fault = type_fault(values[i]->type);
    if (!fault) continue;
    const char *found = mr_type_text(state->arena, values[i]->type);
    if (owner)
      return mr_op_error(owner, MR_INVALID_ARGUMENT, "expected %s, but found %s", fault, found);
    return mr_status_create(MR_INVALID_ARGUMENT, "argument %d: expected %s, but found %s", i, fault,
                            found);
  }
  return MR_OK;
}

static void hide(verifier *state, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) state->is_visible[values[i]->id] = false;
}

static mr_status apply_rule(verifier *state, const mr_op *op) {
  const mr_op_rule *rule = state->rules[op->opcode];
  if (!rule) return MR_OK;
  state->types.count = 0;
  for (int i = 0; i < op->operand_count + op->result_count; i++) {
    const mr_value *value =
        i < op->operand_count ? op->operands[i] : op->results[i - op->operand_count];
    MR_PUSH(state->arena, &state->types, value->type);
  }
  MR_PUSH(state->arena, &state->types, NULL);
  mr_checker check = {state->arena, state->module, op, state->types.items,
                      state->types.items + op->operand_count};
  MR_TRY(mr_verify_signature(&check, rule));
  return rule->verify ? rule->verify(&check) : MR_OK;
}

static mr_status verify_block(verifier *state, const mr_block *block) {
  MR_TRY(define(state, block->parent, block->arguments.count, block->arguments.items));
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->operand_count; i++) {
      const mr_value *value = op->operands[i];
      if (value && value->id < state->module->value_count && state->is_visible[value->id]) continue;
      return mr_op_error(op, MR_INVALID_ARGUMENT, "operand %d is not defined before this use", i);
    }
    if (op->next && mr_opcode_has_trait(op->opcode, MR_TERMINATOR)) {
      return mr_op_error(op, MR_INVALID_ARGUMENT,
                         "expected it to end its block, but found %s after it", op->next->name);
    }
    for (int i = 0; i < op->region_count; i++) MR_TRY(verify_block(state, op->regions[i]));
    MR_TRY(define(state, op, op->result_count, op->results));
    MR_TRY(apply_rule(state, op));
  }
  MR_FOR_EACH_OP (op, block) hide(state, op->result_count, op->results);
  hide(state, block->arguments.count, block->arguments.items);
  return MR_OK;
}

static mr_status verify_function(verifier *state, const mr_function *function) {
  MR_TRY(verify_block(state, function->body));
  const mr_op *last = function->body->last;
  if (!last) return MR_OK;
  const mr_checker *check = &(mr_checker){state->arena, state->module, last};
  MR_REQUIRE(mr_opcode_has_trait(last->opcode, MR_TERMINATOR),
             "expected the function to end in func.return, but found this op");
  const mr_type **types = MR_NEW_ARRAY(state->arena, const mr_type *, function->results.count);
  for (int i = 0; i < function->results.count; i++) {
    types[i] = function->results.items[i].type;
    MR_REQUIRE(!type_fault(types[i]), "expected %s, but found %s", type_fault(types[i]),
               mr_show_type(check, types[i]));
  }
  return mr_expect_values(check, "returned values", last->operand_count, last->operands,
                          function->results.count, types);
}

static void index_rules(verifier *state) {
  static const mr_op_rule *const tables[] = {
      mr_collective_rules, mr_control_rules,   mr_elementwise_rules, mr_indexing_rules,
      mr_movement_rules,   mr_numerical_rules, mr_product_rules,     mr_reduction_rules};
  for (size_t i = 0; i < MR_COUNT_OF(tables); i++) {
    for (const mr_op_rule *rule = tables[i]; rule->opcode; rule++)
      state->rules[rule->opcode] = rule;
  }
}

static mr_status verify_all(verifier *state) {
  index_rules(state);
  state->is_visible = MR_NEW_ARRAY(state->arena, bool, state->module->value_count);
  MR_TRY(verify_block(state, state->module->globals));
  for (int i = 0; i < state->module->functions.count; i++) {
    const mr_function *function = state->module->functions.items[i];
    MR_TRY_IN(verify_function(state, function), "in @%s", function->name);
  }
  return MR_OK;
}

mr_status mr_verify_module(const mr_module *module) {
  verifier state = {mr_arena_create_child(module->arena), module};
  mr_status status = verify_all(&state);
  mr_arena_destroy(state.arena);
  return status;
}

mr_status mr_verify_op(const mr_module *module, const mr_op *op) {
  verifier state = {mr_arena_create_child(module->arena), module};
  index_rules(&state);
  mr_status status = define(&state, op, op->result_count, op->results);
  if (!status) status = apply_rule(&state, op);
  mr_arena_destroy(state.arena);
  return status;
}
