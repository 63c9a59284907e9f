// Waiting for another thread. Waking a sleeper costs tens of microseconds, so a waiter first spins,
// then offers its core to other threads for long enough to bridge the serial steps of a program,
// and only then sleeps.
#ifndef MESHRUN_BASE_WAITER_H
#define MESHRUN_BASE_WAITER_H

#include <sched.h>

#include "base/clock.h"

enum { MR_WAITER_SPINS = 512, MR_WAITER_YIELD_NANOSECONDS = 200000 };

// Start one as zero, or with MR_WAITER_SPINS where the awaited thread may need this very core.
typedef struct mr_waiter {
  int spins;
  int64_t deadline;
  int64_t extra_nanoseconds;  // Of yielding.
} mr_waiter;

// Lets a moment pass. Returns false once it is time to sleep instead.
static inline bool mr_wait_briefly(mr_waiter *waiter) {
  if (waiter->spins < MR_WAITER_SPINS) {
    waiter->spins++;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    return true;
  }
  int64_t now = mr_clock_now();
  if (!waiter->deadline)
    waiter->deadline = now + MR_WAITER_YIELD_NANOSECONDS + waiter->extra_nanoseconds;
  if (now > waiter->deadline) return false;
  sched_yield();
  return true;
}

#endif
