#include "support/differential.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/check/judge.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/test.h"

enum { MOST_SHRUNK = 5, TIME_LIMIT_SECONDS = 60, EXIT_WRONG = 10, EXIT_REFUSED };

typedef struct trial {
  mr_arena *arena;
  mr_program_runner run;
  const mr_random_program *program;
  bool is_wrong;
} trial;

static const mr_attribute **evaluate(mr_arena *arena, const mr_random_program *program) {
  const mr_function *entry = mr_module_entry(program->module);
  const mr_attribute **results = MR_NEW_ARRAY(arena, const mr_attribute *, entry->results.count);
  assert_ok(mr_evaluate_function(arena, program->module, entry, program->arguments.items, results));
  return results;
}

static mr_status compare_results(void *state) {
  trial *attempt = state;
  int count = mr_module_entry(attempt->program->module)->results.count;
  const mr_attribute **expected = evaluate(attempt->arena, attempt->program);
  const mr_attribute **actual = MR_NEW_ARRAY(attempt->arena, const mr_attribute *, count);
  MR_TRY(attempt->run(attempt->arena, attempt->program, actual));
  for (int i = 0; i < count; i++) {
    const char *mismatch =
        mr_find_mismatch(attempt->arena, actual[i], expected[i], (mr_tolerance){0});
    attempt->is_wrong = mismatch;
    if (mismatch) return mr_status_create(MR_INTERNAL, "result %d: %s", i, mismatch);
  }
  return MR_OK;
}

// Zero if the runner agrees with the evaluator. Otherwise the number tells kinds of fault apart.
static int find_fault(trial attempt, const mr_random_program *program, bool explains) {
  fflush(NULL);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < MR_COUNT_OF(crashes); i++) signal(crashes[i], SIG_DFL);
    if (!explains) close(STDERR_FILENO);
    alarm(TIME_LIMIT_SECONDS);
    attempt.program = program;
    mr_status status = mr_guard(compare_results, &attempt);
    if (!status) _exit(0);
    fprintf(stderr, "%s\n", mr_status_message(status));
    _exit(attempt.is_wrong ? EXIT_WRONG : EXIT_REFUSED);
  }
  int outcome = 0;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  if (explains && WIFSIGNALED(outcome)) fprintf(stderr, "%s\n", strsignal(WTERMSIG(outcome)));
  return outcome;
}

static mr_random_program copy_program(mr_arena *arena, const mr_random_program *program) {
  mr_random_program copy = {mr_clone_module(arena, program->module, false)};
  for (int i = 0; i < program->arguments.count; i++)
    MR_PUSH(arena, &copy.arguments, program->arguments.items[i]);
  size_t size = mr_module_entry(program->module)->results.count * sizeof(int);
  copy.result_aliases = mr_arena_copy(arena, program->result_aliases, size);
  return copy;
}

// NULL past the last op before the terminator.
static mr_op *op_at(const mr_random_program *program, int position) {
  mr_op *op = mr_module_entry(program->module)->body->first;
  while (op->next && position-- > 0) op = op->next;
  return op->next ? op : NULL;
}

static void remove_dead_ops(mr_block *block) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    if (op->next && !mr_op_is_used(op)) mr_op_erase(op);
    for (int i = 0; op->block && i < op->region_count; i++) remove_dead_ops(op->regions[i]);
  }
}

static void remove_dead_arguments(mr_random_program *program) {
  mr_function *entry = mr_module_entry(program->module);
  int kept = 0;
  for (int i = 0; i < program->arguments.count; i++) {
    mr_value *argument = entry->body->arguments.items[i];
    bool is_needed = argument->uses;
    for (int k = 0; k < entry->results.count; k++) {
      if (program->result_aliases[k] != i) continue;
      program->result_aliases[k] = kept;
      is_needed = true;
    }
    if (!is_needed) continue;
    argument->index = kept;
    entry->body->arguments.items[kept] = argument;
    program->arguments.items[kept++] = program->arguments.items[i];
  }
  program->arguments.count = entry->body->arguments.count = entry->argument_attributes.count = kept;
}

static void set_results(mr_random_program *program, int count, mr_value *const *values) {
  mr_function *entry = mr_module_entry(program->module);
  mr_op_set_operands(program->module, entry->body->last, count, values);
  entry->results.count = 0;
  for (int i = 0; i < count; i++)
    mr_function_add_result(program->module, entry, values[i]->type, NULL);
}

// Each way to shrink takes a position, and returns false when that is past the last.
typedef bool (*shrinker)(mr_random_program *program, int position);

static bool stop_at_op(mr_random_program *program, int position) {
  const mr_op *op = op_at(program, position);
  if (!op || !op->next->next) return false;
  set_results(program, op->result_count, op->results);
  program->result_aliases = MR_NEW_ARRAY(program->module->arena, int, op->result_count);
  for (int i = 0; i < op->result_count; i++) program->result_aliases[i] = -1;
  return true;
}

static bool drop_result(mr_random_program *program, int position) {
  const mr_op *terminator = mr_module_entry(program->module)->body->last;
  int last = terminator->operand_count - 1;
  if (position > last || last == 0) return false;
  mr_value **values =
      mr_arena_copy(program->module->arena, terminator->operands, (last + 1) * sizeof *values);
  values[position] = values[last];
  program->result_aliases[position] = program->result_aliases[last];
  set_results(program, last, values);
  return true;
}

// Counts from the end, where one cut removes the most. The new arguments hold the op's own values.
static bool turn_op_into_arguments(mr_random_program *program, int position) {
  mr_arena *arena = program->module->arena;
  int count = 0;
  while (op_at(program, count)) count++;
  if (position >= count) return false;
  mr_random_program prefix = copy_program(arena, program);
  mr_op *op = op_at(&prefix, count - 1 - position);
  set_results(&prefix, op->result_count, op->results);
  remove_dead_ops(op->block);
  const mr_attribute **values = evaluate(arena, &prefix);
  op = op_at(program, count - 1 - position);
  for (int i = 0; i < op->result_count; i++) {
    MR_PUSH(arena, &program->arguments, values[i]);
    mr_value_replace_uses(
        op->results[i],
        mr_function_add_argument(program->module, op->block->function, values[i]->type, NULL));
  }
  return true;
}

static mr_random_program shrink(trial attempt, mr_random_program program, int fault) {
  static const shrinker shrinkers[] = {stop_at_op, drop_result, turn_op_into_arguments};
  for (size_t i = 0; i < MR_COUNT_OF(shrinkers); i++) {
    for (int position = 0;;) {
      mr_random_program smaller = copy_program(attempt.arena, &program);
      if (!shrinkers[i](&smaller, position)) break;
      remove_dead_ops(mr_module_entry(smaller.module)->body);
      remove_dead_arguments(&smaller);
      if (find_fault(attempt, &smaller, false) == fault) {
        program = smaller;
      } else {
        position++;
      }
    }
  }
  return program;
}

static void print_program(mr_arena *arena, const mr_random_program *program) {
  mr_writer text = {.arena = arena};
  mr_print_module(&text, program->module, (mr_print_options){0});
  for (int i = 0; i < program->arguments.count; i++) {
    const mr_attribute *argument = program->arguments.items[i];
    int64_t count = mr_type_element_count(argument->type);
    if (count == 0 || count > 8 || mr_is_complex(argument->type->element)) continue;
    mr_write_format(&text, "// argument %d:", i);
    for (int64_t k = 0; k < count; k++) {
      mr_write_format(&text, " %.0f",
                      mr_load_real(argument->type->element, mr_dense_element(argument, k), 0));
    }
    mr_write_text(&text, "\n");
  }
  for (int i = 0; i < mr_module_entry(program->module)->results.count; i++) {
    if (program->result_aliases[i] < 0) continue;
    mr_write_format(&text, "// result %d takes over argument %d\n", i, program->result_aliases[i]);
  }
  fputs(mr_writer_text(&text), stderr);
}

static uint64_t setting(const char *name, uint64_t fallback) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 0) : fallback;
}

int mr_count_disagreements(mr_arena *arena, mr_program_runner run, int default_count) {
  uint64_t first = setting("MESHRUN_SEED", 1);
  uint64_t count = setting("MESHRUN_PROGRAMS", (uint64_t)default_count);
  int failures = 0;
  for (uint64_t seed = first; seed - first < count; seed++) {
    trial attempt = {mr_arena_create_child(arena), run};
    mr_random_program program = mr_generate_program(attempt.arena, seed);
    assert_ok(mr_status_add_context(mr_verify_module(program.module), "seed %" PRIu64, seed));
    int fault = find_fault(attempt, &program, false);
    if (fault) {
      fprintf(stderr, "MESHRUN_SEED=%" PRIu64 " MESHRUN_PROGRAMS=1 fails: ", seed);
      bool is_shown = failures++ < MOST_SHRUNK;
      bool hung = WIFSIGNALED(fault) && WTERMSIG(fault) == SIGALRM;
      if (is_shown && !hung) program = shrink(attempt, program, fault);
      if (!find_fault(attempt, &program, true)) fputs("the fault does not always occur\n", stderr);
      if (is_shown) print_program(attempt.arena, &program);
    }
    mr_arena_destroy(attempt.arena);
  }
  return failures;
}
