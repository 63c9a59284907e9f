// What a server lets a client's program and options do. A program computes on its own arrays, and
// must reach nothing else: no code or files of the server's machine, and no kernel by its name.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_ADMISSION_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_ADMISSION_H

#include "backends/remote/protocol.h"
#include "ir/module.h"
#include "meshrun/server.h"

// Before the source is read. Needs a guard.
mr_status mr_admit_recipe(mr_arena *arena, const mr_recipe *recipe);

mr_status mr_admit_module(const mr_module *module, const mr_server_options *server);

#endif
