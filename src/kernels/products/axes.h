// Counting through several strided axes with one index.
#ifndef MESHRUN_KERNELS_PRODUCTS_AXES_H
#define MESHRUN_KERNELS_PRODUCTS_AXES_H

#include "base/macros.h"

#define MR_MAX_AXES 4

// Nested axes, outermost first, that are counted through as one index. Strides are in elements.
typedef struct mr_axes {
  int64_t count;  // At least 1.
  int64_t sizes[MR_MAX_AXES];
  int64_t strides[MR_MAX_AXES];
} mr_axes;

static inline int64_t mr_axes_size(const mr_axes *axes) {
  int64_t size = axes->sizes[0];
  for (int i = 1; i < axes->count; i++) size *= axes->sizes[i];
  return size;
}

static inline int64_t mr_axes_offset(const mr_axes *axes, int64_t index) {
  int64_t offset = 0;
  for (int64_t i = axes->count - 1; i > 0; i--) {
    offset += index % axes->sizes[i] * axes->strides[i];
    index /= axes->sizes[i];
  }
  return offset + index * axes->strides[0];
}

// A run of indices along the innermost axis.
typedef struct mr_segment {
  int64_t offset;
  int64_t length;  // At least 1.
} mr_segment;

// Splits `count` indices from `first` into runs, and returns how many there are.
int64_t mr_axes_list_segments(const mr_axes *axes, int64_t first, int64_t count,
                              mr_segment *out_segments);

void mr_axes_list_offsets(const mr_axes *axes, int64_t first, int64_t count, int64_t *out_offsets);

#endif
