#include "compiler/program.h"

#include <string.h>

#include "base/file.h"
#include "compiler/mpmd/partitioned.h"
#include "compiler/passes/passes.h"
#include "compiler/signature.h"
#include "formats/program.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "ir/cost.h"
#include "ir/verify.h"
#include "runtime/types.h"

mr_source mr_source_copy(mr_arena *arena, const mr_source *source) {
  return (mr_source){
      .name = mr_copy_optional_text(arena, source->name),
      .entry = mr_copy_optional_text(arena, source->entry),
      .platform = mr_copy_optional_text(arena, source->platform),
      .bytes = {mr_arena_copy(arena, source->bytes.data, source->bytes.size), source->bytes.size}};
}

mr_status mr_program_clone_flat(mr_arena *arena, const mr_program *program,
                                mr_module **out_module) {
  *out_module = mr_clone_module(arena, program->module, false);
  MR_TRY(mr_run_passes(*out_module, "clip-scatters"));
  return mr_entry_has_tuples(*out_module) ? mr_run_passes(*out_module, "flatten-tuples") : MR_OK;
}

static bool is_not_main(const mr_function *function, void *state) {
  (void)state;
  return strcmp(function->name, "main") != 0;
}

static mr_status choose_entry(mr_module *module, const char *name) {
  mr_function *entry = mr_module_find_function(module, name);
  if (!entry) {
    mr_writer names = {.arena = module->arena};
    for (int i = 0; i < module->functions.count && i < 20; i++) {
      mr_write_format(&names, "%s%s", i ? ", " : "", module->functions.items[i]->name);
    }
    return mr_status_create(MR_INVALID_ARGUMENT, "there is no function '%s'; the first are %s",
                            name, mr_writer_text(&names));
  }
  if (entry == mr_module_entry(module)) return MR_OK;
  mr_module_filter_functions(module, is_not_main, NULL);
  for (int i = 0; i < module->functions.count; i++) {
    module->functions.items[i]->is_public = module->functions.items[i] == entry;
  }
  return MR_OK;
}

// The program's own module, unless its entry has tuples.
static mr_status flat_module(mr_program *program, const mr_module **out_module) {
  mr_module *flat = NULL;
  if (mr_entry_has_tuples(program->module)) {
    MR_TRY(mr_program_clone_flat(program->arena, program, &flat));
  }
  *out_module = flat ? flat : program->module;
  return MR_OK;
}

static mr_status describe(mr_program *program) {
  const mr_module *module = NULL;
  MR_TRY(flat_module(program, &module));
  if (mr_module_is_pipeline(module)) MR_TRY(mr_pipeline_signature(program->arena, module, &module));
  return mr_describe_entry(program->arena, module, &(mr_compile_options){0}, &program->signature);
}

mr_status mr_source_name_error(const mr_source *source, mr_status status) {
  const char *message = mr_status_message(status);
  size_t length = strlen(source->name);
  if (strncmp(message, source->name, length) == 0 && message[length] == ':') return status;
  return mr_status_add_context(status, "%s", source->name);
}

typedef struct reading {
  mr_arena *arena;
  const mr_source *source;
  mr_program *program;
} reading;

static mr_status read_guarded(void *state) {
  reading *request = state;
  mr_program *program = MR_NEW(request->arena, mr_program);
  *program = (mr_program){.arena = request->arena, .mutex = PTHREAD_MUTEX_INITIALIZER};
  const mr_source *source = request->source;
  mr_module *module = NULL;
  mr_read_options options = {mr_copy_optional_text(program->arena, source->name), source->platform};
  MR_TRY(mr_read_program(program->arena, source->bytes, options, &module));
  if (source->entry) MR_TRY(choose_entry(module, source->entry));
  MR_TRY(mr_verify_module(module));
  // Only now, so that refusing a huge file takes no memory.
  program->source = mr_source_copy(program->arena, source);
  program->module = module;
  program->signature_error = mr_source_name_error(source, describe(program));
  request->program = program;
  return MR_OK;
}

mr_status mr_program_from_source(const mr_allocator *allocator, const mr_source *source,
                                 mr_program **out_program) {
  reading request = {mr_arena_create(allocator), source, NULL};
  if (!request.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(read_guarded, &request);
  if (status) {
    mr_arena_destroy(request.arena);
    return mr_source_name_error(source, status);
  }
  *out_program = request.program;
  return MR_OK;
}

mr_status mr_program_read(const void *data, size_t size, const mr_program_options *options,
                          mr_program **out_program) {
  mr_program_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  mr_source source = {
      whole.name ? whole.name : "program", whole.entry, whole.platform, {data, size}};
  if (!mr_executable_format_version(data, size)) {
    return mr_program_from_source(whole.allocator, &source, out_program);
  }
  mr_image *image = NULL;
  MR_TRY_IN(mr_image_deserialize(whole.allocator, source.bytes, &image), "%s", source.name);
  source.name = image->source.name;
  source.bytes = image->source.bytes;
  if (!source.entry) source.entry = image->source.entry;
  if (!source.platform) source.platform = image->source.platform;
  mr_status status = mr_program_from_source(whole.allocator, &source, out_program);
  mr_image_release(image);
  return status;
}

mr_status mr_program_read_file(const char *path, const mr_program_options *options,
                               mr_program **out_program) {
  mr_program_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  if (!whole.name) whole.name = mr_file_input_name(path);
  mr_file file;
  MR_TRY(mr_file_read(whole.allocator, path, &file));
  mr_status status = mr_program_read(file.data, file.size, &whole, out_program);
  mr_file_close(&file);
  return status;
}

void mr_program_destroy(mr_program *program) {
  if (!program) return;
  mr_status_destroy(program->signature_error);
  mr_arena_destroy(program->arena);
}

mr_status mr_program_get_signature(const mr_program *program, const mr_signature **out_signature) {
  if (program->signature_error) return mr_status_clone(program->signature_error);
  *out_signature = &program->signature;
  return MR_OK;
}

mr_cost mr_entry_cost(mr_arena *arena, const mr_module *module) {
  // Fixed, so that the same program is saved as the same bytes on any machine.
  const mr_machine_rates nominal = {
      .flops_per_second = 200e9, .transcendentals_per_second = 10e9, .bytes_per_second = 100e9};
  return mr_function_cost(arena, module, mr_module_entry(module), nominal);
}

static mr_status cost_guarded(void *state) {
  mr_program *program = state;
  const mr_module *module = NULL;
  MR_TRY(flat_module(program, &module));
  mr_cost cost = mr_entry_cost(program->arena, module);
  program->cost = mr_arena_copy(program->arena, &cost, sizeof cost);
  return MR_OK;
}

mr_status mr_program_get_cost(mr_program *program, const mr_cost **out_cost) {
  if (program->signature_error) return mr_status_clone(program->signature_error);
  if (program->signature.is_symbolic) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "%s: the shapes are symbolic; compile with them bound to get a cost",
                            program->source.name);
  }
  pthread_mutex_lock(&program->mutex);
  mr_status status = program->cost ? MR_OK : mr_guard(cost_guarded, program);
  *out_cost = program->cost;
  pthread_mutex_unlock(&program->mutex);
  return status;
}

typedef struct printing {
  const mr_module *module;
  mr_print_options options;
  mr_writer text;
} printing;

static mr_status print_guarded(void *state) {
  printing *request = state;
  mr_print_module(&request->text, request->module, request->options);
  return MR_OK;
}

// The caller destroys the text's arena, whatever the status.
static mr_status print(printing *request) {
  request->text.arena = mr_arena_create(mr_arena_allocator(request->module->arena));
  return request->text.arena ? mr_guard(print_guarded, request) : mr_status_out_of_memory();
}

mr_status mr_module_to_blob(const mr_module *module, bool with_locations, mr_blob *out_text) {
  printing request = {.module = module, .options.with_locations = with_locations};
  mr_status status = print(&request);
  if (!status) {
    status = mr_blob_create(mr_arena_allocator(module->arena), request.text.size, out_text);
  }
  if (!status) memcpy(out_text->data, request.text.data, request.text.size);
  mr_arena_destroy(request.text.arena);
  return status;
}

mr_status mr_program_print(const mr_program *program, bool with_locations, mr_blob *out_text) {
  return mr_module_to_blob(program->module, with_locations, out_text);
}

mr_status mr_program_save(const mr_program *program, bool with_locations, const char *path) {
  printing request = {.module = program->module, .options.with_locations = with_locations};
  mr_status status = print(&request);
  if (!status) {
    status = mr_file_write(mr_arena_allocator(program->arena), path, request.text.data,
                           request.text.size);
  }
  mr_arena_destroy(request.text.arena);
  return status;
}

// An executable needs that text as its source.
mr_status mr_program_from_module(const mr_module *module, mr_source source,
                                 mr_program **out_program) {
  printing request = {.module = module, .options.with_locations = true};
  mr_status status = print(&request);
  source.entry = NULL;
  source.bytes = (mr_bytes){request.text.data, request.text.size};
  if (!status)
    status = mr_program_from_source(mr_arena_allocator(module->arena), &source, out_program);
  mr_arena_destroy(request.text.arena);
  return status;
}

typedef struct changing {
  const mr_program *program;
  mr_status (*change)(mr_module *module, void *state);
  void *state;
  mr_arena *arena;
  mr_module *copy;
} changing;

static mr_status change_guarded(void *state) {
  changing *request = state;
  request->copy = mr_clone_module(request->arena, request->program->module, false);
  return request->change(request->copy, request->state);
}

mr_status mr_program_change(const mr_program *program,
                            mr_status (*change)(mr_module *module, void *state), void *state,
                            mr_program **out_program) {
  changing request = {program, change, state, mr_arena_create(mr_arena_allocator(program->arena))};
  mr_status status = request.arena ? mr_guard(change_guarded, &request) : mr_status_out_of_memory();
  if (!status) status = mr_program_from_module(request.copy, program->source, out_program);
  mr_arena_destroy(request.arena);
  return status;
}
