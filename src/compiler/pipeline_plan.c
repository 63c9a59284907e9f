#include "compiler/pipeline_plan.h"

#include <string.h>

#include "base/allocator.h"
#include "compiler/device_program.h"
#include "compiler/mpmd/lowering/listing.h"
#include "compiler/passes/passes.h"
#include "compiler/program.h"
#include "compiler/progress.h"
#include "compiler/signature.h"
#include "ir/clone.h"
#include "runtime/executable.h"
#include "runtime/types.h"

bool mr_wants_pipeline(const mr_compile_options *options, const mr_module *module) {
  return options->pipeline || options->binding_count || options->scoped_override_count ||
         mr_module_is_pipeline(module);
}

static mr_status check_binding(const mr_client *client, const mr_binding *binding) {
  if (!binding->function) return mr_status_create(MR_INVALID_ARGUMENT, "it names no function");
  if (!binding->executable) return MR_OK;
  const mr_image *image = binding->executable->image;
  if (strcmp(image->backend, client->backend->name) == 0 &&
      strcmp(image->platform, client->platform_name) == 0 &&
      strcmp(image->topology.triple, client->topology.triple ? client->topology.triple : "") == 0 &&
      image->code_version == client->backend->code_version) {
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the executable for @%s is for another back end, platform or release; "
                          "compile it with this client",
                          binding->function);
}

static mr_status check_scope(const mr_client *client, const mr_scoped_overrides *scope) {
  for (size_t i = 0; i < scope->override_count; i++) {
    if (scope->overrides && scope->overrides[i].name) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "override %zu has no name", i);
  }
  const mr_compiler_vtable *vtable = client->compiler.vtable;
  mr_compile_options options = {.size = sizeof options,
                                .overrides = scope->overrides,
                                .override_count = scope->override_count};
  return vtable->check_options ? vtable->check_options(client, &options) : MR_OK;
}

static bool is_list(const void *items, int64_t count) {
  return count == 0 || (count > 0 && count <= INT32_MAX && items);
}

static bool has_whole_lists(const mr_pipeline_config *config) {
  return config->size >= sizeof *config && is_list(config->meshes, config->mesh_count) &&
         is_list(config->assignments, config->assignment_count) &&
         is_list((const void *)config->input_meshes, config->input_mesh_count) &&
         is_list((const void *)config->output_meshes, config->output_mesh_count) &&
         is_list(config->donated_arguments, config->donated_argument_count) &&
         is_list(config->options, config->option_count) &&
         is_list(config->merge_rules, config->merge_rule_count) &&
         is_list(config->schedule_rules, config->schedule_rule_count);
}

mr_status mr_check_pipeline_options(const mr_client *client, const mr_compile_options *options) {
  if (options->pipeline && !has_whole_lists(options->pipeline)) {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "the pipeline's configuration lacks its size, or a list that it counts");
  }
  if (!is_list(options->bindings, (int64_t)options->binding_count) ||
      !is_list(options->scoped_overrides, (int64_t)options->scoped_override_count)) {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "the compile options count bindings or scoped overrides, but list none");
  }
  for (size_t i = 0; i < options->binding_count; i++) {
    MR_TRY_IN(check_binding(client, &options->bindings[i]), "binding %zu", i);
  }
  for (size_t i = 0; i < options->scoped_override_count; i++) {
    MR_TRY_IN(check_scope(client, &options->scoped_overrides[i]), "the scoped overrides %zu", i);
  }
  return MR_OK;
}

// The options' devices, if there are any, take the place of the meshes' own.
static mr_status choose_devices(mr_image *image, const int *ids, int count) {
  mr_compile_options *options = &image->options;
  if (options->is_portable || options->replica_count > 1) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "a pipeline is neither portable nor replicated: its meshes name its "
                            "devices, and a mesh's axis can split the batch");
  }
  if (options->device_count && options->device_count != count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the meshes have %d devices, but %d are listed",
                            count, options->device_count);
  }
  if (!options->device_count) options->device_ids = ids;
  options->device_count = count;
  image->plan.device_count = count;
  return MR_OK;
}

static mr_status describe_symbolic(mr_compilation *compilation, const mr_module *module) {
  mr_image *image = compilation->image;
  if (image->options.binding_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "bindings need static shapes; bind those first");
  }
  MR_TRY(mr_describe_entry(image->arena, module, &image->options, &image->signature));
  mr_indices ids = {0};
  MR_TRY(mr_list_pipeline_devices(image->arena, module, image->options.pipeline, &ids));
  image->signature.partition_count = ids.count;
  return choose_devices(image, ids.items, ids.count);
}

static void copy_bound_program(mr_arena *arena, const mr_image *bound, mr_device_program *program,
                               mr_cost *out_cost) {
  const mr_device_program *built = bound->plan.programs;
  char *room = mr_arena_allocate(arena, 1, built->code.size + MR_BUFFER_ALIGNMENT);
  room += -(uintptr_t)room % MR_BUFFER_ALIGNMENT;
  if (built->code.size) memcpy(room, built->code.data, built->code.size);
  program->code = (mr_bytes){room, built->code.size};
  program->text = mr_copy_optional_text(arena, built->text);
  program->code_bytes = built->code_bytes;
  program->constant_bytes = built->constant_bytes;
  program->temporary_bytes = built->temporary_bytes;
  mr_bytes report = mr_archive_pack(arena, mr_partitioning_fields, &built->partitioning);
  mr_archive_read(arena, report, 0, true, mr_partitioning_fields, &program->partitioning);
  mr_bytes work = mr_archive_pack(arena, mr_device_work_fields, &built->work);
  mr_archive_read(arena, work, 0, true, mr_device_work_fields, &program->work);
  mr_bytes cost = mr_archive_pack(arena, mr_cost_fields, &bound->cost);
  mr_archive_read(arena, cost, 0, true, mr_cost_fields, out_cost);
}

static bool is_mesh_here(const mr_compilation *compilation, const mr_plan_mesh *mesh) {
  const int *ids = compilation->image->options.device_ids;
  for (int i = 0; i < mesh->devices.count; i++) {
    const mr_device *device = mr_client_device(compilation->client, ids[mesh->devices.items[i]]);
    if (device && mr_device_is_addressable(device)) return true;
  }
  return false;
}

// A rank compiles only what its own devices call.
static void leave_out_programs(const mr_compilation *compilation, const mr_plan *plan) {
  for (int i = 0; i < plan->program_count; i++) plan->programs[i].is_left_out = true;
  for (const mr_plan_mesh *mesh = plan->meshes; mesh < plan->meshes + plan->mesh_count; mesh++) {
    if (!is_mesh_here(compilation, mesh)) continue;
    for (const mr_step *step = mesh->steps; step < mesh->steps + mesh->step_count; step++) {
      if (step->kind == MR_STEP_CALL) plan->programs[step->program].is_left_out = false;
    }
  }
}

// The back end sees an image whose options are the fragment's.
static mr_status compile_program(mr_compilation *compilation, const mr_lowering *lowering,
                                 int index, mr_cost *out_cost) {
  mr_image *image = compilation->image;
  const mr_program_recipe *recipe = &lowering->recipes.items[index];
  mr_device_program *program = &lowering->plan.programs[index];
  if (recipe->binding) {
    copy_bound_program(image->arena, recipe->binding->executable->image, program, out_cost);
    return MR_OK;
  }
  const mr_mpmd_body *body = &lowering->program.bodies[recipe->body];
  const mr_mesh *mesh = lowering->program.meshes[recipe->first_call->mesh].shape;
  mr_spmd_options sharded = {mr_mesh_size(mesh), mesh, body->argument_shardings,
                             body->result_shardings};
  mr_arena *arena = mr_arena_create_child(compilation->scratch);
  mr_module *module = mr_clone_module(arena, body->module, false);
  mr_state_device_counts(module, 1, sharded.partition_count);
  // What was cut from around a bound call is not canonical yet.
  if (image->options.binding_count) MR_TRY(mr_canonicalize(module));
  *out_cost = mr_entry_cost(image->arena, module);
  if (program->is_left_out) {
    program->text = "// Compiled by the ranks that run it.\n";
    mr_arena_destroy(arena);
    return MR_OK;
  }

  mr_compile_options whole = image->options;
  image->options.overrides = recipe->overrides;
  image->options.override_count = recipe->override_count;
  if (whole.dump_directory) {
    image->options.dump_directory =
        mr_arena_format(arena, "%s/fragment-%d", whole.dump_directory, index);
  }
  mr_spmd_signature signature;
  mr_status status = mr_end_stage(compilation, "fragment", module);
  if (!status)
    status = mr_compile_device_program(compilation, module, &sharded, program, &signature);
  image->options = whole;
  mr_arena_destroy(arena);
  return status;
}

static void add_up(mr_image *image) {
  const mr_pipeline_plan *report = image->pipeline;
  mr_cost *cost = &image->cost;
  mr_memory_statistics *memory = &image->memory;
  *cost = (mr_cost){.size = sizeof *cost, .optimal_seconds = report->seconds};
  *memory = (mr_memory_statistics){.size = sizeof *memory};
  int64_t *aliased = MR_NEW_ARRAY(image->arena, int64_t, report->mesh_count);
  for (int i = 0; i < image->signature.result_count; i++) {
    const mr_plan_value *result = &image->plan.values[image->plan.results.items[i]];
    if (image->signature.results[i]->alias < 0) continue;
    aliased[result->mesh] += (int64_t)mr_array_type_size(result->type);
  }
  for (int m = 0; m < report->mesh_count; m++) {
    const mr_planned_mesh *mesh = report->meshes[m];
    for (int i = 0; i < mesh->fragment_count; i++) {
      const mr_cost *part = mesh->fragments[i]->program->cost;
      cost->flops += part->flops;
      cost->transcendentals += part->transcendentals;
      cost->bytes_accessed += part->bytes_accessed;
    }
    int64_t ports = mesh->argument_bytes + mesh->result_bytes - aliased[m];
    memory->argument_bytes = mr_max(memory->argument_bytes, mesh->argument_bytes);
    memory->result_bytes = mr_max(memory->result_bytes, mesh->result_bytes);
    memory->aliased_bytes = mr_max(memory->aliased_bytes, aliased[m]);
    memory->temporary_bytes = mr_max(memory->temporary_bytes, mesh->peak_bytes - ports);
    memory->peak_bytes = mr_max(memory->peak_bytes, mesh->peak_bytes);
  }
  for (int i = 0; i < report->program_count; i++) {
    memory->code_bytes += report->programs[i]->memory->code_bytes;
    memory->constant_bytes += report->programs[i]->memory->constant_bytes;
  }
}

static const char *join_texts(mr_compilation *compilation) {
  const mr_plan *plan = &compilation->image->plan;
  mr_writer text = {.arena = compilation->scratch};
  for (int i = 0; i < plan->program_count; i++) {
    mr_write_format(&text, "// %s\n", plan->programs[i].name);
    mr_write_text(&text, plan->programs[i].text);
  }
  return mr_copy_optional_text(compilation->image->arena, mr_writer_text(&text));
}

mr_status mr_make_pipeline_plan(mr_compilation *compilation, mr_module *module, bool is_symbolic) {
  if (is_symbolic) return describe_symbolic(compilation, module);
  mr_image *image = compilation->image;
  mr_compile_options options = image->options;
  options.bindings = compilation->bindings;
  mr_lowering lowering = {image->arena, compilation->scratch, &options};
  MR_TRY(mr_lower_pipeline(&lowering, module));
  MR_TRY(mr_check_plan_listing(&lowering, module));
  MR_TRY(mr_end_stage(compilation, "planned", NULL));
  image->signature = lowering.signature;
  image->plan = lowering.plan;
  MR_TRY(choose_devices(image, lowering.device_ids, lowering.plan.device_count));
  if (compilation->is_partial) leave_out_programs(compilation, &image->plan);

  mr_cost *costs = MR_NEW_ARRAY(compilation->scratch, mr_cost, lowering.recipes.count);
  for (int i = 0; i < lowering.recipes.count; i++) {
    MR_TRY_IN(
        compile_program(compilation, &lowering, i, &costs[i]), "fragment %s",
        mr_fragment_info_text(compilation->scratch, &lowering.recipes.items[i].first_call->info));
  }
  image->pipeline = mr_report_plan(&lowering, costs);
  image->text = join_texts(compilation);
  add_up(image);
  return MR_OK;
}
