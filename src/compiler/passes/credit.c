#include "compiler/passes/credit.h"

#include <math.h>
#include <string.h>

#include "ir/builder.h"
#include "ir/cost.h"

// XLA's count has none for custom calls. These are the leading terms, for square matrices.
static double factorization_flops(const mr_op *op, const char *target) {
  static const struct {
    const char *routine;
    double share_of_cube;
  } routines[] = {{"potrf", 1.0 / 3}, {"getrf", 2.0 / 3}, {"geqrf", 4.0 / 3}, {"trsm", 1}};
  for (size_t i = 0; i < MR_COUNT_OF(routines); i++) {
    if (!strstr(target, routines[i].routine) || !op->operand_count || !op->result_count) continue;
    mr_integers shape = mr_shape(op->operands[0]);
    if (shape.count < 2) return 0;
    int64_t order = mr_min(shape.items[shape.count - 1], shape.items[shape.count - 2]);
    return routines[i].share_of_cube * (double)order *
           (double)mr_type_element_count(op->results[0]->type);
  }
  return 0;
}

static bool lacks_credit(const mr_op *op) {
  return op->opcode == MR_OP_KERNEL_CALL && !mr_get(op->attributes, "computes");
}

void mr_credit_kernel_calls(mr_module *module, const mr_op *op, mr_op *first, const mr_op *end) {
  int count = 0;
  for (const mr_op *made = first; made && made != end; made = made->next) {
    count += lacks_credit(made);
  }
  if (!count) return;
  const char *name = mr_get_text(op->attributes, "call_target_name", op->name);
  double flops = op->opcode == MR_OP_CUSTOM_CALL ? factorization_flops(op, name) : mr_op_flops(op);
  int64_t share = (int64_t)fmin(fmax(flops / count, 0), 1e18);
  for (mr_op *made = first; made && made != end; made = made->next) {
    if (!lacks_credit(made)) continue;
    mr_op_set_attribute(module, made, "computes", mr_string_attribute(module->arena, name));
    if (!share) continue;
    mr_op_set_attribute(module, made, "flops", mr_integer_attribute(module->arena, MR_I64, share));
  }
}
