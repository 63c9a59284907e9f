// The back end that hands programs and arrays to a PJRT plugin.
#ifndef MESHRUN_BACKENDS_PJRT_BACKEND_H
#define MESHRUN_BACKENDS_PJRT_BACKEND_H

#include "compiler/backend.h"

extern const mr_backend_vtable mr_pjrt_backend;
extern const mr_compiler_vtable mr_pjrt_compiler;

#endif
