#include "kernels/linear_algebra/openblas.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bundled.h"
#include "base/macros.h"

#define INSTALL_ADVICE                                                                         \
  "install the pthread build of OpenBLAS (libopenblas0-pthread on Debian and Ubuntu), or set " \
  "MESHRUN_OPENBLAS to its file"

// A library is loaded for the whole process, so its handle is the process's too.
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static void *loaded_library;

// The build that Python wheels bundle puts "scipy_" before every name.
static void *find_symbol(void *library, const char *name, const char *suffix) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "scipy_%s%s", name, suffix);
  void *address = dlsym(library, symbol + sizeof "scipy_" - 1);
  return address ? address : dlsym(library, symbol);
}

// OpenBLAS starts a thread for each further CPU that the loading thread may use.
static void *open_on_one_cpu(const char *path) {
  cpu_set_t allowed;
  cpu_set_t current;
  CPU_ZERO(&current);
  CPU_SET(mr_max(sched_getcpu(), 0), &current);
  bool is_pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                   sched_setaffinity(0, sizeof current, &current) == 0;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (is_pinned) sched_setaffinity(0, sizeof allowed, &allowed);
  return library;
}

static mr_status open_library(const char *path, void **out_library) {
  void *library = open_on_one_cpu(path);
  if (!library) return mr_status_create(MR_UNAVAILABLE, "%s; " INSTALL_ADVICE, dlerror());
  int (*threading)(void) = find_symbol(library, "openblas_get_parallel", "");
  void (*set_thread_count)(int) = find_symbol(library, "openblas_set_num_threads", "");
  // The serial build (0) gives wrong results when several threads call it, and the OpenMP build
  // (2) takes its thread count from each caller's OpenMP state.
  if (!threading || !set_thread_count || threading() != 1) {
    dlclose(library);
    return mr_status_create(MR_UNAVAILABLE, "%s is another library or build; " INSTALL_ADVICE,
                            path);
  }
  set_thread_count(1);
  *out_library = library;
  return MR_OK;
}

static mr_status load_library(void **out_library) {
  const char *chosen = getenv("MESHRUN_OPENBLAS");
  if (chosen && *chosen) return open_library(chosen, out_library);
  char bundled[PATH_MAX];
  if (mr_find_bundled("libopenblas-meshrun.so", bundled, sizeof bundled)) {
    return open_library(bundled, out_library);
  }
  // Where the usual name is another build: Fedora's name for this one, and Debian's folders.
  static const char *const other_paths[] = {
      "libopenblasp.so.0",
      "/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblas.so.0",
      "/usr/lib/aarch64-linux-gnu/openblas-pthread/libopenblas.so.0",
  };
  mr_status status = open_library("libopenblas.so.0", out_library);
  for (size_t i = 0; i < MR_COUNT_OF(other_paths) && !*out_library; i++) {
    mr_status_destroy(open_library(other_paths[i], out_library));
  }
  if (!*out_library) return status;
  mr_status_destroy(status);
  return MR_OK;
}

mr_status mr_openblas_find(const char *routine, void **out_function) {
  pthread_mutex_lock(&library_lock);
  mr_status status = loaded_library ? MR_OK : load_library(&loaded_library);
  void *library = loaded_library;
  pthread_mutex_unlock(&library_lock);
  MR_TRY_IN(status, "this program needs LAPACK's %s", routine);
  *out_function = find_symbol(library, routine, "_");
  if (*out_function) return MR_OK;
  return mr_status_create(MR_UNAVAILABLE, "OpenBLAS lacks LAPACK's %s; " INSTALL_ADVICE, routine);
}
