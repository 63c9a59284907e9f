#include "base/shape.h"

bool mr_integers_equal(mr_integers a, mr_integers b) {
  if (a.count != b.count) return false;
  for (int i = 0; i < a.count; i++) {
    if (a.items[i] != b.items[i]) return false;
  }
  return true;
}

// Unsigned, because the other dimensions of an empty shape may overflow before the zero is met.
int64_t mr_integers_product(mr_integers list) {
  uint64_t product = 1;
  for (int i = 0; i < list.count; i++) product *= (uint64_t)list.items[i];
  return (int64_t)product;
}

int mr_integers_find(mr_integers list, int64_t value) {
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] == value) return i;
  }
  return -1;
}

void mr_row_major_strides(mr_integers shape, int64_t *out_strides) {
  uint64_t stride = 1;
  for (int i = shape.count - 1; i >= 0; i--) {
    out_strides[i] = (int64_t)stride;
    stride *= (uint64_t)shape.items[i];
  }
}

bool mr_next_index(mr_integers shape, int64_t *index) {
  for (int i = shape.count - 1; i >= 0; i--) {
    if (++index[i] < shape.items[i]) return true;
    index[i] = 0;
  }
  return false;
}
