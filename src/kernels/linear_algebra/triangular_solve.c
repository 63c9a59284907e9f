// Triangular solves of any size, for any number of right-hand sides.
#include "kernels/linear_algebra/team.h"

// Arithmetic below this takes no longer than a round trip to another thread.
#define LEAST_PARALLEL_COST 200000.0

// Each strip of right-hand sides packs the triangle anew, so strips should not be narrow.
#define LEAST_STRIP_COLUMNS 160

typedef struct panel_loop {
  mr_triangular_system system;
  int64_t task_columns;
} panel_loop;

static void solve_columns(void *state, int64_t task, int thread) {
  const panel_loop *loop = state;
  const mr_triangular_system *system = &loop->system;
  const mr_team *team = system->team;
  const mr_block_kernels *kernels = team->kernels;
  int order = (int)system->order;
  char *triangle = team->scratch + (size_t)thread * MR_GEMM_SCRATCH_BYTES;
  char *panel = triangle + mr_packed_triangle_size(team);
  kernels->pack_triangle(system->triangle, order, system->has_unit_diagonal, triangle);
  int64_t end = mr_min((task + 1) * loop->task_columns, system->count);
  for (int64_t j = task * loop->task_columns; j < end; j += kernels->panel_width) {
    int count = (int)mr_min(kernels->panel_width, end - j);
    kernels->solve_panel(triangle, order, mr_team_part(team, system->sides, 0, j), count, panel);
  }
}

// Packing does not pay for so few.
static bool has_few_sides(const mr_triangular_system *system) {
  return system->count <= 2;
}

static void solve_block(mr_triangular_system system) {
  const mr_team *team = system.team;
  if (!system.is_lower) {
    // Read backwards, an upper triangle is a lower one.
    system.triangle = mr_team_part(team, system.triangle, system.order - 1, system.order - 1);
    system.triangle.row_stride *= -1;
    system.triangle.column_stride *= -1;
    system.sides = mr_team_part(team, system.sides, system.order - 1, 0);
    system.sides.row_stride *= -1;
  }
  if (has_few_sides(&system)) {
    for (int64_t j = 0; j < system.count; j++) {
      team->kernels->substitute(system.triangle, (int)system.order, system.has_unit_diagonal,
                                mr_team_part(team, system.sides, 0, j));
    }
    return;
  }
  double cost = (double)system.order * (double)(system.order + 20) * (double)system.count;
  mr_thread_pool *pool = cost >= LEAST_PARALLEL_COST ? team->context->pool : NULL;
  int64_t share = mr_divide_up(system.count, mr_thread_pool_size(pool));
  panel_loop loop = {system, mr_round_up(share, team->kernels->panel_width)};
  mr_parallel_for(pool, mr_divide_up(system.count, loop.task_columns), solve_columns, &loop);
}

// Halves the system until it fits a block, which leaves most of the work to matrix products.
void mr_solve_triangle(const mr_triangular_system *system) {
  bool is_narrow = has_few_sides(system);
  if (system->order <= (is_narrow ? MR_SUBSTITUTED_ORDER : MR_PACKED_ORDER)) {
    solve_block(*system);
    return;
  }
  const mr_team *team = system->team;
  int64_t middle = mr_round_up(system->order / 2, is_narrow ? 16 : MR_PANEL_MULTIPLE / 2);
  mr_triangular_system top = *system;
  top.order = middle;
  mr_triangular_system bottom = *system;
  bottom.order -= middle;
  bottom.triangle = mr_team_part(team, system->triangle, middle, middle);
  bottom.sides = mr_team_part(team, system->sides, middle, 0);

  const mr_triangular_system *first = system->is_lower ? &top : &bottom;
  const mr_triangular_system *second = system->is_lower ? &bottom : &top;
  mr_matrix coupling = system->is_lower ? mr_team_part(team, system->triangle, middle, 0)
                                        : mr_team_part(team, system->triangle, 0, middle);
  mr_solve_triangle(first);
  mr_team_subtract_product(team, second->order, system->count, first->order, coupling, first->sides,
                           second->sides);
  mr_solve_triangle(second);
}

// The right-hand sides of a large system are cut into strips. A thread that has one to itself keeps
// it in its own cache from start to end, and waits for no other.
typedef struct strip_loop {
  mr_triangular_system system;
  int64_t strip_count;
} strip_loop;

static void solve_strip(const strip_loop *loop, int64_t strip, const mr_team *team) {
  mr_triangular_system system = loop->system;
  int64_t width = team->kernels->panel_width;
  int64_t panel_count = mr_divide_up(system.count, width);
  int64_t first = panel_count * strip / loop->strip_count * width;
  int64_t end = mr_min(panel_count * (strip + 1) / loop->strip_count * width, system.count);
  system.team = team;
  system.sides = mr_team_part(team, system.sides, 0, first);
  system.count = end - first;
  mr_solve_triangle(&system);
}

static void solve_strip_alone(void *state, int64_t strip, int thread) {
  const strip_loop *loop = state;
  mr_context context;
  mr_team member = mr_team_member(loop->system.team, thread, &context);
  solve_strip(loop, strip, &member);
}

static void solve_in_strips(const mr_triangular_system *system) {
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

void mr_run_triangular_solve(const mr_team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  const mr_matrix_options *options = &problem->options;
  bool is_left = options->side == 'L';
  mr_matrix triangle = {mr_matrix_buffer(call, 0, item), mr_matrix_order(problem), 1};
  mr_matrix sides = {mr_matrix_buffer(call, 2, item), problem->n, 1};
  solve_in_strips(&(mr_triangular_system){
      .team = team,
      .triangle = mr_solve_is_transposed(options) ? mr_matrix_transposed(triangle) : triangle,
      .sides = is_left ? sides : mr_matrix_transposed(sides),
      .order = mr_matrix_order(problem),
      .count = is_left ? problem->n : problem->m,
      .is_lower = mr_solve_is_forward(options),
      .has_unit_diagonal = options->diagonal == 'U'});
}
