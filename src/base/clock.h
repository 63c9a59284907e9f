// Time that never goes backward, and waiting by it.
#ifndef MESHRUN_BASE_CLOCK_H
#define MESHRUN_BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

// Nanoseconds since some moment in the past.
int64_t mr_clock_now(void);

// Nanoseconds since 1970, by a clock that can be set.
int64_t mr_clock_date(void);

// The time `seconds` from now. It saturates, so any number will do.
int64_t mr_clock_after(double seconds);

// pthread_cond_wait, which gives up and returns false at `deadline`.
bool mr_clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);

#endif
