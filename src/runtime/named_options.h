// A back end's settings, which may follow its name or come in a list.
#ifndef MESHRUN_RUNTIME_NAMED_OPTIONS_H
#define MESHRUN_RUNTIME_NAMED_OPTIONS_H

#include "base/list.h"
#include "meshrun/client.h"

typedef MR_LIST(mr_option) mr_option_list;

// Takes "cuda,preallocate=false,visible_devices=0,1" apart, and appends those settings and then the
// client's to `out_settings`. Needs a guard.
mr_status mr_split_backend_argument(mr_arena *arena, const char *argument,
                                    const mr_client_options *options, const char **out_subject,
                                    mr_option_list *out_settings);

#endif
