// Takes a group of problems from a batch into the lanes, solves them and puts them back.
// Part of blocks.inc.

typedef struct lane_group {
  const mr_kernel_call *call;
  int64_t first;
  int count;
} lane_group;

static void *group_buffer(const lane_group *group, int buffer) {
  return mr_matrix_buffer(group->call, buffer, group->first);
}

// A buffer's entries, as one column for each problem.
static mr_matrix group_matrix(const lane_group *group, int buffer) {
  const mr_matrix_problem *problem = group->call->parameters;
  return (mr_matrix){group_buffer(group, buffer), 1,
                     problem->steps[buffer] / (int64_t)sizeof(real)};
}

// Returns the end of the entries.
static vector *load_lanes(const lane_group *group, int buffer, vector *entries) {
  mr_matrix source = group_matrix(group, buffer);
  if (group->count < LANES) clear_vectors(entries, source.column_stride);
  copy_block(source, (mr_matrix){entries, LANES, 1}, source.column_stride, group->count);
  return entries + source.column_stride;
}

static void store_lanes(const lane_group *group, int buffer, const vector *entries) {
  mr_matrix target = group_matrix(group, buffer);
  copy_block((mr_matrix){entries, LANES, 1}, target, target.column_stride, group->count);
}

static void solve_in_lanes(const mr_kernel_call *call, int64_t first, int count, void *workspace) {
  const mr_matrix_problem *problem = call->parameters;
  const lane_group group = {call, first, count};
  int matrix = problem->routine == MR_ROUTINE_GTSV ? 7 : problem->operand_count;
  int last = problem->operand_count + problem->result_count - 1;
  vector *entries = workspace;
  vector *others = load_lanes(&group, matrix, entries);
  lane_integers info;
  switch (problem->routine) {
    case MR_ROUTINE_POTRF:
      info = factor_symmetric_lanes(entries, problem->n, problem->options.triangle == 'U');
      store_numbers(info, count, group_buffer(&group, last), 1);
      break;
    case MR_ROUTINE_GETRF:
      info = factor_lu_lanes(entries, problem->m, problem->n, count, group_buffer(&group, 2));
      store_numbers(info, count, group_buffer(&group, last), 1);
      break;
    case MR_ROUTINE_TRSM:
      load_lanes(&group, 0, others);
      solve_triangle_lanes(problem, others, entries);
      break;
    case MR_ROUTINE_GEQRF:
      factor_qr_lanes(entries, problem->m, problem->n, others);
      store_lanes(&group, last, others);
      break;
    case MR_ROUTINE_ORGQR:
      load_lanes(&group, 1, others);
      multiply_reflectors_lanes(entries, problem->m, problem->n, others, problem->k);
      break;
    default:
      for (int64_t i = 0; i < 3; i++) load_lanes(&group, 4 + (int)i, others + i * problem->m);
      info = solve_bands(others, problem->m, entries, problem->n);
      for (int64_t i = 0; i < 3; i++) store_lanes(&group, 4 + (int)i, others + i * problem->m);
      store_numbers(info, count, group_buffer(&group, last), 1);
  }
  store_lanes(&group, matrix, entries);
}
