// How a problem is cut into blocks depends on its shape alone. Threads share out whole problems or
// whole panels, so their number never changes a result.
#include "kernels/linear_algebra/blocked.h"

#include "base/element_type.h"

// Arithmetic below this takes no longer than a round trip to another thread.
#define LEAST_PARALLEL_COST 200000.0

// Each strip of right-hand sides packs the triangle anew, so strips should not be narrow.
#define LEAST_STRIP_COLUMNS 160

#define LEAST_BATCH_IN_LANES 4

// The columns that LU factors at once: all those of a small matrix, or else a narrow block.
#define WHOLE_LU_COLUMNS 24
#define LU_BLOCK_COLUMNS 8

// The threads that work on one problem, and their memory.
typedef struct team {
  const mr_context *context;
  const mr_block_kernels *kernels;
  mr_element_type type;
  int64_t element_size;
  char *scratch;  // MR_GEMM_SCRATCH_BYTES for each thread, free between products.
  char *shared;   // See shared_size.
} team;

static mr_matrix part_from(const team *team, mr_matrix matrix, int64_t row, int64_t column) {
  return mr_matrix_from(matrix, team->element_size, row, column);
}

// One thread of a team, working alone. It uses `out_context` for as long as it lives.
static team team_member(const team *whole, int thread, mr_context *out_context) {
  *out_context = *whole->context;
  out_context->pool = NULL;
  out_context->thread_count = 1;
  team member = *whole;
  member.context = out_context;
  member.scratch += (size_t)thread * MR_GEMM_SCRATCH_BYTES;
  return member;
}

static mr_thread_pool *pool_for(const team *team, double cost) {
  return cost >= LEAST_PARALLEL_COST ? team->context->pool : NULL;
}

static void subtract_product(const team *team, int64_t m, int64_t n, int64_t k, mr_matrix a,
                             mr_matrix b, mr_matrix c) {
  mr_gemm gemm = {team->type, m, n, k, .alpha = -1, .beta = 1, a, b, c};
  mr_gemm_parallel(team->context, &gemm, team->scratch);
}

static int64_t packed_triangle_size(const team *team) {
  return MR_PACKED_ORDER * (MR_PACKED_ORDER + MR_PANEL_MULTIPLE) / 2 * team->element_size;
}

// Triangular solves: T X = B, where X overwrites the columns of `sides`.

typedef struct triangular_system {
  const team *team;
  mr_matrix triangle;
  mr_matrix sides;
  int64_t order;
  int64_t count;
  bool is_lower;
  bool has_unit_diagonal;
  int64_t task_columns;
} triangular_system;

static void solve_columns(void *state, int64_t task, int thread) {
  const triangular_system *system = state;
  const team *team = system->team;
  const mr_block_kernels *kernels = team->kernels;
  int order = (int)system->order;
  char *triangle = team->scratch + (size_t)thread * MR_GEMM_SCRATCH_BYTES;
  char *panel = triangle + packed_triangle_size(team);
  kernels->pack_triangle(system->triangle, order, system->has_unit_diagonal, triangle);
  int64_t end = mr_min((task + 1) * system->task_columns, system->count);
  for (int64_t j = task * system->task_columns; j < end; j += kernels->panel_width) {
    int count = (int)mr_min(kernels->panel_width, end - j);
    kernels->solve_panel(triangle, order, part_from(team, system->sides, 0, j), count, panel);
  }
}

// Packing does not pay for so few.
static bool has_few_sides(const triangular_system *system) {
  return system->count <= 2;
}

static void solve_block(triangular_system system) {
  const team *team = system.team;
  if (!system.is_lower) {
    // Read backwards, an upper triangle is a lower one.
    system.triangle = part_from(team, system.triangle, system.order - 1, system.order - 1);
    system.triangle.row_stride *= -1;
    system.triangle.column_stride *= -1;
    system.sides = part_from(team, system.sides, system.order - 1, 0);
    system.sides.row_stride *= -1;
  }
  if (has_few_sides(&system)) {
    for (int64_t j = 0; j < system.count; j++) {
      team->kernels->substitute(system.triangle, (int)system.order, system.has_unit_diagonal,
                                part_from(team, system.sides, 0, j));
    }
    return;
  }
  double cost = (double)system.order * (double)(system.order + 20) * (double)system.count;
  mr_thread_pool *pool = pool_for(team, cost);
  int64_t share = mr_divide_up(system.count, mr_thread_pool_size(pool));
  system.task_columns = mr_round_up(share, team->kernels->panel_width);
  mr_parallel_for(pool, mr_divide_up(system.count, system.task_columns), solve_columns, &system);
}

// Halves the system until it fits a block, which leaves most of the work to matrix products.
static void solve_triangle(const triangular_system *system) {
  bool is_narrow = has_few_sides(system);
  if (system->order <= (is_narrow ? MR_SUBSTITUTED_ORDER : MR_PACKED_ORDER)) {
    solve_block(*system);
    return;
  }
  const team *team = system->team;
  int64_t middle = mr_round_up(system->order / 2, is_narrow ? 16 : MR_PANEL_MULTIPLE / 2);
  triangular_system top = *system;
  top.order = middle;
  triangular_system bottom = *system;
  bottom.order -= middle;
  bottom.triangle = part_from(team, system->triangle, middle, middle);
  bottom.sides = part_from(team, system->sides, middle, 0);

  const triangular_system *first = system->is_lower ? &top : &bottom;
  const triangular_system *second = system->is_lower ? &bottom : &top;
  mr_matrix coupling = system->is_lower ? part_from(team, system->triangle, middle, 0)
                                        : part_from(team, system->triangle, 0, middle);
  solve_triangle(first);
  subtract_product(team, second->order, system->count, first->order, coupling, first->sides,
                   second->sides);
  solve_triangle(second);
}

// The right-hand sides of a large system are cut into strips. A thread that has one to itself keeps
// it in its own cache from start to end, and waits for no other.
typedef struct strip_loop {
  triangular_system system;
  int64_t strip_count;
} strip_loop;

static void solve_strip(const strip_loop *loop, int64_t strip, const team *team) {
  triangular_system system = loop->system;
  int64_t width = team->kernels->panel_width;
  int64_t panel_count = mr_divide_up(system.count, width);
  int64_t first = panel_count * strip / loop->strip_count * width;
  int64_t end = mr_min(panel_count * (strip + 1) / loop->strip_count * width, system.count);
  system.team = team;
  system.sides = part_from(team, system.sides, 0, first);
  system.count = end - first;
  solve_triangle(&system);
}

static void solve_strip_alone(void *state, int64_t strip, int thread) {
  const strip_loop *loop = state;
  mr_context context;
  team member = team_member(loop->system.team, thread, &context);
  solve_strip(loop, strip, &member);
}

static void solve_in_strips(const triangular_system *system) {
  const mr_context *context = system->team->context;
  strip_loop loop = {*system, 1};
  while (system->order > MR_PACKED_ORDER &&
         system->count / loop.strip_count >= 2 * LEAST_STRIP_COLUMNS) {
    loop.strip_count *= 2;
  }
  if (loop.strip_count >= context->thread_count) {
    mr_parallel_for(context->pool, loop.strip_count, solve_strip_alone, &loop);
    return;
  }
  for (int64_t strip = 0; strip < loop.strip_count; strip++)
    solve_strip(&loop, strip, system->team);
}

static void run_solve(const team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  const mr_matrix_options *options = &problem->options;
  bool is_left = options->side == 'L';
  mr_matrix triangle = {mr_matrix_buffer(call, 0, item), mr_matrix_order(problem), 1};
  mr_matrix sides = {mr_matrix_buffer(call, 2, item), problem->n, 1};
  solve_in_strips(&(triangular_system){
      .team = team,
      .triangle = mr_solve_is_transposed(options) ? mr_matrix_transposed(triangle) : triangle,
      .sides = is_left ? sides : mr_matrix_transposed(sides),
      .order = mr_matrix_order(problem),
      .count = is_left ? problem->n : problem->m,
      .is_lower = mr_solve_is_forward(options),
      .has_unit_diagonal = options->diagonal == 'U'});
}

// Cholesky: factors a diagonal block, solves for the rows below it, and takes their products from
// the rest of the matrix. The solves leave those rows packed as the products want them.

typedef struct cholesky_step {
  const team *team;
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
  const team *team = step->team;
  int64_t first = panel * team->kernels->panel_width;
  int count = (int)mr_min(team->kernels->panel_width, step->rest_order - first);
  team->kernels->solve_panel(step->triangle, step->depth, part_from(team, step->below, 0, first),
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

static int32_t factor_cholesky(const team *team, mr_matrix matrix, int64_t order, bool is_upper) {
  mr_matrix lower = is_upper ? mr_matrix_transposed(matrix) : matrix;
  cholesky_step step = {.team = team,
                        .is_upper = is_upper,
                        .triangle = team->shared,
                        .panels = team->shared + packed_triangle_size(team)};
  for (int64_t first = 0;; first += step.depth) {
    // One thread factors the diagonal block, so it is kept small unless the rest dwarfs it.
    int64_t left = order - first;
    step.depth = (int)(left <= MR_PACKED_ORDER ? left : left < 1000 ? 96 : MR_PACKED_ORDER);
    int info = team->kernels->factor_symmetric(part_from(team, lower, first, first), step.depth,
                                               step.triangle);
    if (info != 0) return (int32_t)(first + info);
    int64_t next = first + step.depth;
    if (next == order) return 0;
    step.below = mr_matrix_transposed(part_from(team, lower, next, first));
    step.rest = part_from(team, matrix, next, next);
    step.rest_order = order - next;
    step.panel_count = mr_divide_up(step.rest_order, team->kernels->panel_width);
    int64_t task_count = mr_round_up(step.panel_count, team->context->thread_count);
    mr_parallel_for(team->context->pool, task_count, solve_rows_below, &step);
    mr_parallel_for(team->context->pool, task_count, update_rest, &step);
  }
}

// LU: factors a strip of columns by halving it, and brings the strips on its right up to date. The
// next strip is factored as soon as it is ready, while other threads are still at the rest.

typedef struct span {
  int64_t first;
  int64_t end;
} span;

typedef struct lu_problem {
  const team *team;
  mr_matrix matrix;  // Row-major.
  int64_t rows;
  int64_t columns;
  int32_t *pivots;
  int32_t info;
  int64_t strip_columns;
  span factored;  // The pivots of the strip that was factored last.
} lu_problem;

static void swap_rows(const lu_problem *lu, span pivots, span columns) {
  if (columns.first == columns.end) return;
  for (int64_t row = pivots.first; row < pivots.end; row++) {
    mr_matrix upper = part_from(lu->team, lu->matrix, row, columns.first);
    mr_matrix lower = part_from(lu->team, lu->matrix, lu->pivots[row] - 1, columns.first);
    if (upper.data == lower.data) continue;
    lu->team->kernels->swap((void *)upper.data, (void *)lower.data, columns.end - columns.first);
  }
}

// Eliminates with the factored columns `pivots` in `columns`, whose rows are already swapped.
static void eliminate(const team *team, const lu_problem *lu, span pivots, span columns) {
  mr_matrix top = part_from(team, lu->matrix, pivots.first, columns.first);
  triangular_system system = {.team = team,
                              .triangle = part_from(team, lu->matrix, pivots.first, pivots.first),
                              .sides = top,
                              .order = pivots.end - pivots.first,
                              .count = columns.end - columns.first,
                              .is_lower = true,
                              .has_unit_diagonal = true};
  solve_triangle(&system);
  if (pivots.end == lu->rows) return;
  subtract_product(team, lu->rows - pivots.end, system.count, system.order,
                   part_from(team, lu->matrix, pivots.end, pivots.first), top,
                   part_from(team, lu->matrix, pivots.end, columns.first));
}

static void factor_lu_block(const team *team, lu_problem *lu, span block, span strip) {
  mr_matrix corner = part_from(team, lu->matrix, block.first, block.first);
  int info =
      team->kernels->factor_columns(corner, lu->rows - block.first, (int)(block.end - block.first),
                                    lu->pivots + block.first, team->shared);
  if (info != 0 && lu->info == 0) lu->info = (int32_t)(block.first + info);
  span pivots = {block.first, mr_min(block.end, lu->rows)};
  for (int64_t row = pivots.first; row < pivots.end; row++)
    lu->pivots[row] += (int32_t)block.first + 1;
  swap_rows(lu, pivots, (span){strip.first, block.first});
  swap_rows(lu, pivots, (span){block.end, strip.end});
}

static void factor_lu_part(const team *team, lu_problem *lu, span part, span strip) {
  int64_t width = part.end - part.first;
  if (width <= LU_BLOCK_COLUMNS || lu->columns <= WHOLE_LU_COLUMNS) {
    factor_lu_block(team, lu, part, strip);
    return;
  }
  int64_t middle = mr_min(part.first + mr_round_up(width / 2, LU_BLOCK_COLUMNS), lu->rows);
  span left = {part.first, middle};
  span right = {middle, part.end};
  factor_lu_part(team, lu, left, strip);
  eliminate(team, lu, left, right);
  if (middle < lu->rows) factor_lu_part(team, lu, right, strip);
}

static span strip_at(const lu_problem *lu, int64_t first) {
  return (span){first, mr_min(first + lu->strip_columns, lu->columns)};
}

static void advance_strip(void *state, int64_t task, int thread) {
  lu_problem *lu = state;
  mr_context context;
  team member = team_member(lu->team, thread, &context);
  span strip = strip_at(lu, lu->factored.first + (task + 1) * lu->strip_columns);
  swap_rows(lu, lu->factored, strip);
  eliminate(&member, lu, lu->factored, strip);
  if (task == 0 && strip.first < lu->rows) factor_lu_part(&member, lu, strip, strip);
}

static void apply_later_swaps(void *state, int64_t task, int thread) {
  (void)thread;
  const lu_problem *lu = state;
  span strip = strip_at(lu, task * lu->strip_columns);
  swap_rows(lu, (span){strip.end, mr_min(lu->rows, lu->columns)}, strip);
}

static void factor_lu(lu_problem *lu) {
  mr_thread_pool *pool = lu->team->context->pool;
  int64_t pivot_count = mr_min(lu->rows, lu->columns);
  // Wider strips make better products, and narrower ones more tasks.
  lu->strip_columns = lu->columns <= 160 ? 160 : pivot_count <= 800 ? 64 : 192;
  factor_lu_part(lu->team, lu, strip_at(lu, 0), strip_at(lu, 0));
  for (int64_t first = 0; first < pivot_count; first += lu->strip_columns) {
    lu->factored = (span){first, mr_min(first + lu->strip_columns, pivot_count)};
    int64_t later_strips = mr_divide_up(lu->columns - first, lu->strip_columns) - 1;
    mr_parallel_for(pool, later_strips, advance_strip, lu);
  }
  mr_parallel_for(pool, mr_divide_up(pivot_count, lu->strip_columns) - 1, apply_later_swaps, lu);
}

// Batches.

static void run_problem(const team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  if (problem->routine == MR_ROUTINE_TRSM) {
    run_solve(team, call, item);
    return;
  }
  mr_matrix matrix = {mr_matrix_buffer(call, 1, item), problem->n, 1};
  int32_t *info = mr_matrix_buffer(call, problem->result_count, item);
  if (problem->routine == MR_ROUTINE_POTRF) {
    *info = factor_cholesky(team, matrix, problem->n, problem->options.triangle == 'U');
    return;
  }
  lu_problem lu = {team, matrix, problem->m, problem->n, mr_matrix_buffer(call, 2, item)};
  factor_lu(&lu);
  *info = lu.info;
}

static size_t shared_size(const team *team, const mr_matrix_problem *problem) {
  if (problem->routine == MR_ROUTINE_TRSM) return 0;
  int64_t rows = (int64_t)problem->m + MR_PANEL_MULTIPLE;
  if (problem->routine == MR_ROUTINE_GETRF) return rows * WHOLE_LU_COLUMNS * team->element_size;
  return packed_triangle_size(team) + rows * MR_PACKED_ORDER * team->element_size;
}

typedef struct batch {
  team team;
  const mr_kernel_call *call;
} batch;

static void run_problem_alone(const void *state, int64_t item, void *workspace) {
  const batch *batch = state;
  team whole = batch->team;
  whole.scratch = workspace;
  whole.shared = whole.scratch + MR_GEMM_SCRATCH_BYTES;
  mr_context context;
  team member = team_member(&whole, 0, &context);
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
  if (divides_well || (problem->batch > 1 && cost < 50 * LEAST_PARALLEL_COST)) {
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
