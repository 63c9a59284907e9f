#include "checkpoint/generations.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"

#define PREFIX "shards-"

enum { DIGITS = 16 };

mr_status mr_create_generation(mr_arena *arena, const char *folder, const char **out_generation) {
  uint64_t number = 0;
  if (getentropy(&number, sizeof number) != 0) {
    return mr_status_create(MR_UNAVAILABLE, "the system has no random bytes for a name");
  }
  *out_generation = mr_arena_format(arena, PREFIX "%0*" PRIx64, DIGITS, number);
  return mr_make_directories(arena, mr_arena_format(arena, "%s/%s", folder, *out_generation), 0777);
}

void mr_sync_folder(const char *path) {
  int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

static bool is_generation(const char *name) {
  if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return false;
  const char *number = name + strlen(PREFIX);
  return strspn(number, "0123456789abcdef") == DIGITS && !number[DIGITS];
}

static void remove_generation(int parent, const char *name) {
  int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  DIR *files = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (!files) {
    if (descriptor >= 0) close(descriptor);
    return;
  }
  for (const struct dirent *file = readdir(files); file; file = readdir(files)) {
    bool is_ours = fnmatch("rank-*.safetensors", file->d_name, 0) == 0 ||
                   fnmatch(".meshrun-*.tmp", file->d_name, 0) == 0;
    if (is_ours) unlinkat(descriptor, file->d_name, 0);
  }
  closedir(files);
  unlinkat(parent, name, AT_REMOVEDIR);
}

void mr_remove_other_generations(const char *folder, const char *kept) {
  DIR *entries = opendir(folder);
  if (!entries) return;
  for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
    if (!is_generation(entry->d_name) || strcmp(entry->d_name, kept) == 0) continue;
    remove_generation(dirfd(entries), entry->d_name);
  }
  closedir(entries);
}
