// A program that verifies must compile, or be refused with a reason, and stay inside its buffers.
#include <string.h>

#include "compiler/passes/collectives/groups.h"
#include "fuzz/support/programs.h"
#include "meshrun/meshrun.h"
#include "support/fenced.h"

enum { MOST_DEVICES = 8, MOST_RUN_BYTES = 16 << 20 };

// A deadline ends loops, but not one long op.
#define MOST_RUN_WORK 1e8

static const mr_execute_options briefly = {sizeof briefly, .timeout_seconds = 0.05};

// A self-checking program would be folded or refused. So its constants become arguments, and what
// it checks becomes its results.
static void open_up(mr_module *module, mr_function *entry) {
  MR_LIST(mr_value *) results = {0};
  MR_FOR_EACH_OP (op, entry->body) {
    if (op->opcode == MR_OP_CONSTANT) {
      mr_value *argument = mr_function_add_argument(module, entry, op->results[0]->type, NULL);
      mr_op_replace(op, &argument);
    } else if (strncmp(op->name, "check.", strlen("check.")) == 0) {
      MR_PUSH(module->arena, &results, op->operands[0]);
      mr_function_add_result(module, entry, op->operands[0]->type, NULL);
      mr_op_erase(op);
    }
  }
  mr_op_set_operands(module, entry->body->last, results.count, results.items);
}

static void add_seed(mr_module *module) {
  mr_function *entry = mr_module_entry(module);
  if (entry && entry->body->last && !entry->body->arguments.count && !entry->results.count) {
    open_up(module, entry);
  }
  // The partitioner's tests have meshes, and leave the number of devices to their runner.
  if (module->globals->first && !mr_get(module->attributes, "mhlo.num_partitions")) {
    mr_state_device_counts(module, 1, 4);
  }
  mr_fuzz_add_module_text(module);
}

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_visit_modules(arena, add_seed);
}

static void destroy_program(void *program) {
  mr_program_destroy(program);
}

static void destroy_client(void *client) {
  mr_client_destroy(client);
}

static void destroy_executable(void *executable) {
  mr_executable_destroy(executable);
}

static void destroy_array(void *array) {
  mr_array_destroy(array);
}

// Small numbers, and now and then a wild one, so that indices fall on both sides of their bounds.
static void fill(unsigned char *data, mr_array_type type) {
  size_t size = mr_array_type_size(type);
  size_t width = mr_element_type_size(type.element);
  memset(data, 0, size);
  for (size_t i = 0; width && i < size / width; i++) {
    uint64_t random = (i + size) * 0x9E3779B97F4A7C15U >> 32;
    bool is_wild = width > 1 && random % 4 == 0;
    if (is_wild) memset(data + i * width, (int)(random >> 8), width);
    if (!is_wild) data[i * width] = (random >> 8) % (width > 1 ? 6 : 2);
  }
}

static mr_status make_array(mr_arena *arena, mr_executable *executable,
                            const mr_parameter *parameter, const mr_sharding *sharding,
                            mr_array **out_array) {
  mr_client *client = mr_executable_client(executable);
  size_t size = mr_array_type_size(parameter->type);
  void *data = mr_allocate_fenced(arena, size, size % 5 != 0);
  fill(data, parameter->type);
  if (mr_executable_device_count(executable) == 1) {
    mr_memory *memory = NULL;
    MR_TRY(mr_device_find_memory(mr_client_device(client, 0), parameter->memory_kind, &memory));
    MR_TRY(mr_array_borrow(memory, parameter->type, data, NULL, NULL, out_array));
  } else {
    MR_TRY(mr_array_from_host_sharded(client, sharding, parameter->type, data, out_array));
  }
  mr_arena_defer(arena, destroy_array, *out_array);
  return MR_OK;
}

static mr_status run(mr_arena *arena, mr_executable *executable) {
  const mr_signature *signature = mr_executable_signature(executable);
  mr_array **arguments = MR_NEW_ARRAY(arena, mr_array *, signature->argument_count);
  mr_array **results = MR_NEW_ARRAY(arena, mr_array *, signature->result_count);
  for (int i = 0; i < signature->argument_count; i++) {
    const mr_sharding *sharding = mr_executable_argument_sharding(executable, i);
    MR_TRY(make_array(arena, executable, signature->arguments[i], sharding, &arguments[i]));
  }
  for (int i = 0; i < signature->result_count; i++) {
    const mr_sharding *sharding = mr_executable_result_sharding(executable, i);
    MR_TRY(make_array(arena, executable, signature->results[i], sharding, &results[i]));
  }
  return mr_execute_into(executable, arguments, signature->argument_count, results,
                         signature->result_count, &briefly);
}

static bool is_quick_to_run(const mr_executable *executable) {
  const mr_cost *cost = mr_executable_cost(executable);
  const mr_memory_statistics *memory = mr_executable_memory(executable);
  return cost && memory && memory->peak_bytes <= MOST_RUN_BYTES &&
         cost->flops + cost->transcendentals + cost->bytes_accessed <= MOST_RUN_WORK;
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  mr_program_options reading = {sizeof reading, &mr_fuzz_allocator};
  mr_program *program = NULL;
  MR_TRY(mr_program_read(input.data, input.size, &reading, &program));
  mr_arena_defer(arena, destroy_program, program);

  mr_client_options options = {sizeof options, .device_count = MOST_DEVICES, .thread_count = 2,
                               .allocator = &mr_fuzz_allocator, .log_levels = "off"};
  mr_client *client = NULL;
  MR_TRY(mr_client_create(&options, &client));
  mr_arena_defer(arena, destroy_client, client);

  mr_executable *executable = NULL;
  MR_TRY(mr_compile(client, program, NULL, &executable));
  mr_arena_defer(arena, destroy_executable, executable);
  return is_quick_to_run(executable) ? run(arena, executable) : MR_OK;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  return mr_fuzz_mutate_program(data, size, capacity, seed);
}
