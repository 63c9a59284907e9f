// Short pieces of a concatenation become one run of straight-line code, and LLVM's time for that
// grows with the square of its length. So hundreds of them are first joined in groups.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum { MOST_PIECES = 128, GROUP_SIZE = 32, LONGEST_SHORT_PIECE = 1024 };

static mr_status split_concatenation(const mr_builder *builder, mr_op *op) {
  int count = op->operand_count;
  if (count <= MOST_PIECES || mr_element_count(op->results[0]) / count > LONGEST_SHORT_PIECE) {
    return MR_OK;
  }
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  int group_count = (int)mr_divide_up(count, GROUP_SIZE);
  mr_value **groups = MR_NEW_ARRAY(builder->module->arena, mr_value *, group_count);
  for (int i = 0; i < group_count; i++) {
    int first = i * GROUP_SIZE;
    groups[i] = mr_build_concatenate(builder, (int)mr_min(GROUP_SIZE, count - first),
                                     op->operands + first, axis);
  }
  return mr_replace_with(op, mr_build_concatenate(builder, group_count, groups, axis));
}

mr_status mr_split_concatenations(mr_module *module) {
  static const mr_rule rule = {"split-concatenation", MR_OP_CONCATENATE, split_concatenation};
  return mr_apply_rules(module, &rule, 1);
}
