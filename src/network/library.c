#include "network/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "base/bundled.h"

mr_nng_library mr_nng;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char failure[512];
static bool is_forked;

static void note_fork(void) {
  is_forked = true;
}

static void *find(const char *name) {
  void *function = dlsym(mr_nng.handle, name);
  if (!function) snprintf(failure, sizeof failure, "it has no %s", name);
  return function;
}

// The library stays open, because its threads run until the process ends.
static void open_once(void) {
  char bundled[PATH_MAX];
  bool is_bundled = mr_find_bundled("libnng-meshrun.so", bundled, sizeof bundled);
  mr_nng.handle = dlopen(is_bundled ? bundled : "libnng.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!mr_nng.handle) {
    snprintf(failure, sizeof failure, "%s", dlerror());
    return;
  }
#define FIND(name) mr_nng.name = (__typeof__(mr_nng.name))find("nng_" #name);
  MR_NNG_FUNCTIONS(FIND)
  pthread_atfork(NULL, NULL, note_fork);
}

mr_status mr_nng_open(void) {
  if (is_forked) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "connections cannot be used or made after a fork; start the process "
                            "afresh, as multiprocessing's \"spawn\" does");
  }
  pthread_once(&once, open_once);
  if (!failure[0]) return MR_OK;
  return mr_status_create(MR_UNAVAILABLE,
                          "connections need nng, which could not be loaded (%s); install libnng1",
                          failure);
}

bool mr_nng_is_forked(void) {
  return is_forked;
}

mr_status mr_nng_status(int error) {
  if (error == NNG_ENOMEM) return mr_status_out_of_memory();
  return error ? mr_status_create(MR_UNAVAILABLE, "%s", mr_nng.strerror(error)) : MR_OK;
}
