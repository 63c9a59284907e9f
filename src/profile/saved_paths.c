// A profile outlives the executables in it, and the other way round, so they meet by fingerprint.
#include "profile/saved_paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/executable.h"
#include "runtime/types.h"

enum { MOST_REMEMBERED = 1024 };

typedef struct saved_run {
  char fingerprint[24];
  char *path;  // From malloc, since it lasts longer than any caller's allocator.
} saved_run;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static saved_run runs[MOST_REMEMBERED];  // A ring.
static size_t run_count;

void mr_remember_saved_path(const mr_profile *profile, const char *path) {
  pthread_mutex_lock(&mutex);
  for (int i = 0; i < profile->fingerprints.count; i++) {
    saved_run *run = &runs[run_count++ % MOST_REMEMBERED];
    snprintf(run->fingerprint, sizeof run->fingerprint, "%s", profile->fingerprints.items[i]);
    free(run->path);
    run->path = strdup(path);
  }
  pthread_mutex_unlock(&mutex);
}

// An executable with symbolic shapes runs as its specializations.
static bool is_run_of(const saved_run *run, const mr_executable *executable) {
  for (int i = 0; i < executable->specialization_count; i++) {
    if (is_run_of(run, executable->specializations[i])) return true;
  }
  return run->path && strcmp(run->fingerprint, executable->image->fingerprint) == 0;
}

static mr_status find_path(const mr_executable *executable, mr_blob *out_path) {
  for (size_t age = 1; age <= run_count && age <= MOST_REMEMBERED; age++) {
    const saved_run *run = &runs[(run_count - age) % MOST_REMEMBERED];
    if (!is_run_of(run, executable)) continue;
    MR_TRY(mr_blob_create(mr_arena_allocator(executable->arena), strlen(run->path), out_path));
    memcpy(out_path->data, run->path, out_path->size);
    return MR_OK;
  }
  return mr_status_create(MR_NOT_FOUND, "no profile with a run of %s has been saved",
                          mr_executable_name(executable));
}

mr_status mr_executable_profile_path(mr_executable *executable, mr_blob *out_path) {
  pthread_mutex_lock(&executable->mutex);
  pthread_mutex_lock(&mutex);
  mr_status status = find_path(executable, out_path);
  pthread_mutex_unlock(&mutex);
  pthread_mutex_unlock(&executable->mutex);
  return status;
}
