// The saved fields of a pipeline's options and plan. New ones go at the end of their record.
#include "runtime/image_pipeline.h"

#include "runtime/image_records.h"
#include "runtime/plan_report.h"

#define ARCHIVE_RECORDS(archive, items, count, fields)                                         \
  do {                                                                                         \
    MR_ARCHIVE_LIST(archive, items, count);                                                    \
    for (int i = 0; i < (count); i++) mr_archive_record(archive, fields, (void *)&(items)[i]); \
  } while (0)

// `place` is where a pointer to the record is kept.
static void archive_pointee(mr_archive *archive, void *place, size_t size,
                            mr_archive_function fields) {
  void **pointer = (void **)place;
  if (archive->arena) *pointer = mr_arena_allocate(archive->arena, 1, size);
  mr_archive_record(archive, fields, *pointer);
}

static void archive_optional(mr_archive *archive, void *place, size_t size,
                             mr_archive_function fields) {
  bool is_present = *(void **)place != NULL;
  mr_archive_bool(archive, &is_present);
  if (is_present) archive_pointee(archive, place, size, fields);
}

static void archive_texts(mr_archive *archive, const char *const **items, int *count) {
  MR_ARCHIVE_LIST(archive, *items, *count);
  for (int i = 0; i < *count; i++) mr_archive_optional_text(archive, (const char **)&(*items)[i]);
}

static void origin_fields(mr_archive *archive, void *object) {
  mr_origin *origin = object;
  mr_archive_text(archive, &origin->name);
  mr_archive_int(archive, &origin->transpose_count);
}

static void info_fields(mr_archive *archive, void *object) {
  mr_fragment_info *info = object;
  mr_archive_optional_text(archive, &info->mesh);
  ARCHIVE_RECORDS(archive, info->origins, info->origin_count, origin_fields);
  mr_archive_int(archive, &info->stage);
  mr_archive_int(archive, &info->call_counter);
  mr_archive_int(archive, (int *)&info->split);
  mr_archive_bool(archive, &info->is_remat);
}

// The options.

static void axis_fields(mr_archive *archive, void *object) {
  mr_pipeline_axis *axis = object;
  mr_archive_text(archive, &axis->name);
  mr_archive_int(archive, &axis->size);
}

static void mesh_fields(mr_archive *archive, void *object) {
  mr_pipeline_mesh *mesh = object;
  mr_archive_text(archive, &mesh->name);
  ARCHIVE_RECORDS(archive, mesh->axes, mesh->axis_count, axis_fields);
  bool lists_devices = mesh->device_ids != NULL;
  mr_archive_bool(archive, &lists_devices);
  if (lists_devices) {
    mr_archive_ints(archive, &mesh->device_ids, &mesh->device_count);
  } else {
    mr_archive_int(archive, &mesh->device_count);
  }
}

static void assignment_fields(mr_archive *archive, void *object) {
  mr_name_assignment *assignment = object;
  mr_archive_text(archive, &assignment->name);
  mr_archive_text(archive, &assignment->mesh);
  mr_archive_int(archive, &assignment->stage);
}

static void fragment_list_fields(mr_archive *archive, void *object) {
  mr_fragment_list *list = object;
  ARCHIVE_RECORDS(archive, list->items, list->count, info_fields);
}

static void merge_rule_fields(mr_archive *archive, void *object) {
  mr_merge_rule *rule = object;
  mr_archive_record(archive, fragment_list_fields, &rule->sources);
  mr_archive_record(archive, info_fields, &rule->target);
}

static void config_fields(mr_archive *archive, void *object) {
  mr_pipeline_config *config = object;
  if (archive->arena) config->size = sizeof *config;
  ARCHIVE_RECORDS(archive, config->meshes, config->mesh_count, mesh_fields);
  ARCHIVE_RECORDS(archive, config->assignments, config->assignment_count, assignment_fields);
  archive_texts(archive, &config->input_meshes, &config->input_mesh_count);
  archive_texts(archive, &config->output_meshes, &config->output_mesh_count);
  mr_archive_ints(archive, &config->donated_arguments, &config->donated_argument_count);
  mr_archive_optional_text(archive, &config->schedule);
  size_t option_count = (size_t)config->option_count;
  mr_archive_options(archive, &config->options, &option_count);
  if (archive->arena) config->option_count = (int)option_count;
  ARCHIVE_RECORDS(archive, config->merge_rules, config->merge_rule_count, merge_rule_fields);
  ARCHIVE_RECORDS(archive, config->schedule_rules, config->schedule_rule_count,
                  fragment_list_fields);
  mr_archive_integer(archive, &config->automatic_stage_count);
}

static void scope_fields(mr_archive *archive, void *object) {
  mr_scoped_overrides *scope = object;
  mr_archive_optional_text(archive, &scope->mesh);
  archive_optional(archive, (void *)&scope->fragment, sizeof *scope->fragment, info_fields);
  mr_archive_options(archive, &scope->overrides, &scope->override_count);
}

static void binding_fields(mr_archive *archive, void *object) {
  mr_binding *binding = object;
  mr_archive_text(archive, &binding->function);
}

void mr_archive_pipeline_options(mr_archive *archive, mr_compile_options *options) {
  archive_optional(archive, (void *)&options->pipeline, sizeof *options->pipeline, config_fields);
  int scope_count = (int)options->scoped_override_count;
  ARCHIVE_RECORDS(archive, options->scoped_overrides, scope_count, scope_fields);
  int binding_count = (int)options->binding_count;
  ARCHIVE_RECORDS(archive, options->bindings, binding_count, binding_fields);
  if (!archive->arena) return;
  options->scoped_override_count = (size_t)scope_count;
  options->binding_count = (size_t)binding_count;
}

// The plan. What the image's own plan has already is not saved twice.

static void program_fields(mr_archive *archive, void *object) {
  mr_fragment_program *program = object;
  if (archive->arena) program->size = sizeof *program;
  archive_pointee(archive, (void *)&program->cost, sizeof *program->cost, mr_cost_fields);
  archive_pointee(archive, (void *)&program->memory, sizeof *program->memory,
                  mr_memory_statistics_fields);
  mr_archive_optional_text(archive, &program->bound_function);
  mr_archive_options(archive, &program->overrides, &program->override_count);
}

static void fragment_fields(mr_archive *archive, void *object) {
  mr_planned_fragment *fragment = object;
  if (archive->arena) fragment->size = sizeof *fragment;
  mr_archive_record(archive, info_fields, &fragment->info);
  mr_archive_real(archive, &fragment->start_seconds);
  mr_archive_real(archive, &fragment->end_seconds);
}

static void planned_mesh_fields(mr_archive *archive, void *object) {
  mr_planned_mesh *mesh = object;
  if (archive->arena) mesh->size = sizeof *mesh;
  MR_ARCHIVE_LIST(archive, mesh->fragments, mesh->fragment_count);
  for (int i = 0; i < mesh->fragment_count; i++) {
    archive_pointee(archive, (void *)&mesh->fragments[i], sizeof(mr_planned_fragment),
                    fragment_fields);
  }
  mr_archive_real(archive, &mesh->busy_seconds);
  mr_archive_integer(archive, &mesh->most_live_activations);
  mr_archive_integer(archive, &mesh->argument_bytes);
  mr_archive_integer(archive, &mesh->result_bytes);
  mr_archive_integer(archive, &mesh->peak_bytes);
  mr_archive_integer(archive, &mesh->host_argument_bytes);
  mr_archive_integer(archive, &mesh->host_result_bytes);
  mr_archive_integer(archive, &mesh->host_peak_bytes);
  mr_archive_text(archive, &mesh->peak_place);
}

static void plan_fields(mr_archive *archive, void *object) {
  mr_pipeline_plan *plan = object;
  if (archive->arena) plan->size = sizeof *plan;
  MR_ARCHIVE_LIST(archive, plan->programs, plan->program_count);
  for (int i = 0; i < plan->program_count; i++) {
    archive_pointee(archive, (void *)&plan->programs[i], sizeof(mr_fragment_program),
                    program_fields);
  }
  MR_ARCHIVE_LIST(archive, plan->meshes, plan->mesh_count);
  for (int i = 0; i < plan->mesh_count; i++) {
    archive_pointee(archive, (void *)&plan->meshes[i], sizeof(mr_planned_mesh),
                    planned_mesh_fields);
  }
  mr_archive_real(archive, &plan->seconds);
  mr_archive_real(archive, &plan->bubble);
}

void mr_archive_pipeline_plan(mr_archive *archive, const mr_plan *plan,
                              const mr_pipeline_plan **report) {
  archive_optional(archive, (void *)report, sizeof **report, plan_fields);
  if (!archive->arena || !*report || archive->is_malformed) return;
  mr_status status = mr_plan_check(plan);
  archive->is_malformed |=
      status || !mr_plan_complete_report(archive->arena, plan, (mr_pipeline_plan *)*report);
  mr_status_destroy(status);
}
