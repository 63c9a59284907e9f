// Compiling through a plugin.
#include <stdlib.h>
#include <string.h>

#include "backends/pjrt/backend.h"
#include "backends/pjrt/code.h"
#include "backends/pjrt/compile_options.h"
#include "backends/pjrt/lowering/lower.h"
#include "base/hash.h"
#include "compiler/progress.h"
#include "runtime/calls/library.h"
#include "runtime/calls/registry.h"
#include "runtime/types.h"

static uint64_t identify_target(const mr_client *client) {
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  const char *flags = getenv("XLA_FLAGS");
  uint64_t hash = mr_hash_combine(state->identity, state->target);
  // Which calls go through the bridge depends on what is registered.
  hash = mr_hash_combine(hash, mr_hash_target_names() + mr_hash_library_names());
  return flags ? mr_hash_combine(hash, mr_hash_bytes(flags, strlen(flags))) : hash;
}

static mr_status check_options(const mr_client *client, const mr_compile_options *options) {
  (void)client;
  if (options->llvm_module_count) {
    return mr_status_create(MR_UNIMPLEMENTED, "only the cpu back end imports LLVM IR");
  }
  if (!mr_find_option(options->overrides, options->override_count, "keep_subnormals")) return MR_OK;
  return mr_status_create(MR_UNIMPLEMENTED,
                          "a PJRT plugin cannot be told to keep subnormal numbers");
}

static mr_bytes write_overrides(const mr_compilation *compilation) {
  const mr_compile_options *options = &compilation->image->options;
  mr_writer message = {.arena = compilation->scratch};
  // Left to itself, XLA's CPU compiler loses NaNs in minimum and maximum.
  if (strcmp(compilation->client->platform_name, "cpu") == 0) {
    mr_pjrt_write_override(&message, &(mr_option){"xla_cpu_enable_fast_min_max", MR_OPTION_BOOL});
  }
  if (options->cuda_directory && *options->cuda_directory) {
    mr_pjrt_write_override(&message, &(mr_option){"xla_gpu_cuda_data_dir", MR_OPTION_TEXT,
                                                  .text = options->cuda_directory});
  }
  for (size_t i = 0; i < options->override_count; i++) {
    mr_pjrt_write_override(&message, &options->overrides[i]);
  }
  return (mr_bytes){message.data, message.size};
}

// Any will do, since loading names the devices again.
static mr_status choose_devices(const mr_client *client, int count,
                                mr_device *const **out_devices) {
  if (count > client->devices.count) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the program needs %d devices, but the %s has %d", count,
                            client->is_compile_only ? "topology" : "client", client->devices.count);
  }
  *out_devices = count <= client->addressable_devices.count ? client->addressable_devices.items
                                                            : client->devices.items;
  return MR_OK;
}

static mr_status call_plugin(const mr_compilation *compilation, const mr_pjrt_code *code,
                             int device_count, PJRT_Executable **out_executable) {
  const mr_client *client = compilation->client;
  const mr_pjrt_state *state = mr_pjrt_state_of(client);
  mr_arena *scratch = compilation->scratch;
  mr_device *const *devices = NULL;
  MR_TRY(choose_devices(client, device_count, &devices));
  if (compilation->image->options.is_portable) device_count = 0;
  if (state->topology) {
    MR_TRY(mr_pjrt_compile_unloaded(client, scratch, code, devices, device_count, out_executable));
    mr_pjrt_keep_unloaded(scratch, state->api, *out_executable);
    return MR_OK;
  }
  PJRT_LoadedExecutable *loaded = NULL;
  MR_TRY(mr_pjrt_compile_loaded(client, scratch, code, devices, device_count, &loaded));
  mr_pjrt_keep_loaded(scratch, state->api, loaded);
  return mr_pjrt_get_unloaded(scratch, state->api, loaded, out_executable);
}

// The first custom call whose target `message` names, or NULL.
static const mr_op *find_named_call(const mr_block *block, const char *message) {
  for (const mr_op *op = block->first; op; op = op->next) {
    const char *target = mr_get_text(op->attributes, "call_target_name", "");
    if (*target && strstr(message, target)) return op;
    for (int i = 0; i < op->region_count; i++) {
      const mr_op *found = find_named_call(op->regions[i], message);
      if (found) return found;
    }
  }
  return NULL;
}

// Takes `status`. A handler that the plugin does not have is a gap, whatever code it gives.
static mr_status explain_refusal(mr_status status, const mr_module *module) {
  mr_status_code code = mr_status_get_code(status);
  const mr_op *call =
      code == MR_NOT_FOUND || code == MR_UNIMPLEMENTED
          ? find_named_call(mr_module_entry(module)->body, mr_status_message(status))
          : NULL;
  if (!call) return mr_status_add_context(status, "compiling with the plugin");
  const char *target = mr_get_text(call->attributes, "call_target_name", "");
  mr_status gap =
      mr_op_error(call, MR_UNIMPLEMENTED, "the plugin has no handler for @%s%s (it says: %s)",
                  target, strncmp(target, "lapack_", 7) == 0 ? "; the cpu back end has LAPACK" : "",
                  mr_status_message(status));
  mr_status_destroy(status);
  return gap;
}

static mr_status compile(mr_compilation *compilation, mr_module *module,
                         mr_device_program *program) {
  const mr_pjrt_state *state = mr_pjrt_state_of(compilation->client);
  mr_arena *arena = compilation->image->arena;
  MR_TRY(mr_lower_for_plugin(module, state->version, program->result_aliases.items));
  mr_pjrt_calls calls;
  MR_TRY(mr_pjrt_route_calls(compilation->client, module, &calls));
  MR_TRY(mr_pjrt_register_calls(compilation->client, &calls));
  program->text = mr_summarize_module(arena, module);
  MR_TRY(mr_end_stage(compilation, "portable", module));

  mr_writer bytecode = {.arena = compilation->scratch};
  MR_TRY_IN(mr_write_bytecode(&bytecode, module, state->version), "writing for the plugin");
  mr_pjrt_code code = {
      {bytecode.data, bytecode.size}, write_overrides(compilation), .calls = calls};
  int device_count = (int)mr_get_integer(module->attributes, "mhlo.num_replicas", 1);
  PJRT_Executable *executable = NULL;
  mr_status status = call_plugin(compilation, &code, device_count, &executable);
  if (status) return explain_refusal(status, module);
  MR_TRY(mr_pjrt_code_store(compilation->client, arena, executable, code, program));
  return mr_end_stage(compilation, "plugin", NULL);
}

const mr_compiler_vtable mr_pjrt_compiler = {
    .check_options = check_options,
    .identify_target = identify_target,
    .compile = compile,
};
