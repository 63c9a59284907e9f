// Automatic differentiation of programs. These functions are not in libmeshrun_rt.
// docs/differentiation.md gives the conventions, and what a JAX export no longer says.
#ifndef MESHRUN_DIFFERENTIATE_H
#define MESHRUN_DIFFERENTIATE_H

#include "meshrun/types.h"

typedef enum mr_derivative_mode { MR_MODE_REVERSE, MR_MODE_FORWARD } mr_derivative_mode;

// Derivatives flow from seeds: those of the arguments in forward mode, and those of the results in
// reverse mode. Only floating-point and complex values can be active or duplicated.
typedef enum mr_value_activity {
  MR_VALUE_CONSTANT,  // It has no derivative.
  MR_VALUE_ACTIVE,    // Its seed is all ones, or its derivative is returned.
  // The new program takes a shadow of it. That is its seed, or for an argument in reverse mode,
  // what its gradient is added to. For a result in forward mode, it means the same as active.
  MR_VALUE_DUPLICATED,
  MR_VALUE_DROPPED  // A constant result that the new program does not return.
} mr_value_activity;

// The derivative of a custom call. Each direction is a program, or else the target of another
// custom call, which gets the attributes of the first. Both take the call's operands and then:
//
//   forward  a tangent for each inexact operand, and gives one for each inexact result
//   reverse  a cotangent for each inexact result, and gives one for each inexact operand
//
// A program may have symbolic shapes. A forward program alone serves both directions.
typedef struct mr_derivative_rule {
  size_t size;
  const char *target;
  const mr_program *forward;
  const mr_program *reverse;
  const char *forward_target;
  const char *reverse_target;
} mr_derivative_rule;

typedef struct mr_derivative_options {
  size_t size;
  const char *shapes;  // Binds symbolic dimensions, such as "b=8,n=3". None may be left.
  const mr_derivative_rule *const *rules;
  size_t rule_count;
  // Reverse mode keeps what it needs from each step of a loop. Where that would take more bytes
  // than this, it keeps checkpoints and computes steps again. The default is 2 GiB for each loop.
  size_t loop_memory;
} mr_derivative_options;

// The new program takes the old arguments, then the shadows of arguments, then those of results.
// It returns the old results that are not dropped, and then the derivatives: of the results in
// forward mode, and for the arguments in reverse mode. It can be differentiated again.
//
// A list has an activity for each argument or result. If it is NULL, the inexact values that need a
// seed are duplicated, and the other inexact ones are active.
MR_API mr_status mr_program_differentiate(const mr_program *program, mr_derivative_mode mode,
                                          const mr_value_activity *arguments, size_t argument_count,
                                          const mr_value_activity *results, size_t result_count,
                                          const mr_derivative_options *options,
                                          mr_program **out_program);

// The new program takes the same arguments. It returns the first result, which must be a real
// scalar, and then its gradient for each argument in `wrt`. NULL stands for all the inexact ones.
MR_API mr_status mr_program_gradient(const mr_program *program, const int *wrt, size_t wrt_count,
                                     const mr_derivative_options *options,
                                     mr_program **out_program);

#endif
