// Small helpers that every layer uses.
#ifndef MESHRUN_BASE_MACROS_H
#define MESHRUN_BASE_MACROS_H

#include <stddef.h>
#include <stdint.h>

#define MR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MR_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// The most dimensions that a tensor may have. Readers refuse more, so arrays of this size suffice.
#define MR_MAX_RANK 32

static inline int64_t mr_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t mr_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

// For `value` >= 0 and `divisor` > 0.
static inline int64_t mr_divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

static inline int64_t mr_round_up(int64_t value, int64_t multiple) {
  return mr_divide_up(value, multiple) * multiple;
}

// Rounds towards minus infinity. `divisor` > 0.
static inline int64_t mr_floor_divide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0);
}

// The least one that is not below `value`.
static inline int64_t mr_power_of_two_above(int64_t value) {
  int64_t power = 1;
  while (power < value) power *= 2;
  return power;
}

// The greatest one, whatever the signs.
static inline int64_t mr_common_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

#endif
