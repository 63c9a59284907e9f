#include "support/fenced.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/cpu/loader.h"
#include "base/allocator.h"
#include "compiler/codegen/codegen.h"
#include "compiler/passes/passes.h"
#include "ir/verify.h"

enum { THREAD_COUNT = 3, POISON = 0x7b };

typedef struct mapping {
  char *start;
  size_t size;
} mapping;

static void unmap(void *resource) {
  const mapping *pages = resource;
  munmap(pages->start, pages->size);
}

char *mr_allocate_fenced(mr_arena *arena, size_t size, bool touches_end) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t padded = (size_t)mr_round_up((int64_t)size, (int64_t)page);
  mapping *pages = MR_NEW(arena, mapping);
  pages->size = padded + 2 * page;
  pages->start = mmap(NULL, pages->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages->start == MAP_FAILED) mr_guard_out_of_memory();
  mr_arena_defer(arena, unmap, pages);
  char *open = pages->start + page;
  if (mprotect(open, padded, PROT_READ | PROT_WRITE) != 0) mr_guard_out_of_memory();
  memset(open, POISON, padded);
  return open + (touches_end ? padded - size : 0);
}

static void **create_buffers(mr_arena *arena, const mr_random_program *program) {
  const mr_function *entry = mr_module_entry(program->module);
  int argument_count = program->arguments.count;
  void **buffers = MR_NEW_ARRAY(arena, void *, argument_count + entry->results.count);
  for (int i = 0; i < argument_count; i++) {
    const mr_attribute *argument = program->arguments.items[i];
    size_t size = (size_t)mr_type_byte_size(argument->type);
    buffers[i] = mr_allocate_fenced(arena, size, size % 5 != 0);
    mr_dense_expand(argument, buffers[i]);
  }
  for (int i = 0; i < entry->results.count; i++) {
    int alias = program->result_aliases[i];
    size_t size = (size_t)mr_type_byte_size(entry->results.items[i].type);
    buffers[argument_count + i] =
        alias >= 0 ? buffers[alias] : mr_allocate_fenced(arena, size, true);
  }
  return buffers;
}

static mr_status expect_arguments_kept(mr_arena *arena, const mr_random_program *program,
                                       void *const *buffers) {
  int result_count = mr_module_entry(program->module)->results.count;
  for (int i = 0; i < program->arguments.count; i++) {
    bool is_donated = false;
    for (int k = 0; k < result_count; k++) is_donated |= program->result_aliases[k] == i;
    const mr_attribute *argument = program->arguments.items[i];
    if (!is_donated &&
        !mr_attribute_equal(argument, mr_dense_attribute(arena, argument->type, buffers[i]))) {
      return mr_status_create(MR_INTERNAL, "argument %d was overwritten", i);
    }
  }
  return MR_OK;
}

static mr_status execute(mr_arena *arena, const mr_native_program *native, void *const *buffers) {
  mr_loaded_code code;
  mr_thread_pool *pool = NULL;
  mr_context context;
  MR_TRY(mr_load_code(NULL, native->objects, native->object_count, &code));
  MR_TRY(mr_thread_pool_create(NULL, THREAD_COUNT, &pool));
  mr_context_initialize(&context, NULL, pool);
  char *memory =
      mr_allocate_fenced(arena, (size_t)mr_round_up(native->arena_size, MR_BUFFER_ALIGNMENT), true);
  char *constants = mr_allocate_fenced(
      arena, (size_t)mr_round_up((int64_t)native->constants.size, MR_BUFFER_ALIGNMENT), true);
  if (native->constants.size) memcpy(constants, native->constants.data, native->constants.size);
  mr_status status = code.entry(&context, buffers, memory, constants);
  mr_context_finalize(&context);
  mr_thread_pool_destroy(pool);
  mr_unload_code(&code);
  return status;
}

mr_status mr_run_fenced(mr_arena *arena, const mr_random_program *program, const char *passes,
                        const char *dump_directory, const mr_attribute **out_results) {
  mr_module *module = program->module;
  MR_TRY(mr_run_passes(module, passes));
  MR_TRY_IN(mr_verify_module(module), "after lowering");
  void **buffers = create_buffers(arena, program);
  mr_function *entry = mr_module_entry(module);
  mr_codegen_options options = {.result_aliases = program->result_aliases,
                                .dump_directory = dump_directory};
  mr_native_program native;
  MR_TRY(mr_codegen(arena, module, entry, &options, &native));
  MR_TRY(execute(arena, &native, buffers));
  for (int i = 0; i < entry->results.count; i++) {
    out_results[i] = mr_dense_attribute(arena, entry->results.items[i].type,
                                        buffers[program->arguments.count + i]);
  }
  return expect_arguments_kept(arena, program, buffers);
}
