#include "compiler/llvm_import/options.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "base/hash.h"
#include "compiler/codegen/llvm/library.h"
#include "meshrun/compile.h"

// llvm::cl::ParseCommandLineOptions and llvm::nulls. The C API drops the former's verdict.
#define PARSE_SYMBOL \
  "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b"
#define SILENCE_SYMBOL "_ZN4llvm5nullsEv"

typedef struct string_view {
  const char *data;
  size_t size;
} string_view;

typedef bool (*parse_function)(int count, const char *const *words, string_view overview,
                               void *errors, const char *variable, bool needs_two_dashes);

static _Atomic uint64_t history;

uint64_t mr_llvm_options_hash(void) {
  return history;
}

static bool parse(const char *option) {
  const char *words[] = {"meshrun", option};
  Dl_info library;
  bool is_found = dladdr((const void *)mr_llvm.ParseCommandLineOptions, &library);
  void *handle = is_found ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  parse_function checked = handle ? (parse_function)dlsym(handle, PARSE_SYMBOL) : NULL;
  void *(*silence)(void) = handle ? (void *(*)(void))dlsym(handle, SILENCE_SYMBOL) : NULL;
  if (checked && silence) return checked(2, words, (string_view){"", 0}, silence(), NULL, false);
  mr_llvm.ParseCommandLineOptions(2, words, "");
  return true;
}

// LLVM would print, and then end the process.
static bool asks_for_help(const char *option) {
  const char *name = option + strspn(option, "-");
  size_t length = strcspn(name, "=");
  return strncmp(name, "help", strlen("help")) == 0 || (length == 1 && *name == 'h') ||
         (length == strlen("version") && strncmp(name, "version", length) == 0);
}

mr_status mr_set_llvm_option(const char *option) {
  MR_TRY(mr_llvm_open());
  if (!option || *option != '-' || asks_for_help(option) || !parse(option)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "LLVM does not take the option '%s'; `opt --help-hidden` lists them",
                            option ? option : "");
  }
  history = mr_hash_combine(history, mr_hash_bytes(option, strlen(option)));
  return MR_OK;
}
