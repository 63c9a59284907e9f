// From sizes for the symbolic dimensions, such as "b=8,n=3", to the types of the arguments.
#ifndef MESHRUN_COMPILER_BIND_SHAPES_H
#define MESHRUN_COMPILER_BIND_SHAPES_H

#include "base/arena.h"
#include "meshrun/signature.h"

// Gives a type for each argument, in `arena`. Needs a guard.
mr_status mr_bind_shapes(mr_arena *arena, const mr_signature *signature, const char *bindings,
                         const mr_array_type **out_types);

#endif
