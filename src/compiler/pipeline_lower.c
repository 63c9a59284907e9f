// The public calls that plan a pipeline without compiling it.
#include "compiler/mpmd/lowering/listing.h"
#include "compiler/program.h"
#include "formats/text.h"

typedef struct request {
  mr_arena *arena;
  const mr_program *program;
  const mr_pipeline_config *config;
  mr_writer text;
  int device_count;
} request;

// The caller destroys the arena, whatever the status.
static mr_status run(mr_status (*body)(void *state), request *work) {
  work->arena = mr_arena_create(mr_arena_allocator(work->program->arena));
  mr_status status = work->arena ? mr_guard(body, work) : mr_status_out_of_memory();
  return status ? mr_source_name_error(&work->program->source, status) : MR_OK;
}

static mr_status print_lowered(void *state) {
  request *work = state;
  mr_module *module = NULL;
  MR_TRY(mr_program_clone_flat(work->arena, work->program, &module));
  mr_compile_options options = {.size = sizeof options, .pipeline = work->config};
  mr_lowering lowering = {work->arena, work->arena, &options};
  MR_TRY(mr_lower_pipeline(&lowering, module));
  module->attributes = mr_attribute_with(work->arena, module->attributes, MR_PLAN_ATTRIBUTE,
                                         mr_list_plan(work->arena, &lowering.plan));
  work->text.arena = work->arena;
  mr_print_module(&work->text, module, (mr_print_options){.with_locations = true});
  return MR_OK;
}

mr_status mr_pipeline_lower(const mr_program *program, const mr_pipeline_config *config,
                            mr_program **out_program) {
  mr_program *partitioned = NULL;
  MR_TRY(mr_pipeline_partition(program, config, &partitioned));
  request work = {.program = partitioned};
  mr_status status = run(print_lowered, &work);
  if (!status) {
    mr_source source = {.name = program->source.name,
                        .platform = program->source.platform,
                        .bytes = {work.text.data, work.text.size}};
    status = mr_program_from_source(mr_arena_allocator(program->arena), &source, out_program);
  }
  mr_arena_destroy(work.arena);
  mr_program_destroy(partitioned);
  return status;
}

static mr_status count_devices(void *state) {
  request *work = state;
  if (!work->config && !mr_module_is_pipeline(work->program->module)) return MR_OK;
  mr_indices ids = {0};
  MR_TRY(mr_list_pipeline_devices(work->arena, work->program->module, work->config, &ids));
  for (int i = 0; i < ids.count; i++) {
    work->device_count = (int)mr_max(work->device_count, ids.items[i] + 1);
  }
  return MR_OK;
}

mr_status mr_pipeline_count_devices(const mr_program *program, const mr_pipeline_config *config,
                                    int *out_count) {
  request work = {.program = program, .config = config};
  mr_status status = run(count_devices, &work);
  mr_arena_destroy(work.arena);
  *out_count = work.device_count;
  return status;
}
