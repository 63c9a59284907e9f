// The public functions of meshrun/differentiate.h.
#include "compiler/autodiff/differentiate.h"
#include "compiler/bind_shapes.h"
#include "compiler/passes/transforms.h"
#include "compiler/program.h"
#include "compiler/signature.h"
#include "runtime/types.h"

typedef struct job {
  const mr_program *program;
  mr_derivative_request request;
  size_t argument_count;  // Of the lists that the caller gave.
  size_t result_count;
  bool is_gradient;
} job;

#define INVALID(...) mr_status_create(MR_INVALID_ARGUMENT, __VA_ARGS__)

static bool is_inexact(const mr_parameter *parameter) {
  return mr_is_float(mr_real_type(parameter->type.element));
}

static mr_status check_activity(const mr_parameter *parameter, mr_value_activity activity,
                                bool is_result) {
  if ((unsigned)activity > (is_result ? MR_VALUE_DROPPED : MR_VALUE_DUPLICATED)) {
    return INVALID("its activity must be constant, active%s",
                   is_result ? ", duplicated or dropped" : " or duplicated");
  }
  if (activity == MR_VALUE_CONSTANT || activity == MR_VALUE_DROPPED || is_inexact(parameter))
    return MR_OK;
  return INVALID("it is %s, and only floating-point and complex values have derivatives",
                 parameter->type_text);
}

// Checks the caller's list for one side of the signature, or makes the default one.
static mr_status settle_activities(mr_arena *arena, job *work, bool is_result) {
  const mr_signature *signature = &work->program->signature;
  const mr_value_activity **list = is_result ? &work->request.results : &work->request.arguments;
  const mr_parameter *const *parameters = is_result ? signature->results : signature->arguments;
  int count = is_result ? signature->result_count : signature->argument_count;
  size_t given_count = is_result ? work->result_count : work->argument_count;
  const char *noun = is_result ? "result" : "argument";
  if (*list && given_count != (size_t)count)
    return INVALID("it has %d %ss, but %zu activities are given for them", count, noun,
                   given_count);
  bool needs_seed = is_result == (work->request.mode == MR_MODE_REVERSE);
  mr_value_activity *settled = MR_NEW_ARRAY(arena, mr_value_activity, count);
  for (int i = 0; i < count; i++) {
    if (is_inexact(parameters[i])) settled[i] = needs_seed ? MR_VALUE_DUPLICATED : MR_VALUE_ACTIVE;
    if (*list) settled[i] = (*list)[i];
    MR_TRY_IN(check_activity(parameters[i], settled[i], is_result), "%s %d", noun, i);
  }
  *list = settled;
  return MR_OK;
}

static mr_status ask_for_gradient(mr_arena *arena, job *work) {
  const mr_signature *signature = &work->program->signature;
  mr_derivative_request *request = &work->request;
  const mr_parameter *first = signature->result_count ? signature->results[0] : NULL;
  if (!first || first->type.rank != 0 || !mr_is_float(first->type.element)) {
    return INVALID("a gradient needs a first result that is a floating-point scalar, but it is %s",
                   first ? first->type_text : "missing");
  }
  mr_value_activity *results = MR_NEW_ARRAY(arena, mr_value_activity, signature->result_count);
  for (int i = 0; i < signature->result_count; i++)
    results[i] = i ? MR_VALUE_DROPPED : MR_VALUE_ACTIVE;
  request->results = results;
  work->result_count = (size_t)signature->result_count;
  if (!request->order) return MR_OK;
  mr_value_activity *arguments = MR_NEW_ARRAY(arena, mr_value_activity, signature->argument_count);
  for (int i = 0; i < request->order_count; i++) {
    int index = request->order[i];
    if (index < 0 || index >= signature->argument_count)
      return INVALID("there is no argument %d; it has %d, counted from 0", index,
                     signature->argument_count);
    arguments[index] = MR_VALUE_ACTIVE;
  }
  request->arguments = arguments;
  work->argument_count = (size_t)signature->argument_count;
  return MR_OK;
}

static mr_status read_rules(mr_arena *arena, mr_derivative_options *options) {
  const mr_derivative_rule **rules =
      MR_NEW_ARRAY(arena, const mr_derivative_rule *, options->rule_count);
  for (size_t i = 0; i < options->rule_count; i++) {
    mr_derivative_rule *rule = MR_NEW(arena, mr_derivative_rule);
    MR_TRY_IN(mr_read_sized(options->rules ? options->rules[i] : NULL, rule, sizeof *rule),
              "rule %zu", i);
    if (!rule->target) return INVALID("rule %zu names no target", i);
    rules[i] = rule;
  }
  options->rules = rules;
  return MR_OK;
}

static mr_status bind_shapes(mr_arena *arena, const mr_signature *signature,
                             mr_derivative_request *request) {
  const char *shapes = request->options.shapes;
  const mr_array_type *types = NULL;
  if (shapes) MR_TRY(mr_bind_shapes(arena, signature, shapes, &types));
  if (signature->is_symbolic && !shapes) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "its shapes are symbolic; bind them (--shapes) to differentiate it");
  }
  if (!signature->is_symbolic) return MR_OK;
  mr_integers *sizes = MR_NEW_ARRAY(arena, mr_integers, signature->argument_count);
  for (int i = 0; i < signature->argument_count; i++)
    sizes[i] = (mr_integers){types[i].dimensions, types[i].rank};
  request->shapes = sizes;
  return MR_OK;
}

static mr_status differentiate(mr_module *module, void *state) {
  job *work = state;
  mr_arena *arena = module->arena;
  if (work->is_gradient) MR_TRY(ask_for_gradient(arena, work));
  MR_TRY(settle_activities(arena, work, false));
  MR_TRY(settle_activities(arena, work, true));
  MR_TRY(read_rules(arena, &work->request.options));
  if (mr_entry_has_tuples(module)) MR_TRY(mr_flatten_tuples(module));
  MR_TRY(bind_shapes(arena, &work->program->signature, &work->request));
  return mr_differentiate_module(module, &work->request);
}

static mr_status run(job *work, const mr_derivative_options *options, mr_program **out_program) {
  if (!work->program || !out_program)
    return INVALID("a program, and a place for the new one, are needed");
  MR_TRY(mr_program_get_signature(work->program, &(const mr_signature *){0}));
  MR_TRY(mr_read_sized(options, &work->request.options, sizeof work->request.options));
  return mr_source_name_error(&work->program->source,
                              mr_program_change(work->program, differentiate, work, out_program));
}

mr_status mr_program_differentiate(const mr_program *program, mr_derivative_mode mode,
                                   const mr_value_activity *arguments, size_t argument_count,
                                   const mr_value_activity *results, size_t result_count,
                                   const mr_derivative_options *options, mr_program **out_program) {
  if (mode != MR_MODE_FORWARD && mode != MR_MODE_REVERSE)
    return INVALID("the mode must be forward or reverse");
  job work = {program, {mode, arguments, results}, argument_count, result_count};
  return run(&work, options, out_program);
}

mr_status mr_program_gradient(const mr_program *program, const int *wrt, size_t wrt_count,
                              const mr_derivative_options *options, mr_program **out_program) {
  if (wrt_count > INT32_MAX) return INVALID("%zu gradients are too many", wrt_count);
  job work = {
      program, {MR_MODE_REVERSE, .order = wrt, .order_count = (int)wrt_count}, .is_gradient = true};
  return run(&work, options, out_program);
}
