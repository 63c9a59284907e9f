#include <stdlib.h>
#include <string.h>

#include "session.h"

// A list with commas, cut into words that point into `text`.
typedef struct words {
  char *text;
  char **items;
  size_t count;
} words;

// What the flags ask for. It owns all its lists, and the programs of the rules.
typedef struct request {
  words lists[5];
  size_t list_count;
  int *wrt;
  size_t wrt_count;
  mr_value_activity *activities[2];  // Of the arguments, and of the results.
  size_t activity_counts[2];
  mr_derivative_rule *rules;
  const mr_derivative_rule **rule_pointers;
  size_t rule_count;
} request;

static const words *split(request *asked, const char *list) {
  words *cut = &asked->lists[asked->list_count++];
  if (!list) return cut;
  size_t size = strlen(list) + 1;
  cut->text = memcpy(allocate(size, 1), list, size);
  cut->items = (char **)allocate(size, sizeof(char *));
  for (char *rest = cut->text; rest;) cut->items[cut->count++] = strsep(&rest, ",");
  return cut;
}

static mr_status find_argument(const mr_signature *signature, const char *word, int *out_index) {
  size_t length = strlen(word);
  if (length > 0 && length < 10 && strspn(word, "0123456789") == length) {
    *out_index = (int)strtol(word, NULL, 10);
    return MR_OK;
  }
  suggestion search = {.word = word};
  for (int i = 0; length > 0 && i < signature->argument_count; i++) {
    *out_index = i;
    if (strcmp(signature->arguments[i]->name, word) == 0) return MR_OK;
    consider(&search, signature->arguments[i]->name);
  }
  return BAD_INPUT("--wrt takes the positions or names of arguments, as in 0,1, not '%s'%s", word,
                   suggestion_text(&search));
}

static mr_status read_wrt(request *asked, const mr_program *program, const char *list) {
  if (!list) return MR_OK;
  const mr_signature *signature = NULL;
  TRY(mr_program_get_signature(program, &signature));
  const words *cut = split(asked, list);
  asked->wrt = allocate(cut->count, sizeof(int));
  asked->wrt_count = cut->count;
  for (size_t i = 0; i < cut->count; i++)
    TRY(find_argument(signature, cut->items[i], &asked->wrt[i]));
  return MR_OK;
}

static mr_status read_activities(request *asked, int side, const char *list) {
  static const char *const names[] = {"constant", "active", "duplicated", "dropped"};
  if (!list) return MR_OK;
  const words *cut = split(asked, list);
  asked->activities[side] = allocate(cut->count, sizeof(mr_value_activity));
  asked->activity_counts[side] = cut->count;
  for (size_t i = 0; i < cut->count; i++) {
    size_t found = 0;
    while (found < COUNT_OF(names) && strcmp(names[found], cut->items[i]) != 0) found++;
    if (found == COUNT_OF(names))
      return BAD_INPUT("an activity is constant, active, duplicated or dropped, not '%s'",
                       cut->items[i]);
    asked->activities[side][i] = (mr_value_activity)found;
  }
  return MR_OK;
}

static mr_derivative_rule *rule_for(request *asked, const char *target) {
  for (size_t i = 0; i < asked->rule_count; i++) {
    if (strcmp(asked->rules[i].target, target) == 0) return &asked->rules[i];
  }
  mr_derivative_rule *rule = &asked->rules[asked->rule_count];
  *rule = (mr_derivative_rule){sizeof *rule, target};
  asked->rule_pointers[asked->rule_count++] = rule;
  return rule;
}

static mr_status read_rule(request *asked, char *word, bool is_forward) {
  char *value = strchr(word, '=');
  if (!value) return BAD_INPUT("a rule is TARGET=FILE or TARGET=@OTHER, not '%s'", word);
  *value++ = '\0';
  mr_derivative_rule *rule = rule_for(asked, word);
  const mr_program **program = is_forward ? &rule->forward : &rule->reverse;
  const char **target = is_forward ? &rule->forward_target : &rule->reverse_target;
  if (*program || *target) return BAD_INPUT("'%s' has two rules for one mode", word);
  if (*value != '@') return mr_program_read_file(value, NULL, (mr_program **)program);
  *target = value + 1;
  return MR_OK;
}

static mr_status read_rules(request *asked, const command_line *line) {
  const words *forward = split(asked, line->forward_rules);
  const words *reverse = split(asked, line->reverse_rules);
  size_t most = forward->count + reverse->count + 1;
  asked->rules = allocate(most, sizeof(mr_derivative_rule));
  asked->rule_pointers = (const mr_derivative_rule **)allocate(most, sizeof(void *));
  for (size_t i = 0; i < forward->count; i++) TRY(read_rule(asked, forward->items[i], true));
  for (size_t i = 0; i < reverse->count; i++) TRY(read_rule(asked, reverse->items[i], false));
  return MR_OK;
}

static void free_request(request *asked) {
  for (size_t i = 0; i < asked->rule_count; i++) {
    mr_program_destroy((mr_program *)asked->rules[i].forward);
    mr_program_destroy((mr_program *)asked->rules[i].reverse);
  }
  for (size_t i = 0; i < asked->list_count; i++) {
    free(asked->lists[i].text);
    free((void *)asked->lists[i].items);
  }
  free(asked->wrt);
  free(asked->activities[0]);
  free(asked->activities[1]);
  free(asked->rules);
  free((void *)asked->rule_pointers);
}

static mr_status check_flags(const command_line *line) {
  if (!line->output) return BAD_INPUT("grad needs a file to write: -o FILE");
  if (!line->mode && (line->argument_activities || line->result_activities))
    return BAD_INPUT("--arguments and --results need a --mode");
  if (!line->mode) return MR_OK;
  if (line->wrt) return BAD_INPUT("with --mode, give --arguments in place of --wrt");
  bool is_known = strcmp(line->mode, "forward") == 0 || strcmp(line->mode, "reverse") == 0;
  return is_known ? MR_OK : BAD_INPUT("--mode is forward or reverse, not '%s'", line->mode);
}

static mr_status derive(session *work, request *asked, mr_program **out_program) {
  const command_line *line = work->line;
  TRY(check_flags(line));
  TRY(read_program(work, true));
  TRY(read_wrt(asked, work->program, line->wrt));
  TRY(read_activities(asked, 0, line->argument_activities));
  TRY(read_activities(asked, 1, line->result_activities));
  TRY(read_rules(asked, line));
  mr_derivative_options options = {sizeof options, line->shapes, asked->rule_pointers,
                                   asked->rule_count, (size_t)line->loop_memory};
  if (!line->mode)
    return mr_program_gradient(work->program, asked->wrt, asked->wrt_count, &options, out_program);
  mr_derivative_mode mode = strcmp(line->mode, "forward") == 0 ? MR_MODE_FORWARD : MR_MODE_REVERSE;
  return mr_program_differentiate(work->program, mode, asked->activities[0],
                                  asked->activity_counts[0], asked->activities[1],
                                  asked->activity_counts[1], &options, out_program);
}

static mr_status grad(const command_line *line) {
  session work = {.line = line};
  request asked = {0};
  mr_program *derivative = NULL;
  mr_status status = derive(&work, &asked, &derivative);
  // The locations hold the names of the arguments.
  if (!status) status = mr_program_save(derivative, true, line->output);
  mr_program_destroy(derivative);
  free_request(&asked);
  return end_session(&work, status);
}

const command grad_command = {
    "grad",
    "PROGRAM [--wrt 0,1] -o FILE",
    1,
    1,
    "-o --wrt --mode --arguments --results --forward-rules --reverse-rules --loop-memory --shapes "
    "--entry --platform ",
    "Write a program that gives the first result and its gradient",
    "The new program is StableHLO text with the same arguments. It returns the first result, "
    "which\n"
    "must be a scalar, and then its gradient for each argument in --wrt (by default, every\n"
    "floating-point one). A JAX export no longer holds custom_vjp, custom_jvp or stop_gradient, "
    "so\n"
    "this is the derivative of what the program computes.\n\n"
    "examples:\n"
    "  meshrun grad loss.jaxexport -o gradient.mlir\n"
    "  meshrun grad loss.jaxexport --wrt 0,2 --shapes b=8 -o gradient.mlir\n"
    "  meshrun grad model.mlir --mode forward --arguments duplicated,constant -o tangent.mlir\n",
    grad,
};
