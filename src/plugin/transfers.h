// Making PJRT's buffers, and moving their data.
#ifndef MESHRUN_PLUGIN_TRANSFERS_H
#define MESHRUN_PLUGIN_TRANSFERS_H

#include "plugin/objects.h"

void mr_plugin_add_transfers(PJRT_Api *api);

#endif
