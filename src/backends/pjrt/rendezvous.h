// The store of keys and values through which the processes of a job find each other, as files in a
// folder that they share.
#ifndef MESHRUN_BACKENDS_PJRT_RENDEZVOUS_H
#define MESHRUN_BACKENDS_PJRT_RENDEZVOUS_H

#include "backends/pjrt/plugin.h"

// Sets the store's callbacks in `request`. `folder` must outlive the client.
void mr_pjrt_set_rendezvous(PJRT_Client_Create_Args *request, const char *folder);

#endif
