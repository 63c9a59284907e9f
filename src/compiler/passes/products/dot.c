// Turns a dot_general into a contraction. Either operand may become B, whose free axes give the
// columns. Strides absorb the layouts of the operands and the result; what they cannot is copied.
#include "compiler/passes/products/call.h"
#include "compiler/passes/products/rules.h"

#include "compiler/passes/match.h"
enum { LEFT, RIGHT, ABSENT = -1 };

// Below these a call and its pass through memory cost more than a fused loop.
enum {
  LEAST_DEPTH = 8,
  LEAST_LONG_SIDE = 8,
  LEAST_WORK = 16 * 16 * 16,         // Multiply-adds in each matrix product.
  LEAST_MATRIX = 32 * 32,            // Elements in each matrix of a matrix-vector product,
  LEAST_STREAMED_BYTES = 256 << 10,  // and the bytes of them all.
};

// A side of a product may be split over the batch if this much of it stays together.
enum { LEAST_SPLIT_SIDE = 64 };

typedef struct dot_axis {
  int64_t size;
  int64_t places[2];  // Its axis in each operand, or ABSENT.
} dot_axis;

typedef struct dot_product {
  mr_value *operands[2];
  mr_view views[2];
  dot_axis result[MR_MAX_RANK];
  dot_axis depth[MR_MAX_RANK];
  int rank;
  int depth_rank;
  int64_t batch_size;
  int64_t free_sizes[2];
  int64_t depth_size;
  int a, b;  // Which operand plays which part.
  mr_element_type type;
  int64_t order[MR_MAX_RANK];  // The result's axes, as the kernel stores them.
} dot_product;

static dot_product describe(const mr_op *op) {
  mr_dot_axes axes = mr_op_dot_axes(op);
  dot_product dot = {.operands = {op->operands[LEFT], op->operands[RIGHT]},
                     .batch_size = 1,
                     .free_sizes = {1, 1},
                     .depth_size = 1};
  for (int i = 0; i < axes.left_batch.count; i++) {
    int64_t size = mr_dimension(op->operands[LEFT], axes.left_batch.items[i]);
    dot.result[dot.rank++] =
        (dot_axis){size, {axes.left_batch.items[i], axes.right_batch.items[i]}};
    dot.batch_size *= size;
  }
  for (int i = 0; i < axes.left_contracting.count; i++) {
    int64_t size = mr_dimension(op->operands[LEFT], axes.left_contracting.items[i]);
    dot.depth[dot.depth_rank++] =
        (dot_axis){size, {axes.left_contracting.items[i], axes.right_contracting.items[i]}};
    dot.depth_size *= size;
  }
  for (int side = LEFT; side <= RIGHT; side++) {
    mr_integers batch = side == LEFT ? axes.left_batch : axes.right_batch;
    mr_integers contracting = side == LEFT ? axes.left_contracting : axes.right_contracting;
    for (int i = 0; i < mr_rank(op->operands[side]); i++) {
      if (mr_integers_contain(batch, i) || mr_integers_contain(contracting, i)) continue;
      dot_axis axis = {mr_dimension(op->operands[side], i), {ABSENT, ABSENT}};
      axis.places[side] = i;
      dot.result[dot.rank++] = axis;
      dot.free_sizes[side] *= axis.size;
    }
  }
  return dot;
}

static bool is_free_in(const dot_axis *axis, int side) {
  return axis->places[1 - side] == ABSENT;
}

static int64_t stride_in(const dot_product *dot, const dot_axis *axis, int side) {
  return axis->places[side] == ABSENT ? 0 : dot->views[side].strides[axis->places[side]];
}

static int64_t short_side(const dot_product *dot) {
  return mr_min(dot->free_sizes[LEFT], dot->free_sizes[RIGHT]);
}

static int longer_side(const dot_product *dot) {
  return dot->free_sizes[LEFT] > dot->free_sizes[RIGHT] ? LEFT : RIGHT;
}

static bool is_worth_a_call(const dot_product *dot) {
  int64_t long_side = mr_max(dot->free_sizes[LEFT], dot->free_sizes[RIGHT]);
  int64_t matrix = long_side * dot->depth_size;
  if (dot->depth_size < LEAST_DEPTH || long_side < LEAST_LONG_SIDE) return false;
  if (short_side(dot) > 1) return matrix >= mr_divide_up(LEAST_WORK, short_side(dot));
  int64_t least_elements = LEAST_STREAMED_BYTES / (int64_t)mr_element_type_size(dot->type);
  return matrix >= LEAST_MATRIX && dot->batch_size * matrix >= least_elements;
}

// Whether the matrix that a few rows meet is computed only for them, as weights with their scales
// may be. The product's own loop then computes it, which is quicker than storing it for a kernel.
static bool has_transient_matrix(const dot_product *dot) {
  enum { LEAST_ELEMENTS = 32 << 10 };  // For one row. With more, a loop falls behind the kernel.
  int longer = longer_side(dot);
  int64_t rows = short_side(dot);
  if (rows > MR_SKINNY_ROWS ||
      dot->free_sizes[longer] * dot->depth_size < rows * rows * LEAST_ELEMENTS)
    return false;
  for (const mr_value *value = dot->operands[longer];; value = value->producer->operands[0]) {
    const mr_op *op = value->producer;
    if (!op || !mr_value_has_one_use(value) || op->block != value->uses->op->block) return false;
    if (op->opcode != MR_OP_TRANSPOSE && op->opcode != MR_OP_RESHAPE && op->opcode != MR_OP_CONVERT)
      return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE);
  }
}

// A loop needs an operand that is contiguous along the result's rows, or else very few rows.
static bool suits_a_loop(const mr_op *op, const dot_product *dot) {
  enum { FEW_ROWS = 8, SHALLOW = 16, NARROW = 4 };
  if (dot->depth_size <= SHALLOW && short_side(dot) > 1 && short_side(dot) <= NARROW) return true;
  if (!mr_is_small_product(op)) return false;
  const mr_value *right = dot->operands[RIGHT];
  bool is_along_rows = dot->rank &&
                       dot->result[dot->rank - 1].places[RIGHT] == mr_rank(right) - 1 &&
                       !mr_value_made_by(right, MR_OP_TRANSPOSE);
  return is_along_rows || short_side(dot) <= FEW_ROWS;
}

// The order of a transpose that is the result's only user, or else the result's own.
static void find_wanted_order(dot_product *dot, const mr_value *result) {
  mr_integers permutation = MR_NO_INTEGERS;
  if (mr_value_has_one_use(result) && result->uses->op->opcode == MR_OP_TRANSPOSE)
    permutation = mr_get_integers(result->uses->op->attributes, "permutation");
  for (int i = 0; i < dot->rank; i++) dot->order[i] = mr_integers_at(permutation, i, i);
}

// The batch, then the rows, then the columns.
static void use_plain_order(dot_product *dot) {
  int count = 0;
  for (int part = 0; part < 3; part++) {
    for (int i = 0; i < dot->rank; i++) {
      const dot_axis *axis = &dot->result[i];
      if (is_free_in(axis, dot->a) + 2 * is_free_in(axis, dot->b) == part) dot->order[count++] = i;
    }
  }
}

static mr_view view_as_b(const mr_builder *builder, mr_value *operand, mr_element_type type) {
  bool may_narrow = type == MR_F32;
  if (!may_narrow || !mr_is_narrow_type(operand->type->element))
    operand = mr_build_convert(builder, operand, type);
  return mr_find_view(builder, operand, may_narrow);
}

// B is the operand that is streamed or widened, and otherwise the one along the result's rows.
static int choose_b(const mr_builder *builder, const dot_product *dot) {
  enum { FEW_ROWS = 64 };
  int longer = longer_side(dot);
  if (short_side(dot) <= MR_SKINNY_ROWS) return longer;
  mr_view view = view_as_b(builder, dot->operands[longer], dot->type);
  if (short_side(dot) <= FEW_ROWS && view.base->type->element != dot->type) return longer;
  int last = dot->rank - 1;
  while (dot->result[dot->order[last]].size == 1) last--;
  return is_free_in(&dot->result[dot->order[last]], LEFT) ? LEFT : RIGHT;
}

// The order of a sum is free, so it follows B's memory.
static void sort_depth(dot_product *dot) {
  for (int i = 1; i < dot->depth_rank; i++) {
    dot_axis axis = dot->depth[i];
    int j = i;
    for (; j > 0 && stride_in(dot, &dot->depth[j - 1], dot->b) < stride_in(dot, &axis, dot->b); j--)
      dot->depth[j] = dot->depth[j - 1];
    dot->depth[j] = axis;
  }
}

static bool plan_depth(const dot_product *dot, mr_contraction *shape) {
  mr_axes b_depth = {.count = 1, .sizes = {1}};
  for (int i = 0; i < dot->depth_rank; i++) {
    const dot_axis *axis = &dot->depth[i];
    if (!mr_append_axis(&shape->a_depth, axis->size, stride_in(dot, axis, dot->a)) ||
        !mr_append_axis(&b_depth, axis->size, stride_in(dot, axis, dot->b)))
      return false;
  }
  shape->b_depth_stride = b_depth.strides[0];
  return b_depth.count == 1;
}

// Takes the columns from the end of the order, and returns the count of the axes before them.
static int plan_columns(const dot_product *dot, mr_contraction *shape) {
  int end = dot->rank;
  for (; end > 0; end--) {
    const dot_axis *axis = &dot->result[dot->order[end - 1]];
    if (axis->size == 1) continue;
    if (!is_free_in(axis, dot->b)) break;
    int64_t stride = stride_in(dot, axis, dot->b);
    if (shape->columns == 1) shape->b_column_stride = stride;
    if (stride != shape->columns * shape->b_column_stride) break;
    shape->columns *= axis->size;
  }
  return end;
}

// The rows are the last run of A's free axes before `end`. All the other axes join the batch.
static bool plan_rows_and_batch(const dot_product *dot, int end, mr_contraction *shape) {
  const dot_axis *axes[MR_MAX_RANK];
  int count = 0;
  int64_t c_stride = shape->columns;
  for (int i = 0; i < end; i++) {
    const dot_axis *axis = &dot->result[dot->order[i]];
    if (axis->size > 1) axes[count++] = axis;
    c_stride *= axis->size;
  }
  int rows_end = count;
  while (rows_end > 0 && !is_free_in(axes[rows_end - 1], dot->a)) rows_end--;
  int rows_begin = rows_end;
  while (rows_begin > 0 && is_free_in(axes[rows_begin - 1], dot->a)) rows_begin--;
  shape->c_row_stride = shape->columns;
  for (int i = 0; i < count; i++) {
    int64_t size = axes[i]->size;
    int64_t a_stride = stride_in(dot, axes[i], dot->a);
    c_stride /= size;
    if (i >= rows_begin && i < rows_end) {
      shape->c_row_stride = c_stride;
      if (!mr_append_axis(&shape->a_rows, size, a_stride)) return false;
    } else if (!mr_append_batch(shape, size, a_stride, stride_in(dot, axes[i], dot->b), c_stride)) {
      return false;
    }
  }
  return true;
}

// Fails where the kernel could not follow these layouts, or only slowly.
static bool plan(const dot_product *dot, mr_contraction *shape) {
  *shape = mr_unit_contraction(dot->type);
  if (!plan_depth(dot, shape) || !plan_rows_and_batch(dot, plan_columns(dot, shape), shape))
    return false;
  return (shape->b_column_stride == 1 || shape->b_depth_stride == 1) &&
         shape->columns >= mr_min(dot->free_sizes[dot->b], LEAST_SPLIT_SIDE) &&
         mr_axes_size(&shape->a_rows) >= mr_min(dot->free_sizes[dot->a], LEAST_SPLIT_SIDE);
}

static int list_places(const dot_axis *axes, int count, int side, int other_side_has_it,
                       int64_t *out_places) {
  int listed = 0;
  for (int i = 0; i < count; i++) {
    if (axes[i].places[side] != ABSENT && other_side_has_it == !is_free_in(&axes[i], side))
      out_places[listed++] = axes[i].places[side];
  }
  return listed;
}

// A copy of an operand as [batch, rows, depth] for A, or [batch, depth, columns] for B.
static mr_value *build_plain_copy(const mr_builder *builder, const dot_product *dot, int side,
                                  int64_t *out_order) {
  int count = list_places(dot->result, dot->rank, side, true, out_order);
  if (side == dot->a) count += list_places(dot->result, dot->rank, side, false, out_order + count);
  count += list_places(dot->depth, dot->depth_rank, side, true, out_order + count);
  if (side == dot->b) count += list_places(dot->result, dot->rank, side, false, out_order + count);
  return mr_build_transpose(builder, dot->operands[side], (mr_integers){out_order, count});
}

static void copy_operand(const mr_builder *builder, dot_product *dot, int side,
                         mr_element_type type) {
  int64_t order[MR_MAX_RANK];
  mr_value *copy = mr_build_convert(builder, build_plain_copy(builder, dot, side, order), type);
  mr_view dense = mr_dense_view(copy);
  dot->views[side] = dense;
  for (int i = 0; i < mr_rank(copy); i++) dot->views[side].strides[order[i]] = dense.strides[i];
}

// From the order in which the kernel stored the result back to the op's own. Where a transpose of
// the result asked for that order, the two cancel.
static mr_value *restore_order(const mr_builder *builder, const dot_product *dot, mr_value *stored,
                               mr_value *result) {
  stored = mr_build_convert(builder, stored, result->type->element);
  mr_op *user = mr_value_has_one_use(result) ? result->uses->op : NULL;
  if (user && user->opcode == MR_OP_TRANSPOSE &&
      mr_integers_equal(mr_get_integers(user->attributes, "permutation"),
                        (mr_integers){dot->order, dot->rank}))
    mr_value_replace_uses(user->results[0], stored);
  int64_t inverse[MR_MAX_RANK];
  for (int i = 0; i < dot->rank; i++) inverse[dot->order[i]] = i;
  return mr_build_transpose(builder, stored, (mr_integers){inverse, dot->rank});
}

// Some CPUs multiply bf16 by bf16, and i8 by i8, several times as fast as f32. The others widen A
// once more, which is little beside a large product.
static void narrow_a(const mr_builder *builder, dot_product *dot, mr_contraction *shape) {
  enum { LEAST_ROWS = 24, LEAST_COLUMNS = 128, LEAST_NARROW_DEPTH = 64 };
  mr_element_type type = dot->views[dot->b].base->type->element;
  if ((type != MR_BF16 && type != MR_I8) || mr_axes_size(&shape->a_rows) < LEAST_ROWS ||
      shape->columns < LEAST_COLUMNS || dot->depth_size < LEAST_NARROW_DEPTH ||
      dot->depth_size % MR_NARROW_DEPTH != 0)
    return;
  dot_product narrow = *dot;
  mr_value **a = &narrow.operands[dot->a];
  if (view_as_b(builder, *a, dot->type).base->type->element != type) return;
  while (mr_value_made_by(*a, MR_OP_CONVERT) && (*a)->type->element != type)
    *a = (*a)->producer->operands[0];
  copy_operand(builder, &narrow, dot->a, type);
  mr_contraction narrow_shape;
  if (!plan(&narrow, &narrow_shape)) return;
  *dot = narrow;
  *shape = narrow_shape;
  shape->has_narrow_a = true;
}

static bool is_upper_unused(const dot_product *dot, const mr_contraction *shape,
                            const mr_value *result) {
  if (dot->rank < 2) return false;
  int64_t rows = dot->order[dot->rank - 2];
  int64_t columns = dot->order[dot->rank - 1];
  return is_free_in(&dot->result[rows], dot->a) && is_free_in(&dot->result[columns], dot->b) &&
         dot->result[rows].size == mr_axes_size(&shape->a_rows) &&
         dot->result[columns].size == shape->columns && mr_is_masked_above(result, rows, columns);
}

static mr_value *build_real_product(const mr_builder *builder, dot_product *dot, mr_value *result) {
  find_wanted_order(dot, result);
  dot->b = choose_b(builder, dot);
  dot->a = 1 - dot->b;
  mr_value *a = mr_build_convert(builder, dot->operands[dot->a], dot->type);
  dot->views[dot->a] = mr_find_view(builder, a, false);
  dot->views[dot->b] = view_as_b(builder, dot->operands[dot->b], dot->type);
  sort_depth(dot);

  // Each step gives up one more fold. With plain copies of both, no plan fails.
  mr_contraction shape;
  if (!plan(dot, &shape)) use_plain_order(dot);
  if (!plan(dot, &shape)) copy_operand(builder, dot, dot->b, dot->type);
  if (!plan(dot, &shape)) copy_operand(builder, dot, dot->a, dot->type);
  plan(dot, &shape);
  narrow_a(builder, dot, &shape);
  shape.needs_only_lower = is_upper_unused(dot, &shape, result);

  int64_t sizes[MR_MAX_RANK];
  for (int i = 0; i < dot->rank; i++) sizes[i] = dot->result[dot->order[i]].size;
  mr_value *stored = mr_build_contraction(builder, shape, &dot->views[dot->a], &dot->views[dot->b],
                                          (mr_integers){sizes, dot->rank});
  return restore_order(builder, dot, stored, result);
}

// In memory, a complex row times B is a real row of twice the depth times B's rows interleaved
// with those of iB. So the real kernel does the work, with no more arithmetic than it takes anyway.
static mr_value *build_complex_product(const mr_builder *builder, dot_product *dot,
                                       const mr_type *type) {
  int64_t batch = dot->batch_size;
  int64_t m = dot->free_sizes[LEFT];
  int64_t n = dot->free_sizes[RIGHT];
  int64_t k = dot->depth_size;
  dot->a = LEFT;
  dot->b = RIGHT;
  int64_t order[MR_MAX_RANK];
  mr_value *a =
      mr_build_convert(builder, build_plain_copy(builder, dot, LEFT, order), type->element);
  mr_value *b =
      mr_build_convert(builder, build_plain_copy(builder, dot, RIGHT, order), type->element);
  b = mr_build_reshape(builder, b, MR_INTEGERS(batch * k, n));
  mr_value *turned =
      mr_build_binary(builder, MR_OP_COMPLEX,
                      mr_build_unary(builder, MR_OP_NEGATE, mr_build_unary(builder, MR_OP_IMAG, b)),
                      mr_build_unary(builder, MR_OP_REAL, b));
  mr_value *operands[] = {a, mr_build_concatenate(builder, 2, (mr_value *[]){b, turned}, 1)};

  mr_contraction shape = mr_unit_contraction(dot->type);
  mr_append_batch(&shape, batch, 2 * m * k, 4 * k * n, 2 * m * n);
  mr_append_axis(&shape.a_rows, m, 2 * k);
  mr_append_axis(&shape.a_depth, 2 * k, 1);
  shape.columns = shape.b_depth_stride = shape.c_row_stride = 2 * n;
  shape.b_column_stride = 1;
  return mr_build_product_call(builder, "mr_contraction_kernel", (mr_bytes){&shape, sizeof(shape)},
                               2, operands, type, 0);
}

static bool is_of_flags(const mr_op *op) {
  return op->results[0]->type->element == MR_BOOL && op->operands[0]->type->element == MR_BOOL &&
         op->operands[1]->type->element == MR_BOOL;
}

mr_status mr_lower_dot(const mr_builder *builder, mr_op *op) {
  const mr_type *type = op->results[0]->type;
  if (type->quantization || mr_type_element_count(type) == 0) return MR_OK;
  dot_product dot = describe(op);
  // Rewriting both operands pays only where each element is used several times.
  bool reuses_elements = short_side(&dot) > MR_SKINNY_ROWS;
  mr_value *result = NULL;
  if (mr_is_complex(type->element)) {
    dot.type = mr_real_type(type->element);
    if (reuses_elements && is_worth_a_call(&dot))
      result = build_complex_product(builder, &dot, type);
  } else if (mr_is_integer(type->element) || is_of_flags(op)) {
    dot.type = MR_F32;
    if (reuses_elements && is_worth_a_call(&dot))
      result = mr_build_integer_product(builder, op, dot.depth_size);
  } else {
    dot.type = mr_kernel_real_type(op);
    if (dot.type && !suits_a_loop(op, &dot) && is_worth_a_call(&dot) && !has_transient_matrix(&dot))
      result = build_real_product(builder, &dot, op->results[0]);
  }
  if (result) mr_op_replace(op, &result);
  return MR_OK;
}
