// A plugin's options and attributes, between meshrun's form and PJRT's. All need a guard.
#ifndef MESHRUN_BACKENDS_PJRT_OPTIONS_H
#define MESHRUN_BACKENDS_PJRT_OPTIONS_H

#include "backends/pjrt/plugin.h"
#include "runtime/named_options.h"

// Of options with one name, the last counts.
mr_status mr_pjrt_named_values(mr_arena *arena, mr_option_list options,
                               const PJRT_NamedValue **out_values, size_t *out_count);

// A list of integers becomes text, with dots between them as in a version.
mr_option mr_pjrt_read_named_value(mr_arena *arena, const PJRT_NamedValue *value);

#endif
