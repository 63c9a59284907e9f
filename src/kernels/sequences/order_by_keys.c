// Sorts words that hold a position in their low bits, and above it as much of a key as fits. Runs
// that tie on that are sorted again by what comes next, which for real data is rare.
#include <string.h>

#include "kernels/sequences/kernels.h"
#include "kernels/sequences/shares.h"
#include "kernels/sequences/sort.h"

typedef struct order_run {
  const mr_order_parameters *parameters;
  void *const *buffers;
  const mr_sequence_functions *key_functions;
  const mr_sequence_functions *word_functions;
  mr_thread_pool *pool;  // If rows are shared.
  int position_bits;
} order_run;

static const void *row_keys(const order_run *run, int operand, int64_t row) {
  const mr_order_parameters *parameters = run->parameters;
  return (const char *)run->buffers[operand] + row * parameters->length * parameters->key_size;
}

static int bit_width(uint64_t value) {
  return value ? 64 - __builtin_clzll(value) : 0;
}

// Adds each position's key to it, less the least key. Returns whether whole keys fitted.
MR_ALWAYS_INLINE bool pack(const void *keys, int64_t key_size, int position_bits,
                           int64_t *positions, int64_t count) {
  int64_t least = INT64_MAX;
  int64_t greatest = INT64_MIN;
  for (int64_t i = 0; i < count; i++) {
    int64_t key = mr_load_key(keys, key_size, positions[i]);
    least = mr_min(least, key);
    greatest = mr_max(greatest, key);
  }
  int64_t excess = mr_max(0, bit_width((uint64_t)greatest - (uint64_t)least) + position_bits - 63);
  for (int64_t i = 0; i < count; i++) {
    uint64_t distance = (uint64_t)mr_load_key(keys, key_size, positions[i]) - (uint64_t)least;
    positions[i] |= (int64_t)(distance >> excess << position_bits);
  }
  return excess == 0;
}

// Orders the positions by the keys from `operand` on, or at least the first `kept` of them.
static void order_positions(const order_run *run, int64_t row, int operand, int64_t *positions,
                            int64_t count, int64_t kept, int64_t *spare) {
  const void *keys = row_keys(run, operand, row);
  bool is_whole = run->parameters->key_size == 4
                      ? pack(keys, 4, run->position_bits, positions, count)
                      : pack(keys, 8, run->position_bits, positions, count);
  mr_key_range range = {positions, positions, spare, count, {0, INT64_MAX}, 0};
  mr_sort_range(run->pool, run->word_functions, &range);
  int next_operand = operand + is_whole;
  int64_t mask = ((int64_t)1 << run->position_bits) - 1;
  if (next_operand == run->parameters->operand_count) {
    for (int64_t i = 0; i < kept; i++) positions[i] &= mask;
    return;
  }
  for (int64_t first = 0, end = 0; first < kept; first = end) {
    int64_t last_tied = positions[first] | mask;
    positions[end++] &= mask;
    while (end < count && positions[end] <= last_tied) positions[end++] &= mask;
    if (end - first == 1) continue;
    order_positions(run, row, next_operand, positions + first, end - first,
                    mr_min(kept, end) - first, spare);
  }
}

static void order_rows(const void *state, int64_t first, int64_t end, void *scratch) {
  const order_run *run = state;
  int64_t length = run->parameters->length;
  int64_t kept = run->parameters->kept;
  int64_t operand_count = run->parameters->operand_count;
  int64_t *spare = scratch;
  int64_t *results = run->buffers[operand_count];
  if (operand_count == 1) {
    first += run->key_functions->select_from_short_rows(
        row_keys(run, 0, first), end - first, length, kept, scratch, results + first * kept);
  }
  for (int64_t row = first; row < end; row++) {
    int64_t *result = results + row * kept;
    if (kept == length) {
      for (int64_t i = 0; i < length; i++) result[i] = i;
      order_positions(run, row, 0, result, length, length, spare);
      continue;
    }
    int64_t *listed = spare + length;
    int64_t count = run->key_functions->shortlist(row_keys(run, 0, row), length, kept,
                                                  operand_count > 1, spare, listed);
    order_positions(run, row, 0, listed, count, kept, spare);
    memcpy(result, listed, (size_t)kept * sizeof *result);
  }
}

mr_status mr_order_by_keys(mr_context *context, const mr_kernel_call *call) {
  const mr_order_parameters *parameters = call->parameters;
  order_run run = {.parameters = parameters,
                   .buffers = call->buffers,
                   .key_functions = mr_sequence_functions_for(context->isa, parameters->key_size),
                   .word_functions = mr_sequence_functions_for(context->isa, sizeof(int64_t)),
                   .position_bits = bit_width((uint64_t)parameters->length - 1)};
  size_t list_count = parameters->kept == parameters->length ? 1 : 2;
  size_t scratch_size = list_count * (size_t)parameters->length * sizeof(int64_t);
  if (parameters->length <= MR_LONGEST_LANE_ROW) {
    scratch_size = (size_t)(parameters->length * parameters->key_size * run.key_functions->lanes);
  }
  if (parameters->kept >= MR_SHORTEST_SHARED_SORT &&
      mr_rows_are_few(context, parameters->row_count)) {
    void *scratch = NULL;
    MR_TRY(mr_context_scratch(context, scratch_size, &scratch));
    run.pool = context->pool;
    order_rows(&run, 0, parameters->row_count, scratch);
    return MR_OK;
  }
  int64_t row_cost = 100 + parameters->length / 2 + 16 * parameters->kept;
  mr_shared_work work = {parameters->row_count, row_cost, scratch_size, order_rows, &run};
  return mr_share_work(context, &work);
}
