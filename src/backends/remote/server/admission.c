#include "backends/remote/server/admission.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "compiler/passes/linear_algebra/custom_calls.h"
#include "compiler/passes/match.h"
#include "compiler/passes/user_calls/site.h"

// Beside the annotations and LAPACK: the targets that passes spell in plain ops.
static const char own_custom_calls[] =
    "stablehlo.*,chlo.*,mhlo.*,xla.sdy.*,check.*,shape_assertion,AllocateBuffer,ApproxTopK,"
    "cpu_lgamma_ffi,cpu_digamma_ffi,cpu_csr_sparse_dense_ffi";

static const char own_overrides[] = "keep_subnormals,omit_probes";
static const char dialects[] = "stablehlo.*,chlo.*,func.*,sdy.*,mpmd.*,check.*";

static bool matches_any(const char *patterns, const char *name) {
  for (const char *rest = patterns; rest && *rest; rest += *rest == ',') {
    char pattern[256];
    int length = (int)strcspn(rest, ",");
    snprintf(pattern, sizeof pattern, "%.*s", length, rest);
    if (fnmatch(pattern, name, 0) == 0) return true;
    rest += length;
  }
  return false;
}

// XLA's options can name files to write, programs to start and code to load.
static mr_status admit_overrides(const mr_option *overrides, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (matches_any(own_overrides, overrides[i].name)) continue;
    return mr_status_create(MR_PERMISSION_DENIED, "a server takes no compile option '%s', only %s",
                            overrides[i].name, own_overrides);
  }
  return MR_OK;
}

// The harmless options are listed, so that one which is added later is refused until it is too.
static bool has_only_harmless_options(mr_arena *arena, const mr_compile_options *options) {
#define KEEP(field) .field = options->field
  mr_compile_options harmless = {KEEP(device_ids),
                                 KEEP(device_count),
                                 KEEP(replica_count),
                                 KEEP(partition_count),
                                 KEEP(partitioner),
                                 KEEP(propagate_to_arguments),
                                 KEEP(propagate_to_argument_count),
                                 KEEP(propagate_to_results),
                                 KEEP(propagate_to_result_count),
                                 KEEP(donated_arguments),
                                 KEEP(donated_argument_count),
                                 KEEP(is_portable),
                                 KEEP(shapes),
                                 KEEP(overrides),
                                 KEEP(override_count),
                                 KEEP(pipeline),
                                 KEEP(scoped_overrides),
                                 KEEP(scoped_override_count),
                                 KEEP(bindings),
                                 KEEP(binding_count)};
  mr_bytes given = mr_archive_pack(arena, mr_compile_options_fields, options);
  mr_bytes kept = mr_archive_pack(arena, mr_compile_options_fields, &harmless);
  return given.size == kept.size && memcmp(given.data, kept.data, kept.size) == 0;
}

mr_status mr_admit_recipe(mr_arena *arena, const mr_recipe *recipe) {
  const mr_compile_options *options = &recipe->options;
  if (mr_executable_format_version(recipe->source.bytes.data, recipe->source.bytes.size)) {
    return mr_status_create(MR_PERMISSION_DENIED, "a server takes programs, and no compiled code");
  }
  if (!has_only_harmless_options(arena, options)) {
    return mr_status_create(
        MR_PERMISSION_DENIED,
        "a server takes no LLVM IR, and no compile option that names its files");
  }
  MR_TRY(admit_overrides(options->overrides, options->override_count));
  for (size_t i = 0; i < options->scoped_override_count; i++) {
    const mr_scoped_overrides *scope = &options->scoped_overrides[i];
    MR_TRY(admit_overrides(scope->overrides, scope->override_count));
  }
  return MR_OK;
}

static bool is_own_custom_call(const mr_op *op) {
  const char *target = mr_get_text(op->attributes, "call_target_name", "");
  return mr_op_is_annotation(op) || mr_is_matrix_call(op) || matches_any(own_custom_calls, target);
}

static mr_status admit_custom_call(const mr_op *op, const char *custom_calls) {
  const char *target = mr_get_text(op->attributes, "call_target_name", "");
  bool is_whole = mr_op_is_custom_call(op, target);  // A plugin would read on past a zero byte.
  if (is_whole && (is_own_custom_call(op) || matches_any(custom_calls, mr_called_name(op)))) {
    return MR_OK;
  }
  return mr_op_error(op, MR_PERMISSION_DENIED,
                     "the server does not offer the custom call @%s; a program there can call only "
                     "the server's own functions, which its owner lists with --custom-calls",
                     mr_called_name(op));
}

static mr_status admit_block(const mr_block *block, const mr_server_options *server) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == MR_OP_CUSTOM_CALL) MR_TRY(admit_custom_call(op, server->custom_calls));
    if (server->client && op->opcode != MR_OP_CUSTOM_CALL && mr_op_talks_to_host(op)) {
      return mr_op_error(op, MR_PERMISSION_DENIED,
                         "this server's devices are shared, and have no feeds");
    }
    if (!matches_any(dialects, op->name)) {
      return mr_op_error(op, MR_PERMISSION_DENIED, "a server takes no op of this dialect");
    }
    for (int i = 0; i < op->region_count; i++) MR_TRY(admit_block(op->regions[i], server));
  }
  return MR_OK;
}

mr_status mr_admit_module(const mr_module *module, const mr_server_options *server) {
  if (module->globals) MR_TRY(admit_block(module->globals, server));
  for (int i = 0; i < module->functions.count; i++) {
    MR_TRY(admit_block(module->functions.items[i]->body, server));
  }
  return MR_OK;
}
