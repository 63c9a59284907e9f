// Random programs with random shardings give the same results as they do on one device.
#include "compiler/codegen/codegen.h"
#include "formats/text.h"
#include "meshrun/meshrun.h"
#include "support/differential.h"
#include "support/lock_step.h"
#include "support/random_shardings.h"
#include "support/test.h"

static mr_status evaluate_partitioned(mr_arena *arena, const mr_random_program *program,
                                      const mr_attribute **out_results) {
  int device_count = mr_shard_at_random(program);
  mr_spmd_report report;
  MR_TRY_IN(mr_run_in_lock_step(arena, program->module, device_count, program->arguments.items,
                                out_results, &report),
            "on %d devices", device_count);
  return MR_OK;
}

static mr_status compile(mr_arena *arena, mr_client *client, const mr_module *module,
                         mr_executable **out_executable) {
  mr_writer text = {.arena = arena};
  mr_print_module(&text, module, (mr_print_options){0});
  mr_program *program = NULL;
  MR_TRY(mr_program_read(text.data, text.size, NULL, &program));
  mr_status status = mr_compile(client, program, NULL, out_executable);
  mr_program_destroy(program);
  return status;
}

static mr_status upload(mr_arena *arena, mr_client *client, const mr_sharding *sharding,
                        const mr_attribute *dense, mr_array **out_array) {
  const mr_type *type = dense->type;
  void *data = mr_arena_allocate(arena, (size_t)mr_type_byte_size(type), 1);
  mr_dense_expand(dense, data);
  mr_array_type array_type = {type->element, type->shape.count, type->shape.items};
  return mr_array_from_host_sharded(client, sharding, array_type, data, out_array);
}

// What it creates goes with the child process that it runs in.
static mr_status run_partitioned(mr_arena *arena, const mr_random_program *program,
                                 const mr_attribute **out_results) {
  mr_client_options options = {.size = sizeof options, .device_count = mr_shard_at_random(program)};
  mr_client *client = NULL;
  mr_executable *executable = NULL;
  MR_TRY(mr_client_create(&options, &client));
  MR_TRY(compile(arena, client, program->module, &executable));
  const mr_function *entry = mr_module_entry(program->module);
  mr_array **arguments = MR_NEW_ARRAY(arena, mr_array *, program->arguments.count);
  mr_array **results = MR_NEW_ARRAY(arena, mr_array *, entry->results.count);
  for (int i = 0; i < program->arguments.count; i++) {
    MR_TRY(upload(arena, client, mr_executable_argument_sharding(executable, i),
                  program->arguments.items[i], &arguments[i]));
  }
  MR_TRY(mr_execute(executable, arguments, program->arguments.count, results, entry->results.count,
                    NULL));
  for (int i = 0; i < entry->results.count; i++) {
    size_t size = mr_array_byte_size(results[i]);
    void *data = mr_arena_allocate(arena, size, 1);
    MR_TRY(mr_array_to_host(results[i], data, size));
    out_results[i] = mr_dense_attribute(arena, entry->results.items[i].type, data);
  }
  return MR_OK;
}

static void test_partitioned_programs_agree_as_native_code(mr_arena *arena) {
  assert_ok(mr_codegen_prepare());
  assert_int_equal(mr_count_disagreements(arena, run_partitioned, 60), 0);
}

static void test_partitioned_programs_agree_in_the_evaluator(mr_arena *arena) {
  assert_int_equal(mr_count_disagreements(arena, evaluate_partitioned, 100), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_partitioned_programs_agree_in_the_evaluator),
      arena_test(test_partitioned_programs_agree_as_native_code),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
