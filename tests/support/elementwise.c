#include "support/elementwise.h"

#include <string.h>

#include "backends/cpu/loader.h"
#include "base/allocator.h"
#include "compiler/codegen/codegen.h"
#include "ir/builder.h"
#include "support/test.h"

enum { MOST_OPERANDS = 3 };

struct mr_test_kernel {
  mr_loaded_code code;
  int argument_count;
  char *arena;
  const char *constants;
};

static mr_function *build_function(mr_module *module, mr_test_op op, int64_t count) {
  mr_arena *arena = module->arena;
  mr_integers shape = {.items = &count, .count = 1};
  const mr_type *operand_type = mr_tensor_type(arena, op.operand_type, shape);
  const mr_type *result_type = mr_tensor_type(arena, op.result_type, shape);
  mr_function *function = mr_module_add_function(module, "main");
  mr_function_add_result(module, function, result_type, NULL);
  mr_builder builder = {module, function->body};
  mr_value *operands[MOST_OPERANDS];
  for (int i = 0; i < op.operand_count; i++) {
    if (op.last_constant && i == op.operand_count - 1) {
      operands[i] =
          mr_build_constant(&builder, mr_splat_attribute(arena, operand_type, op.last_constant));
    } else {
      operands[i] = mr_function_add_argument(module, function, operand_type, NULL);
    }
  }
  mr_op *built = mr_build_op(&builder, op.opcode, op.operand_count, operands, 1, &result_type);
  built->attributes = op.attributes;
  mr_build_return(&builder, 1, built->results);
  return function;
}

static char *allocate_aligned(mr_arena *arena, size_t size) {
  char *memory = mr_arena_allocate(arena, size + MR_BUFFER_ALIGNMENT, 1);
  return memory + -(uintptr_t)memory % MR_BUFFER_ALIGNMENT;
}

static void unload(void *code) {
  mr_unload_code(code);
}

mr_test_kernel *mr_test_kernel_create(mr_arena *arena, mr_test_op op, int64_t count) {
  mr_module *module = mr_module_create_in(arena);
  mr_function *function = build_function(module, op, count);
  mr_native_program program;
  assert_ok(mr_codegen(arena, module, function, &(mr_codegen_options){0}, &program));

  mr_test_kernel *kernel = MR_NEW(arena, mr_test_kernel);
  assert_ok(mr_load_code(mr_arena_allocator(arena), program.objects, program.object_count,
                         &kernel->code));
  mr_arena_defer(arena, unload, &kernel->code);
  kernel->argument_count = op.operand_count - (op.last_constant != NULL);
  kernel->arena = allocate_aligned(arena, (size_t)program.arena_size);
  char *constants = allocate_aligned(arena, program.constants.size);
  if (program.constants.size) memcpy(constants, program.constants.data, program.constants.size);
  kernel->constants = constants;
  return kernel;
}

void mr_test_kernel_run(const mr_test_kernel *kernel, const void *const *operands, void *result) {
  void *buffers[MOST_OPERANDS + 1];
  for (int i = 0; i < kernel->argument_count; i++) buffers[i] = (void *)operands[i];
  buffers[kernel->argument_count] = result;
  mr_context context;
  mr_context_initialize(&context, NULL, NULL);
  assert_ok(kernel->code.entry(&context, buffers, kernel->arena, kernel->constants));
  mr_context_finalize(&context);
}

void *mr_test_apply(mr_arena *arena, mr_test_op op, int64_t count, const void *const *operands) {
  void *result = mr_arena_allocate(arena, (size_t)count, mr_element_type_size(op.result_type));
  mr_test_kernel_run(mr_test_kernel_create(arena, op, count), operands, result);
  return result;
}
