#include "kernels/linear_algebra/lapack.h"

#include <math.h>
#include <string.h>

#include "base/allocator.h"
#include "base/element_type.h"
#include "base/macros.h"
#include "kernels/linear_algebra/openblas.h"

// One problem of a batch, with all that Fortran takes by address.
typedef struct invocation {
  void *function;
  mr_element_type element;
  bool is_complex;
  mr_matrix_options options;
  int32_t m, n, k, low, high;
  int32_t stride;  // Between columns of m rows. LAPACK wants at least 1.
  void *operands[MR_MATRIX_MAX_BUFFERS];
  void *results[MR_MATRIX_MAX_BUFFERS];
  void *work;
  void *real_work;
  void *integer_work;
  int32_t work_count;  // -1 asks for the best count, which comes back in `work`.
  int32_t real_count;
  int32_t integer_count;
  int32_t info;
} invocation;

// Calling
// ------------------------------------------------------------------------------------------

#define MOST_ARGUMENTS 18
#define SIX_POINTERS void *, void *, void *, void *, void *, void *
#define SIX_ITEMS(list, at) \
  list[at], list[(at) + 1], list[(at) + 2], list[(at) + 3], list[(at) + 4], list[(at) + 5]

// Marks an argument that the routine lacks in this precision.
static const char absent;
#define IF_COMPLEX(argument) (call->is_complex ? (const void *)(argument) : &absent)
#define IF_REAL(argument) (call->is_complex ? &absent : (const void *)(argument))

// Every argument is an address. After them Fortran takes the length of each string, always 1 here,
// and the routine ignores what it does not expect.
static void invoke(const invocation *call, const void *const *arguments, size_t count) {
  void *words[MOST_ARGUMENTS];
  size_t used = 0;
  for (size_t i = 0; i < count; i++) {
    if (arguments[i] != &absent) words[used++] = (void *)arguments[i];
  }
  while (used < MOST_ARGUMENTS) words[used++] = (void *)1;
  void (*function)(SIX_POINTERS, SIX_POINTERS, SIX_POINTERS) = call->function;
  function(SIX_ITEMS(words, 0), SIX_ITEMS(words, 6), SIX_ITEMS(words, 12));
}

#define INVOKE(...) \
  invoke(call, (const void *[]){__VA_ARGS__}, MR_COUNT_OF(((const void *[]){__VA_ARGS__})))
#define WORK call->work, &call->work_count

// The routines
// -------------------------------------------------------------------------------------

static int32_t order_stride(const invocation *call) {
  return (int32_t)mr_max(call->options.side == 'L' ? call->m : call->n, 1);
}

static void run_potrf(invocation *call) {
  INVOKE(&call->options.triangle, &call->n, call->results[0], &call->stride, &call->info);
}

static void run_getrf(invocation *call) {
  INVOKE(&call->m, &call->n, call->results[0], &call->stride, call->results[1], &call->info);
}

static void run_trsm(invocation *call) {
  static const float single_one[] = {1, 0};
  static const double double_one[] = {1, 0};
  const void *one = mr_real_type(call->element) == MR_F32 ? (const void *)single_one : double_one;
  const mr_matrix_options *options = &call->options;
  int32_t stride = order_stride(call);
  INVOKE(&options->side, &options->triangle, &options->transpose, &options->diagonal, &call->m,
         &call->n, one, call->operands[0], &stride, call->results[0], &call->stride);
}

static void run_geqrf(invocation *call) {
  INVOKE(&call->m, &call->n, call->results[0], &call->stride, call->results[1], WORK, &call->info);
}

static void run_geqp3(invocation *call) {
  INVOKE(&call->m, &call->n, call->results[0], &call->stride, call->results[1], call->results[2],
         WORK, IF_COMPLEX(call->real_work), &call->info);
}

static void run_orgqr(invocation *call) {
  INVOKE(&call->m, &call->n, &call->k, call->results[0], &call->stride, call->operands[1], WORK,
         &call->info);
}

static void run_ormqr(invocation *call) {
  int32_t stride = order_stride(call);
  INVOKE(&call->options.side, &call->options.transpose, &call->m, &call->n, &call->k,
         call->operands[0], &stride, call->operands[1], call->results[0], &call->stride, WORK,
         &call->info);
}

static void run_syevd(invocation *call) {
  INVOKE(&call->options.vectors, &call->options.triangle, &call->n, call->results[0], &call->stride,
         call->results[1], WORK, IF_COMPLEX(call->real_work), IF_COMPLEX(&call->real_count),
         call->integer_work, &call->integer_count, &call->info);
}

// For real input, LAPACK keeps a conjugate pair of vectors as its real and imaginary parts in two
// columns. This widens them in place, from the last entry, so that none is lost before it is read.
static void unpack_eigenvectors(const invocation *call, void *vectors) {
  mr_element_type real = call->element;
  int64_t n = call->n;
  for (int64_t i = n * n - 1; i >= 0; i--) {
    mr_store_bits(real, vectors, 2 * i, mr_load_bits(real, vectors, i));
    mr_store_bits(real, vectors, 2 * i + 1, 0);
  }
  uint64_t sign = (uint64_t)1 << (mr_traits(real)->bits - 1);
  for (int64_t column = 0; column + 1 < n; column++) {
    if (mr_load_real(real, call->results[1], column) == 0) continue;
    for (int64_t row = 0; row < n; row++) {
      int64_t first = 2 * (column * n + row);
      int64_t second = first + 2 * n;
      uint64_t imaginary = mr_load_bits(real, vectors, second);
      mr_store_bits(real, vectors, second, mr_load_bits(real, vectors, first));
      mr_store_bits(real, vectors, first + 1, imaginary);
      mr_store_bits(real, vectors, second + 1, imaginary ^ sign);
    }
    column++;
  }
}

static void run_geev(invocation *call) {
  void *const *vectors = &call->results[call->is_complex ? 1 : 2];
  INVOKE(&call->options.left_vectors, &call->options.vectors, &call->n, call->operands[0],
         &call->stride, call->results[0], IF_REAL(call->results[1]), vectors[0], &call->stride,
         vectors[1], &call->stride, WORK, IF_COMPLEX(call->real_work), &call->info);
  if (call->is_complex || call->work_count < 0 || call->info != 0) return;
  if (call->options.left_vectors == 'V') unpack_eigenvectors(call, vectors[0]);
  if (call->options.vectors == 'V') unpack_eigenvectors(call, vectors[1]);
}

static void run_gees(invocation *call) {
  int32_t selected_count = 0;  // Nothing is selected, and the result already says so.
  INVOKE(&call->options.vectors, &call->options.sort, NULL, &call->n, call->results[0],
         &call->stride, &selected_count, call->results[2], IF_REAL(call->results[3]),
         call->results[1], &call->stride, WORK, IF_COMPLEX(call->real_work), call->integer_work,
         &call->info);
}

static int32_t right_vectors_stride(const invocation *call) {
  return (int32_t)mr_max(call->options.vectors == 'A' ? call->n : mr_min(call->m, call->n), 1);
}

static void run_gesdd(invocation *call) {
  int32_t right_stride = right_vectors_stride(call);
  INVOKE(&call->options.vectors, &call->m, &call->n, call->results[0], &call->stride,
         call->results[1], call->results[2], &call->stride, call->results[3], &right_stride, WORK,
         IF_COMPLEX(call->real_work), call->integer_work, &call->info);
}

static void run_gesvd(invocation *call) {
  int32_t right_stride = right_vectors_stride(call);
  INVOKE(&call->options.vectors, &call->options.vectors, &call->m, &call->n, call->results[0],
         &call->stride, call->results[1], call->results[2], &call->stride, call->results[3],
         &right_stride, WORK, IF_COMPLEX(call->real_work), &call->info);
}

static void run_sytrd(invocation *call) {
  INVOKE(&call->options.triangle, &call->n, call->results[0], &call->stride, call->results[1],
         call->results[2], call->results[3], WORK, &call->info);
}

static void run_gehrd(invocation *call) {
  INVOKE(&call->n, &call->low, &call->high, call->results[0], &call->stride, call->results[1], WORK,
         &call->info);
}

static void run_gtsv(invocation *call) {
  // With no right-hand side, the real routines still write to the first.
  if (call->m == 0 || call->n == 0) return;
  void *below_diagonal = (char *)call->results[0] + mr_element_type_size(call->element);
  INVOKE(&call->m, &call->n, below_diagonal, call->results[1], call->results[2], call->results[3],
         &call->stride, &call->info);
}

enum {
  HAS_WORK = 1 << 0,
  HAS_INFO = 1 << 1,      // As the last result.
  WRITES_INPUT = 1 << 2,  // To the first operand, though no result overwrites that.
  // Iterates, and on an infinity or a NaN may print a complaint or never end.
  NEEDS_FINITE_INPUT = 1 << 3,
};

typedef struct routine_traits {
  const char *real_name;
  const char *complex_name;
  void (*run)(invocation *call);
  int overwritten_count;  // The leading results that start as operands.
  int flags;
} routine_traits;

#define ITERATES (HAS_WORK | HAS_INFO | NEEDS_FINITE_INPUT)

static const routine_traits routines[MR_ROUTINE_COUNT] = {
    [MR_ROUTINE_POTRF] = {"potrf", "potrf", run_potrf, 1, HAS_INFO},
    [MR_ROUTINE_GETRF] = {"getrf", "getrf", run_getrf, 1, HAS_INFO},
    [MR_ROUTINE_TRSM] = {"trsm", "trsm", run_trsm, 1, 0},
    [MR_ROUTINE_GEQRF] = {"geqrf", "geqrf", run_geqrf, 1, HAS_WORK},
    [MR_ROUTINE_GEQP3] = {"geqp3", "geqp3", run_geqp3, 2, HAS_WORK},
    [MR_ROUTINE_ORGQR] = {"orgqr", "ungqr", run_orgqr, 1, HAS_WORK},
    [MR_ROUTINE_ORMQR] = {"ormqr", "unmqr", run_ormqr, 1, HAS_WORK | WRITES_INPUT},
    [MR_ROUTINE_SYEVD] = {"syevd", "heevd", run_syevd, 1, ITERATES},
    [MR_ROUTINE_GEEV] = {"geev", "geev", run_geev, 0, ITERATES | WRITES_INPUT},
    [MR_ROUTINE_GEES] = {"gees", "gees", run_gees, 1, ITERATES},
    [MR_ROUTINE_GESDD] = {"gesdd", "gesdd", run_gesdd, 1, ITERATES},
    [MR_ROUTINE_GESVD] = {"gesvd", "gesvd", run_gesvd, 1, ITERATES},
    [MR_ROUTINE_SYTRD] = {"sytrd", "hetrd", run_sytrd, 1, HAS_WORK | HAS_INFO},
    [MR_ROUTINE_GEHRD] = {"gehrd", "gehrd", run_gehrd, 1, HAS_WORK | HAS_INFO},
    [MR_ROUTINE_GTSV] = {"gtsv", "gtsv", run_gtsv, 4, HAS_INFO},
};

bool mr_lapack_name(mr_matrix_routine routine, mr_element_type element,
                    char out_name[MR_LAPACK_NAME_SIZE]) {
  const routine_traits *traits = &routines[routine];
  if (!traits->run) return false;
  bool is_complex = mr_is_complex(element);
  const char *name = is_complex ? traits->complex_name : traits->real_name;
  out_name[0] = (is_complex ? "cz" : "sd")[mr_real_type(element) == MR_F64];
  memcpy(out_name + 1, name, strlen(name) + 1);
  return true;
}

// Workspace
// ----------------------------------------------------------------------------------------

typedef struct batch_plan {
  const mr_kernel_call *call;
  const routine_traits *traits;
  invocation model;
  // Offsets into a thread's workspace, which starts with `work`.
  int64_t real_offset;
  int64_t integer_offset;
  int64_t copy_offset;
  int64_t workspace_size;
} batch_plan;

// The counts that LAPACK's manual gives for the workspaces that cannot be asked for.
static int64_t count_real_work(const mr_matrix_problem *problem) {
  int64_t least = mr_min(problem->m, problem->n);
  int64_t most = mr_max(problem->m, problem->n);
  bool has_vectors = problem->options.vectors != 'N';
  if (!mr_is_complex(problem->element)) return 1;
  if (problem->routine == MR_ROUTINE_SYEVD && has_vectors) return 1 + least * (5 + 2 * least);
  if (problem->routine == MR_ROUTINE_GESDD && has_vectors) {
    return 1 + least * mr_max(5 * least + 7, 2 * most + 2 * least + 1);
  }
  return 1 + mr_max(7 * least, 2 * (int64_t)problem->n);
}

static double ask_for_work_count(const batch_plan *plan) {
  if (!(plan->traits->flags & HAS_WORK)) return 1;
  union {
    float in_single[4];
    double in_double[2];
  } answers[3] = {0};
  invocation query = plan->model;
  query.work = &answers[0];
  query.real_work = &answers[1];
  query.integer_work = &answers[2];
  query.work_count = -1;
  plan->traits->run(&query);
  // In single precision a large count may have been rounded down.
  bool is_single = mr_real_type(query.element) == MR_F32;
  double count = is_single ? floor(answers->in_single[0] * (1 + 0x1p-22)) : answers->in_double[0];
  if (count < 0) return INFINITY;  // It overflowed.
  // Some routines ask for less than they then insist on, when a matrix is empty.
  return fmax(count, fmax(query.m, query.n) + 1);
}

static mr_status plan_workspace(batch_plan *plan, const mr_matrix_problem *problem) {
  double work_count = ask_for_work_count(plan);
  int64_t real_count = count_real_work(problem);
  int64_t integer_count = 3 + 8 * mr_min(problem->m, problem->n);
  if (work_count > INT32_MAX || real_count > INT32_MAX || integer_count > INT32_MAX) {
    return mr_status_create(MR_OUT_OF_RANGE, "a %d x %d matrix is too large for LAPACK's %s",
                            problem->m, problem->n, plan->traits->real_name);
  }
  plan->model.work_count = (int32_t)work_count;
  plan->model.real_count = (int32_t)real_count;
  plan->model.integer_count = (int32_t)integer_count;

  int64_t element_size = (int64_t)mr_element_type_size(problem->element);
  int64_t copy_size = plan->traits->flags & WRITES_INPUT ? problem->steps[0] : 0;
  int64_t line = MR_BUFFER_ALIGNMENT;
  plan->real_offset = mr_round_up(plan->model.work_count * element_size, line);
  plan->integer_offset = plan->real_offset + mr_round_up(real_count * element_size / 2, line);
  plan->copy_offset = plan->integer_offset + mr_round_up(integer_count * 4, line);
  plan->workspace_size = plan->copy_offset + copy_size;
  return MR_OK;
}

// Running
// ------------------------------------------------------------------------------------------

// Looks at the whole matrix, or at the one triangle that the routine reads.
static bool is_finite_matrix(const invocation *call, const void *matrix) {
  bool is_single = mr_real_type(call->element) == MR_F32;
  int64_t parts = call->is_complex ? 2 : 1;
  for (int64_t column = 0; column < call->n; column++) {
    int64_t first = call->options.triangle == 'L' ? column : 0;
    int64_t last = call->options.triangle == 'U' ? column + 1 : call->m;
    for (int64_t i = (column * call->m + first) * parts; i < (column * call->m + last) * parts;
         i++) {
      if (!isfinite(is_single ? ((const float *)matrix)[i] : ((const double *)matrix)[i])) {
        return false;
      }
    }
  }
  return true;
}

static bool can_run(const batch_plan *plan, const invocation *call) {
  if (!(plan->traits->flags & NEEDS_FINITE_INPUT)) return true;
  // A Hermitian matrix of one entry is its own eigenvalue, whatever that is.
  if (plan->traits->run == run_syevd && call->n == 1) return true;
  const void *matrix = plan->traits->overwritten_count ? call->results[0] : call->operands[0];
  return is_finite_matrix(call, matrix);
}

static void run_problem(const void *state, int64_t item, void *workspace) {
  const batch_plan *plan = state;
  const mr_matrix_problem *problem = plan->call->parameters;
  invocation call = plan->model;
  call.work = workspace;
  call.real_work = (char *)workspace + plan->real_offset;
  call.integer_work = (char *)workspace + plan->integer_offset;
  for (int i = 0; i < problem->operand_count; i++) {
    call.operands[i] = mr_matrix_buffer(plan->call, i, item);
  }
  for (int i = 0; i < problem->result_count; i++) {
    size_t size = (size_t)problem->steps[problem->operand_count + i];
    call.results[i] = mr_matrix_buffer(plan->call, problem->operand_count + i, item);
    // LAPACK leaves parts of its results unwritten, most of all when it fails.
    if (i >= plan->traits->overwritten_count && size > 0) memset(call.results[i], 0, size);
  }
  if ((plan->traits->flags & WRITES_INPUT) && problem->steps[0] > 0) {
    void *copy = (char *)workspace + plan->copy_offset;
    call.operands[0] = memcpy(copy, call.operands[0], (size_t)problem->steps[0]);
  }
  if (can_run(plan, &call)) {
    plan->traits->run(&call);
  } else {
    call.info = -4;  // As gesdd reports a NaN. JAX turns any failure into results of NaN.
  }
  if (plan->traits->flags & HAS_INFO) {
    *(int32_t *)call.results[problem->result_count - 1] = call.info;
  }
}

static double estimate_cost(const mr_matrix_problem *problem, const routine_traits *traits) {
  double entries = (double)problem->m * problem->n;
  double depth = problem->options.side ? mr_matrix_order(problem) : fmin(problem->m, problem->n);
  if (problem->routine == MR_ROUTINE_GTSV) return 100 + 30 * entries;
  double cost = 500 + entries * (depth + 10);
  return traits->flags & NEEDS_FINITE_INPUT ? 20 * cost : 2 * cost;
}

// Looking a symbol up takes as long as a small problem does, and its address never changes.
static mr_status find_function(const mr_matrix_problem *problem, void **out_function) {
  static _Atomic(void *) known[MR_ROUTINE_COUNT][2][2];
  _Atomic(void *) *slot = &known[problem->routine][mr_is_complex(problem->element)]
                                [mr_real_type(problem->element) == MR_F64];
  *out_function = atomic_load(slot);
  if (*out_function) return MR_OK;
  char name[MR_LAPACK_NAME_SIZE];
  if (!mr_lapack_name(problem->routine, problem->element, name)) {
    return mr_status_create(MR_INTERNAL, "LAPACK has no routine number %d", problem->routine);
  }
  MR_TRY(mr_openblas_find(name, out_function));
  atomic_store(slot, *out_function);
  return MR_OK;
}

mr_status mr_lapack_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_matrix_problem *problem = call->parameters;
  batch_plan plan = {.call = call,
                     .traits = &routines[problem->routine],
                     .model = {.element = problem->element,
                               .is_complex = mr_is_complex(problem->element),
                               .options = problem->options,
                               .m = problem->m,
                               .n = problem->n,
                               .k = problem->k,
                               .low = problem->low,
                               .high = problem->high,
                               .stride = (int32_t)mr_max(problem->m, 1)}};
  MR_TRY(find_function(problem, &plan.model.function));
  MR_TRY(plan_workspace(&plan, problem));
  return mr_for_each_matrix(context, problem->batch, estimate_cost(problem, plan.traits),
                            (size_t)plan.workspace_size, run_problem, &plan);
}
