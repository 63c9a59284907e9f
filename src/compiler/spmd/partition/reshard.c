// A route is found one step at a time. Steps that shrink the shard come first, then those that keep
// its size, and only what is left is gathered.
#include "compiler/spmd/partition/reshard.h"

#include "compiler/passes/build.h"

// Meeting the other devices takes about as long as copying this many bytes.
#define BYTES_PER_MEETING 2048

typedef enum step_kind {
  STEP_SLICE,
  STEP_REDUCE_SCATTER,
  STEP_ALL_REDUCE,
  STEP_ALL_TO_ALL,
  STEP_PERMUTE,
  STEP_ALL_GATHER,
  STEP_UNREDUCE,
} step_kind;

typedef struct step {
  step_kind kind;
  mr_split group;
  int axis;       // The one that gains `group`,
  int lost_axis;  // and the one that loses it.
  mr_tiling after;
} step;

typedef struct route {
  const mr_grid *grid;
  const mr_type *type;
  mr_tiling at;
  const mr_tiling *to;
} route;

// Whether each tile of `major` is made of whole tiles of `split`, which starts with it. With
// padding, that can fail.
static bool nests(const route *route, int axis, mr_split major, mr_split split) {
  const mr_grid *grid = route->grid;
  int64_t size = route->type->shape.items[axis];
  int ratio = mr_tile_count(grid, split) / mr_tile_count(grid, major);
  return major.count == 0 ||
         mr_tile_size(grid, major, size) == mr_tile_size(grid, split, size) * ratio;
}

static bool leads_to(const route *route, int axis, mr_split major, mr_split split) {
  return mr_split_starts_with(split, major) && nests(route, axis, major, split);
}

static bool is_on_track(const route *route, int axis) {
  return leads_to(route, axis, route->at.axes[axis], route->to->axes[axis]);
}

static mr_digit_set digits_to_reduce(const route *route) {
  bool keeps_combiner = route->at.combiner == route->to->combiner;
  return route->at.unreduced & ~(keeps_combiner ? route->to->unreduced : 0);
}

// The next digits that an axis needs, as far as they are `usable`.
static mr_split wanted_next(const route *route, int axis, mr_digit_set usable) {
  if (!is_on_track(route, axis)) return (mr_split){0};
  mr_split have = route->at.axes[axis];
  mr_split want = route->to->axes[axis];
  mr_split next = mr_split_avoiding(mr_split_range(want, have.count, want.count), ~usable);
  while (next.count && !nests(route, axis, mr_split_join(have, next), want)) next.count--;
  return next;
}

static step splitting_step(const route *route, step_kind kind, int axis, mr_split group) {
  step step = {kind, group, axis, .after = route->at};
  step.after.axes[axis] = mr_split_join(route->at.axes[axis], group);
  step.after.unreduced &= ~mr_split_set(group);
  return step;
}

static bool find_splitting(const route *route, step_kind kind, mr_digit_set usable,
                           step *out_step) {
  for (int axis = 0; axis < route->at.rank; axis++) {
    mr_split next = wanted_next(route, axis, usable);
    if (next.count == 0) continue;
    *out_step = splitting_step(route, kind, axis, next);
    return true;
  }
  return false;
}

static bool find_reduction(const route *route, step *out_step) {
  mr_digit_set digits = digits_to_reduce(route);
  if (!digits) return false;
  if (find_splitting(route, STEP_REDUCE_SCATTER, digits, out_step)) return true;
  *out_step = (step){STEP_ALL_REDUCE, mr_split_of_set(route->grid, digits), .after = route->at};
  out_step->after.unreduced &= ~digits;
  return true;
}

static bool find_all_to_all(const route *route, step *out_step) {
  for (int lost_axis = 0; lost_axis < route->at.rank; lost_axis++) {
    mr_split have = route->at.axes[lost_axis];
    for (int kept = 0; kept < have.count; kept++) {
      mr_split major = mr_split_range(have, 0, kept);
      mr_split group = mr_split_range(have, kept, have.count);
      if (!nests(route, lost_axis, major, have)) continue;
      for (int axis = 0; axis < route->at.rank; axis++) {
        if (!mr_split_equal(wanted_next(route, axis, mr_split_set(group)), group)) continue;
        *out_step = splitting_step(route, STEP_ALL_TO_ALL, axis, group);
        out_step->lost_axis = lost_axis;
        out_step->after.axes[lost_axis] = major;
        return true;
      }
    }
  }
  return false;
}

// Splits `tiling` further, by digits that it does not use, until it has as many tiles as `model`.
static bool match_tile_counts(const route *route, mr_tiling *tiling, const mr_tiling *model) {
  const mr_grid *grid = route->grid;
  mr_digit_set spare = mr_tiling_digits(model) & ~mr_tiling_digits(tiling);
  for (int axis = 0; axis < tiling->rank; axis++) {
    mr_split split = tiling->axes[axis];
    int wanted = mr_tile_count(grid, model->axes[axis]);
    for (int digit = 0; digit < grid->digit_count; digit++) {
      if (!(spare & mr_digit_bit(digit))) continue;
      if (wanted % (mr_tile_count(grid, split) * grid->radices[digit])) continue;
      mr_split_add(&split, digit);
      spare &= ~mr_digit_bit(digit);
    }
    if (mr_tile_count(grid, split) != wanted || !nests(route, axis, tiling->axes[axis], split)) {
      return false;
    }
    tiling->axes[axis] = split;
  }
  return true;
}

static bool only_gathers(const route *route) {
  for (int axis = 0; axis < route->at.rank; axis++) {
    if (!mr_split_starts_with(route->at.axes[axis], route->to->axes[axis])) return false;
  }
  return true;
}

// Between tilings with the same shards on other devices, one permute does it all. Slices before it,
// or gathers after it, reach the tilings with more or fewer tiles.
static bool find_permute(const route *route, step *out_step) {
  if (only_gathers(route)) return false;
  mr_tiling finer = route->at;
  if (match_tile_counts(route, &finer, route->to)) {
    for (int axis = 0; axis < finer.rank; axis++) {
      mr_split added =
          mr_split_range(finer.axes[axis], route->at.axes[axis].count, finer.axes[axis].count);
      if (added.count == 0) continue;
      *out_step = splitting_step(route, STEP_SLICE, axis, added);
      return true;
    }
  }
  finer = *route->to;
  if (!match_tile_counts(route, &finer, &route->at)) return false;
  finer.unreduced = route->at.unreduced;
  finer.combiner = route->at.combiner;
  *out_step = (step){STEP_PERMUTE, .after = finer};
  return true;
}

static step gathering_step(const route *route, int axis, int kept) {
  mr_split have = route->at.axes[axis];
  step step = {STEP_ALL_GATHER, mr_split_range(have, kept, have.count), .lost_axis = axis,
               .after = route->at};
  step.after.axes[axis] = mr_split_range(have, 0, kept);
  return step;
}

// Digits that are needed nowhere go first, since the others may yet move by an all-to-all.
static bool find_gather(const route *route, step *out_step) {
  mr_digit_set needed = mr_tiling_digits(route->to);
  int stuck_axis = -1;
  for (int axis = 0; axis < route->at.rank; axis++) {
    if (is_on_track(route, axis)) continue;
    stuck_axis = axis;
    mr_split have = route->at.axes[axis];
    int kept = have.count;
    while (kept > 0 && !(needed & mr_digit_bit(have.digits[kept - 1]))) kept--;
    if (kept == have.count || !nests(route, axis, mr_split_range(have, 0, kept), have)) continue;
    *out_step = gathering_step(route, axis, kept);
    return true;
  }
  if (stuck_axis < 0) return false;
  mr_split have = route->at.axes[stuck_axis];
  mr_split want = route->to->axes[stuck_axis];
  mr_split common = mr_split_range(have, 0, mr_split_common_length(have, want));
  bool can_keep = nests(route, stuck_axis, common, have) && nests(route, stuck_axis, common, want);
  *out_step = gathering_step(route, stuck_axis, can_keep ? common.count : 0);
  return true;
}

// Once the splits agree, the order and the unreduced digits may still differ.
static step last_step(const route *route) {
  step step = {STEP_PERMUTE, .after = route->at};
  step.after.order = route->to->order;
  if (route->at.order != route->to->order) return step;
  step.kind = STEP_UNREDUCE;
  step.after = *route->to;
  return step;
}

static bool find_step(route *route, step *out_step) {
  mr_digit_set used = mr_tiling_digits(&route->at) | route->at.unreduced;
  if (!used) route->at.order = route->to->order;
  if (mr_tiling_equal(&route->at, route->to)) return false;
  bool is_found = find_splitting(route, STEP_SLICE, ~used, out_step) ||
                  find_reduction(route, out_step) || find_all_to_all(route, out_step) ||
                  find_permute(route, out_step) || find_gather(route, out_step);
  if (!is_found) *out_step = last_step(route);
  return true;
}

static double step_cost(const route *route, const step *step) {
  if (step->kind == STEP_SLICE || step->kind == STEP_UNREDUCE) return 0;
  double bytes = (double)mr_max(mr_shard_bytes(route->grid, &route->at, route->type),
                                mr_shard_bytes(route->grid, &step->after, route->type));
  if (step->kind != STEP_PERMUTE) bytes -= bytes / mr_tile_count(route->grid, step->group);
  return BYTES_PER_MEETING + (step->kind == STEP_ALL_REDUCE ? 2 * bytes : bytes);
}

double mr_reshard_cost(const mr_grid *grid, const mr_type *type, const mr_tiling *from,
                       const mr_tiling *to) {
  route route = {grid, type, *from, to};
  double cost = 0;
  for (step step; find_step(&route, &step); route.at = step.after) cost += step_cost(&route, &step);
  return cost;
}

static mr_split join_axes(const mr_grid *grid, const mr_tiling *tiling, const mr_tiling *other) {
  mr_split all = {0};
  for (int axis = 0; axis < tiling->rank; axis++) all = mr_split_join(all, tiling->axes[axis]);
  return mr_split_join(all, mr_split_of_set(grid, mr_tiling_digits(other) & ~mr_split_set(all)));
}

// The digits that only one side uses are paired up too, so that no device sends twice.
static mr_value *build_permute(const mr_spmd_builder *builder, mr_value *shard,
                               const mr_tiling *from, const mr_tiling *to) {
  const mr_grid *grid = builder->grid;
  mr_split before = join_axes(grid, from, to);
  mr_split after = join_axes(grid, to, from);
  int *sources = MR_NEW_ARRAY(builder->scratch, int, grid->device_count);
  for (int position = 0; position < grid->device_count; position++) {
    int source = mr_position_of_tile(grid, before, mr_tile_at(grid, after, position), position);
    sources[mr_device_at(grid, to->order, position)] = mr_device_at(grid, from->order, source);
  }
  return mr_build_permute(builder, shard, sources);
}

static int64_t size_after(const route *route, const step *step, int axis) {
  return mr_tile_size(route->grid, step->after.axes[axis], route->type->shape.items[axis]);
}

static mr_value *pad_for_split(const mr_spmd_builder *builder, const route *route, const step *step,
                               mr_value *shard) {
  int64_t size = size_after(route, step, step->axis) * mr_tile_count(route->grid, step->group);
  return mr_build_pad_axis(builder, shard, step->axis, 0, size - mr_dimension(shard, step->axis), 0,
                           NULL);
}

static mr_value *drop_padding(const mr_spmd_builder *builder, const route *route, const step *step,
                              mr_value *shard) {
  return mr_build_slice_axis(&builder->ops, shard, step->lost_axis, 0,
                             size_after(route, step, step->lost_axis));
}

static mr_value *build_slice(const mr_spmd_builder *builder, const route *route, const step *step,
                             mr_value *shard) {
  int64_t size = size_after(route, step, step->axis);
  mr_value *start =
      mr_build_tile_entry(builder, step->group, mr_tile_steps(builder, step->group, 0, size));
  return mr_build_run(builder, pad_for_split(builder, route, step, shard), step->axis, start, size);
}

static mr_value *build_step(const mr_spmd_builder *builder, const route *route, const step *step,
                            mr_value *shard) {
  mr_opcode combiner = route->at.combiner;
  switch (step->kind) {
    case STEP_SLICE:
      return build_slice(builder, route, step, shard);
    case STEP_REDUCE_SCATTER:
      shard = pad_for_split(builder, route, step, shard);
      return mr_build_reduce_scatter(builder, shard, step->group, combiner, step->axis);
    case STEP_ALL_REDUCE:
      return mr_build_all_reduce(builder, shard, step->group, combiner);
    case STEP_ALL_TO_ALL:
      shard = pad_for_split(builder, route, step, shard);
      shard = mr_build_all_to_all(builder, shard, step->group, step->axis, step->lost_axis);
      return drop_padding(builder, route, step, shard);
    case STEP_PERMUTE:
      return build_permute(builder, shard, &route->at, &step->after);
    case STEP_ALL_GATHER:
      shard = mr_build_all_gather(builder, shard, step->group, step->lost_axis);
      return drop_padding(builder, route, step, shard);
    default:
      return mr_build_counted_once(builder, shard, step->after.unreduced & ~route->at.unreduced,
                                   step->after.combiner);
  }
}

mr_value *mr_build_reshard(const mr_spmd_builder *builder, mr_value *shard, const mr_type *type,
                           const mr_tiling *from, const mr_tiling *to) {
  if (type->kind != MR_TYPE_TENSOR || mr_tiling_equal(from, to)) return shard;
  if (mr_type_element_count(type) == 0) {
    return mr_build_zeros(&builder->ops,
                          mr_shard_type(builder->ops.module->arena, builder->grid, to, type));
  }
  route route = {builder->grid, type, *from, to};
  mr_spmd_builder ordered = *builder;
  for (step step; find_step(&route, &step); route.at = step.after) {
    ordered.order = route.at.order;
    shard = build_step(&ordered, &route, &step, shard);
  }
  return shard;
}
