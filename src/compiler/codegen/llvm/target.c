#include "compiler/codegen/llvm/target.h"

#include <string.h>

#include "backends/cpu/host.h"

static const char *take_message(mr_arena *arena, char *message) {
  mr_arena_defer(arena, (void (*)(void *))mr_llvm.DisposeMessage, message);
  return message;
}

static bool has_feature(const mr_target *target, const char *feature) {
  const char *found = strstr(target->features, feature);
  while (found && found[strlen(feature)] != ',' && found[strlen(feature)])
    found = strstr(found + 1, feature);
  return found;
}

mr_status mr_find_target(mr_arena *arena, const char *triple, const char *cpu,
                         mr_target *out_target) {
  MR_TRY(mr_llvm_open());
  bool is_native = !triple && !cpu;
  const mr_cpu_target *known = NULL;
  MR_TRY(mr_find_cpu_target(triple, cpu, &known));
  mr_target target = {known->triple, known->cpu, known->features};
  if (is_native) {
    target.cpu = take_message(arena, mr_llvm.GetHostCPUName());
    target.features = take_message(arena, mr_llvm.GetHostCPUFeatures());
  }
  target.vector_bytes = has_feature(&target, "+avx2") ? 32 : 16;
  if (has_feature(&target, "+avx512bw")) target.vector_bytes = 64;
  char *error = NULL;
  if (mr_llvm.GetTargetFromTriple(target.triple, &target.llvm, &error)) {
    return mr_status_create(MR_UNAVAILABLE, "this LLVM cannot compile for %s: %s", target.triple,
                            take_message(arena, error));
  }
  *out_target = target;
  return MR_OK;
}
