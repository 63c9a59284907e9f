#include "compiler/passes/counters.h"

#include "compiler/passes/match.h"

int64_t mr_counter_step(const mr_op *loop, int carry) {
  const mr_block *body = loop->regions[1];
  const mr_value *counter = body->arguments.items[carry];
  const mr_value *next = body->last->operands[carry];
  if (mr_rank(counter) != 0 || !mr_is_integer(counter->type->element)) return 0;
  int64_t step = 0;
  const mr_op *sum = mr_match(next, MR_OP_ADD);
  for (int side = 0; sum && side < 2; side++) {
    if (sum->operands[side] == counter && mr_match_integer(sum->operands[!side], &step))
      return step;
  }
  const mr_op *difference = mr_match(next, MR_OP_SUBTRACT);
  if (!difference || difference->operands[0] != counter) return 0;
  return mr_match_integer(difference->operands[1], &step) && step != INT64_MIN ? -step : 0;
}

bool mr_match_counter_bound(const mr_op *loop, const mr_value *condition,
                            mr_counter_bound *out_bound) {
  const mr_op *compare = mr_match(condition, MR_OP_COMPARE);
  if (!compare) return false;
  const char *direction = mr_get_text(compare->attributes, "comparison_direction", "EQ");
  if (direction[0] != 'L' && direction[0] != 'G') return false;
  for (int side = 0; side < 2; side++) {
    const mr_value *counter = compare->operands[side];
    if (counter->block != loop->regions[0]) continue;
    int64_t step = mr_counter_step(loop, counter->index);
    bool is_below = (direction[0] == 'L') == (side == 0);
    if (step == 0 || (step > 0) != is_below) continue;
    *out_bound =
        (mr_counter_bound){counter->index, step, compare->operands[!side], direction[1] == 'E'};
    return true;
  }
  return false;
}

int64_t mr_trip_count(const mr_op *loop) {
  const mr_value *condition = loop->regions[0]->last->operands[0];
  if (mr_is_splat_of(condition, 0)) return 0;
  mr_counter_bound bound;
  int64_t start = 0;
  int64_t limit = 0;
  if (!mr_match_counter_bound(loop, condition, &bound) ||
      !mr_match_integer(loop->operands[bound.carry], &start) ||
      !mr_match_integer(bound.limit, &limit)) {
    return -1;
  }
  __int128 step = bound.step;
  __int128 distance = step > 0 ? (__int128)limit - start : (__int128)start - limit;
  distance += bound.is_inclusive;
  if (distance <= 0) return 0;
  __int128 count = (distance - 1) / (step > 0 ? step : -step) + 1;
  __int128 last = start + count * step;
  mr_element_type type = bound.limit->type->element;
  bool wraps = last < mr_integer_least(type) || last > mr_integer_greatest(type);
  return wraps || count > INT64_MAX ? -1 : (int64_t)count;
}
