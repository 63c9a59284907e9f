// What the rules for single ops are made of.
#ifndef MESHRUN_IR_VERIFY_CHECKER_H
#define MESHRUN_IR_VERIFY_CHECKER_H

#include <inttypes.h>

#include "ir/module.h"

// Bounds a tensor's bytes and the integers in an op's lists, so that sums of them cannot overflow.
#define MR_LARGEST_EXTENT ((int64_t)1 << 56)

typedef struct mr_checker {
  mr_arena *arena;
  const mr_module *module;
  const mr_op *op;
  const mr_type *const *in;
  const mr_type *const *out;  // Follows `in` in one array.
} mr_checker;

// `operands` and `results` have a letter for each value, where "x*" is any number of x:
//   b booleans         i integers       l either          s signed numbers
//   f floats           c floats or complex numbers        z complex numbers
//   n any but booleans                  t any tensor      p as t, or quantized per axis
//   k a token          a any type
// A capital letter, and t, also allow a tensor that is quantized as a whole.
//
// `attributes` lists names from the table in signature.c; one that ends in "?" may be left out.
// `verify` may rely on all of this, and on each region ending in a return.
typedef struct mr_op_rule {
  mr_opcode opcode;
  const char *operands;
  const char *results;
  mr_status (*verify)(const mr_checker *check);
  const char *attributes;
  int region_count;  // Or MR_ANY_REGIONS.
} mr_op_rule;

#define MR_ANY_REGIONS (-1)

// Each table ends with a zeroed row.
extern const mr_op_rule mr_collective_rules[];
extern const mr_op_rule mr_control_rules[];
extern const mr_op_rule mr_elementwise_rules[];
extern const mr_op_rule mr_indexing_rules[];
extern const mr_op_rule mr_movement_rules[];
extern const mr_op_rule mr_numerical_rules[];
extern const mr_op_rule mr_product_rules[];
extern const mr_op_rule mr_reduction_rules[];

// Fails the op of `check` unless `condition` holds. The message is formatted only then.
#define MR_REQUIRE(condition, ...)                                                     \
  do {                                                                                 \
    if (!(condition)) return mr_op_error(check->op, MR_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

static inline mr_integers mr_checked_list(const mr_checker *check, const char *name) {
  return mr_get_integers(check->op->attributes, name);
}

static inline int64_t mr_checked_integer(const mr_checker *check, const char *name) {
  return mr_get_integer(check->op->attributes, name, 0);
}

// For messages.
const char *mr_show_type(const mr_checker *check, const mr_type *type);
const char *mr_show_list(const mr_checker *check, mr_integers list);

// A dynamic size is compatible with every size.
bool mr_sizes_compatible(int64_t a, int64_t b);
bool mr_size_at_most(int64_t a, int64_t b);
bool mr_shapes_compatible(mr_integers a, mr_integers b);

// Quantized elements may differ in their scales and zero points.
bool mr_elements_compatible(const mr_type *a, const mr_type *b);
bool mr_types_compatible(const mr_type *a, const mr_type *b);

// A shape under construction, with room for the axes of three tensors.
typedef struct mr_sizes {
  int count;
  int64_t items[3 * MR_MAX_RANK];
} mr_sizes;

mr_sizes mr_sizes_of(mr_integers shape);

mr_sizes mr_unknown_sizes(int rank);

// The `count` integers of an operand: all MR_DYNAMIC, unless it is a constant of that length.
mr_sizes mr_stated_sizes(const mr_checker *check, int operand, int count);

// Appends the sizes of the axes that are in neither list.
void mr_append_other_sizes(mr_sizes *sizes, mr_integers shape, mr_integers first,
                           mr_integers second);

static inline mr_integers mr_sizes_list(const mr_sizes *sizes) {
  return (mr_integers){sizes->items, sizes->count};
}

// In these, `what` names the thing that is checked, such as "the result" or "strides".
mr_status mr_expect_count(const mr_checker *check, const char *what, int found, int64_t expected);
mr_status mr_expect_shape(const mr_checker *check, const char *what, const mr_type *found,
                          mr_integers expected);
mr_status mr_expect_element(const mr_checker *check, const char *what, const mr_type *found,
                            const mr_type *model);
mr_status mr_expect_type(const mr_checker *check, const char *what, const mr_type *found,
                         const mr_type *expected);
mr_status mr_expect_scalar(const mr_checker *check, const char *what, const mr_type *found,
                           mr_element_type element);
mr_status mr_expect_axis(const mr_checker *check, const char *what, int64_t axis, int rank);

// Axes below `rank`, none of which appears twice, in one list or across two.
mr_status mr_expect_axes(const mr_checker *check, const char *what, mr_integers axes, int rank);
mr_status mr_expect_disjoint(const mr_checker *check, const char *what, mr_integers first,
                             mr_integers second);

// A list attribute of `count` entries from `least` up. One that the rule lets be absent passes.
mr_status mr_expect_list(const mr_checker *check, const char *name, int count, int64_t least);

// The first result has this shape, and holds the very elements of the first operand.
mr_status mr_expect_moved(const mr_checker *check, mr_integers shape);

// All of `types` have one shape, which is given with every size that any of them knows.
mr_status mr_expect_one_shape(const mr_checker *check, const char *what, int count,
                              const mr_type *const *types, mr_sizes *out_shape);

// Values against types, in number and one by one.
mr_status mr_expect_values(const mr_checker *check, const char *what, int count,
                           mr_value *const *values, int expected_count,
                           const mr_type *const *expected);

// A region from two scalars for each of `inputs` to one each, of types that hold the inputs'.
// The op's results must have its elements.
mr_status mr_expect_combiner(const mr_checker *check, const mr_block *region, int count,
                             const mr_type *const *inputs);

// A region from two scalars in a row for each of `inputs` to a boolean.
mr_status mr_expect_comparator(const mr_checker *check, const mr_block *region, int count,
                               const mr_type *const *inputs);

// Checks the padding of `rank` window axes, and gives the number of windows along one.
mr_status mr_expect_padding(const mr_checker *check, int rank);
mr_status mr_count_windows(const mr_checker *check, int axis, int64_t input_size,
                           int64_t *out_count);

#endif
