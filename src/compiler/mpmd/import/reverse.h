// Running a transposed scan from its first microbatch to its last. Needs a guard.
//
// JAX's transposed scan goes from the last microbatch to the first, and sums the gradients in that
// order, which would forbid most schedules. Sums and writes to different rows may go in any order.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_REVERSE_H
#define MESHRUN_COMPILER_MPMD_IMPORT_REVERSE_H

#include "compiler/mpmd/import/fold.h"

// Whether the schedule or the rules run the backward pass in the order of the forward pass.
bool mr_wants_ascending_backward(const mr_flow_graph *graph);

// `loop_starts` has, for each scope, the first vertex of the transposed scan around it, or -1.
mr_status mr_reverse_scans(mr_folder *folder, const int *loop_starts);

#endif
