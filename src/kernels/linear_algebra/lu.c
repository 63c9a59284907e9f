// LU: factors a strip of columns by halving it, and brings the strips on its right up to date. The
// next strip is factored as soon as it is ready, while other threads are still at the rest.
#include "kernels/linear_algebra/team.h"

// The columns that LU factors at once: all those of a small matrix, or else a narrow block.
#define WHOLE_LU_COLUMNS 24
#define LU_BLOCK_COLUMNS 8

typedef struct span {
  int64_t first;
  int64_t end;
} span;

typedef struct lu_problem {
  const mr_team *team;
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
    mr_matrix upper = mr_team_part(lu->team, lu->matrix, row, columns.first);
    mr_matrix lower = mr_team_part(lu->team, lu->matrix, lu->pivots[row] - 1, columns.first);
    if (upper.data == lower.data) continue;
    lu->team->kernels->swap((void *)upper.data, (void *)lower.data, columns.end - columns.first);
  }
}

// Eliminates with the factored columns `pivots` in `columns`, whose rows are already swapped.
static void eliminate(const mr_team *team, const lu_problem *lu, span pivots, span columns) {
  mr_matrix top = mr_team_part(team, lu->matrix, pivots.first, columns.first);
  mr_triangular_system system = {
      .team = team,
      .triangle = mr_team_part(team, lu->matrix, pivots.first, pivots.first),
      .sides = top,
      .order = pivots.end - pivots.first,
      .count = columns.end - columns.first,
      .is_lower = true,
      .has_unit_diagonal = true};
  mr_solve_triangle(&system);
  if (pivots.end == lu->rows) return;
  mr_team_subtract_product(team, lu->rows - pivots.end, system.count, system.order,
                           mr_team_part(team, lu->matrix, pivots.end, pivots.first), top,
                           mr_team_part(team, lu->matrix, pivots.end, columns.first));
}

static void factor_lu_block(const mr_team *team, lu_problem *lu, span block, span strip) {
  mr_matrix corner = mr_team_part(team, lu->matrix, block.first, block.first);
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

static void factor_lu_part(const mr_team *team, lu_problem *lu, span part, span strip) {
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
  mr_team member = mr_team_member(lu->team, thread, &context);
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

void mr_run_lu(const mr_team *team, const mr_kernel_call *call, int64_t item) {
  const mr_matrix_problem *problem = call->parameters;
  mr_matrix matrix = {mr_matrix_buffer(call, 1, item), problem->n, 1};
  lu_problem lu = {team, matrix, problem->m, problem->n, mr_matrix_buffer(call, 2, item)};
  factor_lu(&lu);
  *(int32_t *)mr_matrix_buffer(call, 3, item) = lu.info;
}

size_t mr_lu_shared_size(const mr_team *team, int64_t rows) {
  return (size_t)((rows + 2 * team->kernels->lanes) * WHOLE_LU_COLUMNS * team->element_size);
}
