// Large factorisations and solves, cut into blocks for a team of threads.
//
// How a problem is cut depends on its shape alone. Threads share out whole strips or whole panels,
// so their number never changes a result.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_TEAM_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_TEAM_H

#include "kernels/linear_algebra/blocks.h"

// The threads that work on one problem, and their memory.
typedef struct mr_team {
  const mr_context *context;
  const mr_block_kernels *kernels;
  mr_element_type type;
  int64_t element_size;
  char *scratch;  // MR_GEMM_SCRATCH_BYTES for each thread, free between products.
  char *shared;   // As much as the routine says that it needs.
} mr_team;

static inline mr_matrix mr_team_part(const mr_team *team, mr_matrix matrix, int64_t row,
                                     int64_t column) {
  return mr_matrix_from(matrix, team->element_size, row, column);
}

// One thread of a team, working alone. It uses `out_context` for as long as it lives.
static inline mr_team mr_team_member(const mr_team *whole, int thread, mr_context *out_context) {
  *out_context = *whole->context;
  out_context->pool = NULL;
  out_context->thread_count = 1;
  mr_team member = *whole;
  member.context = out_context;
  member.scratch += (size_t)thread * MR_GEMM_SCRATCH_BYTES;
  return member;
}

static inline void mr_team_subtract_product(const mr_team *team, int64_t m, int64_t n, int64_t k,
                                            mr_matrix a, mr_matrix b, mr_matrix c) {
  mr_gemm gemm = {team->type, m, n, k, .alpha = -1, .beta = 1, a, b, c};
  mr_gemm_parallel(team->context, &gemm, team->scratch);
}

static inline int64_t mr_packed_triangle_size(const mr_team *team) {
  return MR_PACKED_ORDER * (MR_PACKED_ORDER + MR_PANEL_MULTIPLE) / 2 * team->element_size;
}

// T X = B, where X overwrites the `count` columns of `sides`.
typedef struct mr_triangular_system {
  const mr_team *team;
  mr_matrix triangle;
  mr_matrix sides;
  int64_t order;
  int64_t count;
  bool is_lower;
  bool has_unit_diagonal;
} mr_triangular_system;

void mr_solve_triangle(const mr_triangular_system *system);

// These solve problem `item` of a call for trsm, potrf or getrf.
void mr_run_triangular_solve(const mr_team *team, const mr_kernel_call *call, int64_t item);
void mr_run_cholesky(const mr_team *team, const mr_kernel_call *call, int64_t item);
void mr_run_lu(const mr_team *team, const mr_kernel_call *call, int64_t item);

// The bytes of shared memory that the factorisations need.
size_t mr_cholesky_shared_size(const mr_team *team, int64_t order);
size_t mr_lu_shared_size(const mr_team *team, int64_t rows);

#endif
