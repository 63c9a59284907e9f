// The extensions through which a host registers custom calls.
#ifndef MESHRUN_PLUGIN_CUSTOM_CALLS_H
#define MESHRUN_PLUGIN_CUSTOM_CALLS_H

#include "plugin/objects.h"

void mr_plugin_add_custom_calls(PJRT_Api *api);

#endif
