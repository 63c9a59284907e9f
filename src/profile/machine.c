#include "profile/machine.h"

#include <string.h>

#include "base/allocator.h"
#include "kernels/products/gemm.h"

enum {
  ORDER = 384,  // Three such matrices stay in a core's caches, and packing them takes little time.
  MATRIX_BYTES = ORDER * ORDER * (int)sizeof(float),
  PRODUCT_BYTES = 3 * MATRIX_BYTES + MR_GEMM_SCRATCH_BYTES,
  STREAMED_BYTES = 128 << 20,  // Well over the last cache of most machines.
  TRIAL_NANOSECONDS = 25000000,
};

typedef struct peak_rates {
  int thread_count;
  double flops;  // Both for each nanosecond.
  double bytes;
} peak_rates;

typedef struct trial {
  char *memory;
  size_t share;  // Of the memory, for each task.
  mr_isa isa;
} trial;

static void clear_share(void *state, int64_t task, int thread) {
  (void)thread;
  const trial *work = state;
  memset(work->memory + (size_t)task * work->share, 0, work->share);
}

static void multiply_share(void *state, int64_t task, int thread) {
  (void)thread;
  const trial *work = state;
  char *memory = work->memory + (size_t)task * work->share;
  mr_gemm gemm = {MR_F32, ORDER, ORDER, ORDER, .alpha = 1};
  mr_matrix *matrices[] = {&gemm.a, &gemm.b, &gemm.c};
  for (size_t i = 0; i < MR_COUNT_OF(matrices); i++, memory += MATRIX_BYTES) {
    *matrices[i] = (mr_matrix){memory, ORDER, 1};
  }
  mr_gemm_serial(work->isa, &gemm, memory);
}

static void copy_share(void *state, int64_t task, int thread) {
  (void)thread;
  const trial *work = state;
  char *memory = work->memory + (size_t)task * work->share;
  memcpy(memory, memory + work->share / 2, work->share / 2);
}

// The nanoseconds of the quickest round.
static double time_rounds(mr_thread_pool *pool, mr_task_function function, trial *work) {
  int64_t best = INT64_MAX;
  int64_t end = mr_clock_now() + TRIAL_NANOSECONDS;
  for (int64_t start = mr_clock_now(); start < end || best == INT64_MAX;) {
    mr_parallel_for(pool, mr_thread_pool_size(pool), function, work);
    int64_t now = mr_clock_now();
    best = mr_min(best, now - start);
    start = now;
  }
  return (double)mr_max(best, 1);
}

// Leaves the rates as they were without memory or threads.
static void measure(const mr_allocator *allocator, int thread_count, peak_rates *rates) {
  int64_t share = mr_max(STREAMED_BYTES / thread_count, PRODUCT_BYTES);
  trial work = {NULL, (size_t)mr_round_up(share, MR_BUFFER_ALIGNMENT), mr_detect_isa()};
  size_t size = work.share * (size_t)thread_count;
  work.memory = mr_allocate_buffer(allocator, size);
  mr_thread_pool *pool = NULL;
  mr_status_destroy(mr_thread_pool_create(allocator, thread_count, &pool));
  if (work.memory && pool) {
    mr_parallel_for(pool, thread_count, clear_share, &work);
    double flops = 2.0 * ORDER * ORDER * ORDER * thread_count;
    rates->flops = flops / time_rounds(pool, multiply_share, &work);
    rates->bytes = (double)size / time_rounds(pool, copy_share, &work);
    rates->thread_count = thread_count;
  }
  mr_thread_pool_destroy(pool);
  mr_deallocate(allocator, work.memory);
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
