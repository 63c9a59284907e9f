#include "compiler/autodiff/prepare.h"

#include "compiler/autodiff/idioms.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/refine_shapes.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static bool has_op(const mr_block *block, mr_opcode opcode) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == opcode) return true;
    for (int i = 0; i < op->region_count; i++) {
      if (has_op(op->regions[i], opcode)) return true;
    }
  }
  return false;
}

// In a partly manual computation, JAX constrains even the scalars that a collective combines.
static mr_status bare_combiner(const mr_builder *builder, mr_op *op) {
  (void)builder;
  const mr_op *owner = op->block->parent;
  if (!owner || !mr_op_has_scalar_regions(owner) || !mr_op_is_annotation(op)) return MR_OK;
  bool passes_on = op->operand_count == 1 && op->result_count == 1 &&
                   mr_type_equal(op->operands[0]->type, op->results[0]->type);
  return mr_replace_with(op, passes_on ? op->operands[0] : NULL);
}

static mr_status lower_rare_ops(mr_module *module) {
  MR_TRY(mr_apply_rules(module, &(mr_rule){"bare-combiner", MR_OP_COUNT, bare_combiner}, 1));
  MR_TRY(mr_lower_custom_calls(module));
  MR_TRY(mr_lower_quantized(module));
  MR_TRY(mr_lower_regions(module));
  MR_TRY(mr_lower_batch_norm(module));
  MR_TRY(mr_lower_einsum(module));
  MR_TRY(mr_lower_to_loops(module));
  // This one also widens products of mixed types, which other back ends would rather keep.
  return has_op(mr_module_entry(module)->body, MR_OP_RAGGED_DOT) ? mr_lower_dot_forms(module)
                                                                 : MR_OK;
}

mr_status mr_prepare_for_derivatives(mr_module *module, const mr_integers *shapes) {
  MR_TRY(mr_respell_named_idioms(module));
  if (shapes)
    MR_TRY(mr_refine_shapes(module, mr_module_entry(module)->body->arguments.count, shapes));
  MR_TRY(mr_canonicalize(module));
  MR_TRY(mr_resolve_shapes(module));
  MR_TRY(mr_respell_idioms(module));
  MR_TRY(lower_rare_ops(module));
  // Loops keep less once their indices are plain, and their invariant work is outside.
  MR_TRY(mr_use_ranges(module));
  MR_TRY(mr_canonicalize(module));
  return mr_hoist_invariants(module);
}
