// A remote client's calls. Each is one request, which is sent without waiting for those before it.
#ifndef MESHRUN_BACKENDS_REMOTE_CALLS_H
#define MESHRUN_BACKENDS_REMOTE_CALLS_H

#include "runtime/launch.h"

// For the back end's `open`, once it is connected.
void mr_remote_prepare_calls(mr_client *client);

mr_status mr_remote_run(mr_launch *launch);

#endif
