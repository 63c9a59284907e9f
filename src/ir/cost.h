// What a function costs, counted as XLA's cost analysis counts: a multiply-add is two operations,
// a loop's body counts once, and of several branches the dearest counts. Unknown sizes count as 1.
#ifndef MESHRUN_IR_COST_H
#define MESHRUN_IR_COST_H

#include "ir/module.h"
#include "meshrun/cost.h"

// A machine's peak rates. One that is zero sets no bound.
typedef struct mr_machine_rates {
  double flops_per_second;
  double transcendentals_per_second;
  double bytes_per_second;
} mr_machine_rates;

// For a function of a verified module. The lists live in `arena`. Needs a guard.
mr_cost mr_function_cost(mr_arena *arena, const mr_module *module, const mr_function *function,
                         mr_machine_rates rates);

// For one op that has no regions on whole tensors. A transcendental function counts as one flop,
// and a kernel call has what its attribute "flops" says.
double mr_op_flops(const mr_op *op);

// Slices read only what they give, and updates happen in place.
double mr_operand_bytes(const mr_op *op, int index);
double mr_written_bytes(const mr_value *value);

#endif
