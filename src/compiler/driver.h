// Compiling a program for a client: options, fingerprint and cache around the stages.
#ifndef MESHRUN_COMPILER_DRIVER_H
#define MESHRUN_COMPILER_DRIVER_H

#include "compiler/backend.h"

// What a client needs to compile through `vtable`.
mr_client_compiler mr_client_compiler_for(const mr_compiler_vtable *vtable);

#endif
