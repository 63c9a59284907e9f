#include "compiler/cpu.h"

#include <string.h>

#include "backends/cpu/backend.h"
#include "backends/cpu/code.h"
#include "base/hash.h"
#include "compiler/codegen/codegen.h"
#include "compiler/llvm_import/import.h"
#include "compiler/llvm_import/options.h"
#include "compiler/passes/passes.h"
#include "compiler/progress.h"
#include "runtime/types.h"

#define KEEP_SUBNORMALS "keep_subnormals"
#define OMIT_PROBES "omit_probes"

static mr_status prepare(mr_client *client) {
  (void)client;
  return mr_codegen_prepare();
}

static mr_status check_options(const mr_client *client, const mr_compile_options *options) {
  (void)client;
  for (size_t i = 0; i < options->override_count; i++) {
    const mr_option *option = &options->overrides[i];
    if (strcmp(option->name, KEEP_SUBNORMALS) != 0 && strcmp(option->name, OMIT_PROBES) != 0) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the cpu back end has no compile option '%s'; it has " KEEP_SUBNORMALS
                              " and " OMIT_PROBES,
                              option->name);
    }
    if (option->kind != MR_OPTION_BOOL) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the compile option '%s' is a bool",
                              option->name);
    }
  }
  return MR_OK;
}

static uint64_t identify_target(const mr_client *client) {
  const mr_cpu_client *cpu = client->state;
  return mr_hash_combine(cpu->target ? 0 : mr_host_identity(), mr_llvm_options_hash());
}

static bool is_set(const mr_image *image, const char *name) {
  const mr_option *option =
      mr_find_option(image->options.overrides, image->options.override_count, name);
  return option && option->integer;
}

static mr_status generate(mr_compilation *compilation, mr_module *module,
                          const mr_device_program *program, mr_native_program *out_native) {
  const mr_cpu_target *target = ((const mr_cpu_client *)compilation->client->state)->target;
  mr_codegen_options options = {.triple = target ? target->triple : NULL,
                                .cpu = target ? target->cpu : NULL,
                                .result_aliases = program->result_aliases.items,
                                .pool = compilation->client->pool,
                                .dump_directory = compilation->image->options.dump_directory,
                                .omits_probes = is_set(compilation->image, OMIT_PROBES)};
  MR_TRY(mr_codegen(module->arena, module, mr_module_entry(module), &options, out_native));
  return mr_end_stage(compilation, "native", NULL);
}

// Gives the object of the imported code, which may be empty.
static mr_status connect_user_calls(const mr_compilation *compilation, mr_module *module,
                                    mr_cpu_code *code, mr_bytes *out_object) {
  mr_user_calls calls;
  MR_TRY(mr_number_user_calls(module, &calls));
  code->call_sites = calls.sites;
  const mr_compile_options *options = &compilation->image->options;
  if (!options->llvm_module_count) return MR_OK;
  const mr_cpu_target *cpu = ((const mr_cpu_client *)compilation->client->state)->target;
  mr_target target;
  MR_TRY(mr_find_target(module->arena, cpu ? cpu->triple : NULL, cpu ? cpu->cpu : NULL, &target));
  return mr_import_llvm(module, &calls, options, &target, out_object);
}

static void add_object(mr_arena *arena, mr_native_program *native, mr_bytes object) {
  mr_bytes *objects = MR_NEW_ARRAY(arena, mr_bytes, native->object_count + 1);
  memcpy(objects, native->objects, (size_t)native->object_count * sizeof *objects);
  objects[native->object_count++] = object;
  native->objects = objects;
}

static mr_status compile(mr_compilation *compilation, mr_module *module,
                         mr_device_program *program) {
  mr_image *image = compilation->image;
  MR_TRY(mr_lower_for_cpu(module));
  mr_cpu_code code = {.keeps_subnormals = is_set(image, KEEP_SUBNORMALS)};
  mr_bytes imported = {0};
  MR_TRY(connect_user_calls(compilation, module, &code, &imported));
  program->text = mr_summarize_module(image->arena, module);
  MR_TRY(mr_end_stage(compilation, "engine", module));

  MR_TRY(generate(compilation, module, program, &code.native));
  if (imported.size) add_object(module->arena, &code.native, imported);
  program->code = mr_cpu_code_pack(image->arena, &code);
  for (int i = 0; i < code.native.object_count; i++) {
    program->code_bytes += (int64_t)code.native.objects[i].size;
  }
  program->constant_bytes = (int64_t)code.native.constants.size;
  program->temporary_bytes = code.native.arena_size;
  image->topology.cpu = mr_copy_optional_text(image->arena, code.native.cpu);
  return MR_OK;
}

const mr_compiler_vtable mr_cpu_compiler = {
    .prepare = prepare,
    .check_options = check_options,
    .identify_target = identify_target,
    .compile = compile,
};
