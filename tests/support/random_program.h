// Seeded random programs that stress what a fusing compiler gets wrong.
//
// Their floats only ever hold integers that the type represents exactly, so every order of
// summation, fused multiply-add and wider intermediate gives the same results, bit for bit but for
// the sign of zero.
#ifndef MESHRUN_TESTS_SUPPORT_RANDOM_PROGRAM_H
#define MESHRUN_TESTS_SUPPORT_RANDOM_PROGRAM_H

#include "ir/module.h"

typedef struct mr_random_program {
  mr_module *module;
  MR_LIST(const mr_attribute *) arguments;  // Dense inputs for `main`.
  int *result_aliases;                      // For each result, an argument to donate, or -1.
} mr_random_program;

mr_random_program mr_generate_program(mr_arena *arena, uint64_t seed);

#endif
