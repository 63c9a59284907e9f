// Scans along the minor axis, where the code generator's loop could not use vectors.
#include "compiler/passes/sequences/keys.h"
#include "compiler/passes/sequences/rows.h"
#include "compiler/passes/sequences/rules.h"

// Below this a plain loop, fused with its neighbours, is quicker.
enum { SHORTEST_ROW = 32 };

// The op that the region applies to its two arguments, or MR_OP_UNKNOWN.
static mr_opcode plain_combiner(const mr_block *region) {
  const mr_op *op = region->last->operands[0]->producer;
  if (!op || op->operand_count != 2) return MR_OP_UNKNOWN;
  mr_value *const *arguments = region->arguments.items;
  int side = op->operands[0] != arguments[0];
  bool is_plain = op->operands[side] == arguments[0] && op->operands[1 - side] == arguments[1];
  return is_plain ? op->opcode : MR_OP_UNKNOWN;
}

static mr_value *call_kernel(const mr_builder *builder, mr_scan_kind kind, mr_value *values) {
  mr_scan_parameters parameters = {mr_row_count(values), mr_row_length(values),
                                   mr_traits(values->type->element)->size, kind};
  mr_bytes bytes = {&parameters, sizeof parameters};
  return mr_build_kernel_call(builder, "mr_scan_rows", bytes, 1, &values, 1, &values->type)
      ->results[0];
}

static mr_value *scan_arithmetic(const mr_builder *builder, bool is_sum, mr_value *values) {
  mr_element_type element = values->type->element;
  const mr_element_traits *traits = mr_traits(element);
  mr_scan_kind kind = is_sum ? MR_SCAN_INTEGER_SUM : MR_SCAN_INTEGER_PRODUCT;
  if (mr_is_float(element)) kind = is_sum ? MR_SCAN_REAL_SUM : MR_SCAN_REAL_PRODUCT;
  if (traits->bits >= 32) return call_kernel(builder, kind, values);
  values = mr_build_convert(builder, values, mr_element_type_of(traits->kind, 32));
  return mr_build_convert(builder, call_kernel(builder, kind, values), element);
}

// On keys, a maximum passes NaNs on and orders the zeros with no special cases.
static mr_value *scan_extremes(const mr_builder *builder, bool is_maximum, mr_value *values) {
  mr_element_type element = values->type->element;
  bool is_float = mr_is_float(element);
  bool negates = is_float && !is_maximum;
  mr_key_code code = {element, .is_descending = !is_float && !is_maximum,
                      .has_nans_together = is_float};
  if (negates) values = mr_build_unary(builder, MR_OP_NEGATE, values);
  mr_value *keys = mr_to_kernel_keys(builder, mr_encode_keys(builder, code, values));
  keys = call_kernel(builder, MR_SCAN_SIGNED_MAXIMUM, keys);
  values = mr_decode_keys(builder, code, mr_from_kernel_keys(builder, keys));
  return negates ? mr_build_unary(builder, MR_OP_NEGATE, values) : values;
}

mr_status mr_lower_scan(const mr_builder *builder, mr_op *op) {
  mr_value *values = op->operands[0];
  mr_element_type element = values->type->element;
  if (op->operand_count != 1 || !mr_has_keys(element) || element == MR_BOOL) return MR_OK;
  mr_opcode combiner = plain_combiner(op->regions[0]);
  bool is_arithmetic = combiner == MR_OP_ADD || combiner == MR_OP_MULTIPLY;
  if (!is_arithmetic && combiner != MR_OP_MAXIMUM && combiner != MR_OP_MINIMUM) return MR_OK;
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  mr_integers shape = mr_shape(values);
  int64_t inner =
      mr_integers_product((mr_integers){shape.items + axis + 1, shape.count - axis - 1});
  if (inner != 1 || shape.items[axis] < SHORTEST_ROW || !mr_integers_product(shape)) return MR_OK;

  bool is_reversed = mr_get_integer(op->attributes, "reverse", 0);
  values = mr_build_reshape(builder, values, (mr_integers){shape.items, axis + 1});
  if (is_reversed) values = mr_reverse_rows(builder, values);
  values = is_arithmetic ? scan_arithmetic(builder, combiner == MR_OP_ADD, values)
                         : scan_extremes(builder, combiner == MR_OP_MAXIMUM, values);
  if (is_reversed) values = mr_reverse_rows(builder, values);
  values = mr_build_reshape(builder, values, shape);
  mr_op_replace(op, &values);
  return MR_OK;
}
