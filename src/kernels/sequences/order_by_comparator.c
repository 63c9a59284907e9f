// A bottom-up merge sort. No loop's bound depends on the comparator, and the merges are the same
// for any number of threads.
#include <string.h>

#include "kernels/sequences/kernels.h"
#include "kernels/sequences/shares.h"

enum { PART_LENGTH = 2048, COMPARISON_COST = 20 };

typedef struct row_sort {
  const mr_kernel_call *call;
  int64_t row_start;  // The flat index of position 0.
  int64_t length;
  int64_t *lists[2];  // Each level merges from one to the other, and the last into the first.
  int level_count;
  int first_level;  // The levels that the next tasks run.
  int end_level;
} row_sort;

static void merge(const row_sort *sort, const int64_t *source, int64_t *target, int64_t middle,
                  int64_t end) {
  mr_comparator goes_before = sort->call->comparator;
  void *const *buffers = sort->call->callback_buffers;
  int64_t start = sort->row_start;
  int64_t left = 0;
  int64_t right = middle;
  while (left < middle && right < end) {
    int64_t takes_right = goes_before(buffers, start + source[right], start + source[left]) != 0;
    *target++ = source[left + takes_right * (right - left)];
    right += takes_right;
    left += 1 - takes_right;
  }
  while (left < middle) *target++ = source[left++];
  while (right < end) *target++ = source[right++];
}

// Runs the levels on one part of 2^end_level positions.
static void merge_part(void *state, int64_t part, int thread) {
  (void)thread;
  const row_sort *sort = state;
  int64_t first = part << sort->end_level;
  int64_t end = mr_min((part + 1) << sort->end_level, sort->length);
  if (sort->first_level == 0) {
    for (int64_t i = first; i < end; i++) sort->lists[sort->level_count % 2][i] = i;
  }
  for (int level = sort->first_level; level < sort->end_level; level++) {
    int from = (sort->level_count - level) % 2;
    int64_t run = (int64_t)1 << level;
    for (int64_t i = first; i < end; i += 2 * run) {
      merge(sort, sort->lists[from] + i, sort->lists[1 - from] + i, mr_min(run, end - i),
            mr_min(2 * run, end - i));
    }
  }
}

static void sort_row(const mr_kernel_call *call, mr_thread_pool *pool, int64_t row, void *spare) {
  const mr_order_parameters *parameters = call->parameters;
  row_sort sort = {
      .call = call, .row_start = row * parameters->length, .length = parameters->length};
  sort.lists[0] = (int64_t *)call->buffers[parameters->operand_count] + sort.row_start;
  sort.lists[1] = spare;
  while ((int64_t)1 << sort.level_count < sort.length) sort.level_count++;
  sort.end_level = (int)mr_min(sort.level_count, __builtin_ctz(PART_LENGTH));
  while (sort.end_level <= sort.level_count) {
    mr_parallel_for(pool, mr_divide_up(sort.length, (int64_t)1 << sort.end_level), merge_part,
                    &sort);
    sort.first_level = sort.end_level++;
  }
}

static void sort_rows(const void *call, int64_t first, int64_t end, void *spare) {
  for (int64_t row = first; row < end; row++) sort_row(call, NULL, row, spare);
}

mr_status mr_order_by_comparator(mr_context *context, const mr_kernel_call *call) {
  const mr_order_parameters *parameters = call->parameters;
  size_t row_size = (size_t)parameters->length * sizeof(int64_t);
  if (parameters->length <= PART_LENGTH || !mr_rows_are_few(context, parameters->row_count)) {
    int64_t row_cost = 4 * COMPARISON_COST * parameters->length;
    return mr_share_work(
        context, &(mr_shared_work){parameters->row_count, row_cost, row_size, sort_rows, call});
  }
  void *spare = NULL;
  MR_TRY(mr_context_scratch(context, row_size, &spare));
  for (int64_t row = 0; row < parameters->row_count; row++)
    sort_row(call, context->pool, row, spare);
  return MR_OK;
}
