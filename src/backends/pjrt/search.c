#include "backends/pjrt/search.h"

#include <ctype.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"

typedef MR_LIST(const char *) text_list;

typedef struct wheel {
  const char *name;
  const char *package;
  const char *pattern;  // Within a folder of Python packages.
} wheel;

static const wheel wheels[] = {
    {"cpu", "xla-cpu-pjrt", "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"},
    {"cuda", "jax-cuda13-pjrt", "jax_plugins/xla_cuda*/xla_cuda_plugin.so"},
    {"rocm", "jax-rocm7-pjrt", "jax_plugins/xla_rocm*/xla_rocm_plugin.so"},
    {"tpu", "libtpu", "libtpu/libtpu.so"},
};

static text_list split(mr_arena *arena, const char *text, const char *separator) {
  text_list items = {0};
  while (text && *text) {
    size_t length = strcspn(text, separator);
    if (length) MR_PUSH(arena, &items, mr_arena_copy_text(arena, text, length));
    text += length + (text[length] != 0);
  }
  return items;
}

static const char *own_variable(mr_arena *arena, const char *name) {
  char *variable = mr_arena_format(arena, "MESHRUN_PJRT_%s", name);
  for (char *letter = variable; *letter; letter++) *letter = (char)toupper((unsigned char)*letter);
  return variable;
}

static const char *find_in_environment(mr_arena *arena, const char *name) {
  const char *path = secure_getenv(own_variable(arena, name));
  if (path && *path) return path;
  // JAX reads these two as well.
  text_list entries = split(arena, secure_getenv("PJRT_NAMES_AND_LIBRARY_PATHS"), ",");
  size_t length = strlen(name);
  for (int i = 0; i < entries.count; i++) {
    const char *entry = entries.items[i];
    if (strncmp(entry, name, length) == 0 && entry[length] == ':') return entry + length + 1;
  }
  path = strcmp(name, "tpu") == 0 ? secure_getenv("TPU_LIBRARY_PATH") : NULL;
  return path && *path ? path : NULL;
}

static void add_prefix(mr_arena *arena, text_list *folders, const char *base, const char *rest) {
  if (!base || *base != '/') return;
  MR_PUSH(arena, folders, mr_arena_format(arena, "%s%s/lib/python3*/*-packages", base, rest));
}

// Patterns for the folders in which Python packages may be, the likeliest first.
static text_list list_package_folders(mr_arena *arena) {
  text_list folders = split(arena, secure_getenv("PYTHONPATH"), ":");
  // As a Python package, this library lies in a folder beside the plugins'.
  Dl_info self;
  const char *slash = dladdr(wheels, &self) ? strrchr(self.dli_fname, '/') : NULL;
  if (slash) {
    MR_PUSH(arena, &folders,
            mr_arena_format(arena, "%.*s/..", (int)(slash - self.dli_fname), self.dli_fname));
  }
  add_prefix(arena, &folders, secure_getenv("VIRTUAL_ENV"), "");
  add_prefix(arena, &folders, secure_getenv("CONDA_PREFIX"), "");
  add_prefix(arena, &folders, secure_getenv("HOME"), "/.local");
  text_list programs = split(arena, secure_getenv("PATH"), ":");
  for (int i = 0; i < programs.count; i++) add_prefix(arena, &folders, programs.items[i], "/..");
  MR_PUSH(arena, &folders, MR_PJRT_BUILD_PACKAGES);
  return folders;
}

static void free_matches(void *matches) {
  globfree(matches);
}

static const char *find_in_wheels(mr_arena *arena, const wheel *wanted) {
  text_list folders = list_package_folders(arena);
  for (int i = 0; i < folders.count; i++) {
    const char *pattern = mr_arena_format(arena, "%s/%s", folders.items[i], wanted->pattern);
    glob_t *matches = MR_NEW(arena, glob_t);
    bool is_found = glob(pattern, 0, NULL, matches) == 0;
    mr_arena_defer(arena, free_matches, matches);
    // They are sorted, so the last has the highest version.
    if (is_found) return matches->gl_pathv[matches->gl_pathc - 1];
  }
  return NULL;
}

mr_status mr_pjrt_find_plugin(mr_arena *arena, const char *name, const char **out_path) {
  if (!*name) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "name a plugin: pjrt:PATH, or pjrt:cpu, cuda, rocm or tpu");
  }
  if (strpbrk(name, "/.")) {
    // Without a slash, the loader would look in the system's folders.
    *out_path = strchr(name, '/') ? name : mr_arena_format(arena, "./%s", name);
    return MR_OK;
  }
  *out_path = find_in_environment(arena, name);
  if (*out_path) return MR_OK;
  for (const wheel *known = wheels; known < wheels + MR_COUNT_OF(wheels); known++) {
    if (strcmp(known->name, name) != 0) continue;
    *out_path = find_in_wheels(arena, known);
    if (*out_path) return MR_OK;
    return mr_status_create(MR_NOT_FOUND,
                            "found no PJRT plugin for %s; install the Python package %s, or set %s "
                            "to the plugin's path",
                            name, known->package, own_variable(arena, name));
  }
  return mr_status_create(MR_NOT_FOUND,
                          "no PJRT plugin is named '%s'; give cpu, cuda, rocm, tpu or a path, or "
                          "set %s to the plugin's path",
                          name, own_variable(arena, name));
}
