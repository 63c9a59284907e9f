// The legacy einsum ops, as sums, a dot_general and a transpose.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/geometry.h"

#define LONE_LETTER (-1)  // Matches no other axis.

// A tensor with a letter for each axis.
typedef struct term {
  mr_value *value;
  mr_axes letters;
} term;

static bool has_letter(const mr_axes *letters, int64_t letter) {
  return mr_integers_contain(mr_axes_list(letters), letter);
}

// A letter that comes twice picks a diagonal: the rest is zeroed, and the second axis summed.
static term read_term(const mr_builder *builder, const char *letters, mr_value *value) {
  term term = {.value = value};
  mr_integers shape = mr_shape(value);
  for (int axis = 0; axis < shape.count; axis++) {
    int first = mr_integers_find(mr_axes_list(&term.letters), letters[axis]);
    mr_axes_add(&term.letters, first < 0 ? letters[axis] : LONE_LETTER);
    if (first < 0) continue;
    mr_value *rows = mr_build_iota(builder, MR_I64, shape, first);
    mr_value *columns = mr_build_iota(builder, MR_I64, shape, axis);
    mr_value *is_diagonal = mr_build_compare(builder, "EQ", rows, columns);
    term.value =
        mr_build_select(builder, is_diagonal, term.value, mr_build_like(builder, value, 0));
  }
  return term;
}

// Sums over the letters that are in neither of the other terms.
static term sum_lone_axes(const mr_builder *builder, term input, const term *other,
                          const term *output) {
  term summed = {0};
  mr_axes axes = {0};
  for (int axis = 0; axis < input.letters.count; axis++) {
    int64_t letter = input.letters.items[axis];
    bool is_kept = letter != LONE_LETTER &&
                   (has_letter(&other->letters, letter) || has_letter(&output->letters, letter));
    mr_axes_add(is_kept ? &summed.letters : &axes, is_kept ? letter : axis);
  }
  if (axes.count == 0) return input;
  mr_value *zero = mr_build_real(builder, input.value->type->element, MR_NO_INTEGERS, 0);
  summed.value = mr_build_reduce(builder, MR_OP_ADD, input.value, zero, mr_axes_list(&axes));
  return summed;
}

static term contract(const mr_builder *builder, term left, term right, const term *output) {
  mr_axes batch[2] = {0};
  mr_axes contracting[2] = {0};
  term product = {0};
  for (int axis = 0; axis < left.letters.count; axis++) {
    int64_t letter = left.letters.items[axis];
    int other_axis = mr_integers_find(mr_axes_list(&right.letters), letter);
    if (other_axis < 0) continue;
    mr_axes *pair = has_letter(&output->letters, letter) ? batch : contracting;
    mr_axes_add(&pair[0], axis);
    mr_axes_add(&pair[1], other_axis);
    if (pair == batch) mr_axes_add(&product.letters, letter);
  }
  for (int side = 0; side < 2; side++) {
    const mr_axes *own = side ? &right.letters : &left.letters;
    for (int axis = 0; axis < own->count; axis++) {
      if (has_letter(side ? &left.letters : &right.letters, own->items[axis])) continue;
      mr_axes_add(&product.letters, own->items[axis]);
    }
  }
  mr_dot_axes axes = {mr_axes_list(&batch[0]), mr_axes_list(&batch[1]),
                      mr_axes_list(&contracting[0]), mr_axes_list(&contracting[1])};
  product.value =
      mr_build_dot(builder, left.value, right.value, axes, output->value->type->element);
  return product;
}

static mr_status lower_einsum(const mr_builder *builder, mr_op *op) {
  mr_einsum_labels labels;
  if (!mr_op_is_plain(op) || !mr_op_einsum_labels(op, &labels)) return MR_OK;
  bool is_binary = op->operand_count == 2;
  term terms[3] = {0};
  if (is_binary) terms[0] = read_term(builder, labels.text[0], op->operands[0]);
  terms[1] = read_term(builder, labels.text[is_binary], op->operands[is_binary]);
  terms[2] = read_term(builder, labels.text[2], op->results[0]);
  term result = sum_lone_axes(builder, terms[1], &terms[0], &terms[2]);
  if (is_binary) {
    term left = sum_lone_axes(builder, terms[0], &terms[1], &terms[2]);
    result = contract(builder, left, result, &terms[2]);
  }
  mr_axes permutation = {0};
  for (int axis = 0; axis < terms[2].letters.count; axis++) {
    mr_axes_add(&permutation,
                mr_integers_find(mr_axes_list(&result.letters), terms[2].letters.items[axis]));
  }
  mr_value *value = mr_build_transpose(builder, result.value, mr_axes_list(&permutation));
  return mr_replace_with(op, mr_build_convert(builder, value, op->results[0]->type->element));
}

static const mr_rule rules[] = {
    {"einsum", MR_OP_EINSUM, lower_einsum},
    {"unary-einsum", MR_OP_UNARY_EINSUM, lower_einsum},
};

mr_status mr_lower_einsum(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
