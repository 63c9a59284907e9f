#include "runtime/transport.h"

#include <stdbool.h>
#include <string.h>

// These loops wait for memory, so the baseline's vectors are wide enough.
#define DEFINE_REDUCTION(name, element, operator)                                    \
  static void name(char *result, const char *left, const char *right, size_t size) { \
    size_t done = 0;                                                                 \
    _Pragma("GCC unroll 4") for (; done + 16 <= size; done += 16) {                  \
      element a __attribute__((vector_size(16)));                                    \
      element b __attribute__((vector_size(16)));                                    \
      memcpy(&a, left + done, sizeof a);                                             \
      memcpy(&b, right + done, sizeof b);                                            \
      a = a operator b;                                                              \
      memcpy(result + done, &a, sizeof a);                                           \
    }                                                                                \
    for (; done < size; done += sizeof(element)) {                                   \
      element a;                                                                     \
      element b;                                                                     \
      memcpy(&a, left + done, sizeof a);                                             \
      memcpy(&b, right + done, sizeof b);                                            \
      a = a operator b;                                                              \
      memcpy(result + done, &a, sizeof a);                                           \
    }                                                                                \
  }

DEFINE_REDUCTION(sum_f32, float, +)
DEFINE_REDUCTION(sum_f64, double, +)
DEFINE_REDUCTION(sum_32, uint32_t, +)
DEFINE_REDUCTION(sum_64, uint64_t, +)
DEFINE_REDUCTION(or_bytes, uint8_t, |)

void mr_reduce_pair(mr_reduction reduction, void *out_result, const void *left, const void *right,
                    size_t size) {
  static void (*const functions[])(char *, const char *, const char *, size_t) = {
      [MR_REDUCE_SUM_F32] = sum_f32, [MR_REDUCE_SUM_F64] = sum_f64, [MR_REDUCE_SUM_32] = sum_32,
      [MR_REDUCE_SUM_64] = sum_64,   [MR_REDUCE_OR] = or_bytes,
  };
  functions[reduction](out_result, left, right, size);
}

int64_t mr_collective_operand_size(const mr_collective *collective, int part) {
  bool is_split = collective->kind == MR_COLLECTIVE_ALL_TO_ALL ||
                  collective->kind == MR_COLLECTIVE_REDUCE_SCATTER;
  const mr_collective_part *sizes = &collective->parts[part];
  return sizes->rows * sizes->row_bytes * (is_split ? collective->member_count : 1);
}
