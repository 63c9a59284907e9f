// Lists of dimensions, and arithmetic on row-major shapes.
#ifndef MESHRUN_BASE_SHAPE_H
#define MESHRUN_BASE_SHAPE_H

#include <stdbool.h>

#include "base/macros.h"

// A borrowed list of integers: sizes, axes, strides or indices.
typedef struct mr_integers {
  const int64_t *items;
  int count;
} mr_integers;

// A list that lives until the end of the enclosing block, such as MR_INTEGERS(0, 2, 1).
#define MR_INTEGERS(...) \
  ((mr_integers){(const int64_t[]){__VA_ARGS__}, (int)MR_COUNT_OF(((int64_t[]){__VA_ARGS__}))})
#define MR_NO_INTEGERS ((mr_integers){NULL, 0})

bool mr_integers_equal(mr_integers a, mr_integers b);
int64_t mr_integers_product(mr_integers list);

// The first position of `value`, or -1.
int mr_integers_find(mr_integers list, int64_t value);

static inline bool mr_integers_contain(mr_integers list, int64_t value) {
  return mr_integers_find(list, value) >= 0;
}

// For attributes that may be left out, such as strides.
static inline int64_t mr_integers_at(mr_integers list, int position, int64_t fallback) {
  return position < list.count ? list.items[position] : fallback;
}

// In elements.
void mr_row_major_strides(mr_integers shape, int64_t *out_strides);

// Steps `index` in row-major order. After the last one it returns false, with `index` at zero.
bool mr_next_index(mr_integers shape, int64_t *index);

#endif
