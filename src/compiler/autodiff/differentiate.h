// Turns a module's entry into its derivative, as meshrun/differentiate.h describes it.
#ifndef MESHRUN_COMPILER_AUTODIFF_DIFFERENTIATE_H
#define MESHRUN_COMPILER_AUTODIFF_DIFFERENTIATE_H

#include "ir/module.h"
#include "meshrun/differentiate.h"

typedef struct mr_derivative_request {
  mr_derivative_mode mode;
  const mr_value_activity *arguments;  // One for each, and active or duplicated only where inexact.
  const mr_value_activity *results;
  // In reverse mode, the arguments whose gradients are returned. NULL is all that are not constant.
  const int *order;
  int order_count;
  const mr_integers *shapes;  // For each argument, or NULL if they are static.
  mr_derivative_options options;
} mr_derivative_request;

// The entry must have no tuples. Needs a guard.
mr_status mr_differentiate_module(mr_module *module, const mr_derivative_request *request);

#endif
