// Fails the first allocation, then the second, and so on, once and for good. Each failure must give
// an error or be recovered from, and leak nothing.
#include <string.h>

#include "support/api.h"
#include "support/ledger.h"

#define PROGRAMS "tests/stored/programs/"

typedef struct handles {
  mr_client *client;
  mr_program *program;
  mr_pipeline_config *pipeline;
  mr_executable *compiled;
  mr_blob bytes;
  mr_executable *loaded;
  mr_array *arrays[5];
  mr_execution *execution;
} handles;

static mr_status use_calls(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .device_count = 2, .is_asynchronous = true,
                               .allocator = allocator};
  MR_TRY(mr_client_create(&options, &all->client));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(api_update_program, strlen(api_update_program), &reading, &all->program));
  MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
  MR_TRY(mr_executable_serialize(all->compiled, &all->bytes));
  MR_TRY(
      mr_executable_deserialize(all->client, all->bytes.data, all->bytes.size, NULL, &all->loaded));
  mr_array **arrays = all->arrays;
  mr_memory *memory = mr_client_default_memory(all->client);
  MR_TRY(mr_array_from_host(memory, VECTOR_TYPE(4), (float[]){1, 2, 3, 4}, &arrays[0]));
  MR_TRY(mr_array_copy(arrays[0], memory, MR_COPY_ALWAYS, &arrays[1]));
  MR_TRY(mr_execute(all->loaded, arrays, 2, &arrays[2], 1, EXECUTE_OPTIONS(.label = "first")));
  MR_TRY(mr_execute_per_device(all->loaded, arrays + 1, 1, 2, NULL, &all->execution));
  MR_TRY(mr_execution_take_results(all->execution, 1, &arrays[3]));
  MR_TRY(mr_execute_into(all->loaded, arrays + 2, 2, &arrays[2], 1, EXECUTE_OPTIONS(.label = "")));
  mr_memory *far = mr_device_default_memory(mr_client_device(all->client, 1));
  MR_TRY(mr_array_copy(arrays[2], far, MR_COPY_DONATE, &arrays[4]));
  float values[4];
  MR_TRY(mr_array_to_host(arrays[4], values, sizeof values));
  assert_memory_equal(values, ((float[]){26, 27, 28, 29}), sizeof values);
  return MR_OK;
}

static const char sharded_program[] =
    "module attributes {mhlo.num_partitions = 2 : i32} {\n"
    "  sdy.mesh @mesh = <[\"x\"=2]>\n"
    "  func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}]>})\n"
    "      -> tensor<4xf32> {\n"
    "    %0 = stablehlo.reverse %x, dims = [0] : tensor<4xf32>\n"
    "    return %0 : tensor<4xf32>\n"
    "  }\n"
    "}";

static mr_status use_shardings(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .device_count = 2, .thread_count = 4,
                               .is_asynchronous = true, .allocator = allocator};
  MR_TRY(mr_client_create(&options, &all->client));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(sharded_program, strlen(sharded_program), &reading, &all->program));
  MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
  const mr_sharding *sharding = mr_executable_argument_sharding(all->compiled, 0);
  mr_array **arrays = all->arrays;
  float values[] = {1, 2, 3, 4};
  MR_TRY(mr_array_from_host_sharded(all->client, sharding, VECTOR_TYPE(4), values, &arrays[0]));
  MR_TRY(mr_execute(all->compiled, arrays, 1, &arrays[1], 1, NULL));
  MR_TRY(mr_array_reshard(arrays[1], sharding, MR_COPY_ALWAYS, &arrays[2]));
  MR_TRY(
      mr_array_copy(arrays[2], mr_client_default_memory(all->client), MR_COPY_DONATE, &arrays[3]));
  MR_TRY(mr_array_to_host(arrays[3], values, sizeof values));
  assert_memory_equal(values, ((float[]){4, 3, 2, 1}), sizeof values);
  return MR_OK;
}

static mr_status open_client(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .device_count = 2, .allocator = allocator};
  return mr_client_create(&options, &all->client);
}

// Every argument is 1, 2, 3, ..., and the first result must start with `expected`.
static mr_status call(mr_executable *executable, float expected, handles *all) {
  static float values[1 << 14];
  for (size_t i = 0; i < MR_COUNT_OF(values); i++) values[i] = (float)(i + 1);
  const mr_signature *signature = mr_executable_signature(executable);
  for (int i = 0; i < signature->argument_count; i++) {
    MR_TRY(mr_array_from_host_sharded(all->client, mr_executable_argument_sharding(executable, i),
                                      signature->arguments[i]->type, values, &all->arrays[i]));
  }
  mr_array **results = all->arrays + signature->argument_count;
  MR_TRY(mr_execute(executable, all->arrays, signature->argument_count, results,
                    signature->result_count, EXECUTE_OPTIONS(.timeout_seconds = 600)));
  MR_TRY(mr_array_to_host(results[0], values, mr_array_byte_size(results[0])));
  assert_true(values[0] == expected);
  return MR_OK;
}

static mr_status use_an_export(const mr_allocator *allocator, handles *all) {
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(
      mr_program_read_file("examples/first_program/fit_line.jaxexport", &reading, &all->program));
  return mr_program_print(all->program, true, &all->bytes);
}

static const char kernel_program[] =
    "!M = tensor<128x128xf32>\n"
    "func.func @main(%x: !M) -> !M {\n"
    "  %0 = stablehlo.sign %x : !M\n"
    "  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0] : (!M, !M) -> !M\n"
    "  %2 = \"stablehlo.sort\"(%1) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
    "    %c = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>\n"
    "    stablehlo.return %c : tensor<i1> }) {dimension = 1 : i64} : (!M) -> !M\n"
    "  return %2 : !M\n"
    "}";

static mr_status use_kernels(const mr_allocator *allocator, handles *all) {
  MR_TRY(open_client(allocator, all));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(kernel_program, strlen(kernel_program), &reading, &all->program));
  MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
  return call(all->compiled, 128 * (128 * 129 / 2.0F), all);
}

static mr_status use_a_pipeline(const mr_allocator *allocator, handles *all) {
  MR_TRY(open_client(allocator, all));
  MR_TRY(mr_pipeline_config_read_file(PROGRAMS "pipeline.json", allocator, &all->pipeline));
  mr_compile_options options = {sizeof options, .pipeline = all->pipeline};
  MR_TRY(mr_compile_file(all->client, PROGRAMS "pipelined.mlir", &options, &all->compiled));
  MR_TRY(mr_executable_serialize(all->compiled, &all->bytes));
  MR_TRY(
      mr_executable_deserialize(all->client, all->bytes.data, all->bytes.size, NULL, &all->loaded));
  return call(all->loaded, 2, all);
}

static const char symbolic_program[] =
    "func.func @main(%x: tensor<?xf32> {jax.symbolic_shape = [\"b\"]}) -> tensor<?xf32> {\n"
    "  %0 = stablehlo.negate %x : tensor<?xf32>\n"
    "  return %0 : tensor<?xf32>\n"
    "}";

static mr_status use_symbolic_shapes_and_the_cache(const mr_allocator *allocator, handles *all) {
  mr_client_options options = {sizeof options, .allocator = allocator, .log_levels = "off",
                               .cache_directory = api_directory()};
  MR_TRY(mr_client_create(&options, &all->client));
  mr_program_options reading = {sizeof reading, allocator};
  MR_TRY(mr_program_read(symbolic_program, strlen(symbolic_program), &reading, &all->program));
  for (int is_cached = 0; is_cached < 2; is_cached++) {
    mr_executable_destroy(all->compiled);
    mr_executable_destroy(all->loaded);
    all->compiled = all->loaded = NULL;
    MR_TRY(mr_compile(all->client, all->program, NULL, &all->compiled));
    MR_TRY(mr_executable_specialize(all->compiled, &VECTOR_TYPE(3), 1, &all->loaded));
  }
  return call(all->loaded, -1, all);
}

typedef mr_status (*scenario)(const mr_allocator *allocator, handles *all);

// Says whether the run met a failing allocation.
static bool run_with_failures(scenario use, int first, int last) {
  mr_ledger book = {.first_failure = first, .last_failure = last};
  mr_allocator allocator = mr_ledger_allocator(&book);
  handles all = {0};
  mr_status status = use(&allocator, &all);
  if (book.attempts < first) assert_ok(mr_status_clone(status));
  if (status) api_error(status, MR_RESOURCE_EXHAUSTED, "out of memory");
  mr_execution_destroy(all.execution);
  for (size_t i = 0; i < MR_COUNT_OF(all.arrays); i++) mr_array_destroy(all.arrays[i]);
  mr_executable_destroy(all.loaded);
  mr_blob_destroy(&all.bytes);
  mr_executable_destroy(all.compiled);
  mr_pipeline_config_destroy(all.pipeline);
  mr_program_destroy(all.program);
  mr_client_destroy(all.client);
  assert_int_equal(book.live, 0);
  return book.attempts >= first;
}

static mr_status use_the_ir_and_derivatives(const mr_allocator *allocator, handles *all) {
  static const char text[] =
      "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
      "  %0 = stablehlo.while(%y = %x) : tensor<f32> cond {\n"
      "    %1 = stablehlo.is_finite %y : (tensor<f32>) -> tensor<i1>\n"
      "    stablehlo.return %1 : tensor<i1>\n"
      "  } do {\n"
      "    %1 = stablehlo.exponential %y : tensor<f32>\n"
      "    stablehlo.return %1 : tensor<f32>\n"
      "  }\n"
      "  return %0 : tensor<f32>\n"
      "}";
  mr_ir_module *module = NULL;
  mr_ir_module *library = NULL;
  mr_ir_function callee = {0};
  mr_program_options reading = {sizeof reading, allocator};
  mr_status status = mr_ir_module_create(allocator, &module);
  if (!status) status = mr_ir_module_parse(text, strlen(text), &reading, &library);
  if (!status) status = mr_ir_module_link(module, library, NULL, &callee);
  if (!status) {
    mr_ir_type type = mr_ir_parse_type(module, "tensor<f32>");
    mr_ir_block body =
        mr_ir_function_body(mr_ir_add_function(module, "main", true, &type, 1, &type, 1));
    mr_ir_value value = mr_ir_block_argument(body, 0);
    value = mr_ir_op_result(mr_ir_build_call(mr_ir_at_end(body), callee, &value, 1), 0);
    mr_ir_parse_op(mr_ir_at_end(body), "return %arg0 : tensor<f32>", &value, 1);
    status = mr_ir_module_to_program(module, &all->program);
  }
  mr_ir_module_destroy(library);
  mr_ir_module_destroy(module);
  mr_program *gradient = NULL;
  if (!status) status = mr_program_gradient(all->program, NULL, 0, NULL, &gradient);
  mr_program_destroy(gradient);
  return status;
}

static void sweep(scenario use) {
  int first = 1;
  while (run_with_failures(use, first, first) && run_with_failures(use, first, INT32_MAX)) first++;
  assert_true(first > 10);
}

static void test_calls(void) {
  sweep(use_calls);
}

static void test_shardings(void) {
  sweep(use_shardings);
}

static void test_an_export(void) {
  sweep(use_an_export);
}

static void test_kernels(void) {
  sweep(use_kernels);
}

static void test_a_pipeline(void) {
  sweep(use_a_pipeline);
}

static void test_symbolic_shapes_and_the_cache(void) {
  sweep(use_symbolic_shapes_and_the_cache);
}

static void test_the_ir_and_derivatives(void) {
  sweep(use_the_ir_and_derivatives);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_calls),
      api_test(test_the_ir_and_derivatives),
      api_test(test_shardings),
      api_test(test_an_export),
      api_test(test_kernels),
      api_test(test_a_pipeline),
      api_test(test_symbolic_shapes_and_the_cache),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
