#include "compiler/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

enum { KEY_DIGITS = 16 };
#define ENTRY_ENDING ".mrx"

static bool holds_this_code(const struct dl_phdr_info *object) {
  uintptr_t address = (uintptr_t)&mr_cache_find - object->dlpi_addr;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) return true;
  }
  return false;
}

// The notes hold the linker's build id, so two builds of one release share no entries.
static int hash_notes(struct dl_phdr_info *object, size_t size, void *state) {
  (void)size;
  if (!holds_this_code(object)) return 0;
  uint64_t *hash = state;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type != PT_NOTE) continue;
    const void *notes = (const void *)(object->dlpi_addr + segment->p_vaddr);
    *hash = mr_hash_combine(*hash, mr_hash_bytes(notes, segment->p_memsz));
  }
  return 1;
}

uint64_t mr_cache_identify_compiler(const mr_client *client) {
  uint64_t identity = client->compiler.vtable->identify_target(client);
  dl_iterate_phdr(hash_notes, &identity);
  return identity;
}

static const char *entry_path(const mr_compilation *compilation) {
  const mr_client *client = compilation->client;
  const mr_image *image = compilation->image;
  // The file's name is in the code's error messages.
  const char *text = mr_arena_format(compilation->scratch, "%s %s %s", image->fingerprint,
                                     client->platform_version, image->source.name);
  uint64_t key =
      mr_hash_combine(mr_hash_bytes(text, strlen(text)), mr_cache_identify_compiler(client));
  if (compilation->is_partial) {
    key = mr_hash_combine(key, (uint64_t)client->addressable_devices.items[0]->id);
    key = mr_hash_combine(key, (uint64_t)client->addressable_devices.count);
  }
  return mr_arena_format(compilation->scratch, "%s/%0*" PRIx64 ENTRY_ENDING,
                         client->cache_directory, KEY_DIGITS, key);
}

// Entries are native code, so they must not come from where a stranger can write.
static mr_status check_private(const char *directory) {
  struct stat facts;
  if (stat(directory, &facts) != 0) return MR_OK;
  bool has_trusted_owner = facts.st_uid == geteuid() || facts.st_uid == 0;
  if (has_trusted_owner && !(facts.st_mode & S_IWOTH)) return MR_OK;
  return mr_status_create(MR_PERMISSION_DENIED, "other users can write to %s", directory);
}

static void report(const mr_client *client, const char *consequence, mr_status status) {
  if (!status) return;
  mr_log(&client->logger, MR_LOG_CACHE, MR_LOG_WARNING, "%s: %s", consequence,
         mr_status_message(status));
  mr_status_destroy(status);
}

static mr_status read_entry(const mr_client *client, const char *path, mr_image **out_image) {
  MR_TRY(check_private(client->cache_directory));
  mr_file file;
  MR_TRY(mr_file_read(client->allocator, path, &file));
  mr_status status =
      mr_image_deserialize(client->allocator, (mr_bytes){file.data, file.size}, out_image);
  mr_file_close(&file);
  return mr_status_add_context(status, "%s", path);
}

static bool is_same_program(const mr_image *a, const mr_image *b) {
  return strcmp(a->fingerprint, b->fingerprint) == 0 &&
         a->source.bytes.size == b->source.bytes.size &&
         memcmp(a->source.bytes.data, b->source.bytes.data, a->source.bytes.size) == 0;
}

mr_image *mr_cache_find(const mr_compilation *compilation) {
  const mr_client *client = compilation->client;
  const char *path = entry_path(compilation);
  mr_image *found = NULL;
  if (access(path, F_OK) == 0) report(client, "compiling again", read_entry(client, path, &found));
  if (found && !is_same_program(found, compilation->image)) {
    mr_image_release(found);
    found = NULL;
  }
  mr_log(&client->logger, MR_LOG_CACHE, MR_LOG_INFO, "%s: %s", found ? "hit" : "miss", path);
  if (found) utimensat(AT_FDCWD, path, NULL, 0);  // The time of last use orders the evictions.
  return found;
}

typedef struct entry {
  const char *name;
  int64_t size;
  int64_t last_use;
} entry;

static int compare_recent_first(const void *left, const void *right) {
  int64_t a = ((const entry *)left)->last_use;
  int64_t b = ((const entry *)right)->last_use;
  return (a < b) - (a > b);
}

// Other files are never counted or removed.
static bool is_entry_name(const char *name) {
  return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
         strcmp(name + KEY_DIGITS, ENTRY_ENDING) == 0;
}

static void close_directory(void *directory) {
  closedir(directory);
}

static void evict(mr_arena *scratch, const mr_client *client) {
  DIR *directory = opendir(client->cache_directory);
  if (!directory) return;
  mr_arena_defer(scratch, close_directory, directory);
  MR_LIST(entry) entries = {0};
  for (const struct dirent *item = readdir(directory); item; item = readdir(directory)) {
    struct stat facts;
    if (!is_entry_name(item->d_name) || fstatat(dirfd(directory), item->d_name, &facts, 0) != 0) {
      continue;
    }
    MR_PUSH(scratch, &entries,
            (entry){mr_arena_format(scratch, "%s", item->d_name), facts.st_size,
                    facts.st_mtim.tv_sec * 1000000 + facts.st_mtim.tv_nsec / 1000});
  }
  if (entries.count)
    qsort(entries.items, (size_t)entries.count, sizeof(entry), compare_recent_first);
  size_t total = 0;
  for (int i = 0; i < entries.count; i++) {
    total += (size_t)entries.items[i].size;
    if (total > client->cache_limit) unlinkat(dirfd(directory), entries.items[i].name, 0);
  }
}

static mr_status store(const mr_compilation *compilation) {
  const mr_client *client = compilation->client;
  // An entry that cannot fit would push out all the others, and then itself.
  if (mr_archive_write(mr_image_fields, compilation->image, 0, NULL) > client->cache_limit) {
    return MR_OK;
  }
  MR_TRY(mr_make_directories(compilation->scratch, client->cache_directory, 0700));
  MR_TRY(check_private(client->cache_directory));
  MR_TRY(mr_image_save(compilation->image, entry_path(compilation)));
  evict(compilation->scratch, client);
  return MR_OK;
}

void mr_cache_store(const mr_compilation *compilation) {
  report(compilation->client, "not caching", store(compilation));
}
