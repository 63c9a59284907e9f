#include "formats/common/limits.h"

#include <math.h>

const char *mr_tensor_limit_problem(mr_element_type element, mr_integers shape) {
  if (shape.count > MR_MAX_RANK) return "a tensor may have at most 32 dimensions";
  // An empty tensor's other dimensions count too, since its strides are their products.
  int64_t bytes = mr_max(mr_traits(element)->size, 1);
  for (int i = 0; i < shape.count; i++) {
    if (shape.items[i] == MR_DYNAMIC || shape.items[i] == 0) continue;
    if (shape.items[i] < 0) return "a dimension cannot be negative";
    if (shape.items[i] > MR_MAX_TENSOR_BYTES / bytes) return "a tensor may have at most 2^56 bytes";
    bytes *= shape.items[i];
  }
  return NULL;
}

const char *mr_quantization_problem(mr_element_type storage, const mr_quantization *quantization) {
  if (!mr_is_integer(storage) || mr_traits(storage)->bits > 32) {
    return "a quantized type is stored in integers of 2 to 32 bits";
  }
  if (!mr_is_float(quantization->expressed)) return "a quantized type expresses a float type";
  if (quantization->count < 1) return "a quantized type needs a scale";
  if (quantization->storage_min >= quantization->storage_max) return "the storage range is empty";
  for (int i = 0; i < quantization->count; i++) {
    double scale = quantization->scales[i];
    if (!isfinite(scale) || scale <= 0) return "a scale must be positive and finite";
  }
  return NULL;
}

typedef struct measured_location {
  mr_location location;
  int depth;
} measured_location;

const mr_location *mr_location_create(mr_arena *arena, mr_location location) {
  const mr_location **children = MR_NEW_ARRAY(arena, const mr_location *, location.child_count);
  int count = 0;
  int depth = 0;
  for (int i = 0; i < location.child_count; i++) {
    const measured_location *child = (const measured_location *)location.children[i];
    if (child && child->depth + 1 >= MR_MAX_LOCATION_DEPTH) child = NULL;
    if (!child && location.kind != MR_LOCATION_CALL_SITE) continue;
    if (child && child->depth > depth) depth = child->depth;
    children[count++] = child ? &child->location : NULL;
  }
  if (location.kind == MR_LOCATION_FUSED && count <= 1) return count ? children[0] : NULL;
  if (location.end_line == location.line && location.end_column == location.column) {
    location.end_line = 0;
    location.end_column = 0;
  }
  location.children = children;
  location.child_count = count;
  measured_location measured = {location, depth + 1};
  return mr_arena_copy(arena, &measured, sizeof measured);
}
