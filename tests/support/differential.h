// Compares some way of running programs with the evaluator, on random programs.
#ifndef MESHRUN_TESTS_SUPPORT_DIFFERENTIAL_H
#define MESHRUN_TESTS_SUPPORT_DIFFERENTIAL_H

#include "support/random_program.h"

// Gives the dense results of a program, whose module it may change. It runs in a child process, so
// that a crash or a hang is a finding like any other.
typedef mr_status (*mr_program_runner)(mr_arena *arena, const mr_random_program *program,
                                       const mr_attribute **out_results);

// Tries MESHRUN_PROGRAMS programs, or `default_count`, with seeds counting up from MESHRUN_SEED, or
// 1. Prints the first few that fail, shrunk, with their seeds, and returns how many did.
int mr_count_disagreements(mr_arena *arena, mr_program_runner run, int default_count);

#endif
