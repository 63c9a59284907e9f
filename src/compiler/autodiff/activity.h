// Finds the values that need a derivative: those on a differentiable path from a source to a sink.
#ifndef MESHRUN_COMPILER_AUTODIFF_ACTIVITY_H
#define MESHRUN_COMPILER_AUTODIFF_ACTIVITY_H

#include "ir/module.h"

typedef MR_LIST(mr_value *) mr_values;

typedef struct mr_active_set {
  mr_map nodes;  // By value.
} mr_active_set;

// Whether it is a tensor of floats or complex numbers.
bool mr_is_inexact(const mr_type *type);

const mr_active_set *mr_find_active(mr_arena *arena, mr_values sources, mr_values sinks);

// A value that was made after the analysis is not, and neither is one with no elements.
bool mr_is_active(const mr_active_set *set, const mr_value *value);
bool mr_has_active_result(const mr_active_set *set, const mr_op *op);

// The active values that the regions of `op` take from outside it.
mr_values mr_active_captures(mr_arena *arena, const mr_active_set *set, const mr_op *op);

#endif
