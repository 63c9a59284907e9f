// Making a client of a plugin.
#ifndef MESHRUN_BACKENDS_PJRT_CLIENT_H
#define MESHRUN_BACKENDS_PJRT_CLIENT_H

#include "backends/pjrt/state.h"

// The `open` of the back end's table.
mr_status mr_pjrt_open(mr_client *client, const char *argument, const mr_client_options *options);

// The same, on a client of the plugin that is there already, and that it never destroys.
mr_status mr_pjrt_open_adopted(mr_client *client, const PJRT_Api *api, PJRT_Client *adopted,
                               const mr_client_options *options);

mr_status mr_pjrt_get_statistics(mr_memory *memory, mr_allocator_statistics *statistics);

#endif
