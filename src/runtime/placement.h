// The shardings of an executable's arguments and results, over the ids of its real devices.
#ifndef MESHRUN_RUNTIME_PLACEMENT_H
#define MESHRUN_RUNTIME_PLACEMENT_H

#include "runtime/executable.h"

// Fills in `shardings`, from the signature's texts and the plan's meshes. Needs a guard.
mr_status mr_place_parameters(mr_executable *executable);

#endif
