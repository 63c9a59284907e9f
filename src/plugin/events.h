// PJRT's errors and events.
#ifndef MESHRUN_PLUGIN_EVENTS_H
#define MESHRUN_PLUGIN_EVENTS_H

#include "plugin/objects.h"

// An event that has ended with `status`, which it takes.
PJRT_Event *mr_plugin_event(mr_status status);

void mr_plugin_add_events(PJRT_Api *api);

#endif
