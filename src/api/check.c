// Runs the cases of a self-checking file on a client.
#include "compiler/check/check.h"

#include "base/file.h"
#include "compiler/check/parallel.h"
#include "formats/text.h"
#include "meshrun/meshrun.h"
#include "runtime/client.h"
#include "runtime/types.h"

typedef struct checking {
  mr_client *client;
  mr_compile_options options;
  double timeout_seconds;
  const char *name;
  mr_file file;
  mr_arena *arena;
  mr_check_cases cases;
} checking;

static void destroy_executable(void *executable) {
  mr_executable_destroy(executable);
}

static void destroy_array(void *array) {
  mr_array_destroy(array);
}

static void destroy_execution(void *execution) {
  mr_execution_destroy(execution);
}

// A case goes through its text, so that it takes the same way as any user's program.
static mr_status compile_case(const checking *work, mr_arena *scratch, const mr_module *module,
                              mr_executable **out_executable) {
  mr_writer text = {.arena = scratch};
  mr_print_module(&text, module, (mr_print_options){.with_locations = true});
  mr_program_options options = {sizeof options, work->client->allocator, work->name};
  mr_program *program = NULL;
  MR_TRY(mr_program_read(text.data, text.size, &options, &program));
  mr_status status = mr_compile(work->client, program, &work->options, out_executable);
  mr_program_destroy(program);
  if (!status) mr_arena_defer(scratch, destroy_executable, *out_executable);
  return status;
}

static mr_array_type type_of(const mr_attribute *dense) {
  return (mr_array_type){dense->type->element, dense->type->shape.count, dense->type->shape.items};
}

static const void *expand(mr_arena *scratch, const mr_attribute *dense) {
  void *data = mr_arena_allocate(scratch, (size_t)mr_type_byte_size(dense->type), 1);
  mr_dense_expand(dense, data);
  return data;
}

static mr_status upload(const mr_device *device, mr_arena *scratch, const mr_attribute *dense,
                        mr_array **out_array) {
  MR_TRY(mr_array_from_host(mr_device_default_memory(device), type_of(dense),
                            expand(scratch, dense), out_array));
  mr_arena_defer(scratch, destroy_array, *out_array);
  return MR_OK;
}

static mr_status download(mr_arena *arena, mr_array *array, const mr_attribute **out_dense) {
  mr_array_type type = mr_array_get_type(array);
  size_t size = mr_array_type_size(type);
  void *data = mr_arena_allocate(arena, size, 1);
  MR_TRY(mr_array_to_host(array, data, size));
  const mr_type *tensor =
      type.element == MR_TOKEN
          ? mr_token_type()
          : mr_tensor_type(arena, type.element, (mr_integers){type.dimensions, type.rank});
  *out_dense = mr_dense_attribute(arena, tensor, data);
  return MR_OK;
}

// A sharded case gets its arguments where it expects them.
static mr_status place(mr_arena *scratch, const mr_executable *executable, mr_array **inputs) {
  if (mr_executable_device_count(executable) == 1) return MR_OK;
  for (int i = 0; i < mr_executable_signature(executable)->argument_count; i++) {
    const mr_sharding *sharding = mr_executable_argument_sharding(executable, i);
    MR_TRY(mr_array_reshard(inputs[i], sharding, MR_COPY_REUSE, &inputs[i]));
    mr_arena_defer(scratch, destroy_array, inputs[i]);
  }
  return MR_OK;
}

static void reset_feeds(void *device) {
  mr_device_reset_feeds(device);
}

// The infeed ends, so a case that wants more fails at once.
static mr_status fill_infeed(mr_device *device, mr_arena *scratch, const mr_module *module) {
  const mr_attribute *tensors = mr_get(module->attributes, MR_CHECK_INFEED);
  mr_arena_defer(scratch, reset_feeds, device);
  for (int i = 0; tensors && i < tensors->count; i++) {
    const mr_attribute *dense = tensors->fields[i].value;
    if (dense->kind != MR_ATTRIBUTE_DENSE) continue;
    MR_TRY(mr_device_infeed(device, type_of(dense), expand(scratch, dense)));
  }
  mr_device_end_infeed(device);
  return MR_OK;
}

// All that it holds goes with `arena`, which lasts for one case.
static mr_status run_case(void *state, mr_arena *arena, mr_module *module,
                          const mr_attribute *const *arguments, const mr_attribute **out_results) {
  const checking *work = state;
  mr_executable *executable = NULL;
  MR_TRY(compile_case(work, arena, module, &executable));
  const mr_signature *signature = mr_executable_signature(executable);
  int device_count = mr_executable_device_count(executable);
  int count = signature->argument_count;
  mr_array **inputs = MR_NEW_ARRAY(arena, mr_array *, (size_t)device_count * count);
  for (int i = 0; i < device_count * count; i++) {
    const mr_device *device = mr_executable_device(executable, i / count);
    MR_TRY(upload(device, arena, arguments[i % count], &inputs[i]));
  }
  for (int i = 0; i < device_count; i++) {
    MR_TRY(fill_infeed(mr_executable_device(executable, i), arena, module));
  }
  int result_total = device_count * signature->result_count;
  mr_array **results = MR_NEW_ARRAY(arena, mr_array *, result_total);
  mr_execute_options options = {.size = sizeof options, .timeout_seconds = work->timeout_seconds};
  if (signature->replica_count == 1) {
    result_total = signature->result_count;
    MR_TRY(place(arena, executable, inputs));
    MR_TRY(mr_execute(executable, inputs, count, results, result_total, &options));
  } else {
    mr_execution *execution = NULL;
    MR_TRY(mr_execute_per_device(executable, inputs, device_count, count, &options, &execution));
    mr_arena_defer(arena, destroy_execution, execution);
    MR_TRY(mr_event_await(mr_execution_event(execution)));
    MR_TRY(mr_execution_take_results(execution, signature->result_count, results));
  }
  for (int i = 0; i < result_total; i++) mr_arena_defer(arena, destroy_array, results[i]);
  for (int i = 0; i < signature->result_count; i++) {
    MR_TRY(download(arena, results[i], &out_results[i]));
  }
  return MR_OK;
}

static mr_status check_guarded(void *state) {
  checking *work = state;
  mr_check_text(work->arena, (mr_bytes){work->file.data, work->file.size}, work->name,
                work->client->addressable_devices.count, run_case, work, &work->cases);
  return MR_OK;
}

mr_status mr_check_file(mr_client *client, const char *path, const mr_compile_options *options,
                        double timeout_seconds, mr_verdict_sink sink, void *state) {
  static const mr_verdict verdicts[MR_CHECK_OUTCOME_COUNT] = {
      [MR_CHECK_PASSED] = MR_VERDICT_PASSED,
      [MR_CHECK_PASSED_BY_SECOND_RULE] = MR_VERDICT_PASSED_BY_SECOND_RULE,
      [MR_CHECK_SKIPPED] = MR_VERDICT_SKIPPED,
      [MR_CHECK_FAILED] = MR_VERDICT_FAILED,
      [MR_CHECK_MALFORMED] = MR_VERDICT_MALFORMED};
  checking work = {client, .timeout_seconds = timeout_seconds, .name = mr_file_input_name(path)};
  MR_TRY(mr_read_sized(options, &work.options, sizeof work.options));
  work.options.skips_cache = true;
  MR_TRY(mr_file_read(client->allocator, path, &work.file));
  work.arena = mr_arena_create(client->allocator);
  mr_status status = work.arena ? mr_guard(check_guarded, &work) : mr_status_out_of_memory();
  for (int i = 0; !status && i < work.cases.count; i++) {
    const mr_check_case *checked = &work.cases.items[i];
    sink(state, checked->name, verdicts[checked->outcome], checked->detail);
  }
  mr_arena_destroy(work.arena);
  mr_file_close(&work.file);
  return status;
}
