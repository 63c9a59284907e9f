#include "kernels/sequences/sort.h"

#include <string.h>

#include "kernels/sequences/kernels.h"
#include "kernels/sequences/shares.h"

enum { MOST_PARTS = 128, PARTS_PER_THREAD = 8, SHORTEST_SPLIT_PART = 4096 };

typedef struct parted_sort {
  const mr_sequence_functions *functions;
  int stride;  // Between the parts that are in use.
  mr_key_range parts[MOST_PARTS];
} parted_sort;

static void split_part(void *state, int64_t task, int thread) {
  (void)thread;
  parted_sort *sort = state;
  mr_key_range *part = &sort->parts[task * sort->stride];
  mr_key_range halves[2] = {*part, {0}};
  if (part->count >= SHORTEST_SPLIT_PART) sort->functions->split(part, halves);
  part[0] = halves[0];
  part[sort->stride / 2] = halves[1];
}

static void sort_part(void *state, int64_t task, int thread) {
  (void)thread;
  const parted_sort *sort = state;
  if (sort->parts[task].count) sort->functions->sort(&sort->parts[task]);
}

void mr_sort_range(mr_thread_pool *pool, const mr_sequence_functions *functions,
                   const mr_key_range *range) {
  if (range->count < MR_SHORTEST_SHARED_SORT || mr_thread_pool_size(pool) == 1) {
    functions->sort(range);
    return;
  }
  int part_count = 2;
  while (part_count < mr_min(MOST_PARTS, PARTS_PER_THREAD * mr_thread_pool_size(pool))) {
    part_count *= 2;
  }
  parted_sort sort = {.functions = functions, .parts = {*range}};
  for (sort.stride = part_count; sort.stride > 1; sort.stride /= 2) {
    mr_parallel_for(pool, part_count / sort.stride, split_part, &sort);
  }
  mr_parallel_for(pool, part_count, sort_part, &sort);
}

typedef struct sort_run {
  const mr_sort_parameters *parameters;
  const mr_sequence_functions *functions;
  const char *source;
  char *result;
} sort_run;

// The number of sorted keys below `bound`, or also equal to it.
static int64_t count_below(const mr_sort_parameters *parameters, const void *sorted, int64_t bound,
                           bool or_equal) {
  int64_t low = 0;
  for (int64_t high = parameters->length; low < high;) {
    int64_t middle = low + (high - low) / 2;
    int64_t key = mr_load_key(sorted, parameters->key_size, middle);
    bool is_below = or_equal ? key <= bound : key < bound;
    low = is_below ? middle + 1 : low;
    high = is_below ? high : middle;
  }
  return low;
}

static void restore_row_ties(const mr_sort_parameters *parameters, const char *source, char *sorted,
                             mr_key_interval tie) {
  int64_t size = parameters->key_size;
  int64_t next = count_below(parameters, sorted, tie.least, false);
  int64_t end = count_below(parameters, sorted, tie.greatest, true);
  if (next == end || mr_load_key(sorted, size, next) == mr_load_key(sorted, size, end - 1)) return;
  for (int64_t i = 0; next < end; i++) {
    // Every key is copied, and only a tied one stays: a branch here would often be mispredicted.
    int64_t key = mr_load_key(source, size, i);
    if (size == 4) ((int32_t *)sorted)[next] = (int32_t)key;
    if (size == 8) ((int64_t *)sorted)[next] = key;
    next += (uint64_t)key - (uint64_t)tie.least <= (uint64_t)tie.greatest - (uint64_t)tie.least;
  }
}

// Puts keys that differ but count as equal back in their first order.
static void restore_ties(const sort_run *run, int64_t first, int64_t end) {
  const mr_sort_parameters *parameters = run->parameters;
  int64_t row_size = parameters->length * parameters->key_size;
  for (int i = 0; i < parameters->tie_count; i++) {
    mr_key_interval tie = parameters->ties[i];
    // For short rows, one look at them all is cheaper than searching each.
    bool is_absent = parameters->length < 512 &&
                     !run->functions->has_key_in(run->result + first * row_size,
                                                 (end - first) * parameters->length, tie);
    for (int64_t row = first; row < end && !is_absent; row++) {
      restore_row_ties(parameters, run->source + row * row_size, run->result + row * row_size, tie);
    }
  }
}

static void sort_whole_rows(const void *state, int64_t first, int64_t end, void *spare) {
  const sort_run *run = state;
  int64_t length = run->parameters->length;
  int64_t row_size = length * run->parameters->key_size;
  int64_t batch = mr_divide_up(4096, length);
  for (int64_t row = first; row < end; row += batch) {
    int64_t count = mr_min(batch, end - row);
    run->functions->sort_rows(run->source + row * row_size, run->result + row * row_size, spare,
                              count, length);
    restore_ties(run, row, row + count);
  }
}

static mr_status sort_shared_rows(mr_context *context, const sort_run *run) {
  const mr_sort_parameters *parameters = run->parameters;
  int64_t row_size = parameters->length * parameters->key_size;
  int64_t greatest = parameters->key_size == 4 ? INT32_MAX : INT64_MAX;
  mr_key_range range = {.count = parameters->length, .bounds = {-greatest - 1, greatest}};
  MR_TRY(mr_context_scratch(context, (size_t)row_size, &range.spare));
  for (int64_t row = 0; row < parameters->row_count; row++) {
    range.source = run->source + row * row_size;
    range.result = run->result + row * row_size;
    mr_sort_range(context->pool, run->functions, &range);
    restore_ties(run, row, row + 1);
  }
  return MR_OK;
}

mr_status mr_sort_keys(mr_context *context, const mr_kernel_call *call) {
  const mr_sort_parameters *parameters = call->parameters;
  sort_run run = {parameters, mr_sequence_functions_for(context->isa, parameters->key_size),
                  call->buffers[0], call->buffers[1]};
  if (parameters->length >= MR_SHORTEST_SHARED_SORT &&
      mr_rows_are_few(context, parameters->row_count)) {
    return sort_shared_rows(context, &run);
  }
  int64_t row_size = parameters->length * parameters->key_size;
  mr_shared_work work = {parameters->row_count, row_size, (size_t)row_size, sort_whole_rows, &run};
  return mr_share_work(context, &work);
}
