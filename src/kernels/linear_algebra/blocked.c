// Decides how a batch is shared out: a problem to a lane, to a thread, or to all the threads.
#include "kernels/linear_algebra/blocked.h"

#include "base/element_type.h"
#include "kernels/linear_algebra/team.h"

#define LEAST_BATCH_IN_LANES 4

// Below this much arithmetic, a problem keeps several threads less busy than an uneven batch does.
#define LEAST_TEAM_COST 1e7

static void run_problem(const mr_team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  if (problem->routine == MR_ROUTINE_TRSM) mr_run_triangular_solve(team, call, item);
  if (problem->routine == MR_ROUTINE_POTRF) mr_run_cholesky(team, call, item);
  if (problem->routine == MR_ROUTINE_GETRF) mr_run_lu(team, call, item);
}

static size_t shared_size(const mr_team *team, const mr_matrix_problem *problem) {
  if (problem->routine == MR_ROUTINE_POTRF) return mr_cholesky_shared_size(team, problem->n);
  return problem->routine == MR_ROUTINE_GETRF ? mr_lu_shared_size(team, problem->m) : 0;
}

typedef struct batch {
  mr_team team;
  const mr_kernel_call *call;
} batch;

static void run_problem_alone(const void *state, int64_t item, void *workspace) {
  const batch *batch = state;
  mr_team whole = batch->team;
  whole.scratch = workspace;
  whole.shared = whole.scratch + MR_GEMM_SCRATCH_BYTES;
  mr_context context;
  mr_team member = mr_team_member(&whole, 0, &context);
  run_problem(&member, batch->call, item);
}

static void run_group_in_lanes(const void *state, int64_t group, void *workspace) {
  const batch *batch = state;
  const mr_matrix_problem *problem = batch->call->parameters;
  const mr_block_kernels *kernels = batch->team.kernels;
  int64_t first = group * kernels->lanes;
  int count = (int)mr_min(kernels->lanes, problem->batch - first);
  kernels->solve_in_lanes(batch->call, first, count, workspace);
}

static void run_tridiagonal(const void *state, int64_t item, void *workspace) {
  const batch *batch = state;
  batch->team.kernels->solve_tridiagonal(batch->call, item, workspace);
}

bool mr_blocked_takes(const mr_matrix_problem *problem) {
  int64_t entries = (int64_t)problem->m * problem->n;
  if (mr_is_complex(problem->element) || entries == 0) return false;
  switch (problem->routine) {
    case MR_ROUTINE_POTRF:
    case MR_ROUTINE_GETRF:
    case MR_ROUTINE_TRSM:
    case MR_ROUTINE_GTSV:
      return true;
    case MR_ROUTINE_GEQRF:
    case MR_ROUTINE_ORGQR:
      return entries <= (problem->batch < LEAST_BATCH_IN_LANES ? 256 : 1024);
    default:
      return false;
  }
}

// Lanes pay while a group of problems stays in the first cache, and no row fills a vector well.
static bool suits_lanes(const mr_matrix_problem *problem) {
  if (problem->routine == MR_ROUTINE_GEQRF || problem->routine == MR_ROUTINE_ORGQR) return true;
  if (problem->batch < LEAST_BATCH_IN_LANES) return false;
  if (problem->routine == MR_ROUTINE_GTSV) return problem->n < 8;
  int64_t size = mr_max(problem->m, problem->n);
  if (problem->routine != MR_ROUTINE_TRSM) return size <= 32;
  return size <= 16 && mr_min(problem->m, problem->n) <= 8;
}

mr_status mr_run_blocked(mr_context *context, const mr_block_kernels *kernels,
                         const mr_kernel_call *call) {
  const mr_matrix_problem *problem = call->parameters;
  batch batch = {{context, kernels, problem->element, problem->element == MR_F32 ? 4 : 8}, call};
  bool is_solve = problem->routine == MR_ROUTINE_TRSM;
  double depth = is_solve ? mr_matrix_order(problem) : (double)mr_min(problem->m, problem->n) / 2;
  bool is_tridiagonal = problem->routine == MR_ROUTINE_GTSV;
  double cost = (double)problem->m * problem->n * (is_tridiagonal ? 50 : depth + 10);
  if (suits_lanes(problem)) {
    size_t size = 0;
    for (int i = 0; i <= problem->operand_count; i++) size += problem->steps[i] * kernels->lanes;
    return mr_for_each_matrix(context, mr_divide_up(problem->batch, kernels->lanes), cost, size,
                              run_group_in_lanes, &batch);
  }
  if (is_tridiagonal) {
    int64_t row_size = ((int64_t)problem->n + 4 * kernels->lanes) * batch.team.element_size;
    return mr_for_each_matrix(context, problem->batch, cost, problem->m * row_size, run_tridiagonal,
                              &batch);
  }
  size_t shared = shared_size(&batch.team, problem);
  bool divides_well = problem->batch % context->thread_count == 0 ||
                      problem->batch >= 4 * (int64_t)context->thread_count;
  if (divides_well || (problem->batch > 1 && cost < LEAST_TEAM_COST)) {
    return mr_for_each_matrix(context, problem->batch, cost, MR_GEMM_SCRATCH_BYTES + shared,
                              run_problem_alone, &batch);
  }
  size_t scratch_size = (size_t)context->thread_count * MR_GEMM_SCRATCH_BYTES;
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, scratch_size + shared, &scratch));
  batch.team.scratch = scratch;
  batch.team.shared = batch.team.scratch + scratch_size;
  for (int64_t item = 0; item < problem->batch; item++) run_problem(&batch.team, call, item);
  return MR_OK;
}

mr_status mr_blocked_matrix_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_matrix_problem *problem = call->parameters;
  const mr_block_kernels *kernels = problem->element == MR_F32
                                        ? MR_VECTOR_SELECT(context->isa, mr_block_kernels_f32)
                                        : MR_VECTOR_SELECT(context->isa, mr_block_kernels_f64);
  return mr_run_blocked(context, kernels, call);
}
