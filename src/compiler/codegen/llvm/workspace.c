#include "compiler/codegen/llvm/workspace.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

typedef struct escape {
  jmp_buf place;
  char reason[256];
} escape;

static _Thread_local escape *current_escape;

// LLVM's C API cannot unwind, so this jumps out, as LLVM's own crash recovery does. On a thread
// that is not ours it returns, and LLVM ends the process as it would without a handler.
static void leave_llvm(const char *reason) {
  if (!current_escape) {
    fprintf(stderr, "LLVM ERROR: %s\n", reason);
    return;
  }
  int length = (int)strcspn(reason, "\n");
  snprintf(current_escape->reason, sizeof current_escape->reason, "%.*s", length, reason);
  longjmp(current_escape->place, 1);
}

static void install_handler(void) {
  mr_llvm.InstallFatalErrorHandler(leave_llvm);
}

static void release_workspace(void *resource) {
  const mr_llvm_workspace *workspace = resource;
  if (workspace->has_given_up) return;
  mr_llvm.ContextDispose(workspace->context);
  mr_llvm.DisposeTargetMachine(workspace->machine);
}

mr_llvm_workspace *mr_llvm_create_workspace(mr_arena *arena, const mr_target *target,
                                            LLVMCodeGenOptLevel level) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_handler);
  mr_llvm_workspace *workspace = MR_NEW(arena, mr_llvm_workspace);
  workspace->target = target;
  workspace->machine =
      mr_llvm.CreateTargetMachine(target->llvm, target->triple, target->cpu, target->features,
                                  level, LLVMRelocPIC, LLVMCodeModelSmall);
  workspace->context = mr_llvm.ContextCreate();
  mr_arena_defer(arena, release_workspace, workspace);
  return workspace;
}

void mr_llvm_set_target(const mr_llvm_workspace *workspace, LLVMModuleRef module) {
  mr_llvm.SetTarget(module, workspace->target->triple);
  LLVMTargetDataRef layout = mr_llvm.CreateTargetDataLayout(workspace->machine);
  mr_llvm.SetModuleDataLayout(module, layout);
  mr_llvm.DisposeTargetData(layout);
}

static mr_status take_error(mr_status_code code, const char *activity, char *message) {
  mr_status status = mr_status_create(code, "LLVM failed in %s: %s", activity, message);
  mr_llvm.DisposeMessage(message);
  return status;
}

mr_status mr_llvm_optimize(const mr_llvm_workspace *workspace, LLVMModuleRef module,
                           const char *passes) {
  char *message = NULL;
  if (mr_llvm.VerifyModule(module, LLVMReturnStatusAction, &message))
    return take_error(MR_INTERNAL, "verifying", message);
  mr_llvm.DisposeMessage(message);
  LLVMPassBuilderOptionsRef options = mr_llvm.CreatePassBuilderOptions();
  mr_llvm.PassBuilderOptionsSetLoopVectorization(options, true);  // Where `passes` have them.
  mr_llvm.PassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef error = mr_llvm.RunPasses(module, passes, workspace->machine, options);
  mr_llvm.DisposePassBuilderOptions(options);
  if (!error) return MR_OK;
  message = mr_llvm.GetErrorMessage(error);
  mr_status status = mr_status_create(MR_INTERNAL, "LLVM failed in optimizing: %s", message);
  mr_llvm.DisposeErrorMessage(message);
  return status;
}

mr_status mr_llvm_emit(mr_llvm_workspace *workspace, LLVMModuleRef module, mr_status_code failure,
                       mr_arena *arena, mr_bytes *out_object) {
  escape *way_out = MR_NEW(arena, escape);
  if (setjmp(way_out->place)) {
    current_escape = NULL;
    workspace->has_given_up = true;
    return mr_status_create(failure, "LLVM failed in emitting code: %s", way_out->reason);
  }
  char *message = NULL;
  LLVMMemoryBufferRef object = NULL;
  current_escape = way_out;
  bool has_failed = mr_llvm.TargetMachineEmitToMemoryBuffer(workspace->machine, module,
                                                            LLVMObjectFile, &message, &object);
  current_escape = NULL;
  if (has_failed) return take_error(failure, "emitting code", message);
  mr_arena_defer(arena, (void (*)(void *))mr_llvm.DisposeMemoryBuffer, object);
  *out_object = (mr_bytes){mr_llvm.GetBufferStart(object), mr_llvm.GetBufferSize(object)};
  return MR_OK;
}
