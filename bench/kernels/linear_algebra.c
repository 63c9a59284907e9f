// Times meshrun's factorisations and solves beside OpenBLAS's, in turn and on equal problems.
//
//   linear_algebra [THREADS [ROUTINE]]
//
// OpenBLAS gets column-major data for free. It runs one matrix on its own threads, and a batch on
// meshrun's.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/element_type.h"
#include "kernels/linear_algebra/blocked.h"
#include "kernels/linear_algebra/lapack.h"
#include "kernels/linear_algebra/openblas.h"

#define MEASURED_NANOSECONDS 30000000

typedef struct matrix_case {
  mr_matrix_routine routine;
  mr_element_type element;
  int batch, m, n;
  mr_matrix_options options;
} matrix_case;

#define CHOLESKY(element, batch, n)           \
  {                                           \
    MR_ROUTINE_POTRF, element, batch, n, n, { \
      .triangle = 'L'                         \
    }                                         \
  }
#define LU(element, batch, n) \
  { MR_ROUTINE_GETRF, element, batch, n, n }
#define SOLVE(element, batch, m, n, side, transpose) \
  {                                                  \
    MR_ROUTINE_TRSM, element, batch, m, n, {         \
      side, 'L', transpose, 'N'                      \
    }                                                \
  }

static const matrix_case cases[] = {
    CHOLESKY(MR_F64, 1, 12),
    CHOLESKY(MR_F64, 1, 32),
    CHOLESKY(MR_F64, 1, 128),
    CHOLESKY(MR_F64, 1, 600),
    CHOLESKY(MR_F32, 1, 600),
    CHOLESKY(MR_F64, 1, 2000),
    CHOLESKY(MR_F32, 1000, 6),
    CHOLESKY(MR_F32, 1000, 16),
    CHOLESKY(MR_F32, 100, 64),
    LU(MR_F64, 1, 12),
    LU(MR_F64, 1, 32),
    LU(MR_F64, 1, 128),
    LU(MR_F64, 1, 600),
    LU(MR_F32, 1, 600),
    LU(MR_F64, 1, 2000),
    LU(MR_F32, 1000, 6),
    LU(MR_F32, 1000, 16),
    LU(MR_F32, 100, 64),
    SOLVE(MR_F64, 1, 12, 1, 'L', 'N'),
    SOLVE(MR_F64, 1, 32, 32, 'L', 'N'),
    SOLVE(MR_F64, 1, 600, 1, 'L', 'N'),
    SOLVE(MR_F64, 1, 600, 1, 'L', 'T'),
    SOLVE(MR_F64, 1, 600, 600, 'L', 'T'),
    SOLVE(MR_F64, 1, 600, 600, 'R', 'N'),
    SOLVE(MR_F32, 1, 600, 600, 'L', 'N'),
    SOLVE(MR_F32, 1000, 6, 1, 'L', 'N'),
    SOLVE(MR_F32, 1000, 16, 16, 'L', 'N'),
};

static void check(mr_status status) {
  if (!status) return;
  fprintf(stderr, "%s\n", mr_status_message(status));
  exit(1);
}

// Random entries, with `diagonal` added along the diagonal of each matrix.
static void *make_matrices(const matrix_case *each, int64_t rows, int64_t columns,
                           double diagonal) {
  int64_t count = each->batch * rows * columns;
  void *data = mr_allocate_buffer(NULL, (size_t)count * sizeof(double));
  if (!data) check(mr_status_out_of_memory());
  for (int64_t i = 0; i < count; i++) {
    double value = drand48() - 0.5 + (i / columns % rows == i % columns ? diagonal : 0);
    if (each->element == MR_F32) ((float *)data)[i] = (float)value;
    if (each->element == MR_F64) ((double *)data)[i] = value;
  }
  return data;
}

// The least time of a call in microseconds, with the input restored before each.
static double time_kernel(mr_context *context, mr_kernel kernel, const mr_kernel_call *call) {
  const mr_matrix_problem *problem = call->parameters;
  int result = problem->operand_count;
  int64_t least = INT64_MAX;
  int64_t end = mr_clock_now() + MEASURED_NANOSECONDS;
  for (int run = 0; run < 3 || mr_clock_now() < end; run++) {
    memcpy(call->buffers[result], call->buffers[result - 1],
           problem->batch * problem->steps[result]);
    int64_t start = mr_clock_now();
    check(kernel(context, call));
    least = mr_min(least, mr_clock_now() - start);
  }
  return (double)least / 1000;
}

static void run_case(mr_context *context, const matrix_case *each, const char *name,
                     void (*set_peer_threads)(int)) {
  mr_matrix_problem problem = {each->routine, each->element, each->batch,
                               each->options, each->m,       each->n};
  int64_t size = (int64_t)mr_element_type_size(each->element);
  int64_t order = mr_matrix_order(&problem);
  void *buffers[4] = {0};
  int count = 0;
  if (each->routine == MR_ROUTINE_TRSM) {
    problem.steps[count] = order * order * size;
    buffers[count++] = make_matrices(each, order, order, (double)order);
  }
  problem.operand_count = (int16_t)(count + 1);
  for (int i = 0; i < 2; i++) {
    problem.steps[count] = (int64_t)each->m * each->n * size;
    buffers[count++] =
        make_matrices(each, each->m, each->n, each->routine == MR_ROUTINE_POTRF ? each->n : 0);
  }
  if (each->routine == MR_ROUTINE_GETRF) {
    problem.steps[count] = order * 4;
    buffers[count++] = make_matrices(each, order, 1, 0);
  }
  if (each->routine != MR_ROUTINE_TRSM) {
    problem.steps[count] = 4;
    buffers[count++] = make_matrices(each, 1, 1, 0);
  }
  problem.result_count = (int16_t)(count - problem.operand_count);

  mr_kernel_call call = {&problem, buffers};
  double own = time_kernel(context, mr_blocked_matrix_kernel, &call);
  set_peer_threads(each->batch == 1 ? context->thread_count : 1);
  double peer = time_kernel(context, mr_lapack_kernel, &call);
  if (context->thread_count > 1) usleep(50000);  // Until OpenBLAS's threads stop spinning.
  printf("%s %c%c %4d x %4d x %4d  %10.2f us  OpenBLAS %10.2f us  ratio %5.2f\n", name,
         each->options.side ? each->options.side : ' ',
         each->options.side ? each->options.transpose : ' ', each->batch, each->m, each->n, own,
         peer, peer / own);
  for (int i = 0; i < count; i++) mr_deallocate(NULL, buffers[i]);
}

int main(int argument_count, char **arguments) {
  int thread_count = argument_count > 1 ? (int)strtol(arguments[1], NULL, 10) : 0;
  mr_thread_pool *pool = NULL;
  mr_context context;
  check(mr_thread_pool_create(NULL, thread_count, &pool));
  mr_context_initialize(&context, NULL, pool);
  void *unused = NULL;
  check(mr_openblas_find("dpotrf", &unused));
  void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
  if (!library) check(mr_status_create(MR_UNAVAILABLE, "libopenblas.so.0 is not the one in use"));
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    char name[MR_LAPACK_NAME_SIZE];
    mr_lapack_name(cases[i].routine, cases[i].element, name);
    if (argument_count > 2 && !strstr(name, arguments[2])) continue;
    run_case(&context, &cases[i], name, dlsym(library, "openblas_set_num_threads"));
  }
  mr_context_finalize(&context);
  mr_thread_pool_destroy(pool);
  return 0;
}
