// What the readers refuse, so that no input can exhaust the stack or overflow a size.
#ifndef MESHRUN_FORMATS_COMMON_LIMITS_H
#define MESHRUN_FORMATS_COMMON_LIMITS_H

#include "ir/location.h"
#include "ir/type.h"

#define MR_MAX_NESTING 200          // Of regions, attributes and types.
#define MR_MAX_LOCATION_DEPTH 1000  // Call sites nest as deeply as the exporter's stack.
#define MR_MAX_PROGRAM_BYTES ((size_t)16 << 30)
#define MR_MAX_OPS 1000000
#define MR_TOO_MANY_OPS "a program may have at most 1,000,000 ops; write repeated parts as a loop"
#define MR_MAX_TENSOR_BYTES ((int64_t)1 << 56)

// Why a tensor type is refused, or NULL.
const char *mr_tensor_limit_problem(mr_element_type element, mr_integers shape);

// Why a quantized type is refused, or NULL.
const char *mr_quantization_problem(mr_element_type storage, const mr_quantization *quantization);

// A copy of `location` with its list of children, which are NULL or come from this function. It
// leaves out what would nest past the limit, and fuses as MLIR does.
const mr_location *mr_location_create(mr_arena *arena, mr_location location);

#endif
