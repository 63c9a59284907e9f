#include "base/clock.h"

#include <errno.h>
#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000000000 };

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

int64_t mr_clock_now(void) {
  return read_clock(CLOCK_MONOTONIC);
}

int64_t mr_clock_date(void) {
  return read_clock(CLOCK_REALTIME);
}

int64_t mr_clock_after(double seconds) {
  const double century = 3.2e9;
  double bounded = seconds > century ? century : seconds;
  return mr_clock_now() + (bounded > 0 ? (int64_t)(bounded * NANOSECONDS_PER_SECOND) : 0);
}

bool mr_clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
  struct timespec until = {deadline / NANOSECONDS_PER_SECOND, deadline % NANOSECONDS_PER_SECOND};
  return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}
