// Random numbers for tests.
#ifndef MESHRUN_TESTS_SUPPORT_RANDOM_NUMBERS_H
#define MESHRUN_TESTS_SUPPORT_RANDOM_NUMBERS_H

#include <stdint.h>

// A seeded generator (SplitMix64): any word, and an integer from `least` to `greatest`.
uint64_t mr_test_random(uint64_t *seed);
int64_t mr_test_random_between(uint64_t *seed, int64_t least, int64_t greatest);

#endif
