#include "compiler/codegen/llvm/access.h"

#include <stdlib.h>

#include "compiler/loops/estimate.h"

LLVMValueRef mr_index_materialize(const mr_llvm_function *function, const mr_index_value *index,
                                  mr_element_type type) {
  LLVMBuilderRef builder = function->builder;
  LLVMValueRef steps[MR_MOST_LANES];
  for (int lane = 0; lane < index->lanes; lane++) {
    steps[lane] =
        mr_llvm_constant(function, type, (uint64_t)(index->offset + lane * index->stride));
  }
  LLVMValueRef value =
      index->lanes == 1 ? steps[0] : mr_llvm.ConstVector(steps, (unsigned)index->lanes);
  LLVMValueRef parts[] = {index->base, index->vector};
  for (size_t i = 0; i < MR_COUNT_OF(parts); i++) {
    if (!parts[i]) continue;
    LLVMTypeRef cast_type = mr_llvm_type(function, type, mr_llvm_lanes(parts[i]));
    LLVMValueRef part = mr_llvm.BuildIntCast2(builder, parts[i], cast_type, true, "");
    part = mr_llvm_splat(function, part, index->lanes);
    value = mr_llvm.IsNull(value) ? part : mr_llvm.BuildAdd(builder, part, value, "");
  }
  return value;
}

mr_index_value mr_index_lane(const mr_llvm_function *function, const mr_index_value *index,
                             int lane) {
  mr_index_value one = {index->offset + lane * index->stride, index->base, .lanes = 1};
  if (!index->vector) return one;
  LLVMValueRef item = mr_llvm_extract(function, index->vector, lane);
  if (mr_llvm.IsAConstantInt(item)) {
    one.offset += mr_llvm.ConstIntGetSExtValue(item);
    return one;
  }
  item =
      mr_llvm.BuildIntCast2(function->builder, item, mr_llvm_type(function, MR_I64, 1), true, "");
  one.base = one.base ? mr_llvm.BuildNSWAdd(function->builder, one.base, item, "") : item;
  return one;
}

// The address of lane 0, but for the vector part. The constant goes last, to end up as
// displacement.
static LLVMValueRef address(const mr_llvm_function *function, const mr_view *view,
                            const mr_index_value *index, int64_t shift) {
  LLVMValueRef pointer = view->pointer;
  if (index->base) pointer = mr_llvm_offset(function, pointer, view->type, index->base);
  return mr_llvm_offset(function, pointer, view->type,
                        mr_llvm_index(function, index->offset + shift));
}

static bool is_known(const mr_index_value *index) {
  return !index->base && (!index->vector || mr_llvm.IsConstant(index->vector));
}

// Puts the lanes of `items` that come from the vector of lane `first` into `gathered`.
static LLVMValueRef blend_source(const mr_llvm_function *function, LLVMValueRef gathered,
                                 mr_lane *items, int count, int first) {
  LLVMValueRef source = items[first].value;
  int picks[MR_MOST_LANES];
  int blend[MR_MOST_LANES];
  for (int i = 0; i < count; i++) {
    bool is_from_source = items[i].value == source;
    picks[i] = is_from_source ? items[i].lane : -1;
    blend[i] = is_from_source ? count + i : i;
    if (is_from_source) items[i].value = NULL;
  }
  LLVMValueRef picked = mr_llvm_shuffle(function, source, NULL, count, picks);
  return first ? mr_llvm_shuffle(function, gathered, picked, count, blend) : picked;
}

static LLVMValueRef assemble(const mr_llvm_function *function, mr_element_type type, mr_lane *items,
                             int count) {
  bool is_uniform = true;
  for (int i = 1; i < count; i++) {
    is_uniform &= items[i].value == items[0].value && items[i].lane == items[0].lane;
  }
  if (is_uniform) return mr_llvm_extract(function, items[0].value, items[0].lane);
  LLVMValueRef gathered = mr_llvm.GetUndef(mr_llvm_type(function, type, count));
  for (int i = 0; i < count; i++) {
    if (!items[i].value) continue;
    gathered = mr_llvm_lanes(items[i].value) == 1
                   ? mr_llvm_insert(function, gathered, items[i].value, i)
                   : blend_source(function, gathered, items, count, i);
  }
  return gathered;
}

static LLVMValueRef load_known(const mr_llvm_function *function, const mr_view *view,
                               const mr_index_value *index) {
  mr_lane items[MR_MOST_LANES] = {0};
  for (int lane = 0; lane < index->lanes; lane++) {
    int64_t place = mr_index_lane(function, index, lane).offset;
    if (view->registers) {
      items[lane] = view->registers[place];
    } else {
      uint64_t bits = mr_load_bits(view->type, view->constant, place);
      items[lane].value = mr_llvm_constant(function, view->type, bits);
    }
  }
  return assemble(function, view->type, items, index->lanes);
}

static LLVMValueRef load_lanes(const mr_llvm_function *function, const mr_view *view,
                               const mr_index_value *index) {
  mr_view moved = *view;
  moved.pointer = address(function, view, index, 0);
  mr_index_value relative = {
      .stride = index->stride, .vector = index->vector, .lanes = index->lanes};
  LLVMValueRef items[MR_MOST_LANES];
  for (int lane = 0; lane < index->lanes; lane++) {
    mr_index_value one = mr_index_lane(function, &relative, lane);
    items[lane] = mr_llvm_load(function, view->type, 1, address(function, &moved, &one, 0));
  }
  return mr_llvm_concatenate(function, index->lanes, items);
}

// A constant vector part that runs in even steps becomes a stride.
static mr_index_value straighten(const mr_llvm_function *function, const mr_index_value *index) {
  if (!index->vector || !mr_llvm.IsConstant(index->vector)) return *index;
  mr_index_value straight = mr_index_lane(function, index, 0);
  straight.stride = mr_index_lane(function, index, 1).offset - straight.offset;
  straight.lanes = straight.stride ? index->lanes : 1;
  for (int lane = 2; lane < index->lanes; lane++) {
    int64_t expected = straight.offset + lane * straight.stride;
    if (mr_index_lane(function, index, lane).offset != expected) return *index;
  }
  return straight;
}

LLVMValueRef mr_view_load(const mr_llvm_function *function, mr_view *view,
                          const mr_index_value *any_index, int phase) {
  if ((view->registers || view->constant) && is_known(any_index)) {
    return load_known(function, view, any_index);
  }
  if (!view->is_in_memory) {
    mr_view spilled = *view;  // The original stays unmarked, as this code may be behind a branch.
    mr_view_spill(function, &spilled);
  }
  mr_index_value index = straighten(function, any_index);
  int lanes = index.lanes;
  int64_t stride = index.stride;
  if (index.vector || stride < -1 || stride > MR_LARGEST_SHUFFLED_STRIDE) {
    return load_lanes(function, view, &index);
  }
  if (stride == 0) return mr_llvm_load(function, view->type, 1, address(function, view, &index, 0));
  int first = stride < 0 ? lanes - 1 : (int)mr_max(phase, 0);
  int span = stride > 0 && phase >= 0 ? lanes * (int)stride : (lanes - 1) * abs((int)stride) + 1;
  LLVMValueRef run =
      mr_llvm_load(function, view->type, span, address(function, view, &index, -first));
  return mr_llvm_slice(function, run, first, (int)stride, lanes);
}

// Transposes each square of `count` vectors by `count` lanes, exchanging ever larger blocks.
static void transpose(const mr_llvm_function *function, int count, int lanes, LLVMValueRef *rows) {
  for (int size = 1; size < count; size *= 2) {
    int upper[MR_MOST_LANES];
    int lower[MR_MOST_LANES];
    for (int lane = 0; lane < lanes; lane++) {
      upper[lane] = lane & size ? lanes + lane - size : lane;
      lower[lane] = upper[lane] + size;
    }
    for (int row = 0; row < count; row++) {
      if (row & size) continue;
      LLVMValueRef first = rows[row];
      rows[row] = mr_llvm_shuffle(function, first, rows[row + size], lanes, upper);
      rows[row + size] = mr_llvm_shuffle(function, first, rows[row + size], lanes, lower);
    }
  }
}

void mr_view_load_columns(const mr_llvm_function *function, const mr_view *view,
                          const mr_index_value *index, int count, LLVMValueRef *out_columns) {
  int squares = index->lanes / count;
  for (int row = 0; row < count; row++) {
    LLVMValueRef runs[MR_MOST_LANES];
    for (int square = 0; square < squares; square++) {
      mr_index_value one = mr_index_lane(function, index, square * count + row);
      runs[square] = mr_llvm_load(function, view->type, count, address(function, view, &one, 0));
    }
    out_columns[row] = mr_llvm_concatenate(function, squares, runs);
  }
  transpose(function, count, index->lanes, out_columns);
}

static void store_to_memory(const mr_llvm_function *function, const mr_view *view,
                            const mr_index_value *index, LLVMValueRef value) {
  int lanes = index->lanes;
  if (lanes == 1 || (!index->vector && index->stride == 1)) {
    // Where all lanes go to one place, the last one stays.
    value = lanes == 1 ? mr_llvm_extract(function, value, mr_llvm_lanes(value) - 1)
                       : mr_llvm_splat(function, value, lanes);
    mr_llvm_store(function, view->type, value, address(function, view, index, 0));
    return;
  }
  for (int lane = 0; lane < lanes; lane++) {
    mr_index_value one = mr_index_lane(function, index, lane);
    store_to_memory(function, view, &one, mr_llvm_extract(function, value, lane));
  }
}

void mr_view_store(const mr_llvm_function *function, const mr_view *view,
                   const mr_index_value *any_index, LLVMValueRef value) {
  mr_index_value index = straighten(function, any_index);
  if (view->is_in_memory) store_to_memory(function, view, &index, value);
  bool is_vector = mr_llvm_lanes(value) > 1;
  for (int lane = 0; view->registers && lane < index.lanes; lane++) {
    view->registers[mr_index_lane(function, &index, lane).offset] =
        (mr_lane){value, is_vector ? lane : 0};
  }
}

void mr_view_spill(const mr_llvm_function *function, mr_view *view) {
  int most_lanes = function->target->vector_bytes / mr_traits(view->type)->size;
  for (int64_t start = 0; start < view->size;) {
    // Runs keep to one register, so that no store needs a shuffle.
    const mr_lane *first = &view->registers[start];
    int lanes = 1;
    while (start + lanes < view->size && lanes < most_lanes && first[lanes].value == first->value)
      lanes++;
    mr_index_value index = {.offset = start, .stride = lanes > 1, .lanes = lanes};
    store_to_memory(function, view, &index, load_known(function, view, &index));
    start += lanes;
  }
  view->is_in_memory = true;
}
