#include "compiler/cpu.h"

#include <string.h>

#include "backends/cpu/backend.h"
#include "backends/cpu/code.h"
#include "compiler/codegen/codegen.h"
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
  return cpu->target ? 0 : mr_host_identity();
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

static mr_status compile(mr_compilation *compilation, mr_module *module,
                         mr_device_program *program) {
  mr_image *image = compilation->image;
  MR_TRY(mr_lower_for_cpu(module));
  program->text = mr_summarize_module(image->arena, module);
  MR_TRY(mr_end_stage(compilation, "engine", module));

  mr_cpu_code code = {.keeps_subnormals = is_set(image, KEEP_SUBNORMALS)};
  MR_TRY(generate(compilation, module, program, &code.native));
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
