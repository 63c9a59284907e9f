#include "compiler/codegen/llvm/target.h"

#include <string.h>

typedef struct known_cpu {
  const char *name;
  const char *architecture;
  const char *features;
} known_cpu;

#define X86_V2 "+cx16,+popcnt,+sahf,+sse3,+ssse3,+sse4.1,+sse4.2"
#define X86_V3 X86_V2 ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
#define X86_V4 X86_V3 ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"

// LLVM ends the process on a CPU name that it does not know, and cannot be asked for a CPU's
// features, which a loader must check. So only these are offered. The first of each is its
// baseline.
static const known_cpu known_cpus[] = {
    {"x86-64", "x86_64", "+sse2"},   {"x86-64-v2", "x86_64", X86_V2},
    {"x86-64-v3", "x86_64", X86_V3}, {"x86-64-v4", "x86_64", X86_V4},
    {"generic", "aarch64", "+neon"},
};

static const char *take_message(mr_arena *arena, char *message) {
  mr_arena_defer(arena, (void (*)(void *))mr_llvm.DisposeMessage, message);
  return message;
}

static const char *architecture_of(const char *triple) {
  if (strncmp(triple, "x86_64", 6) == 0) return "x86_64";
  return strncmp(triple, "aarch64", 7) == 0 && triple[7] != '_' ? "aarch64" : NULL;
}

static mr_status find_cpu(const char *architecture, const char *cpu, mr_target *target) {
  for (const known_cpu *known = known_cpus; known < known_cpus + MR_COUNT_OF(known_cpus); known++) {
    if (strcmp(known->architecture, architecture) != 0 || (cpu && strcmp(known->name, cpu) != 0))
      continue;
    target->cpu = known->name;
    target->features = known->features;
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown CPU '%s' for %s; use %s", cpu, architecture,
                          strcmp(architecture, "x86_64") == 0
                              ? "native, x86-64, x86-64-v2, x86-64-v3 or x86-64-v4"
                              : "generic");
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
  const char *host = take_message(arena, mr_llvm.GetDefaultTargetTriple());
  const char *architecture = architecture_of(triple ? triple : host);
  bool is_other_system = triple && strchr(triple, '-') && !strstr(triple, "linux");
  if (!architecture || is_other_system) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "cannot compile for '%s'; use x86_64-linux-gnu or aarch64-linux-gnu",
                            triple ? triple : host);
  }
  mr_target target = {mr_arena_format(arena, "%s-unknown-linux-gnu", architecture)};
  bool is_native = cpu ? strcmp(cpu, "native") == 0 : !triple;
  if (is_native && architecture == architecture_of(host)) {
    target.cpu = take_message(arena, mr_llvm.GetHostCPUName());
    target.features = take_message(arena, mr_llvm.GetHostCPUFeatures());
  } else {
    MR_TRY(find_cpu(architecture, cpu, &target));
  }
  target.vector_bytes = has_feature(&target, "+avx2") ? 32 : 16;
  if (has_feature(&target, "+avx512bw")) target.vector_bytes = 64;
  char *error = NULL;
  if (mr_llvm.GetTargetFromTriple(target.triple, &target.llvm, &error)) {
    return mr_status_create(MR_UNAVAILABLE, "this LLVM cannot compile for %s: %s", architecture,
                            take_message(arena, error));
  }
  *out_target = target;
  return MR_OK;
}
