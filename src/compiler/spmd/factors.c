#include "compiler/spmd/factors.h"

mr_factor_rule *mr_factor_rule_create(mr_arena *arena, int tensor_count) {
  mr_factor_rule *rule = MR_NEW(arena, mr_factor_rule);
  rule->arena = arena;
  rule->tensors = MR_NEW_ARRAY(arena, mr_factor_places, tensor_count);
  rule->tensor_count = tensor_count;
  return rule;
}

int mr_add_factor(mr_factor_rule *rule, int64_t size, unsigned traits) {
  MR_PUSH(rule->arena, &rule->factors, (mr_factor){size, traits});
  return rule->factors.count - 1;
}

void mr_place_factor(mr_factor_rule *rule, int factor, int tensor, int64_t axis) {
  mr_factor_places *places = &rule->tensors[tensor];
  int64_t major_size = 1;
  for (int i = 0; i < places->count; i++) {
    if (places->items[i].axis == axis)
      major_size *= rule->factors.items[places->items[i].factor].size;
  }
  MR_PUSH(rule->arena, places, (mr_factor_place){factor, (int)axis, major_size});
}

mr_factor_rule *mr_identity_rule(mr_arena *arena, int tensor_count, mr_integers shape) {
  mr_factor_rule *rule = mr_factor_rule_create(arena, tensor_count);
  for (int axis = 0; axis < shape.count; axis++) {
    int factor = mr_add_factor(rule, shape.items[axis], 0);
    for (int tensor = 0; tensor < tensor_count; tensor++)
      mr_place_factor(rule, factor, tensor, axis);
  }
  return rule;
}

int mr_project_split(const mr_grid *grid, const mr_factor_rule *rule, mr_factor_place place,
                     const mr_tiling *tiling, mr_split *out_split) {
  mr_split split = tiling->axes[place.axis];
  mr_split major = mr_split_dividing(grid, split, place.major_size);
  *out_split = (mr_split){0};
  if (mr_tile_count(grid, major) != place.major_size) return -1;
  mr_factor factor = rule->factors.items[place.factor];
  *out_split = mr_split_range(split, major.count, split.count);
  if (factor.traits & MR_FACTOR_EXACT)
    *out_split = mr_split_dividing(grid, *out_split, factor.size);
  return major.count;
}

mr_opcode mr_sum_opcode(mr_element_type element) {
  return element == MR_BOOL ? MR_OP_OR : MR_OP_ADD;
}
