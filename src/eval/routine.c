#include "eval/routine.h"

void mr_routine_run(const mr_routine *routine) {
  for (int i = 0; i < routine->steps.count && !routine->evaluation->status; i++) {
    const mr_step *step = &routine->steps.items[i];
    step->run(step);
  }
}

void mr_routine_call(const mr_routine *routine, const mr_tensor *arguments) {
  for (int i = 0; i < routine->block->arguments.count; i++) {
    mr_tensor_copy(&routine->arguments[i], &arguments[i]);
  }
  mr_routine_run(routine);
}

bool mr_routine_holds(const mr_routine *routine) {
  return !routine->evaluation->status && routine->results[0].data[0];
}

void mr_step_fail(const mr_step *step, mr_status_code code, const char *message) {
  if (step->evaluation->status) return;
  step->evaluation->status = mr_op_error(step->op, code, "%s", message);
}
