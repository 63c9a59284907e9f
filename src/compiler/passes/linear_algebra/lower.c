#include "compiler/passes/linear_algebra/lower.h"

#include <math.h>

#include "compiler/passes/build.h"
#include "compiler/passes/linear_algebra/unroll.h"
#include "compiler/passes/rewrite.h"
#include "kernels/linear_algebra/blocked.h"

// The permutation that swaps the two axes of each matrix. Vectors and scalars stay as they are.
static mr_integers swap_matrix_axes(const mr_matrix_call *call, int rank, int64_t *axes) {
  for (int i = 0; i < rank; i++) axes[i] = i;
  if (rank == call->batch_rank + 2) {
    axes[rank - 2] = rank - 1;
    axes[rank - 1] = rank - 2;
  }
  return (mr_integers){axes, rank};
}

static mr_value *transpose_matrices(const mr_builder *builder, const mr_matrix_call *call,
                                    mr_value *value) {
  int64_t axes[MR_MAX_RANK];
  return mr_build_transpose(builder, value, swap_matrix_axes(call, mr_rank(value), axes));
}

static const mr_type *transposed_type(mr_arena *arena, const mr_matrix_call *call,
                                      const mr_type *type) {
  int64_t sizes[MR_MAX_RANK];
  mr_integers shape = swap_matrix_axes(call, type->shape.count, sizes);
  for (int i = 0; i < shape.count; i++) sizes[i] = type->shape.items[sizes[i]];
  return mr_type_with_shape(arena, type, shape);
}

static void build_kernel(const mr_builder *builder, const mr_matrix_call *call, const char *kernel,
                         bool is_column_major, mr_value **out_results) {
  mr_arena *arena = builder->module->arena;
  mr_matrix_problem problem = call->problem;
  mr_value *operands[MR_MATRIX_MAX_BUFFERS];
  const mr_type *types[MR_MATRIX_MAX_BUFFERS];
  for (int i = 0; i < problem.operand_count; i++) {
    mr_value *operand = call->operands[i];
    operands[i] = is_column_major ? transpose_matrices(builder, call, operand) : operand;
    problem.steps[i] = mr_type_byte_size(operand->type) / problem.batch;
  }
  for (int i = 0; i < problem.result_count; i++) {
    const mr_type *type = call->result_types[i];
    if (call->is_omitted[i]) type = mr_type_with_shape(arena, type, MR_INTEGERS(0));
    types[i] = is_column_major ? transposed_type(arena, call, type) : type;
    problem.steps[problem.operand_count + i] = mr_type_byte_size(type) / problem.batch;
  }
  mr_op *op = mr_build_kernel_call(builder, kernel, (mr_bytes){&problem, sizeof problem},
                                   problem.operand_count, operands, problem.result_count, types);
  mr_integers aliases = {call->overwritten, problem.result_count};
  mr_op_set_attribute(builder->module, op, "aliases", mr_integers_attribute(arena, aliases));
  for (int i = 0; i < problem.result_count; i++) {
    mr_value *result = op->results[i];
    if (call->is_omitted[i] || mr_type_element_count(result->type) == 0) {
      out_results[i] = mr_build_zeros(builder, call->result_types[i]);
    } else {
      out_results[i] = is_column_major ? transpose_matrices(builder, call, result) : result;
    }
  }
}

// Vectors are most of the work, and `eigvalsh` asks for them only to drop them.
static void omit_unused_vectors(const mr_op *op, mr_matrix_call *call) {
  mr_matrix_problem *problem = &call->problem;
  if (problem->routine == MR_ROUTINE_SYEVD && !op->results[0]->uses) problem->options.vectors = 'N';
  bool is_svd = problem->routine == MR_ROUTINE_GESDD || problem->routine == MR_ROUTINE_GESVD;
  if (!is_svd || op->results[2]->uses || op->results[3]->uses) return;
  problem->options.vectors = 'N';
  call->is_omitted[2] = call->is_omitted[3] = true;
}

static bool is_triangular_routine(const mr_matrix_problem *problem) {
  return problem->routine == MR_ROUTINE_POTRF || problem->routine == MR_ROUTINE_GETRF ||
         problem->routine == MR_ROUTINE_TRSM;
}

// Unrolled code grows with the cube of the order. Past these limits it was measured to run no
// faster than the kernels, and to take several times as long to compile.
static bool is_worth_unrolling(const mr_matrix_problem *problem) {
  if (!is_triangular_routine(problem)) return false;
  bool is_solve = problem->routine == MR_ROUTINE_TRSM;
  int64_t order = is_solve ? mr_matrix_order(problem) : mr_max(problem->m, problem->n);
  if (problem->batch > 1 || mr_is_complex(problem->element)) return order <= 4;
  return order <= (problem->routine == MR_ROUTINE_GETRF ? 6 : MR_MOST_UNROLLED_ORDER);
}

static void build_matrix_call(const mr_builder *builder, const mr_matrix_call *call,
                              mr_value **out_results) {
  const mr_matrix_problem *problem = &call->problem;
  bool is_empty = problem->m == 0 || problem->n == 0;
  if (problem->batch == 0 || (is_empty && is_triangular_routine(problem))) {
    for (int i = 0; i < problem->result_count; i++) {
      out_results[i] = mr_build_zeros(builder, call->result_types[i]);
    }
  } else if (is_worth_unrolling(problem)) {
    mr_build_unrolled(builder, call, out_results);
  } else if (mr_blocked_takes(problem)) {
    build_kernel(builder, call, "mr_blocked_matrix_kernel", false, out_results);
  } else if (problem->routine == MR_ROUTINE_PERTURBED_GTSV) {
    build_kernel(builder, call, "mr_perturbed_tridiagonal_kernel", true, out_results);
  } else {
    build_kernel(builder, call, "mr_lapack_kernel", true, out_results);
  }
}

static mr_status lower_matrix_call(const mr_builder *builder, mr_op *op) {
  if (!mr_is_matrix_call(op)) return MR_OK;
  mr_matrix_call call;
  MR_TRY(mr_read_matrix_call(builder->module->arena, op, &call));
  omit_unused_vectors(op, &call);
  mr_value *results[MR_MATRIX_MAX_BUFFERS];
  build_matrix_call(builder, &call, results);
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_status lower_sparse_call(const mr_builder *builder, mr_op *op) {
  if (!mr_get_text_is(op->attributes, "call_target_name", "cpu_csr_sparse_dense_ffi")) return MR_OK;
  mr_sparse_product product;
  MR_TRY(mr_read_sparse_call(op, &product));
  mr_op *call = mr_build_kernel_call(builder, "mr_sparse_product_kernel",
                                     (mr_bytes){&product, sizeof product}, op->operand_count,
                                     op->operands, 1, &op->results[0]->type);
  mr_op_replace(op, call->results);
  return MR_OK;
}

// States a StableHLO op as a LAPACK routine whose first result overwrites its last operand.
// Floats narrower than f32 are worked in f32. `out_operands` gets the widened operands.
static mr_status describe_op(const mr_builder *builder, const mr_op *op, mr_matrix_routine routine,
                             mr_value **out_operands, mr_matrix_call *out_call) {
  mr_element_type element = op->operands[0]->type->element;
  if (mr_traits(element)->bits < 32) element = MR_F32;
  for (int i = 0; i < op->operand_count; i++) {
    out_operands[i] = mr_build_convert(builder, op->operands[i], element);
  }
  int last = op->operand_count - 1;
  mr_integers shape = mr_shape(op->operands[last]);
  mr_integers batch = {shape.items, shape.count - 2};
  int64_t m = shape.items[batch.count];
  int64_t n = shape.items[batch.count + 1];
  if (mr_max(m, n) > INT32_MAX) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "takes at most 2^31 - 1 rows and columns");
  }
  *out_call = (mr_matrix_call){
      .problem = {.routine = routine,
                  .element = element,
                  .batch = mr_integers_product(batch),
                  .options.triangle = mr_get_integer(op->attributes, "lower", 0) ? 'L' : 'U',
                  .m = (int32_t)m,
                  .n = (int32_t)n,
                  .operand_count = (int16_t)op->operand_count,
                  .result_count = routine == MR_ROUTINE_POTRF ? 2 : 1},
      .batch_rank = batch.count,
      .operands = out_operands,
      .result_types = {out_operands[last]->type,
                       mr_tensor_type(builder->module->arena, MR_I32, batch)},
      .overwritten = {last, -1}};
  return MR_OK;
}

static void replace_with_narrowed(const mr_builder *builder, mr_op *op, mr_value *result) {
  const mr_type *type = op->results[0]->type;
  bool is_empty = mr_type_element_count(type) == 0;
  result =
      is_empty ? mr_build_zeros(builder, type) : mr_build_convert(builder, result, type->element);
  mr_op_replace(op, &result);
}

// As in XLA, a matrix that is not positive definite gives NaNs. The other triangle is zero.
static mr_status lower_cholesky(const mr_builder *builder, mr_op *op) {
  mr_value *operands[1];
  mr_matrix_call call;
  MR_TRY(describe_op(builder, op, MR_ROUTINE_POTRF, operands, &call));
  mr_value *results[MR_MATRIX_MAX_BUFFERS];
  build_matrix_call(builder, &call, results);
  mr_value *factor = results[0];
  mr_integers shape = mr_shape(factor);

  int64_t axes[MR_MAX_RANK];
  for (int i = 0; i < call.batch_rank; i++) axes[i] = i;
  mr_value *failed =
      mr_build_compare(builder, "NE", results[1], mr_build_like(builder, results[1], 0));
  failed = mr_build_broadcast(builder, failed, shape, (mr_integers){axes, call.batch_rank});
  factor = mr_build_select(builder, failed, mr_build_like(builder, factor, NAN), factor);

  mr_value *row = mr_build_iota(builder, MR_I32, shape, call.batch_rank);
  mr_value *column = mr_build_iota(builder, MR_I32, shape, call.batch_rank + 1);
  const char *direction = call.problem.options.triangle == 'L' ? "GE" : "LE";
  mr_value *is_inside = mr_build_compare(builder, direction, row, column);
  factor = mr_build_select(builder, is_inside, factor, mr_build_like(builder, factor, 0));
  replace_with_narrowed(builder, op, factor);
  return MR_OK;
}

static mr_status lower_triangular_solve(const mr_builder *builder, mr_op *op) {
  mr_value *operands[2];
  mr_matrix_call call;
  MR_TRY(describe_op(builder, op, MR_ROUTINE_TRSM, operands, &call));
  mr_matrix_options *options = &call.problem.options;
  options->side = mr_get_integer(op->attributes, "left_side", 0) ? 'L' : 'R';
  options->diagonal = mr_get_integer(op->attributes, "unit_diagonal", 0) ? 'U' : 'N';
  options->transpose = 'N';
  if (mr_get_text_is(op->attributes, "transpose_a", "TRANSPOSE")) options->transpose = 'T';
  if (mr_get_text_is(op->attributes, "transpose_a", "ADJOINT")) options->transpose = 'C';
  mr_value *results[MR_MATRIX_MAX_BUFFERS];
  build_matrix_call(builder, &call, results);
  replace_with_narrowed(builder, op, results[0]);
  return MR_OK;
}

mr_status mr_lower_linear_algebra(mr_module *module) {
  static const mr_rule rules[] = {
      {"lower-cholesky", MR_OP_CHOLESKY, lower_cholesky},
      {"lower-triangular-solve", MR_OP_TRIANGULAR_SOLVE, lower_triangular_solve},
      {"lower-matrix-call", MR_OP_CUSTOM_CALL, lower_matrix_call},
      {"lower-sparse-call", MR_OP_CUSTOM_CALL, lower_sparse_call},
  };
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
