// Prints the most that this machine's threads can do: GFLOP/s in f32, and GB/s read from memory.
//
//   bench_limits THREADS
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "kernels/vector.h"
#include "memory.h"

enum { TRIALS = 20, CHAINS = 12, STEPS = 1 << 20, STREAMS = 4, LINE_BYTES = 64 };

// Each function returns a sum of all that it did, so that none of it can be left out.
typedef struct probes {
  int vector_bytes;
  float (*multiply)(float factor);
  float (*read)(const char *data, size_t size);
} probes;

#define DEFINE_PROBES(name, bytes, attributes, fused)                                        \
  typedef float name##_vector __attribute__((vector_size(bytes)));                           \
  attributes static float name##_multiply(float factor) {                                    \
    name##_vector factors = (name##_vector){0} + factor;                                     \
    name##_vector sums[CHAINS];                                                              \
    MR_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = factors + (float)i;                 \
    for (int step = 0; step < STEPS; step++) {                                               \
      MR_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = fused(factors, factors, sums[i]); \
    }                                                                                        \
    MR_UNROLL for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];                           \
    return sums[0][0];                                                                       \
  }                                                                                          \
  attributes static float name##_read(const char *data, size_t size) {                       \
    size_t length = size / STREAMS / LINE_BYTES * LINE_BYTES;                                \
    name##_vector sums[STREAMS] = {0};                                                       \
    for (size_t at = 0; at < length; at += (bytes)) {                                        \
      MR_UNROLL for (int i = 0; i < STREAMS; i++) {                                          \
        sums[i] += *(const name##_vector *)(data + i * length + at);                         \
      }                                                                                      \
    }                                                                                        \
    MR_UNROLL for (int i = 1; i < STREAMS; i++) sums[0] += sums[i];                          \
    return sums[0][0];                                                                       \
  }                                                                                          \
  static const probes name = {bytes, name##_multiply, name##_read};

#if defined(__x86_64__)
#include <immintrin.h>
DEFINE_PROBES(probes_avx512, 64, __attribute__((target("avx512f"))), _mm512_fmadd_ps)
DEFINE_PROBES(probes_avx2, 32, __attribute__((target("avx2,fma"))), _mm256_fmadd_ps)
#endif
#if defined(__aarch64__)
#include <arm_neon.h>
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (c) + (b))
#endif
DEFINE_PROBES(probes_baseline, 16, , MULTIPLY_ADD)

typedef struct trial {
  const probes *probes;
  const char *memory;
  size_t share_bytes;
} trial;

static void multiply(void *state, int64_t task, int thread) {
  (void)thread;
  const trial *trial = state;
  volatile float sum = trial->probes->multiply(0.5F + 1e-3F * (float)task);
  (void)sum;
}

static void read_share(void *state, int64_t task, int thread) {
  (void)thread;
  const trial *trial = state;
  volatile float sum =
      trial->probes->read(trial->memory + task * trial->share_bytes, trial->share_bytes);
  (void)sum;
}

static double least_nanoseconds(mr_thread_pool *pool, mr_task_function task, trial *trial) {
  double least = INFINITY;
  for (int i = 0; i < TRIALS; i++) {
    int64_t start = mr_clock_now();
    mr_parallel_for(pool, mr_thread_pool_size(pool), task, trial);
    least = fmin(least, (double)(mr_clock_now() - start));
  }
  return least;
}

int main(int argument_count, char **arguments) {
  mr_thread_pool *pool = NULL;
  const char *memory = map_filled(COLD_BYTES);
  if (argument_count != 2 || !memory ||
      mr_thread_pool_create(NULL, (int)strtol(arguments[1], NULL, 10), &pool)) {
    fprintf(stderr, "usage: bench_limits THREADS\n");
    return 2;
  }
  size_t threads = (size_t)mr_thread_pool_size(pool);
  // The extra lines keep the streams out of each other's sets in the caches.
  size_t share_bytes = (COLD_BYTES / threads / 4096 - 1) * 4096 + (size_t)STREAMS * 5 * LINE_BYTES;
  mr_isa isa = mr_detect_isa();
  trial trial = {MR_VECTOR_SELECT(isa, probes), memory, share_bytes};
  double flops = 2.0 * CHAINS * STEPS * trial.probes->vector_bytes / sizeof(float);
  printf("%.2f %.2f\n", (double)threads * flops / least_nanoseconds(pool, multiply, &trial),
         (double)(threads * share_bytes) / least_nanoseconds(pool, read_share, &trial));
  mr_thread_pool_destroy(pool);
  return 0;
}
