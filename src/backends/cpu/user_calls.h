// The kernels through which generated code reaches the user's functions and the host.
#ifndef MESHRUN_BACKENDS_CPU_USER_CALLS_H
#define MESHRUN_BACKENDS_CPU_USER_CALLS_H

#include "kernels/kernel.h"
#include "runtime/calls/invoke.h"

#define MR_USER_KERNELS(X) X(mr_user_call) X(mr_user_call_with) X(mr_user_failure)

// What the context of a program with call sites is the start of.
typedef struct mr_user_context {
  mr_context context;
  const mr_bound_call *calls;
  mr_device *device;
} mr_user_context;

// Its parameters are the index of a call site, as an int64_t.
mr_status mr_user_call(mr_context *context, const mr_kernel_call *call);

// For imported code: the same for a plain function of its own, and the status of a function that
// returned `code`.
mr_status mr_user_call_with(mr_context *context, const mr_kernel_call *call,
                            mr_call_function function);
mr_status mr_user_failure(int32_t code);

#endif
