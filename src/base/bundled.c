#include "base/bundled.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool mr_find_bundled(const char *name, char *out_path, size_t capacity) {
  static const char anchor = 0;
  Dl_info binary;
  const char *slash =
      dladdr(&anchor, &binary) && binary.dli_fname ? strrchr(binary.dli_fname, '/') : NULL;
  if (!slash) return false;
  int folder_length = (int)(slash - binary.dli_fname);
  int length = snprintf(out_path, capacity, "%.*s/%s", folder_length, binary.dli_fname, name);
  return length > 0 && (size_t)length < capacity && access(out_path, R_OK) == 0;
}
