#include "runtime/calls/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/status.h"
#include "runtime/calls/ffi_api.h"

enum { LONGEST_SYMBOL = 1024 };

// The library that shim/xla_symbols.c becomes.
__asm__(
    ".pushsection .rodata.mr_shim, \"a\"\n"
    "mr_shim_start: .incbin \"" MR_SHIM_PATH
    "\"\n"
    "mr_shim_end:\n"
    ".popsection");
extern const char mr_shim_start[] __attribute__((visibility("hidden")));
extern const char mr_shim_end[] __attribute__((visibility("hidden")));

// A whole library, or one symbol that was given a name. As in registry.c, the list only grows.
typedef struct source {
  const struct source *next;
  void *library;
  mr_any_function function;  // NULL for a whole library.
  bool is_plain;
  char name[];  // The library's path, or the target's name.
} source;

static _Atomic(const source *) sources;

// The file stays open, because the dynamic linker knows a library by its path.
static void open_shim(void) {
  int file = memfd_create("meshrun_xla_symbols", MFD_CLOEXEC);
  if (file < 0) return;
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  ssize_t size = (ssize_t)((uintptr_t)mr_shim_end - (uintptr_t)mr_shim_start);
  bool is_written = write(file, mr_shim_start, (size_t)size) == size;
  if (!is_written || !dlopen(path, RTLD_NOW | RTLD_GLOBAL)) close(file);
}

// Where this fails, a library that needs one of the symbols says so as it is opened.
static void offer_symbols(void) {
  Dl_info self;
  if (dladdr((const void *)&sources, &self)) {
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  if (!dlsym(RTLD_DEFAULT, "meshrun_ffi_api")) open_shim();
  const void **api = (const void **)dlsym(RTLD_DEFAULT, "meshrun_ffi_api");
  if (api) *api = &mr_ffi_functions;
}

static mr_status open_library(const char *path, void **out_library) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!path || !*path) return mr_status_create(MR_INVALID_ARGUMENT, "a library needs a path");
  pthread_once(&once, offer_symbols);
  bool exists = access(path, F_OK) == 0;
  char nearby[PATH_MAX];  // dlopen would not look for a bare name in the current folder.
  snprintf(nearby, sizeof nearby, "%s%s", exists && !strchr(path, '/') ? "./" : "", path);
  *out_library = dlopen(nearby, RTLD_NOW | RTLD_LOCAL);
  if (*out_library) return MR_OK;
  return mr_status_create(exists ? MR_INVALID_ARGUMENT : MR_NOT_FOUND,
                          "cannot load the library %s: %s", path, dlerror());
}

static mr_status add_source(const source *fields, const char *name) {
  size_t name_size = strlen(name) + 1;
  source *added = malloc(sizeof *added + name_size);
  if (!added) return mr_status_out_of_memory();
  *added = *fields;
  memcpy(added->name, name, name_size);
  while (!atomic_compare_exchange_weak(&sources, &added->next, added)) continue;
  return MR_OK;
}

// dlsym also searches what the library depends on, where it would find libm's `exp`.
static mr_any_function find_own_symbol(void *library, const char *name) {
  void *address = dlsym(library, name);
  struct link_map *expected = NULL;
  struct link_map *owner = NULL;
  Dl_info facts;
  if (!address || dlinfo(library, RTLD_DI_LINKMAP, (void *)&expected) != 0) return NULL;
  if (!dladdr1(address, &facts, (void **)&owner, RTLD_DL_LINKMAP)) return NULL;
  return owner == expected ? (mr_any_function)address : NULL;
}

mr_status mr_load_library(const char *path) {
  source added = {0};
  MR_TRY(open_library(path, &added.library));
  return add_source(&added, path);
}

mr_status mr_load_symbol(const char *path, const char *symbol, const char *name) {
  if (!symbol || !name) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected a symbol and a name for it");
  }
  source added = {0};
  MR_TRY(open_library(path, &added.library));
  added.function = find_own_symbol(added.library, symbol);
  if (!added.function) return mr_status_create(MR_NOT_FOUND, "%s has no symbol %s", path, symbol);
  added.is_plain = strncmp(symbol, MR_PLAIN_SYMBOL_PREFIX, strlen(MR_PLAIN_SYMBOL_PREFIX)) == 0;
  return add_source(&added, name);
}

uint64_t mr_hash_library_names(void) {
  uint64_t hash = 0;
  for (const source *place = sources; place; place = place->next) {
    hash = mr_hash_combine(hash, mr_hash_bytes(place->name, strlen(place->name)));
  }
  return hash;
}

static void spell_in_camel_case(const char *name, char *out_symbol) {
  for (const char *letter = name; *letter; letter++) {
    bool starts_word = letter == name || letter[-1] == '_';
    if (*letter == '_') continue;
    *out_symbol++ = (char)(starts_word ? toupper((unsigned char)*letter) : *letter);
  }
  *out_symbol = 0;
}

static mr_any_function find_in_source(const source *place, const mr_call_site *site,
                                      bool *out_is_plain) {
  *out_is_plain = place->is_plain;
  if (place->function) return strcmp(place->name, site->name) == 0 ? place->function : NULL;
  char symbol[LONGEST_SYMBOL];
  int length = snprintf(symbol, sizeof symbol, MR_PLAIN_SYMBOL_PREFIX "%s", site->name);
  if (length >= LONGEST_SYMBOL) return NULL;
  mr_any_function function = find_own_symbol(place->library, symbol);
  *out_is_plain = function != NULL;
  if (function || site->kind == MR_SITE_CALLBACK) return function;
  function = find_own_symbol(place->library, site->name);
  if (function || site->api_version != MR_API_TYPED) return function;
  spell_in_camel_case(site->name, symbol);
  return find_own_symbol(place->library, symbol);
}

bool mr_find_host_target(const mr_call_site *site, mr_custom_call *out_target) {
  const mr_custom_call *registered = mr_find_custom_call(site->name, NULL);
  if (registered) {
    *out_target = *registered;
    return true;
  }
  for (const source *place = sources; place; place = place->next) {
    bool is_plain = false;
    mr_any_function function = find_in_source(place, site, &is_plain);
    if (!function) continue;
    *out_target = (mr_custom_call){sizeof *out_target, site->name, .function = function};
    if (is_plain) return true;
    bool is_typed = site->api_version == MR_API_TYPED;
    out_target->convention = is_typed ? MR_CALL_XLA_FFI : MR_CALL_XLA_LEGACY;
    return true;
  }
  return false;
}
