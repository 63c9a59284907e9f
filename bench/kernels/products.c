// Times meshrun's matrix products beside OpenBLAS's, in turn and on the same data.
//
//   bench_products [THREADS [FILTER]]
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/macros.h"
#include "kernels/products/gemm.h"

typedef struct product_case {
  const char *name;
  mr_element_type type;
  int m, n, k;
  const char *layout;  // For A and B: N where row-major, T where transposed.
  bool is_cold;        // Whether B comes from memory, as a large model's weights do.
} product_case;

static const product_case cases[] = {
    {"square", MR_F32, 16, 16, 16, "NN"},
    {"square", MR_F32, 64, 64, 64, "NN"},
    {"square", MR_F32, 256, 256, 256, "NN"},
    {"square", MR_F64, 16, 16, 16, "NN"},
    {"square", MR_F64, 64, 64, 64, "NN"},
    {"square", MR_F64, 256, 256, 256, "NN"},
    {"large", MR_F32, 2048, 2048, 2048, "NN"},
    {"large", MR_F64, 2048, 2048, 2048, "NN"},
    {"prefill", MR_F32, 256, 2304, 768, "NN", true},
    {"prefill", MR_F32, 256, 768, 768, "NN", true},
    {"prefill", MR_F32, 256, 3072, 768, "NN", true},
    {"prefill", MR_F32, 256, 768, 3072, "NN", true},
    {"attention", MR_F32, 256, 256, 64, "NT"},
    {"attention", MR_F32, 256, 64, 256, "NN"},
    {"train", MR_F32, 512, 1024, 256, "NN"},
    {"train", MR_F32, 512, 256, 1024, "NT"},
    {"train", MR_F32, 512, 4096, 256, "NT"},
    {"train", MR_F32, 256, 1024, 512, "TN"},
    {"train", MR_F32, 4096, 256, 512, "TN"},
    {"decode", MR_F32, 1, 768, 768, "NN", true},
    {"decode", MR_F32, 1, 3072, 768, "NN", true},
    {"decode", MR_F32, 1, 768, 3072, "NN", true},
    {"decode", MR_F32, 1, 50257, 768, "NT", true},
    {"batched", MR_F32, 2, 3072, 768, "NN", true},
    {"batched", MR_F32, 4, 3072, 768, "NN", true},
    {"batched", MR_F32, 8, 3072, 768, "NN", true},
    {"batched", MR_F32, 16, 3072, 768, "NN", true},
    {"batched", MR_F32, 48, 3072, 768, "NN", true},
    {"batched", MR_F32, 4, 3072, 768, "NT", true},
    {"batched", MR_F32, 16, 3072, 768, "NT", true},
    {"batched", MR_F32, 4, 256, 256, "NN"},
    {"batched", MR_F32, 8, 256, 256, "NN"},
    {"tall", MR_F32, 60000, 32, 64, "NN"},
    {"process", MR_F64, 600, 600, 600, "NT"},
    {"process", MR_F64, 600, 600, 600, "TN"},
};

enum { TURNS = 3, MEMORY_BYTES = 320 << 20, ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

#define BLAS_GEMM(name, real)                                                                  \
  void (*name)(int, int, int, int, int, int, real, const void *, int, const void *, int, real, \
               void *, int)

typedef struct bench {
  BLAS_GEMM(sgemm, float);
  BLAS_GEMM(dgemm, double);
  void (*sgemv)(int, int, int, int, float, const void *, int, const void *, int, float, void *,
                int);
  mr_context context;
  void *scratch;
  char *a, *b, *c;
  size_t b_position;
} bench;

static double now(void) {
  return 1e-9 * (double)mr_clock_now();
}

static void multiply(bench *bench, const product_case *row, bool uses_blas) {
  size_t b_bytes = (size_t)row->k * row->n * mr_element_type_size(row->type);
  bench->b_position += b_bytes;
  if (!row->is_cold || bench->b_position + b_bytes > MEMORY_BYTES) bench->b_position = 0;
  const char *b = bench->b + bench->b_position;
  int a_order = row->layout[0] == 'T' ? TRANSPOSE : NO_TRANSPOSE;
  int b_order = row->layout[1] == 'T' ? TRANSPOSE : NO_TRANSPOSE;
  int a_stride = a_order == TRANSPOSE ? row->m : row->k;
  int b_stride = b_order == TRANSPOSE ? row->k : row->n;
  if (!uses_blas) {
    mr_gemm gemm = {row->type,
                    row->m,
                    row->n,
                    row->k,
                    1,
                    0,
                    {bench->a, a_stride, 1},
                    {b, b_stride, 1},
                    {bench->c, row->n, 1}};
    if (a_order == TRANSPOSE) gemm.a = (mr_matrix){bench->a, 1, a_stride};
    if (b_order == TRANSPOSE) gemm.b = (mr_matrix){b, 1, b_stride};
    mr_gemm_parallel(&bench->context, &gemm, bench->scratch);
  } else if (row->type == MR_F64) {
    bench->dgemm(ROW_MAJOR, a_order, b_order, row->m, row->n, row->k, 1, bench->a, a_stride, b,
                 b_stride, 0, bench->c, row->n);
  } else if (row->m > 1) {
    bench->sgemm(ROW_MAJOR, a_order, b_order, row->m, row->n, row->k, 1, bench->a, a_stride, b,
                 b_stride, 0, bench->c, row->n);
  } else {
    bench->sgemv(ROW_MAJOR, b_order == TRANSPOSE ? NO_TRANSPOSE : TRANSPOSE,
                 b_order == TRANSPOSE ? row->n : row->k, b_stride, 1, b, b_stride, bench->a, 1, 0,
                 bench->c, 1);
  }
}

// The best rate, in GFLOP/s.
static double measure(bench *bench, const product_case *row, bool uses_blas) {
  double flops = 2.0 * row->m * row->n * row->k;
  int repeats = (int)(4e6 / flops) + 1;
  double best = 0;
  // The other library's workers go to sleep meanwhile.
  nanosleep(&(struct timespec){0, 3000000}, NULL);
  double end = now() + 0.015;
  for (int round = 0; round == 0 || now() < end; round++) {
    double start = now();
    for (int i = 0; i < repeats; i++) multiply(bench, row, uses_blas);
    double rate = 1e-9 * flops * repeats / (now() - start);
    if (rate > best) best = rate;
  }
  return best;
}

// Ends only once every thread has a task, so that the time includes reaching the workers.
static void meet(void *state, int64_t task, int thread) {
  (void)task;
  (void)thread;
  atomic_int *missing = state;
  atomic_fetch_sub(missing, 1);
  while (atomic_load(missing) > 0) continue;
}

static void measure_pool(const mr_context *context) {
  enum { ROUNDS = 20, LOOPS = 200 };
  int64_t best = INT64_MAX;
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = mr_clock_now();
    for (int i = 0; i < LOOPS; i++) {
      atomic_int missing = context->thread_count;
      mr_parallel_for(context->pool, context->thread_count, meet, &missing);
    }
    best = mr_min(best, mr_clock_now() - start);
  }
  printf("a parallel loop that every thread joins: %.0f ns\n", (double)best / LOOPS);
}

static bool open_blas(bench *bench, const char *threads) {
  setenv("OPENBLAS_NUM_THREADS", threads, 1);
  setenv("OPENBLAS_THREAD_TIMEOUT", "21", 1);  // Its workers spin for 2^21 cycles.
  void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (!library) return false;
  bench->sgemm = dlsym(library, "cblas_sgemm");
  bench->dgemm = dlsym(library, "cblas_dgemm");
  bench->sgemv = dlsym(library, "cblas_sgemv");
  const char *(*describe)(void) = dlsym(library, "openblas_get_config");
  printf("%s; threads: %s; GFLOP/s\n", describe(), threads);
  return true;
}

// Bytes that are ordinary numbers in either type.
static char *allocate_filled(size_t size) {
  char *memory = mr_allocate_buffer(NULL, size);
  return memory ? memset(memory, 0x3F, size) : NULL;
}

int main(int argument_count, char **arguments) {
  const char *threads = argument_count > 1 ? arguments[1] : "1";
  static bench bench;
  mr_thread_pool *pool = NULL;
  mr_status status = mr_thread_pool_create(NULL, (int)strtol(threads, NULL, 10), &pool);
  mr_context_initialize(&bench.context, NULL, pool);
  bench.scratch = allocate_filled(bench.context.thread_count * MR_GEMM_SCRATCH_BYTES);
  bench.a = allocate_filled(32 << 20);
  bench.b = allocate_filled(MEMORY_BYTES);
  bench.c = allocate_filled(32 << 20);
  if (status || !bench.scratch || !bench.a || !bench.b || !bench.c || !open_blas(&bench, threads)) {
    fprintf(stderr, "products needs a thread count, 400 MB of memory and libopenblas.so.0\n");
    return 2;
  }
  printf("%-10s %-4s %6s %6s %6s %-3s %8s %8s %6s\n", "case", "type", "m", "n", "k", "", "meshrun",
         "OpenBLAS", "ratio");
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const product_case *row = &cases[i];
    if (argument_count > 2 && !strstr(arguments[2], row->name)) continue;
    double ours = 0;
    double theirs = 0;
    for (int turn = 0; turn < TURNS; turn++) {
      ours = fmax(ours, measure(&bench, row, false));
      theirs = fmax(theirs, measure(&bench, row, true));
    }
    printf("%-10s %-4s %6d %6d %6d %-3s %8.1f %8.1f %6.2f\n", row->name,
           mr_element_type_name(row->type), row->m, row->n, row->k, row->layout, ours, theirs,
           ours / theirs);
  }
  if (bench.context.thread_count <= mr_default_thread_count()) measure_pool(&bench.context);
  mr_thread_pool_destroy(pool);
  return 0;
}
