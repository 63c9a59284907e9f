// Gives the users of a loop's carry a simpler value where one is always equal to it.
// The carry is then dead.
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static bool is_same_value(const mr_value *a, const mr_value *b) {
  const mr_attribute *splat = mr_match_splat(a);
  return a == b || (splat && mr_attribute_equal(splat, mr_match_splat(b)));
}

static void capture_if_unchanged(const mr_op *loop, int carry) {
  mr_value *initial = loop->operands[carry];
  mr_value *argument = loop->regions[1]->arguments.items[carry];
  const mr_value *next = loop->regions[1]->last->operands[carry];
  if (next != argument && !is_same_value(next, initial)) return;
  if (initial->type->kind == MR_TYPE_TOKEN) return;
  mr_value_replace_uses(loop->regions[0]->arguments.items[carry], initial);
  mr_value_replace_uses(argument, initial);
  mr_value_replace_uses(loop->results[carry], initial);
}

// Two carries are equal if they start equal and take the same step, or the same next value.
static void merge_with_twin(mr_arena *scratch, mr_map *twins, const mr_op *loop, int carry) {
  int64_t step = mr_counter_step(loop, carry);
  int64_t key[] = {loop->operands[carry]->id, step,
                   step ? -1 : loop->regions[1]->last->operands[carry]->id};
  void **slot = mr_map_slot(scratch, twins, key, sizeof key);
  mr_value *twin = *slot;
  if (!twin) {
    *slot = loop->results[carry];
    return;
  }
  for (int i = 0; i < loop->region_count; i++) {
    mr_value **arguments = loop->regions[i]->arguments.items;
    mr_value_replace_uses(arguments[carry], arguments[twin->index]);
  }
  mr_value_replace_uses(loop->results[carry], twin);
}

static mr_status simplify_loop(const mr_builder *builder, mr_op *loop) {
  if (!mr_op_is_plain(loop)) return MR_OK;
  for (int i = 0; i < loop->result_count; i++) capture_if_unchanged(loop, i);
  mr_arena *scratch = mr_arena_create_child(builder->module->arena);
  mr_map twins = {0};
  for (int i = 0; i < loop->result_count; i++) {
    if (loop->regions[1]->arguments.items[i]->uses) merge_with_twin(scratch, &twins, loop, i);
  }
  mr_arena_destroy(scratch);
  return MR_OK;
}

mr_status mr_simplify_carries(mr_module *module) {
  static const mr_rule rule = {"simplify-carries", MR_OP_WHILE, simplify_loop};
  MR_TRY(mr_apply_rules(module, &rule, 1));
  return mr_remove_dead_code(module);
}
