#include "support/lowered_products.h"

#include <math.h>
#include <string.h>

#include "compiler/passes/products/lower.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "kernels/products/runs.h"

enum { MOST_OPERANDS = 16 };

mr_product_trial mr_product_trial_begin(mr_arena *parent, uint64_t *seed) {
  mr_arena *arena = mr_arena_create_child(parent);
  mr_module *module = mr_module_create_in(arena);
  mr_function *function = mr_module_add_function(module, "main");
  return (mr_product_trial){
      .arena = arena, .function = function, .builder = {module, function->body}, .seed = seed};
}

static int64_t count_reals(const mr_type *type) {
  return mr_type_element_count(type) * (mr_is_complex(type->element) ? 2 : 1);
}

mr_value *mr_product_trial_argument(mr_product_trial *trial, mr_element_type type,
                                    mr_integers shape) {
  const mr_type *tensor = mr_tensor_type(trial->arena, type, shape);
  mr_test_array array =
      mr_test_integers(trial->arena, mr_real_type(type), count_reals(tensor), trial->seed);
  MR_PUSH(trial->arena, &trial->arguments, mr_dense_attribute(trial->arena, tensor, array.data));
  return mr_function_add_argument(trial->builder.module, trial->function, tensor, NULL);
}

static void *expand(mr_arena *arena, const mr_attribute *dense) {
  void *data = mr_test_scratch(arena, mr_type_byte_size(dense->type));
  mr_dense_expand(dense, data);
  return data;
}

static const mr_attribute *call_kernel(mr_arena *arena, mr_thread_pool *pool, int build,
                                       const mr_op *op, const mr_attribute *const *operands) {
  const mr_type *type = op->results[0]->type;
  const mr_product_routines *routines = mr_test_product_build(build, mr_real_type(type->element));
  void *buffers[MOST_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) buffers[i] = expand(arena, operands[i]);
  void *result = buffers[op->operand_count] = mr_test_scratch(arena, mr_type_byte_size(type));
  const mr_attribute *parameters = mr_get(op->attributes, "parameters");
  mr_test_matrix matrix = {type->element, result,
                           mr_get_integer(op->attributes, "epilogue_columns", 0)};
  mr_kernel_call call = {.parameters = mr_arena_copy(arena, parameters->data, parameters->size),
                         .buffers = buffers,
                         .epilogue = matrix.columns ? mr_test_negate_tile : NULL,
                         .callback_buffers = (void *[]){&matrix}};
  const char *kernel = mr_get_text(op->attributes, "kernel", "");
  mr_context context;
  mr_context_initialize(&context, NULL, pool);
  assert_ok((strstr(kernel, "contraction") ? mr_run_contraction
             : strstr(kernel, "depthwise") ? mr_run_depthwise
             : strstr(kernel, "filter")    ? mr_run_filter
                                           : mr_run_winograd)(&context, routines, &call));
  mr_context_finalize(&context);
  if (matrix.columns) {
    int64_t rows = mr_type_element_count(type) / matrix.columns;
    mr_test_negate_tile(call.callback_buffers, 0, rows, 0, matrix.columns);
  }
  return mr_dense_attribute(arena, type, result);
}

static const mr_attribute *run_lowered(const mr_product_trial *trial, mr_thread_pool *pool,
                                       int build) {
  const mr_module *module = trial->builder.module;
  const mr_block *body = trial->function->body;
  const mr_attribute **values =
      MR_NEW_ARRAY(trial->arena, const mr_attribute *, module->value_count);
  for (int i = 0; i < body->arguments.count; i++)
    values[body->arguments.items[i]->id] = trial->arguments.items[i];
  for (const mr_op *op = body->first; op != body->last; op = op->next) {
    const mr_attribute *operands[MOST_OPERANDS];
    for (int i = 0; i < op->operand_count; i++) operands[i] = values[op->operands[i]->id];
    const mr_attribute **result = &values[op->results[0]->id];
    if (op->opcode == MR_OP_KERNEL_CALL) {
      *result = call_kernel(trial->arena, pool, build, op, operands);
    } else {
      assert_ok(mr_evaluate_op(trial->arena, module, op, operands, result));
    }
  }
  return values[body->last->operands[0]->id];
}

// The first element that differs, or -1.
static int64_t find_difference(const mr_product_trial *trial, const mr_attribute *expected,
                               const mr_attribute *actual) {
  assert_true(mr_type_equal(expected->type, actual->type));
  mr_element_type real = mr_real_type(expected->type->element);
  int64_t count = count_reals(expected->type);
  const void *wanted = expand(trial->arena, expected);
  const void *found = expand(trial->arena, actual);
  double largest = 0;
  for (int64_t i = 0; trial->tolerance > 0 && i < count; i++) {
    double magnitude = fabs(mr_load_real(real, wanted, i));
    if (isfinite(magnitude)) largest = fmax(largest, magnitude);
  }
  for (int64_t i = 0; i < count; i++) {
    double want = mr_load_real(real, wanted, i);
    double have = mr_load_real(real, found, i);
    bool is_close = want == have || fabs(want - have) <= trial->tolerance * largest;
    if (!is_close && !(isnan(want) && isnan(have))) return i;
  }
  return -1;
}

void mr_product_trial_check(mr_product_trial *trial, mr_thread_pool *pool, mr_value *result) {
  mr_module *module = trial->builder.module;
  mr_function_add_result(module, trial->function, result->type, NULL);
  mr_build_return(&trial->builder, 1, &result);
  mr_writer source = {.arena = trial->arena};
  mr_print_module(&source, module, (mr_print_options){0});
  const mr_attribute *expected = NULL;
  assert_ok(mr_evaluate_function(trial->arena, module, trial->function, trial->arguments.items,
                                 &expected));
  assert_ok(mr_lower_products(module));
  for (int build = 0; mr_test_product_build(build, MR_F32); build++) {
    int64_t wrong = find_difference(trial, expected, run_lowered(trial, pool, build));
    if (wrong >= 0)
      fail_msg("build %d: element %d is wrong in\n%s", build, (int)wrong, source.data);
    if (mr_product_trial_count(trial, MR_OP_KERNEL_CALL, NULL) == 0) break;
  }
}

int mr_product_trial_count(const mr_product_trial *trial, mr_opcode opcode, const char *kernel) {
  int count = 0;
  MR_FOR_EACH_OP (op, trial->function->body) {
    count += op->opcode == opcode && (!kernel || mr_get_text_is(op->attributes, "kernel", kernel));
  }
  return count;
}

void mr_test_shuffle(uint64_t *seed, int count, int64_t *out_order) {
  for (int i = 0; i < count; i++) {
    int64_t other = mr_test_random_between(seed, 0, i);
    out_order[i] = other == i ? i : out_order[other];
    out_order[other] = i;
  }
}
