// Rules for the dots, einsums and convolutions.
#include <string.h>

#include "ir/builder.h"
#include "ir/geometry.h"
#include "ir/verify/checker.h"

static mr_status verify_precision(const mr_checker *check) {
  const mr_attribute *config = mr_get(check->op->attributes, "precision_config");
  if (!config) return MR_OK;
  MR_REQUIRE(config->count <= 2, "expected at most 2 precisions, but found %d", config->count);
  for (int i = 0; i < config->count; i++) {
    const mr_attribute *precision = config->fields[i].value;
    const char *name = precision->kind == MR_ATTRIBUTE_ENUM ? precision->text : "another kind";
    bool is_default = strcmp(name, "DEFAULT") == 0;
    MR_REQUIRE(is_default || strcmp(name, "HIGH") == 0 || strcmp(name, "HIGHEST") == 0,
               "expected a precision of DEFAULT, HIGH or HIGHEST, but found %s", name);
    MR_REQUIRE(is_default || !mr_get(check->op->attributes, "algorithm"),
               "expected DEFAULT precision beside an algorithm, but found %s", name);
  }
  return MR_OK;
}

static mr_status verify_algorithm(const mr_checker *check) {
  static const char *const counts[] = {"lhs_component_count", "rhs_component_count",
                                       "num_primitive_operations"};
  const mr_attribute *algorithm = mr_get(check->op->attributes, "algorithm");
  for (size_t i = 0; i < MR_COUNT_OF(counts); i++) {
    int64_t count = mr_get_integer(algorithm, counts[i], 1);
    MR_REQUIRE(count > 0, "expected %s to be positive, but found %" PRId64, counts[i], count);
  }
  return MR_OK;
}

// Either nothing is quantized, or everything is, or only the weights on the right are.
static mr_status verify_quantization(const mr_checker *check) {
  const mr_quantization *left = check->in[0]->quantization;
  const mr_quantization *right = check->in[1]->quantization;
  const mr_quantization *result = check->out[0]->quantization;
  if (!left && !right && !result) return MR_OK;
  MR_REQUIRE(right && !left == !result,
             "expected the right operand alone to be quantized, or both and the result");
  mr_element_type expressed[] = {left ? left->expressed : check->in[0]->element,
                                 result ? result->expressed : check->out[0]->element};
  MR_REQUIRE(expressed[0] == right->expressed && expressed[1] == right->expressed,
             "expected the left operand and the result to express %s, but found %s and %s",
             mr_element_type_name(right->expressed), mr_element_type_name(expressed[0]),
             mr_element_type_name(expressed[1]));
  if (!left) return MR_OK;
  MR_REQUIRE(check->in[0]->element == check->in[1]->element,
             "expected the operands to have one storage type, but found %s and %s",
             mr_show_type(check, check->in[0]), mr_show_type(check, check->in[1]));
  MR_REQUIRE(right->dimension >= 0 || result->dimension < 0,
             "expected the result to be quantized as a whole, as the right operand is");
  return MR_OK;
}

static mr_status expect_paired_axes(const mr_checker *check, const char *what, mr_integers left,
                                    mr_integers right) {
  MR_TRY(mr_expect_axes(check, what, left, check->in[0]->shape.count));
  MR_TRY(mr_expect_axes(check, what, right, check->in[1]->shape.count));
  bool agree = left.count == right.count;
  for (int i = 0; agree && i < left.count; i++) {
    agree = mr_sizes_compatible(check->in[0]->shape.items[left.items[i]],
                                check->in[1]->shape.items[right.items[i]]);
  }
  MR_REQUIRE(agree, "expected %s of equal sizes, but found axes %s of %s and %s of %s", what,
             mr_show_list(check, left), mr_show_type(check, check->in[0]),
             mr_show_list(check, right), mr_show_type(check, check->in[1]));
  return MR_OK;
}

// Appends the result's shape, in which the right operand's `group_axis` has no part.
static mr_status verify_dot_axes(const mr_checker *check, mr_dot_axes axes, int64_t group_axis,
                                 mr_sizes *shape) {
  static const char both[] = "the batching and contracting dimensions";
  mr_integers left = check->in[0]->shape;
  MR_TRY(verify_precision(check));
  MR_TRY(verify_quantization(check));
  MR_TRY(expect_paired_axes(check, "batching dimensions", axes.left_batch, axes.right_batch));
  MR_TRY(expect_paired_axes(check, "contracting dimensions", axes.left_contracting,
                            axes.right_contracting));
  MR_TRY(mr_expect_disjoint(check, both, axes.left_batch, axes.left_contracting));
  MR_TRY(mr_expect_disjoint(check, both, axes.right_batch, axes.right_contracting));
  for (int i = 0; i < axes.left_batch.count; i++) {
    shape->items[shape->count++] = left.items[axes.left_batch.items[i]];
  }
  mr_sizes skipped = mr_sizes_of(axes.right_batch);
  skipped.items[skipped.count++] = group_axis;
  mr_append_other_sizes(shape, left, axes.left_batch, axes.left_contracting);
  mr_append_other_sizes(shape, check->in[1]->shape, mr_sizes_list(&skipped),
                        axes.right_contracting);
  return mr_expect_shape(check, "the result", check->out[0], mr_sizes_list(shape));
}

static mr_status verify_dot_general(const mr_checker *check) {
  mr_dot_axes axes = mr_op_dot_axes(check->op);
  const mr_quantization *right = check->in[1]->quantization;
  MR_REQUIRE(!right || !mr_integers_contain(axes.right_contracting, right->dimension),
             "expected the quantized axis not to be contracted, but found %d", right->dimension);
  for (int i = 0; right && i < right->count; i++) {
    MR_REQUIRE(right->zero_points[i] == 0,
               "expected the right operand's zero points to be 0, but found %" PRId64,
               right->zero_points[i]);
  }
  MR_TRY(verify_algorithm(check));
  return verify_dot_axes(check, axes, -1, &(mr_sizes){0});
}

static mr_status verify_dot(const mr_checker *check) {
  for (int i = 0; i < 2; i++) {
    MR_REQUIRE(check->in[i]->shape.count == 1 || check->in[i]->shape.count == 2,
               "expected a vector or a matrix, but found %s", mr_show_type(check, check->in[i]));
  }
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(check->in[0]->shape.count - 1),
                      .right_contracting = MR_INTEGERS(0)};
  return verify_dot_axes(check, axes, -1, &(mr_sizes){0});
}

// Group sizes of a higher rank vary with the batch axes, and those of its kind before the ragged
// one.
static mr_status verify_group_sizes(const mr_checker *check, mr_dot_axes axes, int64_t ragged,
                                    int64_t group_count) {
  mr_integers left = check->in[0]->shape;
  mr_sizes order = mr_sizes_of(axes.left_batch);
  bool is_contracted = mr_integers_contain(axes.left_contracting, ragged);
  for (int i = 0; i < (is_contracted ? axes.left_contracting.count : left.count); i++) {
    bool is_free =
        !mr_integers_contain(axes.left_batch, i) && !mr_integers_contain(axes.left_contracting, i);
    if (is_contracted || is_free)
      order.items[order.count++] = is_contracted ? axes.left_contracting.items[i] : i;
  }
  mr_sizes shape = {0};
  for (int i = 0; check->in[2]->shape.count > 1 && order.items[i] != ragged; i++) {
    shape.items[shape.count++] = left.items[order.items[i]];
  }
  shape.items[shape.count++] = group_count;
  return mr_expect_shape(check, "group_sizes", check->in[2], mr_sizes_list(&shape));
}

static mr_status verify_ragged_dot(const mr_checker *check) {
  const mr_attribute *numbers = mr_get(check->op->attributes, "ragged_dot_dimension_numbers");
  mr_dot_axes axes = mr_dot_axes_from(numbers);
  mr_integers ragged = mr_get_integers(numbers, "lhs_ragged_dimensions");
  mr_integers grouped = mr_get_integers(numbers, "rhs_group_dimensions");
  MR_TRY(mr_expect_count(check, "lhs_ragged_dimensions", ragged.count, 1));
  MR_TRY(mr_expect_axes(check, "lhs_ragged_dimensions", ragged, check->in[0]->shape.count));
  bool is_contracted = mr_integers_contain(axes.left_contracting, ragged.items[0]);
  bool is_free = !is_contracted && !mr_integers_contain(axes.left_batch, ragged.items[0]);
  MR_TRY(mr_expect_count(check, "rhs_group_dimensions", grouped.count, is_free));
  MR_TRY(mr_expect_axes(check, "rhs_group_dimensions", grouped, check->in[1]->shape.count));
  MR_TRY(mr_expect_disjoint(check, "the group and batching dimensions", grouped, axes.right_batch));
  MR_TRY(mr_expect_disjoint(check, "the group and contracting dimensions", grouped,
                            axes.right_contracting));
  mr_sizes shape = {is_contracted, {MR_DYNAMIC}};
  MR_TRY(verify_dot_axes(check, axes, mr_integers_at(grouped, 0, -1), &shape));
  int64_t group_count = is_contracted ? check->out[0]->shape.items[0] : MR_DYNAMIC;
  if (is_free) group_count = check->in[1]->shape.items[grouped.items[0]];
  return verify_group_sizes(check, axes, ragged.items[0], group_count);
}

static mr_status verify_einsum(const mr_checker *check) {
  const char *config = mr_get_text(check->op->attributes, "einsum_config", "");
  mr_einsum_labels labels;
  MR_REQUIRE(mr_op_einsum_labels(check->op, &labels),
             "expected an einsum_config such as \"ab,bc->ac\", but found \"%s\"", config);
  int64_t sizes['z' + 1];
  bool is_available['z' + 1] = {false};
  for (int i = 0; i <= check->op->operand_count; i++) {
    bool is_result = i == check->op->operand_count;
    int side = is_result ? 2 : i;
    mr_sizes shape = {labels.count[side]};
    MR_TRY(mr_expect_count(check, "labelled axes", check->in[i]->shape.count, shape.count));
    for (int axis = 0; axis < shape.count; axis++) {
      unsigned char label = (unsigned char)labels.text[side][axis];
      MR_REQUIRE(!is_result || is_available[label],
                 "expected each label of the result to be an operand's, once, but found \"%s\"",
                 config);
      if (!is_available[label]) sizes[label] = check->in[i]->shape.items[axis];
      is_available[label] = !is_result;
      shape.items[axis] = sizes[label];
    }
    MR_TRY(mr_expect_shape(check, is_result ? "the result" : "the operand", check->in[i],
                           mr_sizes_list(&shape)));
  }
  return MR_OK;
}

static mr_status expect_every_axis(const mr_checker *check, const char *what, int64_t first,
                                   int64_t second, mr_integers spatial) {
  int rank = check->in[0]->shape.count;
  MR_TRY(mr_expect_count(check, what, spatial.count + 2, rank));
  mr_sizes axes = mr_sizes_of(spatial);
  axes.items[axes.count++] = first;
  axes.items[axes.count++] = second;
  return mr_expect_axes(check, what, mr_sizes_list(&axes), rank);
}

static mr_status expect_multiple(const mr_checker *check, const char *what, int64_t size,
                                 int64_t groups) {
  MR_REQUIRE(size == MR_DYNAMIC || size % groups == 0,
             "expected %s to be a multiple of the %" PRId64 " groups, but found %" PRId64, what,
             groups, size);
  return MR_OK;
}

static mr_status verify_groups(const mr_checker *check, const mr_convolution_layout *layout) {
  MR_REQUIRE(mr_min(layout->feature_groups, layout->batch_groups) == 1,
             "expected positive group counts of which one is 1, but found feature_group_count "
             "%" PRId64 " and batch_group_count %" PRId64,
             layout->feature_groups, layout->batch_groups);
  const int64_t *input = check->in[0]->shape.items;
  const int64_t *kernel = check->in[1]->shape.items;
  int64_t features = input[layout->input_feature];
  MR_TRY(
      expect_multiple(check, "the batch size", input[layout->input_batch], layout->batch_groups));
  MR_TRY(expect_multiple(check, "the input features", features, layout->feature_groups));
  MR_TRY(expect_multiple(check, "the output features", kernel[layout->kernel_output_feature],
                         layout->feature_groups * layout->batch_groups));
  MR_REQUIRE(features == MR_DYNAMIC || mr_sizes_compatible(features / layout->feature_groups,
                                                           kernel[layout->kernel_input_feature]),
             "expected the kernel to have %" PRId64 " input features, but found %s",
             features / layout->feature_groups, mr_show_type(check, check->in[1]));
  return MR_OK;
}

static mr_status expect_quantized_along(const mr_checker *check, const mr_type *type,
                                        int64_t axis) {
  MR_REQUIRE(!type->quantization || type->quantization->dimension < 0 ||
                 type->quantization->dimension == axis,
             "expected %s to be quantized along its output features", mr_show_type(check, type));
  return MR_OK;
}

// These may be mixed in one product.
static bool is_small_float(const mr_type *type) {
  return mr_is_float(type->element) && mr_traits(type->element)->bits <= 8;
}

static mr_status verify_convolution(const mr_checker *check) {
  mr_convolution_layout layout = mr_op_convolution_layout(check->op);
  mr_integers input = check->in[0]->shape;
  MR_TRY(mr_expect_count(check, "the kernel's axes", check->in[1]->shape.count, input.count));
  MR_TRY(expect_every_axis(check, "the input's dimension numbers", layout.input_batch,
                           layout.input_feature, layout.input_spatial));
  MR_TRY(expect_every_axis(check, "the kernel's dimension numbers", layout.kernel_input_feature,
                           layout.kernel_output_feature, layout.kernel_spatial));
  MR_TRY(expect_every_axis(check, "the output's dimension numbers", layout.output_batch,
                           layout.output_feature, layout.output_spatial));
  MR_TRY(verify_groups(check, &layout));
  if (!check->in[1]->quantization &&
      !(is_small_float(check->in[0]) && is_small_float(check->in[1]))) {
    MR_TRY(mr_expect_element(check, "the kernel", check->in[1], check->in[0]));
  }
  MR_TRY(verify_precision(check));
  MR_TRY(verify_quantization(check));
  MR_TRY(expect_quantized_along(check, check->in[1], layout.kernel_output_feature));
  MR_TRY(expect_quantized_along(check, check->out[0], layout.output_feature));
  int spatial_rank = input.count - 2;
  bool is_dynamic = check->op->opcode == MR_OP_DYNAMIC_CONV;
  // Old exports give a dynamic convolution more strides than it has axes.
  int stride_count = is_dynamic ? mr_checked_list(check, "window_strides").count : 0;
  MR_TRY(mr_expect_list(check, "window_strides", (int)mr_max(spatial_rank, stride_count), 1));
  MR_TRY(mr_expect_list(check, "lhs_dilation", spatial_rank, 1));
  MR_TRY(mr_expect_list(check, "rhs_dilation", spatial_rank, 1));
  MR_TRY(mr_expect_list(check, "window_reversal", spatial_rank, 0));
  MR_TRY(is_dynamic ? mr_expect_shape(check, "padding", check->in[2], MR_INTEGERS(spatial_rank, 2))
                    : mr_expect_padding(check, spatial_rank));
  mr_sizes shape = {input.count};
  int64_t batch = input.items[layout.input_batch];
  shape.items[layout.output_batch] = batch == MR_DYNAMIC ? batch : batch / layout.batch_groups;
  shape.items[layout.output_feature] = check->in[1]->shape.items[layout.kernel_output_feature];
  for (int i = 0; i < spatial_rank; i++) {
    int64_t size = is_dynamic ? MR_DYNAMIC : input.items[layout.input_spatial.items[i]];
    MR_TRY(mr_count_windows(check, i, size, &shape.items[layout.output_spatial.items[i]]));
  }
  return mr_expect_shape(check, "the result", check->out[0], mr_sizes_list(&shape));
}

#define CONVOLUTION_ATTRIBUTES                                                      \
  "dimension_numbers window_strides? lhs_dilation? rhs_dilation? window_reversal? " \
  "feature_group_count? batch_group_count? precision_config?"

const mr_op_rule mr_product_rules[] = {
    {MR_OP_CONVOLUTION, "tp", "p", verify_convolution, CONVOLUTION_ATTRIBUTES " padding?"},
    {MR_OP_DOT, "tp", "p", verify_dot, "precision_config?"},
    {MR_OP_DOT_GENERAL, "tp", "p", verify_dot_general,
     "dot_dimension_numbers precision_config? algorithm?"},
    {MR_OP_DYNAMIC_CONV, "tpi", "p", verify_convolution, CONVOLUTION_ATTRIBUTES},
    {MR_OP_EINSUM, "tt", "t", verify_einsum, "einsum_config"},
    {MR_OP_RAGGED_DOT, "tti", "t", verify_ragged_dot,
     "ragged_dot_dimension_numbers precision_config?"},
    {MR_OP_UNARY_EINSUM, "t", "t", verify_einsum, "einsum_config"},
    {0},
};
