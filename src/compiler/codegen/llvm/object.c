#include "compiler/codegen/llvm/object.h"

#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "compiler/codegen/llvm/emit_routine.h"
#include "compiler/codegen/llvm/workspace.h"

// The emitter has already vectorised, unrolled and hoisted, so only cleaning up is left.
static const char usual_passes[] =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate))";
// LLVM has no instruction for a few shuffles that instcombine makes, such as zeros between the
// elements of a vector on Zen 4 and 5. Those objects get a second try.
static const char cautious_passes[] = "function(early-cse,simplifycfg,loop(loop-rotate))";

#define DEFER(arena, dispose, resource) \
  mr_arena_defer(arena, (void (*)(void *))mr_llvm.dispose, resource)

// Without this, LLVM splits 512-bit vectors on CPUs that prefer shorter ones.
static void allow_full_vectors(const mr_llvm_function *function) {
  static const char key[] = "min-legal-vector-width";
  LLVMAttributeRef attribute =
      mr_llvm.CreateStringAttribute(function->context, key, sizeof key - 1, "512", 3);
  mr_llvm.AddAttributeAtIndex(function->value, LLVMAttributeFunctionIndex, attribute);
}

// LLVM's own writer ends the process when the disk is full.
static mr_status dump(mr_arena *scratch, LLVMModuleRef module, const char *path) {
  char *text = mr_llvm.PrintModuleToString(module);
  DEFER(scratch, DisposeMessage, text);
  return mr_file_write(mr_arena_allocator(scratch), path, text, strlen(text));
}

static mr_llvm_workspace *create_workspace(const mr_object_job *job, mr_arena *scratch) {
  return mr_llvm_create_workspace(scratch, job->target, LLVMCodeGenLevelLess);
}

static mr_status compile(mr_object_job *job, mr_arena *scratch, mr_llvm_workspace *workspace,
                         const char *passes) {
  mr_llvm_function function = {job->target, workspace->context};
  function.builder = mr_llvm.CreateBuilderInContext(function.context);
  DEFER(scratch, DisposeBuilder, function.builder);
  function.module = mr_llvm.ModuleCreateWithNameInContext("meshrun", function.context);
  mr_llvm_set_target(workspace, function.module);

  for (int i = 0; i < job->routines.count; i++) {
    mr_arena *routine_scratch = mr_arena_create_child(scratch);
    mr_emit_routine(routine_scratch, &function, job->plan, job->routines.items[i]);
    allow_full_vectors(&function);
    mr_arena_destroy(routine_scratch);
  }
  MR_TRY(mr_llvm_optimize(workspace, function.module, passes));
  if (job->dump_path) MR_TRY(dump(scratch, function.module, job->dump_path));
  return mr_llvm_emit(workspace, function.module, MR_INTERNAL, job->arena, &job->object);
}

// LLVM ends the process when it runs out of memory, so it is not started without room to spare.
static bool has_spare_memory(void) {
  enum { SPARE_BYTES = 32 << 20 };
  void *room = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, SPARE_BYTES) == 0;
}

static mr_status compile_guarded(void *state) {
  mr_object_job *job = state;
  if (!has_spare_memory()) return mr_status_out_of_memory();
  mr_arena *scratch = mr_arena_create_child(job->arena);
  mr_llvm_workspace *workspace = create_workspace(job, scratch);
  mr_status status = compile(job, scratch, workspace, usual_passes);
  if (workspace->has_given_up) {
    mr_status_destroy(status);
    status = compile(job, scratch, create_workspace(job, scratch), cautious_passes);
  }
  mr_arena_destroy(scratch);
  return status;
}

void mr_compile_object(mr_object_job *job) {
  job->status = mr_guard(compile_guarded, job);
}
