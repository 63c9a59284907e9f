// Finding a plugin by its name.
#ifndef MESHRUN_BACKENDS_PJRT_SEARCH_H
#define MESHRUN_BACKENDS_PJRT_SEARCH_H

#include "base/arena.h"

// `name` is a path if it has a slash or a dot. It loads nothing, and needs a guard.
mr_status mr_pjrt_find_plugin(mr_arena *arena, const char *name, const char **out_path);

#endif
