// PJRT's client.
#ifndef MESHRUN_PLUGIN_CLIENT_H
#define MESHRUN_PLUGIN_CLIENT_H

#include "plugin/objects.h"

void mr_plugin_add_client(PJRT_Api *api);

#endif
