#include "compiler/autodiff/bit_patterns.h"

#include "compiler/passes/match.h"

// The search branches, so it must be short.
enum { DEEPEST_FORMULA = 8 };

static bool is_mask_with(const mr_value *value, uint64_t lowest_bit) {
  const mr_attribute *splat = mr_match_splat(value);
  return splat && (mr_load_bits(value->type->element, splat->data, 0) & 1) == lowest_bit;
}

static mr_value *find_source(const mr_builder *builder, const mr_value *bits, const mr_type *type,
                             int depth) {
  const mr_op *op = bits->producer;
  if (!op || depth == DEEPEST_FORMULA || !mr_op_is_plain(op)) return NULL;
  if (op->opcode == MR_OP_BITCAST_CONVERT) {
    mr_value *operand = op->operands[0];
    if (mr_type_equal(operand->type, type)) return operand;
    return mr_rank(operand) == mr_rank(bits) && mr_is_integer(operand->type->element)
               ? find_source(builder, operand, type, depth + 1)
               : NULL;
  }
  if (!mr_op_is_elementwise(op) || op->operand_count < 2) return NULL;
  mr_value *const *sides = op->operands + op->operand_count - 2;
  mr_value *sources[] = {find_source(builder, sides[0], type, depth + 1),
                         find_source(builder, sides[1], type, depth + 1)};
  if (!sources[0] && !sources[1]) return NULL;
  if (op->opcode == MR_OP_SELECT) {
    mr_value *constant = mr_build_real(builder, type->element, type->shape, 1);
    return mr_build_select(builder, op->operands[0], sources[0] ? sources[0] : constant,
                           sources[1] ? sources[1] : constant);
  }
  int side = sources[1] != NULL;
  if (sources[!side]) return NULL;
  switch (op->opcode) {
    case MR_OP_ADD:
    case MR_OP_XOR:
      return sources[side];
    case MR_OP_SUBTRACT:
      return sources[0];
    case MR_OP_AND:
      return is_mask_with(sides[!side], 1) ? sources[side] : NULL;
    case MR_OP_OR:
      return is_mask_with(sides[!side], 1) ? NULL : sources[side];
    default:
      return NULL;
  }
}

mr_value *mr_build_mantissa_source(const mr_builder *builder, const mr_value *bits,
                                   const mr_type *type) {
  return find_source(builder, bits, type, 0);
}
