// What a plugin's compiler made of a program, as text for people to read.
#ifndef MESHRUN_BACKENDS_PJRT_HLO_LISTING_H
#define MESHRUN_BACKENDS_PJRT_HLO_LISTING_H

#include "backends/pjrt/plugin.h"

// The text lives in `arena`. NULL if the plugin does not give its optimised program as HLO. Needs a
// guard.
const char *mr_pjrt_list_optimized(mr_arena *arena, const PJRT_Api *api,
                                   PJRT_Executable *executable);

#endif
