// The passes that users register, and running them by name beside the compiler's own.
#include <pthread.h>
#include <string.h>

#include "api/ir/handles.h"
#include "base/allocator.h"
#include "compiler/passes/passes.h"
#include "compiler/program.h"
#include "ir/clone.h"

enum { DEEPEST_PASSES = 32 };

typedef struct user_pass {
  struct user_pass *next;
  mr_pass_function run;
  void *state;
  const char *summary;
  char name[];  // The summary follows it.
} user_pass;

// Passes are named in text that belongs to no client, so the list is the process's.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static user_pass *registered;

// Needs the mutex. Where it is not found, the link is the last one, and holds NULL.
static user_pass **find_link(const char *name) {
  user_pass **link = &registered;
  while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
  return link;
}

static bool is_built_in(const char *name) {
  int count = 0;
  const mr_pass *passes = mr_pass_table(&count);
  for (int i = 0; i < count; i++) {
    if (strcmp(passes[i].name, name) == 0) return true;
  }
  return false;
}

mr_status mr_pass_register(const char *name, const char *summary, mr_pass_function run,
                           void *state) {
  if (!name || !*name || strpbrk(name, ", ") || !run) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "a pass needs a function, and a name without commas or spaces");
  }
  if (!summary) summary = "";
  size_t name_size = strlen(name) + 1;
  size_t summary_size = strlen(summary) + 1;
  user_pass *pass = mr_allocate(NULL, sizeof *pass + name_size + summary_size);
  if (!pass) return mr_status_out_of_memory();
  *pass = (user_pass){NULL, run, state, pass->name + name_size};
  memcpy(pass->name, name, name_size);
  memcpy(pass->name + name_size, summary, summary_size);
  pthread_mutex_lock(&mutex);
  user_pass **link = find_link(name);
  bool is_new = !*link && !is_built_in(name);
  if (is_new) *link = pass;
  pthread_mutex_unlock(&mutex);
  if (is_new) return MR_OK;
  mr_deallocate(NULL, pass);
  return mr_status_create(MR_ALREADY_EXISTS, "there is a pass '%s' already", name);
}

mr_status mr_pass_unregister(const char *name) {
  if (!name) name = "";
  pthread_mutex_lock(&mutex);
  user_pass **link = find_link(name);
  user_pass *pass = *link;
  if (pass) *link = pass->next;
  pthread_mutex_unlock(&mutex);
  if (!pass) return mr_status_create(MR_NOT_FOUND, "no pass '%s' has been registered", name);
  mr_deallocate(NULL, pass);
  return MR_OK;
}

static mr_pass pass_at(int index) {
  int count = 0;
  const mr_pass *passes = mr_pass_table(&count);
  if (index < count) return index < 0 ? (mr_pass){0} : passes[index];
  pthread_mutex_lock(&mutex);
  const user_pass *pass = registered;
  for (int i = count; pass && i < index; i++) pass = pass->next;
  mr_pass found = pass ? (mr_pass){pass->name, pass->summary} : (mr_pass){0};
  pthread_mutex_unlock(&mutex);
  return found;
}

const char *mr_pass_name(int index) {
  return pass_at(index).name;
}

const char *mr_pass_summary(int index) {
  return pass_at(index).summary;
}

static mr_status run_user_pass(mr_module *module, mr_pass_function run, void *state) {
  static _Thread_local int depth;
  if (depth == DEEPEST_PASSES)
    return mr_status_create(MR_RESOURCE_EXHAUSTED, "passes run each other more than %d deep",
                            DEEPEST_PASSES);
  mr_ir_module lent = {module, "module", .borrowers = 1};
  depth++;
  mr_status status = run(&lent, state);
  depth--;
  mr_ir_record(&lent, status);
  MR_TRY(mr_ir_module_take_error(&lent));
  return mr_status_add_context(mr_ir_module_verify(&lent), "what it left");
}

static mr_status run_pass(mr_module *module, const char *name) {
  pthread_mutex_lock(&mutex);
  const user_pass *pass = *find_link(name);
  mr_pass_function run = pass ? pass->run : NULL;
  void *state = pass ? pass->state : NULL;
  pthread_mutex_unlock(&mutex);
  if (!run) return mr_run_passes(module, name);
  return mr_status_add_context(run_user_pass(module, run, state), "the pass '%s'", name);
}

static mr_status run_listed_passes(mr_module *module, const char *names) {
  for (const char *rest = names ? names : ""; *(rest += strspn(rest, ", "));) {
    size_t length = strcspn(rest, ", ");
    MR_TRY(run_pass(module, mr_arena_copy_text(module->arena, rest, length)));
    rest += length;
  }
  return MR_OK;
}

// The passes work on a copy, so that a failure loses nothing.
mr_status mr_ir_module_run_passes(mr_ir_module *module, const char *passes) {
  MR_TRY(mr_ir_module_verify(module));
  MR_ON_OUT_OF_MEMORY return mr_status_out_of_memory();
  mr_module *copy = mr_clone_module(module->inner->arena, module->inner, false);
  MR_TRY(run_listed_passes(copy, passes));
  *module->inner = *copy;
  return MR_OK;
}

static mr_status change_by_passes(mr_module *module, void *names) {
  return run_listed_passes(module, names);
}

mr_status mr_program_run_passes(const mr_program *program, const char *passes,
                                mr_program **out_program) {
  return mr_program_change(program, change_by_passes, (void *)passes, out_program);
}
