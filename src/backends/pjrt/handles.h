// What the functions of meshrun/pjrt.h share.
#ifndef MESHRUN_BACKENDS_PJRT_HANDLES_H
#define MESHRUN_BACKENDS_PJRT_HANDLES_H

#include "backends/pjrt/client.h"

// MR_OK if the client is a plugin's, and has its devices.
mr_status mr_pjrt_check_client(const mr_client *client);

#endif
