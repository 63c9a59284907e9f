// What a server lets a client's program and options do. A program computes on its own arrays, and
// must reach nothing else: no code or files of the server's machine, and no kernel by its name.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_ADMISSION_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_ADMISSION_H

#include "backends/remote/protocol.h"
#include "ir/module.h"

// Before the source is read.
mr_status mr_admit_recipe(const mr_recipe *recipe);

// `custom_calls` is as in mr_server_options.
mr_status mr_admit_module(const mr_module *module, const char *custom_calls);

#endif
