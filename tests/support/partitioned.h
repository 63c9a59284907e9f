// Checks partitioned programs by themselves, on the evaluator. A failure fails the test.
#ifndef MESHRUN_TESTS_SUPPORT_PARTITIONED_H
#define MESHRUN_TESTS_SUPPORT_PARTITIONED_H

#include "compiler/mpmd/partitioned.h"

// The configuration is JSON in which ' may stand for every ". It lives as long as the arena.
mr_status mr_test_read_config(mr_arena *arena, const char *json, mr_pipeline_config **out_config);

mr_status mr_test_try_partition(mr_arena *arena, const char *program, const char *json,
                                mr_partitioned *out_partitioned);

// It also checks the invariants, and that each phase's text resumes to the same fragments.
mr_partitioned mr_test_partition(mr_arena *arena, const char *program, const char *json);

// A mesh's fragments in order, as in "a#0 a'#0:keep a#0:remat", with _ for an unnamed one.
const char *mr_test_fragments(mr_arena *arena, const mr_partitioned *partitioned, int mesh,
                              bool with_unnamed);

int mr_test_count_transfers(const mr_partitioned *partitioned);

// Runs the steps on random f32 inputs, and compares with `plain`, a program without marks.
void mr_test_expect_values(mr_arena *arena, const mr_partitioned *partitioned, const char *plain);

#endif
