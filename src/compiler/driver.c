#include "compiler/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/trace.h"
#include "compiler/bind_shapes.h"
#include "compiler/cache.h"
#include "compiler/pipeline_plan.h"
#include "compiler/stages.h"
#include "meshrun/version.h"
#include "runtime/executable.h"
#include "runtime/types.h"

// Of a pipeline that spans ranks.
typedef enum extent { OWN_FRAGMENTS, ALL_FRAGMENTS } extent;

typedef struct request {
  mr_compilation compilation;
  const mr_program *program;
  const mr_compile_options *options;
} request;

// The platform under which JAX exports for this client.
static const char *export_platform(const mr_client *client) {
  static const char *const accelerators[] = {"cuda", "rocm", "tpu"};
  for (size_t i = 0; i < MR_COUNT_OF(accelerators); i++) {
    if (strcmp(client->platform_name, accelerators[i]) == 0) return accelerators[i];
  }
  return "cpu";
}

static mr_status check_list(const char *name, const void *items, int64_t count) {
  if (count == 0 || (count > 0 && count <= INT32_MAX && items)) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the compile option %s is not a list of %" PRId64,
                          name, count);
}

static mr_status check_flags(const char *name, const bool *flags, int count, int expected) {
  MR_TRY(check_list(name, flags, count));
  if (count <= 1 || count == expected) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the compile option %s has %d flags, not 1 or %d",
                          name, count, expected);
}

static mr_status check_options(const mr_client *client, const mr_signature *signature,
                               const mr_compile_options *options) {
  MR_TRY(check_list("device_ids", options->device_ids, options->device_count));
  MR_TRY(
      check_list("donated_arguments", options->donated_arguments, options->donated_argument_count));
  MR_TRY(
      check_list("argument_types", options->argument_types, (int64_t)options->argument_type_count));
  MR_TRY(check_list("overrides", options->overrides, (int64_t)options->override_count));
  MR_TRY(check_flags("propagate_to_arguments", options->propagate_to_arguments,
                     options->propagate_to_argument_count, signature->argument_count));
  MR_TRY(check_flags("propagate_to_results", options->propagate_to_results,
                     options->propagate_to_result_count, signature->result_count));
  for (int i = 0; i < options->device_count; i++) {
    mr_device *device = NULL;
    MR_TRY(mr_client_find_device(client, options->device_ids[i], &device));
  }
  for (size_t i = 0; i < options->override_count; i++) {
    if (options->overrides[i].name) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "override %zu has no name", i);
  }
  MR_TRY(check_list("llvm_modules", options->llvm_modules, (int64_t)options->llvm_module_count));
  for (size_t i = 0; i < options->llvm_module_count; i++) {
    const mr_llvm_module *module = &options->llvm_modules[i];
    MR_TRY(check_list("llvm_modules[].data", module->data, (int64_t)module->size));
  }
  MR_TRY(mr_check_pipeline_options(client, options));
  const mr_compiler_vtable *vtable = client->compiler.vtable;
  return vtable->check_options ? vtable->check_options(client, options) : MR_OK;
}

// NULL if the options leave the shapes as they are.
static mr_status choose_types(const request *work, const mr_array_type **out_types) {
  const mr_compile_options *options = work->options;
  const mr_signature *signature = &work->program->signature;
  *out_types = NULL;
  if (options->argument_type_count) {
    MR_TRY(mr_check_argument_types(signature, options->argument_types,
                                   (int)options->argument_type_count));
    if (signature->is_symbolic) *out_types = options->argument_types;
  } else if (options->shapes && *options->shapes) {
    MR_TRY(mr_bind_shapes(work->compilation.scratch, signature, options->shapes, out_types));
  }
  return MR_OK;
}

static uint64_t add_text(uint64_t hash, const char *text) {
  return mr_hash_combine(hash, text ? mr_hash_bytes(text, strlen(text)) : 0);
}

static const char *fingerprint(const request *work, mr_bytes options, const mr_array_type *types) {
  const mr_image *image = work->compilation.image;
  uint64_t hash = mr_hash_combine(mr_hash_bytes(image->source.bytes.data, image->source.bytes.size),
                                  mr_hash_bytes(options.data, options.size));
  const char *texts[] = {image->source.entry, image->release,         image->backend,
                         image->platform,     image->topology.triple, image->topology.cpu};
  for (size_t i = 0; i < MR_COUNT_OF(texts); i++) hash = add_text(hash, texts[i]);
  hash = mr_hash_combine(hash, (uint64_t)image->topology.process_count);
  for (int i = 0; types && i < work->program->signature.argument_count; i++) {
    for (int axis = 0; axis < types[i].rank; axis++) {
      hash = mr_hash_combine(hash, (uint64_t)types[i].dimensions[axis]);
    }
  }
  for (size_t i = 0; i < work->options->binding_count; i++) {
    const mr_executable *bound = work->options->bindings[i].executable;
    hash = add_text(hash, bound ? bound->image->fingerprint : NULL);
  }
  return mr_arena_format(image->arena, "%016" PRIx64, hash);
}

// What does not decide the code, and so is not taken from a cached image.
static void set_circumstances(mr_image *image, const request *work) {
  const mr_compile_options *options = work->options;
  image->options.skips_cache = options->skips_cache;
  image->options.dump_directory = mr_copy_optional_text(image->arena, options->dump_directory);
  image->options.origin = mr_copy_optional_text(image->arena, options->origin);
  image->origin = options->origin ? image->options.origin : image->source.name;
}

static void start_image(const request *work, const mr_array_type *types) {
  const mr_client *client = work->compilation.client;
  mr_image *image = work->compilation.image;
  mr_arena *arena = image->arena;
  image->release = MR_VERSION;
  image->backend = client->backend->name;
  image->platform = mr_copy_optional_text(arena, client->platform_name);
  image->code_version = client->backend->code_version;
  image->topology = client->topology;
  image->topology.triple = mr_copy_optional_text(arena, client->topology.triple);
  image->topology.cpu = mr_copy_optional_text(arena, client->topology.cpu);
  image->source = mr_source_copy(arena, &work->program->source);
  image->source.platform = export_platform(client);
  mr_bytes options = mr_archive_pack(arena, mr_compile_options_fields, work->options);
  mr_archive_read(arena, options, 0, true, mr_compile_options_fields, &image->options);
  image->fingerprint = fingerprint(work, options, types);
  set_circumstances(image, work);
}

static mr_status compile_guarded(void *state) {
  request *work = state;
  mr_compilation *compilation = &work->compilation;
  const mr_array_type *types = NULL;
  MR_TRY(choose_types(work, &types));
  start_image(work, types);

  bool makes_code = types || !work->program->signature.is_symbolic;
  bool uses_cache = makes_code && compilation->client->cache_directory &&
                    !work->options->skips_cache && !work->options->dump_directory;
  mr_image *cached = uses_cache ? mr_cache_find(compilation) : NULL;
  if (cached) {
    mr_image_release(compilation->image);
    compilation->image = cached;
    set_circumstances(cached, work);
  } else if (compilation->client->compiler.vtable->compile_image) {
    int type_count = types ? work->program->signature.argument_count : 0;
    MR_TRY(compilation->client->compiler.vtable->compile_image(compilation, types, type_count));
  } else {
    MR_TRY(mr_run_stages(compilation, work->program, types));
  }
  mr_image *image = compilation->image;
  image->topology.device_count = image->plan.device_count;
  if (uses_cache && !cached) mr_cache_store(compilation);
  return MR_OK;
}

static void trace_compilation(int64_t start, const char *name) {
  if (!mr_is_traced(MR_TRACE_COMPILE)) return;
  char text[128];
  snprintf(text, sizeof text, "compile %s", name);
  mr_trace_on_host(start, MR_TRACE_COMPILE, text);
}

static mr_status compile_image(mr_client *client, const mr_program *program,
                               const mr_compile_options *options, extent wanted,
                               mr_image **out_image) {
  const mr_signature *signature = NULL;
  MR_TRY(mr_program_get_signature(program, &signature));
  MR_TRY(check_options(client, signature, options));
  int64_t start = mr_clock_now();
  request work = {
      {.client = client, .stage_start = start, .bindings = options->bindings}, program, options};
  // What is bound cannot be compiled later, when the whole pipeline is saved.
  work.compilation.is_partial =
      client->cluster && wanted == OWN_FRAGMENTS && !options->binding_count;
  MR_TRY(mr_image_create(client->allocator, &work.compilation.image));
  work.compilation.scratch = mr_arena_create(client->allocator);
  mr_status status =
      work.compilation.scratch ? mr_guard(compile_guarded, &work) : mr_status_out_of_memory();
  mr_arena_destroy(work.compilation.scratch);
  trace_compilation(start, signature->name);
  if (status) {
    mr_image_release(work.compilation.image);
    return mr_source_name_error(&program->source, status);
  }
  mr_log(&client->logger, MR_LOG_COMPILER, MR_LOG_INFO, "compiled %s in %.1f ms", signature->name,
         (double)(mr_clock_now() - start) * 1e-6);
  *out_image = work.compilation.image;
  return MR_OK;
}

static mr_status compile_source(mr_client *client, mr_source source,
                                const mr_compile_options *options, extent wanted,
                                mr_image **out_image) {
  source.platform = export_platform(client);
  mr_program *program = NULL;
  MR_TRY(mr_program_from_source(client->allocator, &source, &program));
  mr_status status = compile_image(client, program, options, wanted, out_image);
  mr_program_destroy(program);
  return status;
}

static mr_status recompile(mr_client *client, const mr_image *image, const mr_array_type *types,
                           mr_image **out_image) {
  const mr_signature *signature = &image->signature;
  size_t count = (size_t)signature->argument_count;
  mr_array_type *chosen = mr_allocate(client->allocator, count * sizeof *chosen);
  if (!chosen) return mr_status_out_of_memory();
  for (size_t i = 0; i < count; i++) chosen[i] = types ? types[i] : signature->arguments[i]->type;
  mr_compile_options options = image->options;
  options.argument_types = chosen;
  options.argument_type_count = count;
  options.origin = image->origin;
  mr_status status = compile_source(client, image->source, &options,
                                    types ? OWN_FRAGMENTS : ALL_FRAGMENTS, out_image);
  mr_deallocate(client->allocator, chosen);
  return status;
}

mr_client_compiler mr_client_compiler_for(const mr_compiler_vtable *vtable) {
  return (mr_client_compiler){vtable, recompile};
}

static mr_status check_compiler(const mr_client *client) {
  if (client->compiler.vtable) return MR_OK;
  return mr_status_create(MR_UNIMPLEMENTED, "this client cannot compile");
}

// Takes `image`.
static mr_status load_image(mr_client *client, mr_image *image, mr_executable **out_executable) {
  mr_status status = MR_OK;
  if (client->is_compile_only && image->plan.device_count > client->devices.count) {
    status = mr_status_create(MR_FAILED_PRECONDITION,
                              "the program needs %d devices, but the topology has %d",
                              image->plan.device_count, client->devices.count);
  }
  if (!status) status = mr_executable_create(client, image, NULL, out_executable);
  mr_image_release(image);
  return status;
}

mr_status mr_compile(mr_client *client, const mr_program *program,
                     const mr_compile_options *options, mr_executable **out_executable) {
  MR_TRY(check_compiler(client));
  mr_compile_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  const char *platform = program->source.platform ? program->source.platform : "cpu";
  mr_image *image = NULL;
  MR_TRY(strcmp(platform, export_platform(client)) == 0
             ? compile_image(client, program, &whole, OWN_FRAGMENTS, &image)
             : compile_source(client, program->source, &whole, OWN_FRAGMENTS, &image));
  return load_image(client, image, out_executable);
}

static mr_status compile_bytes(mr_client *client, mr_source source,
                               const mr_compile_options *options, mr_executable **out_executable) {
  if (mr_executable_format_version(source.bytes.data, source.bytes.size)) {
    mr_load_options load = {sizeof load, options->device_ids, (size_t)options->device_count};
    MR_TRY_IN(mr_executable_deserialize(client, source.bytes.data, source.bytes.size, &load,
                                        out_executable),
              "%s", source.name);
    return MR_OK;
  }
  MR_TRY(check_compiler(client));
  mr_image *image = NULL;
  MR_TRY(compile_source(client, source, options, OWN_FRAGMENTS, &image));
  return load_image(client, image, out_executable);
}

mr_status mr_compile_file(mr_client *client, const char *path, const mr_compile_options *options,
                          mr_executable **out_executable) {
  mr_compile_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  mr_file file;
  MR_TRY(mr_file_read(client->allocator, path, &file));
  mr_source source = {.name = mr_file_input_name(path), .bytes = {file.data, file.size}};
  mr_status status = compile_bytes(client, source, &whole, out_executable);
  mr_file_close(&file);
  return status;
}

mr_status mr_client_prepare_compiler(mr_client *client) {
  MR_TRY(check_compiler(client));
  const mr_compiler_vtable *vtable = client->compiler.vtable;
  return vtable->prepare ? vtable->prepare(client) : MR_OK;
}
