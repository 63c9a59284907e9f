// The parts of the second phase. What they return lives in `scratch`.
#ifndef MESHRUN_COMPILER_MPMD_OPTIMIZE_STEPS_H
#define MESHRUN_COMPILER_MPMD_OPTIMIZE_STEPS_H

#include "compiler/mpmd/graph/order.h"

// The orders that the schedule rules ask for.
mr_status mr_match_schedule_rules(mr_arena *scratch, const mr_flow_graph *graph,
                                  mr_precedences *out_orders);

// For mr_flow_merge: the fragments that the merge rules join, led by the one of least rank, which
// gets the target's info.
mr_status mr_match_merge_rules(mr_arena *scratch, mr_flow_graph *graph, const int *ranks,
                               int **out_leaders);

// Repeats each forward fragment just before its backward one, so that its results need not be kept.
mr_status mr_rematerialize(mr_flow_graph *graph);

// Has backward fragments compute the residuals that are cheap, from fewer bytes that are kept.
void mr_shrink_residuals(mr_flow_graph *graph);

#endif
