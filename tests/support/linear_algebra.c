#include "support/linear_algebra.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/passes/linear_algebra/lower.h"
#include "eval/eval.h"
#include "ir/builder.h"
#include "ir/verify.h"
#include "kernels/linear_algebra/blocked.h"
#include "kernels/linear_algebra/kernels.h"
#include "kernels/linear_algebra/lapack.h"
#include "kernels/linear_algebra/sparse.h"
#include "kernels/linear_algebra/tridiagonal.h"
#include "support/test.h"

static int parse_types(mr_arena *arena, const char *words, mr_element_type own,
                       const mr_type **out_types) {
  mr_element_type real = mr_real_type(own);
  const mr_element_type elements[] = {own, real, real == MR_F32 ? MR_C64 : MR_C128, MR_I32, MR_I64};
  const char *letters = "TRCIL";
  int count = 0;
  for (char *cursor = (char *)words; *cursor; cursor += *cursor == ' ') {
    mr_element_type element = elements[strchr(letters, *cursor++) - letters];
    int64_t sizes[MR_MAX_RANK];
    int rank = 0;
    for (; *cursor && *cursor != ' '; cursor += *cursor == 'x')
      sizes[rank++] = strtol(cursor, &cursor, 10);
    out_types[count++] = mr_tensor_type(arena, element, (mr_integers){sizes, rank});
  }
  return count;
}

static const mr_attribute *parse_options(mr_arena *arena, const char *text) {
  const mr_attribute *options = NULL;
  char *rest = mr_arena_format(arena, "%s", text ? text : "");
  for (char *name = strtok_r(rest, "= ", &rest); name; name = strtok_r(NULL, "= ", &rest)) {
    const char *word = strtok_r(NULL, " ", &rest);
    const mr_attribute *value = mr_integer_attribute(arena, MR_I32, strtol(word, NULL, 10));
    if (word[0] >= 'A') value = mr_integer_attribute(arena, MR_U8, word[0]);
    if (word[0] >= 'a') value = mr_bool_attribute(word[0] == 't');
    if (strcmp(name, "transpose_a") == 0)
      value = mr_enum_attribute(arena, "stablehlo.transpose", word);
    options = mr_attribute_with(arena, options, name, value);
  }
  return options;
}

static const mr_attribute *make_layouts(mr_arena *arena, int count, const mr_type *const *types,
                                        int matrix_rank) {
  const mr_attribute *layouts[MR_MATRIX_MAX_BUFFERS];
  for (int i = 0; i < count; i++) {
    int rank = types[i]->shape.count;
    int64_t *axes = MR_NEW_ARRAY(arena, int64_t, rank + 1);
    for (int j = 0; j < rank; j++) axes[j] = rank - 1 - (rank == matrix_rank && j < 2 ? 1 - j : j);
    mr_type *type = MR_NEW(arena, mr_type);
    *type = *mr_tensor_type(arena, MR_I64, MR_INTEGERS(rank));
    type->spelling = "index";
    layouts[i] = mr_dense_attribute(arena, type, axes);
  }
  return mr_array_attribute(arena, count, layouts);
}

mr_module *mr_test_matrix_module(mr_arena *arena, mr_test_matrix_op op, mr_element_type element) {
  const mr_type *operands[MR_MATRIX_MAX_BUFFERS];
  const mr_type *results[MR_MATRIX_MAX_BUFFERS];
  int operand_count = parse_types(arena, op.operands, element, operands);
  int result_count = parse_types(arena, op.results, element, results);
  mr_module *module = mr_module_create_in(arena);
  mr_function *function = mr_module_add_function(module, "main");
  int matrix_rank = 0;
  for (int i = 0; i < operand_count; i++) {
    mr_function_add_argument(module, function, operands[i], NULL);
    matrix_rank = (int)mr_max(matrix_rank, operands[i]->shape.count);
  }
  for (int i = 0; i < result_count; i++) mr_function_add_result(module, function, results[i], NULL);

  mr_opcode opcode = mr_opcode_find(op.name, strlen(op.name));
  mr_builder builder = {module, function->body};
  mr_op *made = mr_build_op(&builder, opcode ? opcode : MR_OP_CUSTOM_CALL, operand_count,
                            function->body->arguments.items, result_count, results);
  mr_build_return(&builder, result_count, made->results);
  if (opcode) {
    made->attributes = parse_options(arena, op.options);
    return module;
  }
  char *target = mr_arena_format(arena, "%s", op.name);
  char *letter = strchr(target, '?');
  if (letter) *letter = (mr_is_complex(element) ? "cz" : "sd")[mr_real_type(element) == MR_F64];
  mr_op_set_attribute(module, made, "call_target_name", mr_string_attribute(arena, target));
  mr_op_set_attribute(module, made, "mhlo.backend_config", parse_options(arena, op.options));
  if (strstr(target, "sparse")) return module;
  mr_op_set_attribute(module, made, "operand_layouts",
                      make_layouts(arena, operand_count, operands, matrix_rank));
  mr_op_set_attribute(module, made, "result_layouts",
                      make_layouts(arena, result_count, results, matrix_rank));
  return module;
}

// Of the exact size, so that a sanitizer sees any overrun, and with no value that means anything.
static mr_attribute *allocate_dense(mr_arena *arena, const mr_type *type) {
  size_t size = (size_t)mr_type_byte_size(type);
  void *data = memset(malloc(size ? size : 1), 0xff, size);
  mr_arena_defer(arena, free, data);
  mr_attribute *dense = MR_NEW(arena, mr_attribute);
  *dense = (mr_attribute){.kind = MR_ATTRIBUTE_DENSE, .type = type, .data = data, .size = size};
  return dense;
}

int64_t mr_test_part_count(const mr_attribute *dense) {
  return mr_type_element_count(dense->type) * (mr_is_complex(dense->type->element) ? 2 : 1);
}

double mr_test_part(const mr_attribute *dense, int64_t index) {
  int parts = mr_is_complex(dense->type->element) ? 2 : 1;
  return mr_load_real(mr_real_type(dense->type->element), mr_dense_element(dense, index / parts),
                      index % parts);
}

void mr_test_set_part(const mr_attribute *dense, int64_t index, double value) {
  mr_element_type real = mr_real_type(dense->type->element);
  uint64_t bits = mr_is_float(real) ? mr_float_encode(real, value) : (uint64_t)(int64_t)value;
  mr_store_bits(real, (void *)dense->data, index, bits);
}

const mr_attribute **mr_test_matrix_arguments(mr_arena *arena, const mr_module *module) {
  const mr_block *body = mr_module_entry(module)->body;
  const mr_attribute **arguments = MR_NEW_ARRAY(arena, const mr_attribute *, body->arguments.count);
  uint64_t seed = 1;
  for (int i = 0; i < body->arguments.count; i++) {
    arguments[i] = allocate_dense(arena, body->arguments.items[i]->type);
    for (int64_t j = 0; j < mr_test_part_count(arguments[i]); j++) {
      mr_test_set_part(arguments[i], j, (double)(mr_test_random(&seed) >> 11) * 0x1p-52 - 1);
    }
  }
  return arguments;
}

static mr_kernel find_kernel(const char *name) {
#define RETURN_IF_NAMED(symbol) \
  if (strcmp(name, #symbol) == 0) return symbol;
  MR_LINEAR_ALGEBRA_KERNELS(RETURN_IF_NAMED)
  fail_msg("%s is not listed as a kernel", name);
  return NULL;
}

static void run_kernel(mr_arena *arena, mr_context *context, const mr_op *op,
                       const mr_attribute *const *operands, const mr_attribute **out_results) {
  void *buffers[MR_MATRIX_MAX_BUFFERS];
  for (int i = 0; i < op->operand_count; i++) {
    buffers[i] = (void *)allocate_dense(arena, operands[i]->type)->data;
    mr_dense_expand(operands[i], buffers[i]);
  }
  for (int i = 0; i < op->result_count; i++) {
    out_results[i] = allocate_dense(arena, op->results[i]->type);
    buffers[op->operand_count + i] = (void *)out_results[i]->data;
    int64_t alias = mr_integers_at(mr_get_integers(op->attributes, "aliases"), i, -1);
    if (alias >= 0) mr_dense_expand(operands[alias], buffers[op->operand_count + i]);
  }
  const mr_attribute *parameters = mr_get(op->attributes, "parameters");
  mr_kernel_call call = {mr_arena_copy(arena, parameters->data, parameters->size), buffers};
  assert_ok(find_kernel(mr_get_text(op->attributes, "kernel", ""))(context, &call));
}

const mr_attribute **mr_test_run_lowered(mr_module *module, const mr_attribute *const *arguments,
                                         int thread_count) {
  mr_arena *arena = module->arena;
  assert_ok(mr_lower_linear_algebra(module));
  assert_ok(mr_verify_module(module));
  mr_thread_pool *pool = NULL;
  mr_context context;
  assert_ok(mr_thread_pool_create(NULL, thread_count, &pool));
  mr_context_initialize(&context, NULL, pool);

  const mr_block *body = mr_module_entry(module)->body;
  const mr_attribute **values = MR_NEW_ARRAY(arena, const mr_attribute *, module->value_count);
  for (int i = 0; i < body->arguments.count; i++)
    values[body->arguments.items[i]->id] = arguments[i];
  const mr_attribute **operands = NULL;
  MR_FOR_EACH_OP (op, body) {
    operands = MR_NEW_ARRAY(arena, const mr_attribute *, op->operand_count + 1);
    for (int i = 0; i < op->operand_count; i++) operands[i] = values[op->operands[i]->id];
    const mr_attribute *results[MR_MATRIX_MAX_BUFFERS] = {0};
    assert_true(op->opcode != MR_OP_CHOLESKY && op->opcode != MR_OP_TRIANGULAR_SOLVE);
    if (op->opcode == MR_OP_KERNEL_CALL) {
      run_kernel(arena, &context, op, operands, results);
    } else if (op != body->last) {
      assert_ok(mr_evaluate_op(arena, module, op, operands, results));
    }
    for (int i = 0; i < op->result_count; i++) values[op->results[i]->id] = results[i];
  }
  mr_context_finalize(&context);
  mr_thread_pool_destroy(pool);
  return operands;
}
