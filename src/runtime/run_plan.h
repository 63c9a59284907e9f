// Running a launch's plan: each lane works through the steps of its mesh.
#ifndef MESHRUN_RUNTIME_RUN_PLAN_H
#define MESHRUN_RUNTIME_RUN_PLAN_H

#include "runtime/launch.h"

// Takes `launch`, and runs it on its queue or else at once.
void mr_launch_start(mr_launch *launch);

#endif
