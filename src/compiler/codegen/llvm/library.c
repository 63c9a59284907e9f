#include "compiler/codegen/llvm/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bundled.h"

mr_llvm_library mr_llvm;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char failure[512];

static void initialize_target(void *library, const char *target) {
  static const char *const parts[] = {"TargetInfo", "Target", "TargetMC", "AsmPrinter",
                                      "AsmParser"};
  for (size_t i = 0; i < MR_COUNT_OF(parts); i++) {
    char name[64];
    snprintf(name, sizeof name, "LLVMInitialize%s%s", target, parts[i]);
    void (*initialize)(void) = (void (*)(void))dlsym(library, name);
    if (initialize) initialize();
  }
}

static void *open_library(void) {
  const char *chosen = getenv("MESHRUN_LLVM");
  char bundled[PATH_MAX];
  if (!chosen && mr_find_bundled("libLLVM-meshrun.so", bundled, sizeof bundled)) chosen = bundled;
  if (!chosen && access(MR_LLVM_LIBRARY, R_OK) == 0) chosen = MR_LLVM_LIBRARY;
  if (chosen) return dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
  static const char *const names[] = {"libLLVM.so.19.1", "libLLVM.so.20.1", "libLLVM.so.21.1"};
  void *library = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(names) && !library; i++)
    library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
  return library;
}

static void *find(void *library, const char *name) {
  void *function = dlsym(library, name);
  if (!function) snprintf(failure, sizeof failure, "it has no %s", name);
  return function;
}

// The library stays open, because LLVM cannot be shut down and started again.
static void open_once(void) {
  void *library = open_library();
  if (!library) {
    snprintf(failure, sizeof failure, "%s", dlerror());
    return;
  }
#define FIND(name) mr_llvm.name = (__typeof__(mr_llvm.name))find(library, "LLVM" #name);
  MR_LLVM_FUNCTIONS(FIND)
  MR_LLVM_IMPORT_FUNCTIONS(FIND)
  initialize_target(library, "X86");
  initialize_target(library, "AArch64");
}

mr_status mr_llvm_open(void) {
  pthread_once(&once, open_once);
  if (!failure[0]) return MR_OK;
  return mr_status_create(
      MR_UNAVAILABLE,
      "compiling needs LLVM 19 or later, which could not be loaded (%s); install "
      "libllvm19, or set MESHRUN_LLVM to the library's path",
      failure);
}
