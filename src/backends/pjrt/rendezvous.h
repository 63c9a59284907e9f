// The store of keys and values through which the processes of a multi-host plugin find each other:
// the coordination service's, or files in a folder that they share.
#ifndef MESHRUN_BACKENDS_PJRT_RENDEZVOUS_H
#define MESHRUN_BACKENDS_PJRT_RENDEZVOUS_H

#include "backends/pjrt/options.h"

typedef struct mr_pjrt_store mr_pjrt_store;

// Opens the store that `coordination` or the settings name, and leaves the settings as the plugin
// should get them. It goes with `arena`. Gives NULL where they name none. Needs a guard.
mr_status mr_pjrt_open_store(mr_arena *arena, mr_coordination *coordination,
                             mr_option_list *settings, mr_pjrt_store **out_store);

// Sets the callbacks in `request`. Accepts NULL.
void mr_pjrt_lend_store(mr_pjrt_store *store, PJRT_Client_Create_Args *request);

#endif
