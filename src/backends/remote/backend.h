// The remote back end, a client of meshrun's server.
#ifndef MESHRUN_BACKENDS_REMOTE_BACKEND_H
#define MESHRUN_BACKENDS_REMOTE_BACKEND_H

#include "compiler/backend.h"

extern const mr_backend_vtable mr_remote_backend;
extern const mr_compiler_vtable mr_remote_compiler;

#endif
