// Times meshrun's matrix products beside OpenBLAS's, in turn and on the same data. For each product
// it prints a line with the best GFLOP/s of either. bench/gemm.py chooses the arguments.
//
//   bench_products LIBOPENBLAS THREADS PRODUCT...
//
// A product is written f32,M,N,K,NT,cold. N and T say whether A and B are row-major or transposed.
// A cold B comes from memory, as a large model's weights do, and a warm one is the same each time.
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "kernels/products/gemm.h"
#include "memory.h"

typedef struct product_case {
  mr_element_type type;
  int m, n, k;
  bool transposes_a;
  bool transposes_b;
  bool is_cold;
} product_case;

enum { TURNS = 8, WARMING_TURNS = 5, WARM_BYTES = 64 << 20 };
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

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

static const char *next_b(bench *bench, const product_case *row) {
  if (!row->is_cold) return bench->b;
  size_t bytes = (size_t)row->k * row->n * mr_element_type_size(row->type);
  bench->b_position += bytes;
  if (bench->b_position + bytes > COLD_BYTES) bench->b_position = 0;
  return bench->b + bench->b_position;
}

static void multiply_with_meshrun(bench *bench, const product_case *row) {
  const char *b = next_b(bench, row);
  mr_gemm gemm = {.type = row->type,
                  .m = row->m,
                  .n = row->n,
                  .k = row->k,
                  .alpha = 1,
                  .a = {bench->a, row->transposes_a ? 1 : row->k, row->transposes_a ? row->m : 1},
                  .b = {b, row->transposes_b ? 1 : row->n, row->transposes_b ? row->k : 1},
                  .c = {bench->c, row->n, 1}};
  mr_gemm_parallel(&bench->context, &gemm, bench->scratch);
}

static void multiply_with_blas(bench *bench, const product_case *row) {
  const char *b = next_b(bench, row);
  int a_order = row->transposes_a ? TRANSPOSE : NO_TRANSPOSE;
  int b_order = row->transposes_b ? TRANSPOSE : NO_TRANSPOSE;
  int a_stride = row->transposes_a ? row->m : row->k;
  int b_stride = row->transposes_b ? row->k : row->n;
  if (row->type == MR_F64) {
    bench->dgemm(ROW_MAJOR, a_order, b_order, row->m, row->n, row->k, 1, bench->a, a_stride, b,
                 b_stride, 0, bench->c, row->n);
  } else if (row->m > 1) {
    bench->sgemm(ROW_MAJOR, a_order, b_order, row->m, row->n, row->k, 1, bench->a, a_stride, b,
                 b_stride, 0, bench->c, row->n);
  } else {
    bench->sgemv(ROW_MAJOR, row->transposes_b ? NO_TRANSPOSE : TRANSPOSE,
                 row->transposes_b ? row->n : row->k, b_stride, 1, b, b_stride, bench->a, 1, 0,
                 bench->c, 1);
  }
}

// The best rate, in GFLOP/s.
static double measure(bench *bench, const product_case *row,
                      void (*multiply)(struct bench *, const product_case *)) {
  double flops = 2.0 * row->m * row->n * row->k;
  int repeats = (int)(4e6 / flops) + 1;
  double best = 0;
  // The other library's workers go to sleep meanwhile.
  nanosleep(&(struct timespec){0, 3000000}, NULL);
  double end = now() + 0.015;
  for (int round = 0; round == 0 || now() < end; round++) {
    double start = now();
    for (int i = 0; i < repeats; i++) multiply(bench, row);
    best = fmax(best, 1e-9 * flops * repeats / (now() - start));
  }
  return best;
}

// SciPy's build gives each name a prefix.
static void *find_function(void *library, const char *name) {
  char prefixed[64];
  snprintf(prefixed, sizeof(prefixed), "scipy_%s", name);
  void *function = dlsym(library, prefixed);
  return function ? function : dlsym(library, name);
}

static bool open_blas(bench *bench, const char *path, const char *threads) {
  setenv("OPENBLAS_NUM_THREADS", threads, 1);
  setenv("OPENBLAS_THREAD_TIMEOUT", "21", 1);  // Its workers spin for 2^21 cycles.
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return false;
  bench->sgemm = find_function(library, "cblas_sgemm");
  bench->dgemm = find_function(library, "cblas_dgemm");
  bench->sgemv = find_function(library, "cblas_sgemv");
  const char *(*describe)(void) = find_function(library, "openblas_get_config");
  if (describe) puts(describe());
  return describe && bench->sgemm && bench->dgemm && bench->sgemv;
}

static bool parse_case(char *text, product_case *out_row) {
  char *end = strchr(text, ',');
  int sizes[3];
  for (int i = 0; i < 3; i++) {
    if (!end || *end != ',') return false;
    sizes[i] = (int)strtol(end + 1, &end, 10);
    if (sizes[i] < 1) return false;
  }
  if (strlen(end) != strlen(",NN,cold")) return false;
  *out_row = (product_case){.type = strncmp(text, "f64", 3) == 0 ? MR_F64 : MR_F32,
                            .m = sizes[0],
                            .n = sizes[1],
                            .k = sizes[2],
                            .transposes_a = end[1] == 'T',
                            .transposes_b = end[2] == 'T',
                            .is_cold = strcmp(end + 4, "cold") == 0};
  int64_t size = (int64_t)mr_element_type_size(out_row->type);
  return (int64_t)sizes[0] * sizes[1] <= WARM_BYTES / size &&
         (int64_t)sizes[0] * sizes[2] <= WARM_BYTES / size &&
         (int64_t)sizes[1] * sizes[2] <= COLD_BYTES / size;
}

static int compare(bench *bench, int count, char **texts) {
  // Starts both sides' threads, and gives the system time to spread them over the cores.
  product_case first = {MR_F32, 1024, 1024, 1024};
  for (int turn = 0; turn < WARMING_TURNS; turn++) {
    measure(bench, &first, multiply_with_meshrun);
    measure(bench, &first, multiply_with_blas);
  }
  for (int i = 0; i < count; i++) {
    product_case row;
    if (!parse_case(texts[i], &row)) {
      fprintf(stderr, "'%s' is too large, or not like f32,256,768,768,NN,cold\n", texts[i]);
      return 2;
    }
    double ours = 0;
    double theirs = 0;
    for (int turn = 0; turn < TURNS; turn++) {
      ours = fmax(ours, measure(bench, &row, multiply_with_meshrun));
      theirs = fmax(theirs, measure(bench, &row, multiply_with_blas));
    }
    printf("%s %.2f %.2f\n", texts[i], ours, theirs);
  }
  return 0;
}

int main(int argument_count, char **arguments) {
  static bench bench;
  mr_thread_pool *pool = NULL;
  if (argument_count < 3 || !open_blas(&bench, arguments[1], arguments[2]) ||
      mr_thread_pool_create(NULL, (int)strtol(arguments[2], NULL, 10), &pool)) {
    fprintf(stderr, "usage: bench_products LIBOPENBLAS THREADS PRODUCT...\n");
    return 2;
  }
  mr_context_initialize(&bench.context, NULL, pool);
  bench.scratch = map_filled((bench.context.thread_count + 1) * 2 * MR_GEMM_SCRATCH_BYTES);
  bench.a = map_filled(WARM_BYTES);
  bench.b = map_filled(COLD_BYTES);
  bench.c = map_filled(WARM_BYTES);
  bool has_memory = bench.scratch && bench.a && bench.b && bench.c;
  if (!has_memory) fprintf(stderr, "bench_products needs 500 MB of memory\n");
  int status = has_memory ? compare(&bench, argument_count - 3, arguments + 3) : 1;
  mr_thread_pool_destroy(pool);
  return status;
}
