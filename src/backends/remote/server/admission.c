#include "backends/remote/server/admission.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "compiler/passes/linear_algebra/custom_calls.h"
#include "compiler/passes/match.h"

// Beside the annotations and LAPACK: the targets that passes spell in plain ops.
static const char own_custom_calls[] =
    "stablehlo.*,chlo.*,mhlo.*,xla.sdy.*,check.*,shape_assertion,AllocateBuffer,ApproxTopK,"
    "cpu_lgamma_ffi,cpu_digamma_ffi,cpu_csr_sparse_dense_ffi";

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
    if (strcmp(overrides[i].name, "keep_subnormals") == 0) continue;
    return mr_status_create(MR_PERMISSION_DENIED,
                            "a server takes no compile option '%s'; it takes keep_subnormals",
                            overrides[i].name);
  }
  return MR_OK;
}

mr_status mr_admit_recipe(const mr_recipe *recipe) {
  const mr_compile_options *options = &recipe->options;
  if (mr_executable_format_version(recipe->source.bytes.data, recipe->source.bytes.size)) {
    return mr_status_create(MR_PERMISSION_DENIED, "a server takes programs, and no compiled code");
  }
  if (options->llvm_module_count) {
    return mr_status_create(MR_PERMISSION_DENIED, "a server takes programs, and no LLVM IR");
  }
  if (options->cuda_directory && *options->cuda_directory) {
    return mr_status_create(MR_PERMISSION_DENIED, "a server uses its own CUDA directory");
  }
  MR_TRY(admit_overrides(options->overrides, options->override_count));
  for (size_t i = 0; i < options->scoped_override_count; i++) {
    const mr_scoped_overrides *scope = &options->scoped_overrides[i];
    MR_TRY(admit_overrides(scope->overrides, scope->override_count));
  }
  return MR_OK;
}

static mr_status admit_custom_call(const mr_op *op, const char *custom_calls) {
  const char *target = mr_get_text(op->attributes, "call_target_name", "");
  bool is_whole = mr_get_text_is(op->attributes, "call_target_name", target);  // No zero byte.
  if (is_whole && (mr_op_is_annotation(op) || mr_is_matrix_call(op) ||
                   matches_any(own_custom_calls, target) || matches_any(custom_calls, target))) {
    return MR_OK;
  }
  return mr_op_error(op, MR_PERMISSION_DENIED,
                     "the server does not offer the custom call @%s; its owner can allow it with "
                     "--custom-calls",
                     target);
}

static bool reaches_the_host(const mr_op *op) {
  return op->opcode == MR_OP_INFEED || op->opcode == MR_OP_OUTFEED ||
         mr_get_integer(op->attributes, "is_host_transfer", 0);
}

static mr_status admit_block(const mr_block *block, const char *custom_calls) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == MR_OP_CUSTOM_CALL) MR_TRY(admit_custom_call(op, custom_calls));
    if (reaches_the_host(op)) {
      return mr_op_error(op, MR_PERMISSION_DENIED, "a program on a server cannot talk to the host");
    }
    if (!matches_any(dialects, op->name)) {
      return mr_op_error(op, MR_PERMISSION_DENIED, "a server takes no op of this dialect");
    }
    for (int i = 0; i < op->region_count; i++) MR_TRY(admit_block(op->regions[i], custom_calls));
  }
  return MR_OK;
}

mr_status mr_admit_module(const mr_module *module, const char *custom_calls) {
  if (module->globals) MR_TRY(admit_block(module->globals, custom_calls));
  for (int i = 0; i < module->functions.count; i++) {
    MR_TRY(admit_block(module->functions.items[i]->body, custom_calls));
  }
  return MR_OK;
}
