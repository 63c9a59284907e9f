// The order of the fields here is the file format. New ones go at the end of their record.
#include "runtime/image.h"

#include "base/element_type.h"
#include "runtime/image_pipeline.h"

// GCC and Clang keep an enum in an int.
#define ARCHIVE_ENUM(archive, field) mr_archive_int(archive, (int *)&(field))

static mr_status create_guarded(void *state) {
  mr_image *empty = *(mr_image **)state;
  *(mr_image **)state = mr_arena_copy(empty->arena, empty, sizeof *empty);
  return MR_OK;
}

mr_status mr_image_create(const mr_allocator *allocator, mr_image **out_image) {
  mr_image empty = {.references = 1, .arena = mr_arena_create(allocator)};
  if (!empty.arena) return mr_status_out_of_memory();
  mr_image *image = &empty;
  mr_status status = mr_guard(create_guarded, (void *)&image);
  if (status) {
    mr_arena_destroy(empty.arena);
    return status;
  }
  *out_image = image;
  return MR_OK;
}

mr_image *mr_image_retain(mr_image *image) {
  mr_reference_add(&image->references);
  return image;
}

void mr_image_release(mr_image *image) {
  if (image && mr_reference_drop(&image->references)) mr_arena_destroy(image->arena);
}

static void archive_indices(mr_archive *archive, mr_indices *indices) {
  mr_archive_ints(archive, (const int **)&indices->items, &indices->count);
}

static void archive_bools(mr_archive *archive, const bool **items, int *count) {
  MR_ARCHIVE_LIST(archive, *items, *count);
  for (int i = 0; i < *count; i++) mr_archive_bool(archive, (bool *)&(*items)[i]);
}

static void archive_integers(mr_archive *archive, const int64_t **items, int *count) {
  MR_ARCHIVE_LIST(archive, *items, *count);
  for (int i = 0; i < *count; i++) mr_archive_integer(archive, (int64_t *)&(*items)[i]);
}

void mr_archive_array_type(mr_archive *archive, mr_array_type *type) {
  ARCHIVE_ENUM(archive, type->element);
  archive_integers(archive, &type->dimensions, &type->rank);
  archive->is_malformed |=
      type->rank > MR_MAX_RANK || (unsigned)type->element >= MR_ELEMENT_TYPE_COUNT;
}

static void topology_fields(mr_archive *archive, void *object) {
  mr_topology *topology = object;
  if (archive->arena) topology->size = sizeof *topology;
  mr_archive_text(archive, &topology->triple);
  mr_archive_text(archive, &topology->cpu);
  mr_archive_int(archive, &topology->device_count);
  mr_archive_int(archive, &topology->process_count);
}

void mr_source_fields(mr_archive *archive, void *object) {
  mr_source *source = object;
  mr_archive_text(archive, &source->name);
  mr_archive_optional_text(archive, &source->entry);
  mr_archive_optional_text(archive, &source->platform);
  mr_archive_bytes(archive, &source->bytes);
}

static void llvm_module_fields(mr_archive *archive, void *object) {
  mr_llvm_module *module = object;
  mr_bytes bytes = {module->data, module->size};
  mr_archive_text(archive, &module->name);
  mr_archive_bytes(archive, &bytes);
  if (archive->arena) *module = (mr_llvm_module){module->name, bytes.data, bytes.size};
}

static void archive_llvm_modules(mr_archive *archive, mr_compile_options *options) {
  int count = (int)options->llvm_module_count;
  MR_ARCHIVE_LIST(archive, options->llvm_modules, count);
  if (archive->arena) options->llvm_module_count = (size_t)count;
  for (int i = 0; i < count; i++) {
    mr_archive_record(archive, llvm_module_fields, (void *)&options->llvm_modules[i]);
  }
}

void mr_compile_options_fields(mr_archive *archive, void *object) {
  mr_compile_options *options = object;
  if (archive->arena) options->size = sizeof *options;
  mr_archive_ints(archive, &options->device_ids, &options->device_count);
  mr_archive_int(archive, &options->replica_count);
  mr_archive_int(archive, &options->partition_count);
  ARCHIVE_ENUM(archive, options->partitioner);
  archive_bools(archive, &options->propagate_to_arguments, &options->propagate_to_argument_count);
  archive_bools(archive, &options->propagate_to_results, &options->propagate_to_result_count);
  mr_archive_ints(archive, &options->donated_arguments, &options->donated_argument_count);
  mr_archive_bool(archive, &options->is_portable);
  mr_archive_optional_text(archive, &options->shapes);
  mr_archive_optional_text(archive, &options->cuda_directory);
  mr_archive_options(archive, &options->overrides, &options->override_count);
  mr_archive_pipeline_options(archive, options);
  archive_llvm_modules(archive, options);
}

static void parameter_fields(mr_archive *archive, void *object) {
  mr_parameter *parameter = object;
  if (archive->arena) parameter->size = sizeof *parameter;
  mr_archive_text(archive, &parameter->name);
  mr_archive_array_type(archive, &parameter->type);
  mr_archive_text(archive, &parameter->type_text);
  int rank = parameter->type.rank;
  archive_integers(archive, &parameter->layout, &rank);
  archive->is_malformed |= rank != parameter->type.rank;
  mr_archive_text(archive, &parameter->sharding);
  mr_archive_text(archive, &parameter->memory_kind);
  mr_archive_int(archive, &parameter->alias);
  mr_archive_bool(archive, &parameter->is_used);
}

static void archive_parameters(mr_archive *archive, const mr_parameter *const **items, int *count) {
  MR_ARCHIVE_LIST(archive, *items, *count);
  mr_parameter **parameters = (mr_parameter **)*items;
  for (int i = 0; i < *count; i++) {
    if (archive->arena) parameters[i] = MR_NEW(archive->arena, mr_parameter);
    mr_archive_record(archive, parameter_fields, parameters[i]);
  }
}

void mr_signature_fields(mr_archive *archive, void *object) {
  mr_signature *signature = object;
  if (archive->arena) signature->size = sizeof *signature;
  mr_archive_text(archive, &signature->name);
  archive_parameters(archive, &signature->arguments, &signature->argument_count);
  archive_parameters(archive, &signature->results, &signature->result_count);
  mr_archive_int(archive, &signature->replica_count);
  mr_archive_int(archive, &signature->partition_count);
  mr_archive_bool(archive, &signature->is_symbolic);
}

static void program_fields(mr_archive *archive, void *object) {
  mr_device_program *program = object;
  mr_archive_text(archive, &program->name);
  mr_archive_text(archive, &program->text);
  mr_archive_bytes(archive, &program->code);
  mr_archive_int(archive, &program->argument_count);
  archive_indices(archive, &program->result_aliases);
  mr_archive_integer(archive, &program->code_bytes);
  mr_archive_integer(archive, &program->constant_bytes);
  mr_archive_integer(archive, &program->temporary_bytes);
  mr_archive_record(archive, mr_partitioning_fields, &program->partitioning);
  mr_archive_bool(archive, &program->is_left_out);
  mr_archive_record(archive, mr_device_work_fields, &program->work);
}

static void value_fields(mr_archive *archive, void *object) {
  mr_plan_value *value = object;
  mr_archive_int(archive, &value->mesh);
  mr_archive_array_type(archive, &value->type);
  mr_archive_text(archive, &value->memory_kind);
}

static void step_fields(mr_archive *archive, void *object) {
  mr_step *step = object;
  ARCHIVE_ENUM(archive, step->kind);
  mr_archive_optional_text(archive, &step->name);
  mr_archive_int(archive, &step->program);
  archive_indices(archive, &step->inputs);
  archive_indices(archive, &step->outputs);
  archive_indices(archive, &step->kept);
  mr_archive_int(archive, &step->resharding);
}

static void resharding_fields(mr_archive *archive, void *object) {
  mr_resharding *resharding = object;
  mr_archive_array_type(archive, &resharding->type);
  mr_archive_text(archive, &resharding->source);
  mr_archive_text(archive, &resharding->target);
}

static void mesh_fields(mr_archive *archive, void *object) {
  mr_plan_mesh *mesh = object;
  mr_archive_text(archive, &mesh->name);
  archive_indices(archive, &mesh->devices);
  MR_ARCHIVE_LIST(archive, mesh->steps, mesh->step_count);
  for (int i = 0; i < mesh->step_count; i++) {
    mr_archive_record(archive, step_fields, &mesh->steps[i]);
  }
}

static void plan_fields(mr_archive *archive, void *object) {
  mr_plan *plan = object;
  mr_archive_int(archive, &plan->device_count);
  MR_ARCHIVE_LIST(archive, plan->programs, plan->program_count);
  for (int i = 0; i < plan->program_count; i++) {
    mr_archive_record(archive, program_fields, &plan->programs[i]);
  }
  MR_ARCHIVE_LIST(archive, plan->values, plan->value_count);
  for (int i = 0; i < plan->value_count; i++) {
    mr_archive_record(archive, value_fields, &plan->values[i]);
  }
  MR_ARCHIVE_LIST(archive, plan->meshes, plan->mesh_count);
  for (int i = 0; i < plan->mesh_count; i++) {
    mr_archive_record(archive, mesh_fields, &plan->meshes[i]);
  }
  archive_indices(archive, &plan->arguments);
  archive_indices(archive, &plan->results);
  MR_ARCHIVE_LIST(archive, plan->reshardings, plan->resharding_count);
  for (int i = 0; i < plan->resharding_count; i++) {
    mr_archive_record(archive, resharding_fields, &plan->reshardings[i]);
  }
}

void mr_image_fields(mr_archive *archive, void *object) {
  mr_image *image = object;
  mr_archive_text(archive, &image->release);
  mr_archive_text(archive, &image->backend);
  mr_archive_text(archive, &image->platform);
  mr_archive_integer(archive, &image->code_version);
  mr_archive_text(archive, &image->fingerprint);
  mr_archive_text(archive, &image->origin);
  mr_archive_record(archive, topology_fields, &image->topology);
  mr_archive_record(archive, mr_source_fields, &image->source);
  mr_archive_record(archive, mr_compile_options_fields, &image->options);
  mr_archive_record(archive, mr_signature_fields, &image->signature);
  mr_archive_record(archive, plan_fields, &image->plan);
  mr_archive_optional_text(archive, &image->text);
  mr_archive_record(archive, mr_cost_fields, &image->cost);
  mr_archive_record(archive, mr_memory_statistics_fields, &image->memory);
  mr_archive_pipeline_plan(archive, &image->plan, &image->pipeline);
}
