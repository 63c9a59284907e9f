// A block made ready to evaluate. Every value has storage of its own, which each run overwrites, so
// loops and regions allocate nothing as they repeat.
#ifndef MESHRUN_EVAL_ROUTINE_H
#define MESHRUN_EVAL_ROUTINE_H

#include "eval/tensor.h"
#include "ir/module.h"

typedef struct mr_evaluation {
  mr_arena *arena;
  mr_status status;  // The first failure. Once it is set, routines do nothing.
  int64_t iterations_left;
  uint64_t random_counter;
} mr_evaluation;

typedef struct mr_step mr_step;
typedef struct mr_routine mr_routine;
typedef void (*mr_step_function)(const mr_step *step);

struct mr_step {
  mr_step_function run;
  mr_evaluation *evaluation;
  const mr_op *op;
  const mr_tensor *in;
  const mr_tensor *out;
  const mr_routine **regions;  // For a call or composite, the callee.
};

struct mr_routine {
  mr_evaluation *evaluation;
  const mr_block *block;
  mr_tensor *arguments;
  mr_tensor *results;
  MR_LIST(mr_step) steps;
};

// Computes the results from whatever the arguments hold.
void mr_routine_run(const mr_routine *routine);

// Copies `arguments` in, and runs.
void mr_routine_call(const mr_routine *routine, const mr_tensor *arguments);

// The first result, as a boolean.
bool mr_routine_holds(const mr_routine *routine);

// Records that the step cannot be done with these operands.
void mr_step_fail(const mr_step *step, mr_status_code code, const char *message);

static inline mr_integers mr_step_integers(const mr_step *step, const char *name) {
  return mr_get_integers(step->op->attributes, name);
}

static inline int64_t mr_step_integer(const mr_step *step, const char *name) {
  return mr_get_integer(step->op->attributes, name, 0);
}

#endif
