// Cholesky: factors a diagonal block, solves for the rows below it, and takes their products from
// the rest of the matrix. The solves leave those rows packed as the products want them.
#include "kernels/linear_algebra/team.h"

typedef struct cholesky_step {
  const mr_team *team;
  int depth;        // The order of the diagonal block.
  mr_matrix below;  // The rows below it, as columns.
  mr_matrix rest;   // Row-major.
  int64_t rest_order;
  int64_t panel_count;
  bool is_upper;
  char *triangle;
  char *panels;
} cholesky_step;

// Each thread starts on a contiguous share of the tasks. This deals the panels out in turn, longest
// first, so that shares are equal work and a row stays in one core's cache from step to step.
// There are a few more tasks than panels.
static int64_t panel_of_task(const cholesky_step *step, int64_t task) {
  int64_t thread_count = step->team->context->thread_count;
  int64_t share = mr_divide_up(step->panel_count, thread_count);
  int64_t turn = step->is_upper ? task % share : share - 1 - task % share;
  return turn * thread_count + task / share;
}

static void solve_rows_below(void *state, int64_t task, int thread) {
  (void)thread;
  const cholesky_step *step = state;
  int64_t panel = panel_of_task(step, task);
  if (panel >= step->panel_count) return;
  const mr_team *team = step->team;
  int64_t first = panel * team->kernels->panel_width;
  int count = (int)mr_min(team->kernels->panel_width, step->rest_order - first);
  team->kernels->solve_panel(step->triangle, step->depth, mr_team_part(team, step->below, 0, first),
                             count, step->panels + first * step->depth * team->element_size);
}

static void update_rest(void *state, int64_t task, int thread) {
  (void)thread;
  const cholesky_step *step = state;
  int64_t panel = panel_of_task(step, task);
  if (panel >= step->panel_count) return;
  step->team->kernels->update_symmetric(step->panels, step->depth, panel, step->is_upper,
                                        step->rest, step->rest_order);
}

static int32_t factor_cholesky(const mr_team *team, mr_matrix matrix, int64_t order,
                               bool is_upper) {
  mr_matrix lower = is_upper ? mr_matrix_transposed(matrix) : matrix;
  cholesky_step step = {.team = team,
                        .is_upper = is_upper,
                        .triangle = team->shared,
                        .panels = team->shared + mr_packed_triangle_size(team)};
  for (int64_t first = 0;; first += step.depth) {
    // One thread factors the diagonal block, so it is kept small unless the rest dwarfs it.
    int64_t left = order - first;
    step.depth = (int)(left <= MR_PACKED_ORDER ? left : left < 1000 ? 96 : MR_PACKED_ORDER);
    int info = team->kernels->factor_symmetric(mr_team_part(team, lower, first, first), step.depth,
                                               step.triangle);
    if (info != 0) return (int32_t)(first + info);
    int64_t next = first + step.depth;
    if (next == order) return 0;
    step.below = mr_matrix_transposed(mr_team_part(team, lower, next, first));
    step.rest = mr_team_part(team, matrix, next, next);
    step.rest_order = order - next;
    step.panel_count = mr_divide_up(step.rest_order, team->kernels->panel_width);
    int64_t task_count = mr_round_up(step.panel_count, team->context->thread_count);
    mr_parallel_for(team->context->pool, task_count, solve_rows_below, &step);
    mr_parallel_for(team->context->pool, task_count, update_rest, &step);
  }
}

void mr_run_cholesky(const mr_team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  mr_matrix matrix = {mr_matrix_buffer(call, 1, item), problem->n, 1};
  int32_t *info = mr_matrix_buffer(call, 2, item);
  *info = factor_cholesky(team, matrix, problem->n, problem->options.triangle == 'U');
}

size_t mr_cholesky_shared_size(const mr_team *team, int64_t order) {
  int64_t panels_size = (order + MR_PANEL_MULTIPLE) * MR_PACKED_ORDER * team->element_size;
  return (size_t)(mr_packed_triangle_size(team) + panels_size);
}
