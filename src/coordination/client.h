// What the rest of the library needs of a coordination client, beside its public functions.
#ifndef MESHRUN_COORDINATION_CLIENT_H
#define MESHRUN_COORDINATION_CLIENT_H

#include "meshrun/coordination.h"

// mr_coordination_destroy undoes it.
mr_coordination *mr_coordination_retain(mr_coordination *coordination);

#endif
