// Turns a convolution into a call of one of four kernels, and transposes to the layout it needs.
// A chain of convolutions in another layout loses little, as those transposes meet and cancel.
#include "kernels/products/convolution.h"
#include "compiler/passes/products/call.h"
#include "compiler/passes/products/rules.h"
#include "ir/geometry.h"

enum { MOST_SPATIAL = 3, MOST_RANK = MOST_SPATIAL + 2 };

// The axes of a tensor are named by part: its batch (the weights' outputs), its features (the
// weights' inputs), and from SPATIAL on, its spatial axes.
enum { BATCH, FEATURE, SPATIAL, OUTPUTS = BATCH };

// An order of the parts in memory, outermost first.
typedef enum layout {
  FEATURES_LAST,    // batch, spatial, feature
  FEATURES_SECOND,  // batch, feature, spatial
  BATCH_LAST,       // feature, spatial, batch
  SPATIAL_FIRST,    // spatial, feature, batch
  WEIGHT_GRADIENT,  // spatial, batch, feature
} layout;

typedef struct conv_tensor {
  mr_value *value;
  int64_t axes[MOST_RANK];  // These three are indexed by part.
  int64_t sizes[MOST_RANK];
  int64_t strides[MOST_RANK];
} conv_tensor;

typedef struct convolution {
  const mr_builder *builder;
  const mr_op *op;
  mr_element_type type;
  int rank;
  conv_tensor input, weights, output;
  mr_window_axis windows[MOST_RANK];  // By part.
  int64_t groups;
  bool groups_batch;  // Whether the groups divide the input's batch, rather than its features.
  int64_t group_outputs;
} convolution;

static conv_tensor describe_tensor(mr_value *value, int64_t batch, int64_t feature,
                                   mr_integers spatial) {
  conv_tensor tensor = {value, {batch, feature}};
  for (int i = 0; i < spatial.count; i++) tensor.axes[SPATIAL + i] = spatial.items[i];
  for (int part = 0; part < mr_rank(value); part++)
    tensor.sizes[part] = mr_dimension(value, tensor.axes[part]);
  return tensor;
}

static convolution describe(const mr_builder *builder, const mr_op *op) {
  mr_convolution_layout axes = mr_op_convolution_layout(op);
  convolution conv = {.builder = builder,
                      .op = op,
                      .type = mr_kernel_real_type(op),
                      .rank = mr_rank(op->results[0]),
                      .input = describe_tensor(op->operands[0], axes.input_batch,
                                               axes.input_feature, axes.input_spatial),
                      .weights = describe_tensor(op->operands[1], axes.kernel_output_feature,
                                                 axes.kernel_input_feature, axes.kernel_spatial),
                      .output = describe_tensor(op->results[0], axes.output_batch,
                                                axes.output_feature, axes.output_spatial),
                      .groups = axes.batch_groups * axes.feature_groups,
                      .groups_batch = axes.batch_groups > 1};
  conv.group_outputs = conv.weights.sizes[OUTPUTS] / conv.groups;
  for (int part = SPATIAL; part < conv.rank; part++)
    conv.windows[part] = mr_op_window_axis(op, part - SPATIAL);
  return conv;
}

static int part_at(layout layout, int rank, int position) {
  static const struct {
    int spatial_position;
    int others[2];
  } layouts[] = {[FEATURES_LAST] = {1, {BATCH, FEATURE}},
                 [FEATURES_SECOND] = {2, {BATCH, FEATURE}},
                 [BATCH_LAST] = {1, {FEATURE, BATCH}},
                 [SPATIAL_FIRST] = {0, {FEATURE, BATCH}},
                 [WEIGHT_GRADIENT] = {0, {BATCH, FEATURE}}};
  int first = layouts[layout].spatial_position;
  int spatial_count = rank - SPATIAL;
  if (position < first) return layouts[layout].others[position];
  if (position < first + spatial_count) return SPATIAL + position - first;
  return layouts[layout].others[position - spatial_count];
}

static void set_layout(conv_tensor *tensor, int rank, layout layout) {
  int64_t stride = 1;
  for (int position = rank - 1; position >= 0; position--) {
    int part = part_at(layout, rank, position);
    tensor->axes[part] = position;
    tensor->strides[part] = stride;
    stride *= tensor->sizes[part];
  }
}

// Makes an operand a dense array of the kernel's type in this layout.
static void arrange(const convolution *conv, conv_tensor *tensor, layout layout) {
  int64_t permutation[MOST_RANK];
  for (int i = 0; i < conv->rank; i++)
    permutation[i] = tensor->axes[part_at(layout, conv->rank, i)];
  mr_value *value = mr_build_convert(conv->builder, tensor->value, conv->type);
  tensor->value = mr_build_transpose(conv->builder, value, (mr_integers){permutation, conv->rank});
  set_layout(tensor, conv->rank, layout);
}

static void reverse_weights(convolution *conv) {
  int64_t axes[MOST_RANK];
  int count = 0;
  for (int part = SPATIAL; part < conv->rank; part++)
    if (conv->windows[part].is_reversed) axes[count++] = conv->weights.axes[part];
  if (count > 0)
    conv->weights.value =
        mr_build_reverse(conv->builder, conv->weights.value, (mr_integers){axes, count});
}

static void arrange_padded_input(convolution *conv, layout layout) {
  conv_tensor *input = &conv->input;
  arrange(conv, input, layout);
  int64_t low[MOST_RANK] = {0};
  int64_t high[MOST_RANK] = {0};
  int64_t interior[MOST_RANK] = {0};
  bool is_padded = false;
  for (int part = SPATIAL; part < conv->rank; part++) {
    const mr_window_axis *window = &conv->windows[part];
    int64_t axis = input->axes[part];
    low[axis] = window->low;
    high[axis] = window->high;
    interior[axis] = window->base_dilation - 1;
    input->sizes[part] += low[axis] + high[axis] + (input->sizes[part] - 1) * interior[axis];
    is_padded |= low[axis] || high[axis] || interior[axis];
  }
  if (!is_padded) return;
  mr_value *zero = mr_build_real(conv->builder, conv->type, MR_NO_INTEGERS, 0);
  input->value = mr_build_pad(conv->builder, input->value, zero, low, high, interior);
  set_layout(input, conv->rank, layout);
}

// The type of the kernel's result in this layout.
static const mr_type *stored_type(const convolution *conv, layout layout) {
  int64_t sizes[MOST_RANK];
  for (int i = 0; i < conv->rank; i++)
    sizes[i] = conv->output.sizes[part_at(layout, conv->rank, i)];
  return mr_tensor_type(conv->builder->module->arena, conv->type, (mr_integers){sizes, conv->rank});
}

static mr_value *restore_layout(const convolution *conv, mr_value *stored, layout layout) {
  int64_t permutation[MOST_RANK];
  for (int i = 0; i < conv->rank; i++)
    permutation[conv->output.axes[part_at(layout, conv->rank, i)]] = i;
  stored = mr_build_convert(conv->builder, stored, conv->output.value->type->element);
  return mr_build_transpose(conv->builder, stored, (mr_integers){permutation, conv->rank});
}

static mr_value *build_call(const convolution *conv, const char *kernel, const void *parameters,
                            size_t size, layout layout, int64_t epilogue_columns) {
  mr_value *operands[] = {conv->input.value, conv->weights.value};
  mr_value *stored = mr_build_product_call(conv->builder, kernel, (mr_bytes){parameters, size}, 2,
                                           operands, stored_type(conv, layout), epilogue_columns);
  return restore_layout(conv, stored, layout);
}

// How far the input moves from one output to the next, and from one weight to the next.
static int64_t output_step(const convolution *conv, int part) {
  bool moves = conv->output.sizes[part] > 1;
  return conv->input.strides[part] * (part >= SPATIAL && moves ? conv->windows[part].stride : 1);
}

static int64_t weight_step(const convolution *conv, int part) {
  bool moves = conv->weights.sizes[part] > 1;
  return conv->input.strides[part] *
         (part >= SPATIAL && moves ? conv->windows[part].window_dilation : 1);
}

static int64_t group_step(const convolution *conv) {
  int part = conv->groups_batch ? BATCH : FEATURE;
  return conv->input.sizes[part] / conv->groups * conv->input.strides[part];
}

static int64_t spatial_size(const convolution *conv, const conv_tensor *tensor) {
  return mr_integers_product((mr_integers){tensor->sizes + SPATIAL, conv->rank - SPATIAL});
}

// Rows are the outputs' places and the depth is the window, for weights with their outputs last.
static mr_contraction describe_windows(const convolution *conv, layout weights, layout output) {
  mr_contraction shape = mr_unit_contraction(conv->type);
  for (int i = 0; i < conv->rank - 1; i++) {
    int row_part = part_at(output, conv->rank, i);
    int depth_part = part_at(weights, conv->rank, i);
    mr_append_axis(&shape.a_rows, conv->output.sizes[row_part], output_step(conv, row_part));
    mr_append_axis(&shape.a_depth, conv->weights.sizes[depth_part], weight_step(conv, depth_part));
  }
  shape.b_depth_stride = shape.c_row_stride = conv->weights.sizes[OUTPUTS];
  shape.b_column_stride = 1;
  return shape;
}

static mr_value *build_implicit_product(convolution *conv) {
  // The gradient of the weights slides a window that is larger than its result, and sums over the
  // images, so there each image stays whole.
  bool is_gradient = spatial_size(conv, &conv->weights) > spatial_size(conv, &conv->output) &&
                     conv->input.axes[FEATURE] != conv->rank - 1;
  layout weights = is_gradient ? BATCH_LAST : SPATIAL_FIRST;
  layout output = is_gradient ? WEIGHT_GRADIENT : FEATURES_LAST;
  arrange_padded_input(conv, is_gradient ? BATCH_LAST : FEATURES_LAST);
  arrange(conv, &conv->weights, weights);
  mr_contraction shape = describe_windows(conv, weights, output);
  shape.columns = conv->group_outputs;
  mr_append_batch(&shape, conv->groups, group_step(conv), shape.columns, shape.columns);
  mr_view a = mr_dense_view(conv->input.value);
  mr_view b = mr_dense_view(conv->weights.value);
  mr_integers sizes = stored_type(conv, output)->shape;
  return restore_layout(conv, mr_build_contraction(conv->builder, shape, &a, &b, sizes), output);
}

// Each output channel reads one channel of the input, which is so for the gradients too.
static bool is_depthwise(const convolution *conv) {
  enum { LEAST_CHANNELS = 8 };
  int grouped = conv->groups_batch ? BATCH : FEATURE;
  return conv->groups >= LEAST_CHANNELS && conv->group_outputs == 1 &&
         conv->input.sizes[grouped] == conv->groups;
}

static mr_value *build_depthwise(convolution *conv) {
  arrange_padded_input(conv, conv->groups_batch ? BATCH_LAST : FEATURES_LAST);
  arrange(conv, &conv->weights, BATCH_LAST);
  mr_contraction windows = describe_windows(conv, BATCH_LAST, FEATURES_LAST);
  mr_depthwise shape = {conv->type, conv->groups, windows.a_rows, windows.a_depth};
  return build_call(conv, "mr_depthwise_kernel", &shape, sizeof(shape), FEATURES_LAST,
                    conv->groups);
}

// With too few outputs to fill a vector, vectors run along the rows of the image instead.
static bool is_filter(const convolution *conv) {
  enum { FEW_OUTPUTS = 6, LEAST_WIDTH = 16 };
  int last = conv->rank - 1;
  if (is_depthwise(conv) && conv->input.axes[last] != last) return false;
  return last >= SPATIAL && conv->group_outputs <= FEW_OUTPUTS && conv->windows[last].stride == 1 &&
         conv->output.sizes[last] >= LEAST_WIDTH;
}

static mr_value *build_filter(convolution *conv) {
  arrange_padded_input(conv, FEATURES_SECOND);
  arrange(conv, &conv->weights, FEATURES_SECOND);
  int x = conv->rank - 1;
  int y = x - 1;
  bool has_rows = y >= SPATIAL;
  mr_filter shape = {
      .type = conv->type,
      .planes = {.count = MR_MAX_AXES,
                 .sizes = {conv->output.sizes[BATCH], conv->groups, conv->group_outputs, 1},
                 .strides = {conv->input.strides[BATCH], group_step(conv), 0, 0}},
      .layers = {.count = 1, .sizes = {1}},
      .height = has_rows ? conv->output.sizes[y] : 1,
      .width = conv->output.sizes[x],
      .row_step = has_rows ? output_step(conv, y) : 0,
      .window_height = has_rows ? conv->weights.sizes[y] : 1,
      .window_width = conv->weights.sizes[x],
      .window_row_step = has_rows ? weight_step(conv, y) : 0,
      .window_column_step = weight_step(conv, x)};
  mr_append_axis(&shape.layers, conv->weights.sizes[FEATURE], weight_step(conv, FEATURE));
  if (y > SPATIAL) {
    shape.planes.sizes[3] = conv->output.sizes[SPATIAL];
    shape.planes.strides[3] = output_step(conv, SPATIAL);
    mr_append_axis(&shape.layers, conv->weights.sizes[SPATIAL], weight_step(conv, SPATIAL));
  }
  shape.weight_planes = shape.planes;
  int64_t per_output = conv->weights.strides[OUTPUTS];
  int64_t weight_strides[MR_MAX_AXES] = {0, conv->group_outputs * per_output, per_output, 0};
  for (int i = 0; i < MR_MAX_AXES; i++) shape.weight_planes.strides[i] = weight_strides[i];
  return build_call(conv, "mr_filter_kernel", &shape, sizeof(shape), FEATURES_SECOND, shape.width);
}

// A wide window with one output channel and few places, such as the gradient of a filter.
static bool is_wide_window(const convolution *conv) {
  enum { LEAST_WIDTH = 16, MOST_PARTIAL_SUMS = 1 << 20 };
  int last = conv->rank - 1;
  return last >= SPATIAL && conv->weights.sizes[OUTPUTS] == 1 &&
         conv->windows[last].window_dilation == 1 && conv->weights.sizes[last] >= LEAST_WIDTH &&
         mr_type_element_count(conv->output.value->type) <=
             MOST_PARTIAL_SUMS / conv->weights.sizes[last];
}

// The window's columns stand in for the channels of a depthwise convolution, and are then summed.
static mr_value *build_wide_window(convolution *conv) {
  const mr_builder *builder = conv->builder;
  arrange_padded_input(conv, FEATURES_SECOND);
  arrange(conv, &conv->weights, FEATURES_SECOND);
  int last = conv->rank - 1;
  const mr_axes unit = {.count = 1, .sizes = {1}};
  mr_depthwise shape = {conv->type, conv->weights.sizes[last], unit, unit};
  for (int part = BATCH; part <= last; part++)
    mr_append_axis(&shape.places, conv->output.sizes[part], output_step(conv, part));
  for (int part = FEATURE; part < last; part++)
    mr_append_axis(&shape.taps, conv->weights.sizes[part], weight_step(conv, part));
  const mr_type *type = mr_tensor_type(builder->module->arena, conv->type,
                                       MR_INTEGERS(mr_axes_size(&shape.places), shape.channels));
  mr_value *operands[] = {conv->input.value, conv->weights.value};
  mr_value *sums = mr_build_product_call(builder, "mr_depthwise_kernel",
                                         (mr_bytes){&shape, sizeof(shape)}, 2, operands, type, 0);
  mr_value *zero = mr_build_real(builder, conv->type, MR_NO_INTEGERS, 0);
  sums = mr_build_reduce(builder, MR_OP_ADD, sums, zero, MR_INTEGERS(1));
  sums = mr_build_reshape(builder, sums, stored_type(conv, FEATURES_SECOND)->shape);
  return restore_layout(conv, sums, FEATURES_SECOND);
}

// Winograd's transforms lose a few bits, so any precision above the default rules them out.
static bool suits_winograd(const convolution *conv) {
  enum { LEAST_TILES = 4, LEAST_CHANNELS = 32 };
  if (conv->type != MR_F32 || conv->rank != SPATIAL + 2 || conv->groups != 1) return false;
  int64_t tiles = conv->output.sizes[BATCH];
  for (int part = SPATIAL; part < conv->rank; part++) {
    const mr_window_axis *window = &conv->windows[part];
    if (conv->weights.sizes[part] != 3 || window->stride != 1 || window->window_dilation != 1 ||
        window->base_dilation != 1 || conv->output.sizes[part] < MR_WINOGRAD_TILE)
      return false;
    tiles *= mr_divide_up(conv->output.sizes[part], MR_WINOGRAD_TILE);
  }
  for (int part = OUTPUTS; part <= FEATURE; part++) {
    int64_t channels = conv->weights.sizes[part];
    if (channels < LEAST_CHANNELS || channels % MR_WINOGRAD_CHANNELS != 0) return false;
  }
  return tiles >= LEAST_TILES && !mr_asks_for_precision(conv->op);
}

static mr_value *build_winograd(convolution *conv) {
  arrange(conv, &conv->input, FEATURES_LAST);
  arrange(conv, &conv->weights, SPATIAL_FIRST);
  mr_winograd shape = {.images = conv->input.sizes[BATCH],
                       .input_height = conv->input.sizes[SPATIAL],
                       .input_width = conv->input.sizes[SPATIAL + 1],
                       .inputs = conv->input.sizes[FEATURE],
                       .height = conv->output.sizes[SPATIAL],
                       .width = conv->output.sizes[SPATIAL + 1],
                       .outputs = conv->output.sizes[FEATURE],
                       .top = conv->windows[SPATIAL].low,
                       .left = conv->windows[SPATIAL + 1].low};
  return build_call(conv, "mr_winograd_kernel", &shape, sizeof(shape), FEATURES_LAST,
                    shape.outputs);
}

static bool is_pointwise(const convolution *conv) {
  for (int part = SPATIAL; part < conv->rank; part++) {
    const mr_window_axis *window = &conv->windows[part];
    if (window->size != 1 || window->stride != 1) return false;
  }
  return conv->groups == 1 && conv->input.axes[BATCH] == 0 && conv->input.axes[FEATURE] == 1;
}

// With the features second, a window of one element is the weights times each image.
static mr_value *build_pointwise(convolution *conv) {
  arrange_padded_input(conv, FEATURES_SECOND);
  arrange(conv, &conv->weights, FEATURES_SECOND);
  mr_value *weights =
      mr_build_reshape(conv->builder, conv->weights.value, (mr_integers){conv->weights.sizes, 2});
  mr_dot_axes axes = {.left_contracting = MR_INTEGERS(1), .right_contracting = MR_INTEGERS(1)};
  mr_value *product = mr_build_dot(conv->builder, weights, conv->input.value, axes, conv->type);
  const int64_t swap[MOST_RANK] = {1, 0, 2, 3, 4};
  product = mr_build_transpose(conv->builder, product, (mr_integers){swap, conv->rank});
  return restore_layout(conv, product, FEATURES_SECOND);
}

static mr_value *build_convolution(convolution *conv) {
  enum { LEAST_COLUMNS = 4 };
  if (is_pointwise(conv)) return build_pointwise(conv);
  if (is_filter(conv)) return build_filter(conv);
  if (is_depthwise(conv)) return build_depthwise(conv);
  if (is_wide_window(conv)) return build_wide_window(conv);
  if (suits_winograd(conv)) return build_winograd(conv);
  return conv->group_outputs >= LEAST_COLUMNS ? build_implicit_product(conv) : NULL;
}

mr_status mr_lower_convolution(const mr_builder *builder, mr_op *op) {
  if (!mr_is_large_convolution(op) || mr_rank(op->results[0]) > MOST_RANK) return MR_OK;
  convolution conv = describe(builder, op);
  reverse_weights(&conv);
  mr_value *result = build_convolution(&conv);
  if (result) mr_op_replace(op, &result);
  return MR_OK;
}
