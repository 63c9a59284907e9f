#include "backends/cpu/user_calls.h"

#include "backends/cpu/float_mode.h"
#include "runtime/backend.h"

static const mr_bound_call *bound_call_of(const mr_context *context, const mr_kernel_call *call) {
  return &((const mr_user_context *)context)->calls[*(const int64_t *)call->parameters];
}

// A custom call is a part of the program, and shares its floating-point mode. The host does not.
static mr_status invoke(mr_context *context, const mr_bound_call *bound, void *const *buffers) {
  mr_caller caller = {((mr_user_context *)context)->device, context->allocator, context->cancelled};
  const mr_run *run = context->device_run;
  if (run) {
    caller.launch_id = run->launch_id;
    caller.host_transfer = run->host_transfer;
    caller.host_transfer_state = run->host_transfer_state;
  }
  if (bound->target.function) return mr_invoke(bound, &caller, buffers);
  uint64_t programs_mode = mr_float_mode_enter(true);
  mr_status status = mr_invoke(bound, &caller, buffers);
  mr_float_mode_set(programs_mode);
  return status;
}

mr_status mr_user_call(mr_context *context, const mr_kernel_call *call) {
  return invoke(context, bound_call_of(context, call), call->buffers);
}

mr_status mr_user_call_with(mr_context *context, const mr_kernel_call *call,
                            mr_call_function function) {
  mr_bound_call bound = *bound_call_of(context, call);
  bound.target.function = (mr_any_function)function;
  return invoke(context, &bound, call->buffers);
}

mr_status mr_user_failure(int32_t code) {
  return code ? mr_status_create(MR_UNKNOWN, "the function returned %d", (int)code) : MR_OK;
}
