#include "support/random_numbers.h"

uint64_t mr_test_random(uint64_t *seed) {
  uint64_t word = *seed += 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31);
}

int64_t mr_test_random_between(uint64_t *seed, int64_t least, int64_t greatest) {
  return least + (int64_t)(mr_test_random(seed) % (uint64_t)(greatest - least + 1));
}
