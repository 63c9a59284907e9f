#include "compiler/llvm_import/import.h"

#include <stdio.h>
#include <string.h>

#include "backends/cpu/symbols.h"
#include "compiler/codegen/llvm/workspace.h"
#include "compiler/llvm_import/adapt.h"
#include "compiler/llvm_import/wrapper.h"
#include "runtime/calls/invoke.h"
#include "runtime/calls/library.h"

typedef struct importer {
  mr_arena *arena;
  const mr_target *target;
  mr_llvm_workspace *llvm;
  LLVMModuleRef module;  // All the user's, linked.
  char complaint[512];   // LLVM's first error.
} importer;

// Without a handler, LLVM ends the process at an error.
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *state) {
  importer *work = state;
  if (mr_llvm.GetDiagInfoSeverity(diagnostic) != LLVMDSError || *work->complaint) return;
  char *description = mr_llvm.GetDiagInfoDescription(diagnostic);
  snprintf(work->complaint, sizeof work->complaint, "%s", description);
  mr_llvm.DisposeMessage(description);
}

static mr_status take_message(bool has_failed, char *message) {
  int length = message ? (int)strlen(message) : 0;
  while (length && message[length - 1] == '\n') length--;
  mr_status status =
      has_failed ? mr_status_create(MR_INVALID_ARGUMENT, "%.*s", length, message) : MR_OK;
  mr_llvm.DisposeMessage(message);
  return status;
}

static mr_status check_complaint(const importer *work) {
  return *work->complaint ? mr_status_create(MR_INVALID_ARGUMENT, "%s", work->complaint) : MR_OK;
}

// IR has its architecture's way of passing arguments built in.
static mr_status check_triple(const importer *work, const char *triple) {
  const char *expected = work->target->triple;
  if (!*triple || strncmp(triple, expected, strcspn(expected, "-") + 1) == 0) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "it is for %s; make it again with `clang --target=%s`", triple, expected);
}

// The context owns the modules, and the parser takes the buffer.
static mr_status add_module(importer *work, const mr_llvm_module *source, const char *name) {
  LLVMMemoryBufferRef buffer = mr_llvm.CreateMemoryBufferWithMemoryRangeCopy(
      source->size ? source->data : "", source->size, name);
  LLVMModuleRef module = NULL;
  char *message = NULL;
  bool has_failed = mr_llvm.ParseIRInContext(work->llvm->context, buffer, &module, &message);
  MR_TRY(take_message(has_failed, message));
  has_failed = mr_llvm.VerifyModule(module, LLVMReturnStatusAction, &message);
  MR_TRY(take_message(has_failed, message));
  MR_TRY(check_triple(work, mr_llvm.GetTarget(module)));
  mr_llvm_set_target(work->llvm, module);
  mr_llvm.LinkModules2(work->module, module);
  return check_complaint(work);
}

static mr_status read_modules(importer *work, const mr_compile_options *options) {
  const mr_target *target = work->target;
  work->llvm = mr_llvm_create_workspace(work->arena, target, LLVMCodeGenLevelDefault);
  mr_llvm.ContextSetDiagnosticHandler(work->llvm->context, note_diagnostic, work);
  work->module = mr_llvm.ModuleCreateWithNameInContext("imported", work->llvm->context);
  mr_llvm_set_target(work->llvm, work->module);
  for (size_t i = 0; i < options->llvm_module_count; i++) {
    const mr_llvm_module *source = &options->llvm_modules[i];
    const char *name = source->name && *source->name ? source->name : "input";
    MR_TRY_IN(add_module(work, source, name), "the LLVM IR of %s", name);
  }
  return mr_adapt_module(work->arena, work->module, target);
}

static LLVMValueRef find_definition(const importer *work, const char *prefix, const char *name) {
  LLVMValueRef function =
      mr_llvm.GetNamedFunction(work->module, mr_arena_format(work->arena, "%s%s", prefix, name));
  return function && !mr_llvm.IsDeclaration(function) ? function : NULL;
}

static mr_status connect_call(const importer *work, mr_module *module, const mr_user_calls *calls,
                              int index) {
  mr_call_site *site = &calls->sites.items[index];
  if (site->kind != MR_SITE_CUSTOM_CALL && site->kind != MR_SITE_CALLBACK) return MR_OK;
  LLVMValueRef plain = find_definition(work, MR_PLAIN_SYMBOL_PREFIX, site->name);
  LLVMValueRef function = plain ? plain : find_definition(work, "", site->name);
  if (!function) return MR_OK;
  const char *kernel = mr_arena_format(work->arena, MR_IMPORT_PREFIX "%d", index);
  const char *label = mr_site_label(work->arena, site);
  MR_TRY_IN(mr_add_wrapper(work->arena, work->module, kernel, function, plain != NULL, site),
            "%s: %s", site->source, label);
  mr_op_set_attribute(module, calls->ops[index], "kernel",
                      mr_string_attribute(module->arena, kernel));
  site->kind = MR_SITE_IMPORTED;
  return MR_OK;
}

static mr_status emit(const importer *work, mr_arena *arena, mr_bytes *out_object) {
  MR_TRY(mr_llvm_optimize(work->llvm, work->module, "default<O2>"));
  MR_TRY(mr_llvm_emit(work->llvm, work->module, MR_INVALID_ARGUMENT, arena, out_object));
  return check_complaint(work);
}

static mr_status import(importer *work, mr_module *module, const mr_user_calls *calls,
                        const mr_compile_options *options, mr_bytes *out_object) {
  MR_TRY(read_modules(work, options));
  bool is_called = false;
  for (int i = 0; i < calls->sites.count; i++) {
    MR_TRY(connect_call(work, module, calls, i));
    is_called |= calls->sites.items[i].kind == MR_SITE_IMPORTED;
  }
  if (is_called) MR_TRY_IN(emit(work, module->arena, out_object), "compiling the LLVM IR");
  return MR_OK;
}

mr_status mr_import_llvm(mr_module *module, const mr_user_calls *calls,
                         const mr_compile_options *options, const mr_target *target,
                         mr_bytes *out_object) {
  *out_object = (mr_bytes){0};
  mr_arena *scratch = mr_arena_create_child(module->arena);
  importer *work = mr_arena_copy(scratch, &(importer){scratch, target}, sizeof *work);
  mr_status status = import(work, module, calls, options, out_object);
  mr_arena_destroy(scratch);
  return status;
}
