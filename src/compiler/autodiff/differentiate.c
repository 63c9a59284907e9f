#include "compiler/autodiff/differentiate.h"

#include <string.h>

#include "compiler/autodiff/expand.h"
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/grow.h"
#include "compiler/autodiff/prepare.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/surrogates.h"
#include "compiler/autodiff/sweep.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/transforms.h"
#include "formats/program.h"

typedef struct differentiation {
  const mr_derivative_request *request;
  mr_function *entry;
  int argument_count;  // Before any shadow.
  mr_builder end;
  mr_sweep sweep;
} differentiation;

static bool is_varying(mr_value_activity activity) {
  return activity == MR_VALUE_ACTIVE || activity == MR_VALUE_DUPLICATED;
}

// Such a result goes first, so that nothing is asked of the ops that only it needs.
static void drop_results(mr_module *module, mr_function *entry,
                         const mr_value_activity *activities) {
  mr_op *end = entry->body->last;
  mr_values values = {0};
  for (int i = 0; i < end->operand_count; i++) {
    if (activities[i] == MR_VALUE_DROPPED) continue;
    entry->results.items[values.count] = entry->results.items[i];
    MR_PUSH(module->arena, &values, end->operands[i]);
  }
  entry->results.count = values.count;
  mr_op_set_operands(module, end, values.count, values.items);
}

static void find_active(differentiation *work) {
  mr_arena *scratch = work->sweep.scratch;
  const mr_block *body = work->entry->body;
  mr_values sources = {0};
  mr_values sinks = {0};
  for (int i = 0; i < work->argument_count; i++) {
    if (is_varying(work->request->arguments[i]))
      MR_PUSH(scratch, &sources, body->arguments.items[i]);
  }
  for (int i = 0; i < body->last->operand_count; i++) {
    if (is_varying(work->request->results[i])) MR_PUSH(scratch, &sinks, body->last->operands[i]);
  }
  work->sweep.active = mr_find_active(scratch, sources, sinks);
}

// A derivative is laid out as its value is.
static const mr_attribute *layout_of(mr_arena *arena, const mr_attribute *attributes) {
  static const char *const kept[] = {"sdy.sharding", "mhlo.sharding"};
  const mr_attribute *layout = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(kept); i++) {
    if (mr_get(attributes, kept[i]))
      layout = mr_attribute_with(arena, layout, kept[i], mr_get(attributes, kept[i]));
  }
  return layout;
}

// What the signature says of an argument or a result.
typedef struct parameter {
  mr_value *value;
  mr_value_activity activity;
  const mr_attribute *attributes;
  const char *derivative_name;
} parameter;

static const char *name_derivative(mr_arena *arena, const char *name, const char *noun, int index) {
  return name && *name ? mr_arena_format(arena, "d_%s", name)
                       : mr_arena_format(arena, "d_%s%d", noun, index);
}

static parameter argument_at(const differentiation *work, int index) {
  const mr_function *entry = work->entry;
  return (parameter){
      entry->body->arguments.items[index], work->request->arguments[index],
      entry->argument_attributes.items[index],
      name_derivative(work->end.module->arena, mr_argument_name(entry, index), "argument", index)};
}

static parameter result_at(const differentiation *work, int index) {
  const mr_attribute *attributes = work->entry->results.items[index].attributes;
  return (parameter){
      work->end.before->operands[index], work->request->results[index], attributes,
      name_derivative(work->end.module->arena, mr_get_text(attributes, "jax.result_info", NULL),
                      "result", index)};
}

static bool has_argument_named(const mr_function *entry, const char *name) {
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const char *taken = mr_argument_name(entry, i);
    if (taken && strcmp(taken, name) == 0) return true;
  }
  return false;
}

static mr_value *add_shadow(const differentiation *work, parameter owner) {
  mr_module *module = work->end.module;
  mr_location *name = MR_NEW(module->arena, mr_location);
  *name = (mr_location){MR_LOCATION_NAME, owner.derivative_name};
  while (has_argument_named(work->entry, name->text))
    name->text = mr_arena_format(module->arena, "d%s", name->text);
  mr_value *shadow = mr_function_add_argument(module, work->entry, owner.value->type,
                                              layout_of(module->arena, owner.attributes));
  shadow->location = name;
  return shadow;
}

static mr_value *make_seed(const differentiation *work, const mr_builder *builder,
                           parameter owner) {
  return owner.activity == MR_VALUE_DUPLICATED ? add_shadow(work, owner)
                                               : mr_build_like(builder, owner.value, 1);
}

static void return_derivative(const differentiation *work, parameter owner, mr_value *shadow) {
  mr_module *module = work->end.module;
  mr_value *derivative = mr_derivative_or_zeros(&work->sweep, &work->end, owner.value);
  mr_append_operand(module, work->end.before, add(&work->end, shadow, derivative));
  const mr_attribute *name = mr_string_attribute(module->arena, owner.derivative_name);
  mr_function_add_result(
      module, work->entry, derivative->type,
      mr_attribute_with(module->arena, layout_of(module->arena, owner.attributes),
                        "jax.result_info", name));
}

static mr_status run_forward(differentiation *work) {
  mr_block *body = work->entry->body;
  mr_builder start = mr_builder_before(work->end.module, body->first);
  for (int i = 0; i < work->argument_count; i++) {
    parameter argument = argument_at(work, i);
    if (is_varying(argument.activity))
      mr_set_derivative(&work->sweep, argument.value, make_seed(work, &start, argument));
  }
  MR_TRY(mr_sweep_forward(&work->sweep, body));
  for (int i = 0, count = work->entry->results.count; i < count; i++) {
    if (is_varying(work->request->results[i])) return_derivative(work, result_at(work, i), NULL);
  }
  return MR_OK;
}

static mr_status run_reverse(differentiation *work) {
  const mr_derivative_request *request = work->request;
  mr_value **shadows = MR_NEW_ARRAY(work->sweep.scratch, mr_value *, work->argument_count);
  for (int i = 0; i < work->argument_count; i++) {
    if (request->arguments[i] == MR_VALUE_DUPLICATED)
      shadows[i] = add_shadow(work, argument_at(work, i));
  }
  for (int i = 0; i < work->entry->results.count; i++) {
    parameter result = result_at(work, i);
    if (is_varying(result.activity))
      mr_accumulate(&work->sweep, &work->end, result.value, make_seed(work, &work->end, result));
  }
  MR_TRY(mr_sweep_reverse(&work->sweep, work->entry->body, &work->end));
  for (int i = 0; i < (request->order ? request->order_count : work->argument_count); i++) {
    int index = request->order ? request->order[i] : i;
    if (is_varying(request->arguments[index]))
      return_derivative(work, argument_at(work, index), shadows[index]);
  }
  return MR_OK;
}

// The results that were meant to take over these buffers have moved, or are gone.
static void drop_donations(mr_arena *arena, mr_function *entry) {
  for (int i = 0; i < entry->argument_attributes.count; i++) {
    const mr_attribute **attributes = &entry->argument_attributes.items[i];
    *attributes = mr_attribute_with(arena, *attributes, "tf.aliasing_output", NULL);
    *attributes = mr_attribute_with(arena, *attributes, "jax.buffer_donor", NULL);
  }
}

mr_status mr_differentiate_module(mr_module *module, const mr_derivative_request *request) {
  mr_function *entry = mr_module_entry(module);
  mr_derivative_request remaining = *request;
  mr_value_activity *results = MR_NEW_ARRAY(module->arena, mr_value_activity, entry->results.count);
  for (int i = 0, kept = 0; i < entry->results.count; i++) {
    if (request->results[i] != MR_VALUE_DROPPED) results[kept++] = request->results[i];
  }
  remaining.results = results;
  drop_results(module, entry, request->results);
  drop_donations(module->arena, entry);
  MR_TRY(mr_prepare_for_derivatives(module, request->shapes));
  MR_TRY(mr_add_surrogates(module));

  differentiation work = {
      &remaining,
      entry,
      entry->body->arguments.count,
      mr_builder_at_end(module, entry->body),
      {module, mr_arena_create_child(module->arena), &request->options, mr_find_derivative}};
  find_active(&work);
  MR_TRY(mr_expand_active_ops(module, work.sweep.active));
  find_active(&work);
  MR_TRY(request->mode == MR_MODE_FORWARD ? run_forward(&work) : run_reverse(&work));
  MR_TRY(mr_remove_surrogates(module));
  MR_TRY(mr_remove_dead_code(module));
  return mr_canonicalize(module);
}
