#include "compiler/codegen/llvm/object.h"

#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "compiler/codegen/llvm/emit_routine.h"

// The emitter has already vectorised, unrolled and hoisted, so only cleaning up is left.
static const char pipeline[] =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate))";

#define DEFER(arena, dispose, resource) \
  mr_arena_defer(arena, (void (*)(void *))mr_llvm.dispose, resource)

static mr_status take_error(const char *activity, char *message) {
  mr_status status = mr_status_create(MR_INTERNAL, "LLVM failed in %s: %s", activity, message);
  mr_llvm.DisposeMessage(message);
  return status;
}

mr_status mr_llvm_optimize(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes) {
  char *message = NULL;
  if (mr_llvm.VerifyModule(module, LLVMReturnStatusAction, &message))
    return take_error("verifying", message);
  mr_llvm.DisposeMessage(message);
  LLVMPassBuilderOptionsRef options = mr_llvm.CreatePassBuilderOptions();
  mr_llvm.PassBuilderOptionsSetLoopVectorization(options, true);  // Where `passes` have them.
  mr_llvm.PassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef error = mr_llvm.RunPasses(module, passes, machine, options);
  mr_llvm.DisposePassBuilderOptions(options);
  if (!error) return MR_OK;
  message = mr_llvm.GetErrorMessage(error);
  mr_status status = mr_status_create(MR_INTERNAL, "LLVM failed in optimizing: %s", message);
  mr_llvm.DisposeErrorMessage(message);
  return status;
}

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

static mr_status compile(mr_object_job *job, mr_arena *scratch) {
  const mr_target *target = job->target;
  LLVMTargetMachineRef machine =
      mr_llvm.CreateTargetMachine(target->llvm, target->triple, target->cpu, target->features,
                                  LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
  DEFER(scratch, DisposeTargetMachine, machine);
  mr_llvm_function function = {target, mr_llvm.ContextCreate()};
  DEFER(scratch, ContextDispose, function.context);
  function.builder = mr_llvm.CreateBuilderInContext(function.context);
  DEFER(scratch, DisposeBuilder, function.builder);
  function.module = mr_llvm.ModuleCreateWithNameInContext("meshrun", function.context);
  mr_llvm.SetTarget(function.module, target->triple);
  LLVMTargetDataRef layout = mr_llvm.CreateTargetDataLayout(machine);
  mr_llvm.SetModuleDataLayout(function.module, layout);
  mr_llvm.DisposeTargetData(layout);

  for (int i = 0; i < job->routines.count; i++) {
    mr_arena *routine_scratch = mr_arena_create_child(scratch);
    mr_emit_routine(routine_scratch, &function, job->plan, job->routines.items[i]);
    allow_full_vectors(&function);
    mr_arena_destroy(routine_scratch);
  }
  MR_TRY(mr_llvm_optimize(function.module, machine, pipeline));
  if (job->dump_path) MR_TRY(dump(scratch, function.module, job->dump_path));
  char *message = NULL;
  LLVMMemoryBufferRef object = NULL;
  if (mr_llvm.TargetMachineEmitToMemoryBuffer(machine, function.module, LLVMObjectFile, &message,
                                              &object)) {
    return take_error("emitting code", message);
  }
  DEFER(job->arena, DisposeMemoryBuffer, object);
  job->object = (mr_bytes){mr_llvm.GetBufferStart(object), mr_llvm.GetBufferSize(object)};
  return MR_OK;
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
  mr_status status = compile(job, scratch);
  mr_arena_destroy(scratch);
  return status;
}

void mr_compile_object(mr_object_job *job) {
  job->status = mr_guard(compile_guarded, job);
}
