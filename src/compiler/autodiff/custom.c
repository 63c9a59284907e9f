// Derivatives of custom calls, by the rules that the user gave.
#include "compiler/autodiff/prepare.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/program.h"
#include "compiler/spmd/propagation/stated.h"

static const mr_derivative_rule *find_rule(const mr_sweep *sweep, const mr_op *op) {
  for (size_t i = 0; i < sweep->options->rule_count; i++) {
    if (mr_op_is_custom_call(op, sweep->options->rules[i]->target)) return sweep->options->rules[i];
  }
  return NULL;
}

// One direction of a rule, as it is called.
typedef struct rule_call {
  const char *direction;
  const mr_program *program;
  const char *target;
  mr_values inputs;
  mr_values models;  // The values for which it gives derivatives.
} rule_call;

static mr_status expect_types(mr_arena *arena, const char *noun, int count, mr_value *const *found,
                              mr_values expected) {
  if (count != expected.count)
    return mr_status_create(MR_INVALID_ARGUMENT, "it has %d %ss, and needs %d", count, noun,
                            expected.count);
  for (int i = 0; i < count; i++) {
    if (mr_type_equal(found[i]->type, expected.items[i]->type)) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "%s %d is %s, and must be %s", noun, i,
                            mr_type_text(arena, found[i]->type),
                            mr_type_text(arena, expected.items[i]->type));
  }
  return MR_OK;
}

static mr_status inline_program(const mr_builder *builder, const rule_call *call,
                                mr_value **out_results) {
  mr_arena *arena = builder->module->arena;
  MR_TRY(mr_program_get_signature(call->program, &(const mr_signature *){0}));
  mr_module *rule = NULL;
  MR_TRY(mr_program_clone_flat(arena, call->program, &rule));
  mr_integers *shapes = NULL;
  if (call->program->signature.is_symbolic &&
      call->program->signature.argument_count == call->inputs.count) {
    shapes = MR_NEW_ARRAY(arena, mr_integers, call->inputs.count);
    for (int i = 0; i < call->inputs.count; i++) shapes[i] = mr_shape(call->inputs.items[i]);
  }
  MR_TRY(mr_prepare_for_derivatives(rule, shapes));
  const mr_block *body = mr_module_entry(rule)->body;
  MR_TRY(
      expect_types(arena, "argument", body->arguments.count, body->arguments.items, call->inputs));
  MR_TRY(
      expect_types(arena, "result", body->last->operand_count, body->last->operands, call->models));
  mr_build_inlined(builder, body, call->inputs.items, out_results);
  return MR_OK;
}

// What describes the first call's own operands and results does not carry over.
static mr_value **call_target(const mr_derivation *at, const rule_call *call) {
  static const char *const dropped[] = {"operand_layouts", "result_layouts",
                                        "output_operand_aliases", "sdy.sharding_rule",
                                        "has_side_effect"};
  mr_module *module = at->builder->module;
  const mr_type **types = MR_NEW_ARRAY(module->arena, const mr_type *, call->models.count);
  for (int i = 0; i < call->models.count; i++) types[i] = call->models.items[i]->type;
  mr_op *op = mr_build_op(at->builder, MR_OP_CUSTOM_CALL, call->inputs.count, call->inputs.items,
                          call->models.count, types);
  op->attributes = mr_without_shardings(module->arena, at->op->attributes);
  for (size_t i = 0; i < MR_COUNT_OF(dropped); i++)
    mr_op_set_attribute(module, op, dropped[i], NULL);
  mr_op_set_attribute(module, op, "call_target_name",
                      mr_string_attribute(module->arena, call->target));
  return op->results;
}

// `at->given` belongs to the `sources`. It gives a derivative for each of the `targets`, or NULL.
static mr_status apply(const mr_derivation *at, rule_call *call, mr_values sources,
                       mr_values targets, mr_value **out_derivatives) {
  mr_arena *scratch = at->sweep->scratch;
  if (!call->program && !call->target)
    return mr_refuse_derivative(at->op, mr_arena_format(scratch, " in %s mode", call->direction));
  for (int i = 0; i < at->op->operand_count; i++)
    MR_PUSH(scratch, &call->inputs, at->op->operands[i]);
  for (int i = 0; i < sources.count; i++) {
    if (!mr_is_inexact(sources.items[i]->type)) continue;
    MR_PUSH(scratch, &call->inputs,
            at->given[i] ? at->given[i] : mr_build_zeros(at->builder, sources.items[i]->type));
  }
  for (int i = 0; i < targets.count; i++) {
    if (mr_is_inexact(targets.items[i]->type)) MR_PUSH(scratch, &call->models, targets.items[i]);
  }
  mr_value **results =
      call->program ? MR_NEW_ARRAY(scratch, mr_value *, targets.count) : call_target(at, call);
  if (call->program) {
    mr_status status = inline_program(at->builder, call, results);
    MR_TRY(mr_blame_op(at->op, mr_status_add_context(status, "the %s rule %s", call->direction,
                                                     call->program->source.name)));
  }
  for (int i = 0; i < targets.count; i++) {
    if (mr_is_inexact(targets.items[i]->type)) out_derivatives[i] = *results++;
  }
  return MR_OK;
}

static mr_values operands_of(const mr_op *op) {
  return (mr_values){(mr_value **)op->operands, op->operand_count};
}

static mr_values results_of(const mr_op *op) {
  return (mr_values){op->results, op->result_count};
}

static mr_status forward_custom(const mr_derivation *at) {
  const mr_derivative_rule *rule = find_rule(at->sweep, at->op);
  rule_call call = {"forward", rule->forward, rule->forward_target};
  return apply(at, &call, operands_of(at->op), results_of(at->op), at->made);
}

static mr_status reverse_custom(const mr_derivation *at) {
  const mr_op *op = at->op;
  const mr_derivative_rule *rule = find_rule(at->sweep, op);
  if (!rule->reverse && !rule->reverse_target && rule->forward)
    return mr_reverse_by_transposing(at, forward_custom);
  rule_call call = {"reverse", rule->reverse, rule->reverse_target};
  mr_value **cotangents = MR_NEW_ARRAY(at->sweep->scratch, mr_value *, op->operand_count);
  MR_TRY(apply(at, &call, results_of(op), operands_of(op), cotangents));
  for (int i = 0; i < op->operand_count; i++) mr_contribute(at, i, cotangents[i]);
  return MR_OK;
}

const mr_op_derivative *mr_find_custom_derivative(const mr_sweep *sweep, const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_custom, .reverse = reverse_custom};
  return find_rule(sweep, op) ? &rule : NULL;
}
