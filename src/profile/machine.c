#include "profile/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"
#include "kernels/products/gemm.h"
#include "runtime/queue.h"

enum {
  ORDER = 384,  // Three such matrices stay in a core's caches, and packing them takes little time.
  MATRIX_BYTES = ORDER * ORDER * (int)sizeof(float),
  PRODUCT_BYTES = 3 * MATRIX_BYTES + MR_GEMM_SCRATCH_BYTES,
  STREAMED_BYTES = 128 << 20,  // Well over the last cache of most machines.
  MOST_ROUNDS = 256,
};

#define TRIAL_SECONDS 0.025

typedef struct peak_rates {
  int thread_count;
  double flops;  // Both for each nanosecond.
  double bytes;
} peak_rates;

// One thread's part in a trial. Each keeps to a CPU of its own, since the system can take longer
// than a trial to spread new threads.
typedef struct runner {
  void (*round)(const struct runner *self);
  char *memory;
  size_t size;
  int cpu;
  int64_t deadline;
  pthread_t thread;
  bool has_started;
  int64_t median;  // Of the rounds' nanoseconds.
} runner;

static void clear(const runner *self) {
  memset(self->memory, 0, self->size);
}

static void multiply(const runner *self) {
  char *memory = self->memory;
  mr_gemm gemm = {MR_F32, ORDER, ORDER, ORDER, .alpha = 1};
  mr_matrix *matrices[] = {&gemm.a, &gemm.b, &gemm.c};
  for (size_t i = 0; i < MR_COUNT_OF(matrices); i++, memory += MATRIX_BYTES) {
    *matrices[i] = (mr_matrix){memory, ORDER, 1};
  }
  mr_gemm_serial(mr_detect_isa(), &gemm, memory);
}

static void copy(const runner *self) {
  memcpy(self->memory, self->memory + self->size / 2, self->size / 2);
}

static int compare_times(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left;
  int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void *run_rounds(void *state) {
  runner *self = state;
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(self->cpu, &own);
  sched_setaffinity(0, sizeof own, &own);
  int64_t times[MOST_ROUNDS];
  size_t count = 0;
  for (int64_t now = mr_clock_now(); !count || (now < self->deadline && count < MOST_ROUNDS);) {
    int64_t start = now;
    self->round(self);
    now = mr_clock_now();
    times[count++] = now - start;
  }
  qsort(times, count, sizeof *times, compare_times);
  self->median = mr_max(times[count / 2], 1);
  return NULL;
}

// The rounds that the runners do together in a nanosecond.
static double run_trial(runner *runners, int count, void (*round)(const runner *), double seconds) {
  int64_t deadline = mr_clock_after(seconds);
  for (runner *one = runners; one < runners + count; one++) {
    one->round = round;
    one->deadline = deadline;
    mr_status status = mr_start_thread(&one->thread, run_rounds, one);
    one->has_started = !status;
    mr_status_destroy(status);
  }
  double rate = 0;
  for (const runner *one = runners; one < runners + count; one++) {
    if (!one->has_started) continue;
    pthread_join(one->thread, NULL);
    rate += 1 / (double)one->median;
  }
  return rate;
}

// They start from the caller's CPU, so that the ranks of one machine do not all take the same.
static void deal_out_cpus(const cpu_set_t *allowed, runner *runners, int count) {
  int cpu = (int)mr_max(sched_getcpu(), 0);
  for (int i = 0; i < count; cpu = (cpu + 1) % CPU_SETSIZE) {
    if (CPU_ISSET(cpu, allowed)) runners[i++].cpu = cpu;
  }
}

// Leaves the rates as they were if it cannot measure.
static void measure(const mr_allocator *allocator, int thread_count, peak_rates *rates) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  int count = (int)mr_min(thread_count, CPU_COUNT(&allowed));
  size_t size =
      (size_t)mr_round_up(mr_max(STREAMED_BYTES / count, PRODUCT_BYTES), MR_BUFFER_ALIGNMENT);
  char *memory = mr_allocate_buffer(allocator, size * (size_t)count);
  runner *runners = mr_allocate(allocator, (size_t)count * sizeof *runners);
  if (memory && runners) {
    for (int i = 0; i < count; i++)
      runners[i] = (runner){.memory = memory + i * size, .size = size};
    deal_out_cpus(&allowed, runners, count);
    run_trial(runners, count, clear, 0);
    rates->flops = 2.0 * ORDER * ORDER * ORDER * run_trial(runners, count, multiply, TRIAL_SECONDS);
    rates->bytes = (double)size * run_trial(runners, count, copy, TRIAL_SECONDS);
    rates->thread_count = thread_count;
  }
  mr_deallocate(allocator, runners);
  mr_deallocate(allocator, memory);
}

void mr_profile_add_peak_rates(mr_profile *profile, int thread_count) {
  static const char cpu_prefix[] = MR_DEVICE_PLANE_PREFIX "cpu:";
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static peak_rates last;
  pthread_mutex_lock(&mutex);
  if (last.thread_count != thread_count) {
    measure(mr_arena_allocator(profile->arena), thread_count, &last);
  }
  peak_rates rates = last;
  pthread_mutex_unlock(&mutex);
  if (rates.thread_count != thread_count) return;

  const mr_option details[] = {
      {"peak_teraflops_per_second", MR_OPTION_REAL, .real = rates.flops / 1000},
      {"peak_hbm_bw_gigabytes_per_second", MR_OPTION_REAL, .real = rates.bytes},
      {"threads", MR_OPTION_INTEGER, .integer = thread_count}};
  for (int i = 0; i < profile->planes.count; i++) {
    mr_plane *plane = &profile->planes.items[i];
    if (strncmp(plane->name, cpu_prefix, sizeof cpu_prefix - 1) != 0) continue;
    for (size_t j = 0; j < MR_COUNT_OF(details); j++) {
      MR_PUSH(profile->arena, &plane->details, details[j]);
    }
  }
}
