// Libraries that are shipped in the same folder as meshrun's own, as in the Python wheel.
#ifndef MESHRUN_BASE_BUNDLED_H
#define MESHRUN_BASE_BUNDLED_H

#include <stdbool.h>
#include <stddef.h>

// Says whether a file of this name lies beside the binary that holds this code.
bool mr_find_bundled(const char *name, char *out_path, size_t capacity);

#endif
