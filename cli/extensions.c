#include "extensions.h"

#include <stdlib.h>
#include <string.h>

#include "program_file.h"

// `pairs` is NAME=SYMBOL,...
static mr_status load_symbols(const char *path, char *pairs) {
  for (char *name = strsep(&pairs, ","); name; name = strsep(&pairs, ",")) {
    char *equals = strchr(name, '=');
    if (!equals) return BAD_INPUT("--load takes LIB:NAME=SYMBOL,..., and '%s' has no =", name);
    *equals = 0;
    TRY(mr_load_symbol(path, equals + 1, name));
  }
  return MR_OK;
}

static mr_status load(const char *word) {
  char *path = memcpy(allocate(strlen(word) + 1, 1), word, strlen(word));
  char *colon = strrchr(path, ':');
  bool has_pairs = colon && strchr(colon, '=') && !strchr(colon, '/');
  if (has_pairs) *colon = 0;
  mr_status status = mr_load_library(path);
  if (!status && has_pairs) status = load_symbols(path, colon + 1);
  free(path);
  return status;
}

static mr_status read_module(const char *path, mr_llvm_module *out_module) {
  program_file file;
  mr_status status = open_program_file(path, &file);
  if (!status) {
    const char *slash = strrchr(path, '/');  // The executable keeps the name.
    void *copy = memcpy(allocate(file.size + 1, 1), file.size ? file.data : "", file.size);
    *out_module = (mr_llvm_module){slash ? slash + 1 : path, copy, file.size};
  }
  close_program_file(&file);
  return status;
}

mr_status load_extensions(command_line *line) {
  line->llvm_modules = allocate((size_t)line->llvm_files.count + 1, sizeof *line->llvm_modules);
  for (int i = 0; i < line->libraries.count; i++) TRY(load(line->libraries.items[i]));
  for (int i = 0; i < line->llvm_options.count; i++) {
    TRY(mr_set_llvm_option(line->llvm_options.items[i]));
  }
  for (int i = 0; i < line->llvm_files.count; i++) {
    TRY(read_module(line->llvm_files.items[i], &line->llvm_modules[i]));
  }
  return MR_OK;
}

void free_extensions(command_line *line) {
  for (int i = 0; line->llvm_modules && i < line->llvm_files.count; i++) {
    free((void *)line->llvm_modules[i].data);
  }
  free(line->llvm_modules);
  free((void *)line->libraries.items);
  free((void *)line->links.items);
  free((void *)line->llvm_files.items);
  free((void *)line->llvm_options.items);
}
