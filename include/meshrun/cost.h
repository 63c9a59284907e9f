// What a program costs, by a count of its ops.
#ifndef MESHRUN_COST_H
#define MESHRUN_COST_H

#include <stddef.h>

typedef struct mr_cost {
  size_t size;
  double flops;
  double transcendentals;
  double bytes_accessed;  // By all the ops, as if none were fused.
  // The arguments that the next two lists cover, and the results that the third does.
  int argument_count;
  int result_count;
  const double *argument_bytes;        // Read from each argument.
  const double *argument_utilization;  // How many times over each argument is read.
  const double *result_bytes;
  double optimal_seconds;  // The roofline's bound, at a nominal speed of arithmetic and memory.
} mr_cost;

#endif
