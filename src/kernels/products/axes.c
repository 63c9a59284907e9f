#include "kernels/products/axes.h"

// The run that starts at `index`, cut to at most `limit` indices.
static mr_segment segment_at(const mr_axes *axes, int64_t index, int64_t limit) {
  if (axes->count == 1) return (mr_segment){index * axes->strides[0], limit};
  int64_t inner_size = axes->sizes[axes->count - 1];
  return (mr_segment){mr_axes_offset(axes, index), mr_min(inner_size - index % inner_size, limit)};
}

int64_t mr_axes_list_segments(const mr_axes *axes, int64_t first, int64_t count,
                              mr_segment *out_segments) {
  int64_t segment_count = 0;
  for (int64_t done = 0; done < count; done += out_segments[segment_count++].length)
    out_segments[segment_count] = segment_at(axes, first + done, count - done);
  return segment_count;
}

void mr_axes_list_offsets(const mr_axes *axes, int64_t first, int64_t count, int64_t *out_offsets) {
  int64_t step = axes->strides[axes->count - 1];
  for (int64_t done = 0; done < count;) {
    mr_segment run = segment_at(axes, first + done, count - done);
    for (int64_t i = 0; i < run.length; i++) out_offsets[done++] = run.offset + i * step;
  }
}
