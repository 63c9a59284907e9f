#include "compiler/passes/linear_algebra/custom_calls.h"

#include <stdio.h>
#include <string.h>

#include "kernels/linear_algebra/lapack.h"

// Beyond this order, the workspace for eigenvectors and singular vectors overflows LAPACK's
// integers.
#define LARGEST_ORDER_WITH_VECTORS 20000

typedef struct letter_option {
  const char *name;
  const char *letters;
  size_t offset;  // In mr_matrix_options.
} letter_option;

#define OPTION(name, letters, field) \
  { name, letters, offsetof(mr_matrix_options, field) }
#define TRIANGLE OPTION("uplo", "LU", triangle)

// Each word describes a tensor. Its capital is the element: T the routine's own, R and C its real
// and complex kin, I a 32-bit integer. The axes after the batch follow:
//   m, n, k, j  any size, the same wherever it appears
//   p           the lesser of m and n
//   e           n - 1, or 0
//   q           m on the left side, n on the right
//   u, v        m and n for all the singular vectors, and otherwise p
// A last letter of * or ^ marks what is computed only if `vectors` or `left_vectors` asks for it.
typedef struct signature {
  const char *operands;
  const char *results;
  int first_overwritten;  // The leading results start as these operands.
  int overwritten_count;
  letter_option options[4];
  const char *complex_results;  // Where they differ.
} signature;

static const signature signatures[MR_ROUTINE_COUNT] = {
    [MR_ROUTINE_POTRF] = {"Tnn", "Tnn I", 0, 1, {TRIANGLE}},
    [MR_ROUTINE_GETRF] = {"Tmn", "Tmn Ip I", 0, 1},
    [MR_ROUTINE_TRSM] = {"Tqq Tmn",
                         "Tmn",
                         1,
                         1,
                         {TRIANGLE, OPTION("side", "LR", side), OPTION("trans_x", "NTC", transpose),
                          OPTION("diag", "NU", diagonal)}},
    [MR_ROUTINE_GEQRF] = {"Tmn", "Tmn Tp", 0, 1},
    [MR_ROUTINE_GEQP3] = {"Tmn In", "Tmn In Tp", 0, 2},
    [MR_ROUTINE_ORGQR] = {"Tmn Tk", "Tmn", 0, 1},
    [MR_ROUTINE_ORMQR] = {"Tqj Tk Tmn", "Tmn", 2, 1},
    [MR_ROUTINE_SYEVD] = {"Tnn", "Tnn Rn I", 0, 1, {TRIANGLE, OPTION("mode", "NV", vectors)}},
    [MR_ROUTINE_GEEV] = {"Tnn",
                         "Tn Tn Cnn^ Cnn* I",
                         0,
                         0,
                         {OPTION("compute_left", "NV", left_vectors),
                          OPTION("compute_right", "NV", vectors)},
                         "Tn Tnn^ Tnn* I"},
    [MR_ROUTINE_GEES] = {"Tnn",
                         "Tnn Tnn* Tn Tn I I",
                         0,
                         1,
                         {OPTION("mode", "NV", vectors), OPTION("sort", "N", sort)},
                         "Tnn Tnn* Tn I I"},
    [MR_ROUTINE_GESDD] = {"Tmn", "Tmn Rp Tmu* Tvn* I", 0, 1, {OPTION("mode", "NSA", vectors)}},
    [MR_ROUTINE_GESVD] = {"Tmn", "Tmn Rp Tmu* Tvn* I", 0, 1, {OPTION("mode", "NSA", vectors)}},
    [MR_ROUTINE_SYTRD] = {"Tnn", "Tnn Rn Re Te I", 0, 1, {TRIANGLE}},
    [MR_ROUTINE_GEHRD] = {"Tnn", "Tnn Te I", 0, 1},
    [MR_ROUTINE_GTSV] = {"Tm Tm Tm Tmn", "Tm Tm Tm Tmn I", 0, 4},
    [MR_ROUTINE_PERTURBED_GTSV] = {"Tm Tm Tm Tmn", "Tmn", 3, 1},
};

static const mr_element_type precisions[] = {MR_F32, MR_F64, MR_C64, MR_C128};

static const char *target_of(const mr_op *op) {
  return mr_get_text(op->attributes, "call_target_name", "");
}

#define CALL_ERROR(op, format, ...) \
  mr_op_error(op, MR_INVALID_ARGUMENT, "%s " format, target_of(op), ##__VA_ARGS__)

static bool find_routine(const mr_op *op, mr_matrix_problem *out_problem) {
  const char *target = target_of(op);
  if (strcmp(target, "tridiagonal_solve_perturbed_ffi") == 0) {
    out_problem->routine = MR_ROUTINE_PERTURBED_GTSV;
    out_problem->element = MR_F32;  // The operands say which, and any other type is refused later.
    for (size_t i = 0; i < MR_COUNT_OF(precisions) && op->operand_count > 0; i++) {
      if (op->operands[0]->type->element == precisions[i]) out_problem->element = precisions[i];
    }
    return true;
  }
  if (strncmp(target, "lapack_", strlen("lapack_")) != 0) return false;
  for (int routine = 0; routine < MR_ROUTINE_COUNT; routine++) {
    for (size_t i = 0; i < MR_COUNT_OF(precisions); i++) {
      char name[MR_LAPACK_NAME_SIZE];
      char candidate[32];
      if (!mr_lapack_name(routine, precisions[i], name)) continue;
      snprintf(candidate, sizeof candidate, "lapack_%s_ffi", name);
      if (strcmp(target, candidate) != 0) continue;
      out_problem->routine = routine;
      out_problem->element = precisions[i];
      return true;
    }
  }
  return false;
}

bool mr_is_matrix_call(const mr_op *op) {
  mr_matrix_problem problem;
  return find_routine(op, &problem);
}

// Options.

static mr_status read_integer_option(const mr_op *op, const char *name, int64_t least,
                                     int64_t greatest, int64_t *out_value) {
  const mr_attribute *option = mr_get(mr_get(op->attributes, "mhlo.backend_config"), name);
  if (!option) option = mr_get(mr_get(op->attributes, "backend_config"), name);
  if (!option || option->kind != MR_ATTRIBUTE_INTEGER) {
    return CALL_ERROR(op, "needs the integer option '%s'", name);
  }
  *out_value = option->integer;
  if (least <= *out_value && *out_value <= greatest) return MR_OK;
  return CALL_ERROR(op, "needs '%s' from %lld to %lld, not %lld", name, (long long)least,
                    (long long)greatest, (long long)*out_value);
}

static mr_status read_letter_options(const mr_op *op, mr_matrix_problem *problem) {
  const signature *signature = &signatures[problem->routine];
  for (size_t i = 0; i < MR_COUNT_OF(signature->options) && signature->options[i].name; i++) {
    const letter_option *option = &signature->options[i];
    int64_t letter = 0;
    MR_TRY(read_integer_option(op, option->name, 'A', 'Z', &letter));
    if (!strchr(option->letters, (int)letter)) {
      return CALL_ERROR(op, "needs '%s' to be one of the letters %s, not %c", option->name,
                        option->letters, (int)letter);
    }
    ((char *)&problem->options)[option->offset] = (char)letter;
  }
  if (problem->routine != MR_ROUTINE_ORMQR) return MR_OK;
  int64_t is_left = 0;
  int64_t is_transposed = 0;
  MR_TRY(read_integer_option(op, "left", 0, 1, &is_left));
  MR_TRY(read_integer_option(op, "transpose", 0, 1, &is_transposed));
  problem->options.side = is_left ? 'L' : 'R';
  problem->options.transpose = (mr_is_complex(problem->element) ? "NC" : "NT")[is_transposed];
  return MR_OK;
}

// Operands and results.

typedef struct call_reader {
  mr_arena *arena;
  const mr_op *op;
  mr_matrix_call *call;
  int64_t sizes['z' + 1];  // By letter.
} call_reader;

static const char *next_word(const char *word) {
  word += strcspn(word, " ");
  return *word ? word + 1 : word;
}

static int count_words(const char *words) {
  int count = 0;
  for (; *words; words = next_word(words)) count++;
  return count;
}

static int count_axes(const char *word) {
  return (int)strcspn(word + 1, " *^");
}

static bool is_omitted(const mr_matrix_options *options, const char *word) {
  char mark = word[1 + count_axes(word)];
  return (mark == '*' && options->vectors == 'N') || (mark == '^' && options->left_vectors == 'N');
}

static mr_element_type element_of(const char *word, mr_element_type own) {
  if (word[0] == 'I') return MR_I32;
  if (word[0] == 'R') return mr_real_type(own);
  if (word[0] == 'C') return mr_real_type(own) == MR_F32 ? MR_C64 : MR_C128;
  return own;
}

static mr_status check_plain_tensors(const mr_op *op, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    const mr_type *type = values[i]->type;
    if (type->kind != MR_TYPE_TENSOR || type->quantization || !mr_type_is_static(type)) {
      return CALL_ERROR(op, "works on unquantized tensors of static shapes");
    }
  }
  return MR_OK;
}

static mr_status check_values(const mr_op *op, int operand_count, int result_count) {
  if (op->operand_count != operand_count || op->result_count != result_count) {
    return CALL_ERROR(op, "takes %d operands and gives %d results, not %d and %d", operand_count,
                      result_count, op->operand_count, op->result_count);
  }
  MR_TRY(check_plain_tensors(op, op->operand_count, op->operands));
  return check_plain_tensors(op, op->result_count, op->results);
}

static mr_status bind_sizes(call_reader *reader, const char *word) {
  const mr_op *op = reader->op;
  mr_matrix_problem *problem = &reader->call->problem;
  int64_t *sizes = reader->sizes;
  bool is_square = !strchr(word, 'm');
  int batch_rank = (int)mr_max(mr_rank(op->operands[0]) - count_axes(word), 0);
  for (int i = 0; i < op->operand_count; i++, word = next_word(word)) {
    int rank = batch_rank + count_axes(word);
    if (mr_rank(op->operands[i]) != rank || rank > MR_MAX_RANK) {
      return CALL_ERROR(op, "needs rank %d for operand %d, not %s", rank, i,
                        mr_type_text(reader->arena, op->operands[i]->type));
    }
    for (int axis = batch_rank; axis < rank; axis++) {
      int64_t size = mr_dimension(op->operands[i], axis);
      if (size > INT32_MAX) return CALL_ERROR(op, "takes at most 2^31 - 1 rows and columns");
      sizes[(unsigned char)word[1 + axis - batch_rank]] = size;
    }
  }
  if (is_square) sizes['m'] = sizes['n'];
  problem->m = (int32_t)sizes['m'];
  problem->n = (int32_t)sizes['n'];
  problem->k = (int32_t)sizes['k'];
  problem->batch = mr_integers_product((mr_integers){mr_shape(op->operands[0]).items, batch_rank});
  reader->call->batch_rank = batch_rank;
  sizes['p'] = mr_min(problem->m, problem->n);
  sizes['e'] = mr_max(problem->n - 1, 0);
  sizes['q'] = mr_matrix_order(problem);
  sizes['u'] = sizes[problem->options.vectors == 'A' ? 'm' : 'p'];
  sizes['v'] = sizes[problem->options.vectors == 'A' ? 'n' : 'p'];
  return MR_OK;
}

// jaxlib reads its buffers in a fixed order whatever the call says, so another layout would change
// the meaning. Axes are listed from minor to major, and the default is row-major.
static bool has_layout(const mr_attribute *layouts, int index, int rank, bool is_column_major) {
  if (!layouts) return !is_column_major;
  if (layouts->kind != MR_ATTRIBUTE_ARRAY || index >= layouts->count) return false;
  const mr_attribute *layout = layouts->fields[index].value;
  if (layout->kind != MR_ATTRIBUTE_DENSE || layout->type->element != MR_I64) return false;
  if (mr_type_element_count(layout->type) != rank) return false;
  for (int i = 0; i < rank; i++) {
    int expected = rank - 1 - (is_column_major && i < 2 ? 1 - i : i);
    if (mr_load_integer(MR_I64, mr_dense_element(layout, i), 0) != expected) return false;
  }
  return true;
}

static mr_status check_tensor(const call_reader *reader, bool is_result, int index,
                              const char *word) {
  const mr_op *op = reader->op;
  const char *role = is_result ? "result" : "operand";
  const mr_type *type = (is_result ? op->results[index] : op->operands[index])->type;
  int rank = reader->call->batch_rank;
  int64_t shape[MR_MAX_RANK + 2];
  for (int i = 0; i < rank; i++) shape[i] = mr_dimension(op->operands[0], i);
  for (int i = 0; i < count_axes(word); i++)
    shape[rank++] = reader->sizes[(unsigned char)word[1 + i]];
  mr_element_type element = element_of(word, reader->call->problem.element);
  if (type->element != element || !mr_integers_equal(type->shape, (mr_integers){shape, rank})) {
    const mr_type *expected = mr_tensor_type(reader->arena, element, (mr_integers){shape, rank});
    return CALL_ERROR(op, "needs %s for %s %d, not %s", mr_type_text(reader->arena, expected), role,
                      index, mr_type_text(reader->arena, type));
  }
  bool is_matrix = count_axes(word) == 2;
  const char *layouts = is_result ? "result_layouts" : "operand_layouts";
  if (has_layout(mr_get(op->attributes, layouts), index, rank, is_matrix)) return MR_OK;
  return CALL_ERROR(op, "needs a %s layout for %s %d", is_matrix ? "column-major" : "row-major",
                    role, index);
}

// LAPACK prints a complaint about whatever it finds wrong, so it must be given nothing of the kind.
static mr_status check_limits(const call_reader *reader, mr_matrix_problem *problem) {
  const mr_op *op = reader->op;
  const int64_t *sizes = reader->sizes;
  if (problem->routine == MR_ROUTINE_ORGQR &&
      (problem->m < problem->n || problem->n < problem->k)) {
    return CALL_ERROR(op, "needs rows >= columns >= reflectors, not %d, %d and %d", problem->m,
                      problem->n, problem->k);
  }
  if (problem->routine == MR_ROUTINE_ORMQR && problem->k > mr_min(sizes['q'], sizes['j'])) {
    return CALL_ERROR(op, "has %d scales, and a matrix that holds fewer reflectors", problem->k);
  }
  bool has_square_work = problem->routine == MR_ROUTINE_SYEVD ||
                         problem->routine == MR_ROUTINE_GESDD ||
                         problem->routine == MR_ROUTINE_GESVD;
  if (has_square_work && problem->options.vectors != 'N' &&
      sizes['p'] > LARGEST_ORDER_WITH_VECTORS) {
    return CALL_ERROR(op, "computes vectors up to order %d", LARGEST_ORDER_WITH_VECTORS);
  }
  if (problem->routine != MR_ROUTINE_GEHRD) return MR_OK;
  int64_t low = 0;
  int64_t high = 0;
  MR_TRY(read_integer_option(op, "low", 1, mr_max(problem->n, 1), &low));
  MR_TRY(read_integer_option(op, "high", mr_min(low, problem->n), problem->n, &high));
  problem->low = (int32_t)low;
  problem->high = (int32_t)high;
  return MR_OK;
}

mr_status mr_read_matrix_call(mr_arena *arena, const mr_op *op, mr_matrix_call *out_call) {
  *out_call = (mr_matrix_call){.operands = op->operands};
  mr_matrix_problem *problem = &out_call->problem;
  find_routine(op, problem);
  const signature *signature = &signatures[problem->routine];
  bool has_own_results = mr_is_complex(problem->element) && signature->complex_results;
  const char *results = has_own_results ? signature->complex_results : signature->results;
  problem->operand_count = (int16_t)count_words(signature->operands);
  problem->result_count = (int16_t)count_words(results);
  MR_TRY(check_values(op, problem->operand_count, problem->result_count));
  MR_TRY(read_letter_options(op, problem));

  call_reader reader = {arena, op, out_call};
  MR_TRY(bind_sizes(&reader, signature->operands));
  const char *word = signature->operands;
  for (int i = 0; i < op->operand_count; i++, word = next_word(word)) {
    MR_TRY(check_tensor(&reader, false, i, word));
  }
  word = results;
  for (int i = 0; i < op->result_count; i++, word = next_word(word)) {
    out_call->result_types[i] = op->results[i]->type;
    out_call->overwritten[i] =
        i < signature->overwritten_count ? signature->first_overwritten + i : -1;
    out_call->is_omitted[i] = is_omitted(&problem->options, word);
    if (!out_call->is_omitted[i]) MR_TRY(check_tensor(&reader, true, i, word));
  }
  return check_limits(&reader, problem);
}

mr_status mr_read_sparse_call(const mr_op *op, mr_sparse_product *out_product) {
  MR_TRY(check_values(op, 4, 1));
  const mr_value *entries = op->operands[0];
  const mr_value *starts = op->operands[1];
  const mr_value *columns = op->operands[2];
  const mr_value *dense = op->operands[3];
  const mr_value *result = op->results[0];

  mr_element_type element = entries->type->element;
  mr_element_type index_type = starts->type->element;
  mr_element_type real = mr_real_type(element);
  bool is_known = real == MR_F32 || real == MR_F64 || real == MR_I32 || real == MR_I64;
  if (!is_known || dense->type->element != element || result->type->element != element) {
    return CALL_ERROR(op,
                      "needs entries, a dense operand and a result of one type, which is i32, "
                      "i64, f32, f64 or complex");
  }
  if ((index_type != MR_I32 && index_type != MR_I64) || columns->type->element != index_type) {
    return CALL_ERROR(op, "needs row starts and columns that are both i32 or both i64");
  }
  int rank = mr_rank(dense);
  if (mr_rank(entries) != 1 || !mr_integers_equal(mr_shape(entries), mr_shape(columns))) {
    return CALL_ERROR(op, "needs a vector of entries, and a column for each");
  }
  if (rank < 1 || rank > 2 || mr_rank(result) != rank ||
      mr_integers_at(mr_shape(dense), 1, 1) != mr_integers_at(mr_shape(result), 1, 1)) {
    return CALL_ERROR(op, "needs a dense vector or matrix, and a result with as many columns");
  }
  if (mr_rank(starts) != 1 || mr_dimension(starts, 0) - 1 != mr_dimension(result, 0)) {
    return CALL_ERROR(op, "needs one more row start than the result has rows");
  }
  if (!has_layout(mr_get(op->attributes, "operand_layouts"), 3, rank, false) ||
      !has_layout(mr_get(op->attributes, "result_layouts"), 0, rank, false)) {
    return CALL_ERROR(op, "needs row-major layouts");
  }
  *out_product = (mr_sparse_product){.element = element,
                                     .index_type = index_type,
                                     .entry_count = mr_dimension(entries, 0),
                                     .m = mr_dimension(result, 0),
                                     .k = mr_dimension(dense, 0),
                                     .n = mr_integers_at(mr_shape(dense), 1, 1)};
  return MR_OK;
}
