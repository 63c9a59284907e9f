#include "compiler/codegen/llvm/frame.h"

#include "compiler/codegen/llvm/access.h"

static LLVMValueRef entry_address(const mr_llvm_function *function, LLVMValueRef array,
                                  int64_t index) {
  return mr_llvm_byte_offset(function, array, index * (int64_t)sizeof(void *));
}

LLVMValueRef mr_load_pointer(const mr_llvm_function *function, LLVMValueRef array, int64_t index) {
  return mr_llvm.BuildLoad2(function->builder, mr_llvm_pointer_type(function),
                            entry_address(function, array, index), "");
}

void mr_store_pointer(const mr_llvm_function *function, LLVMValueRef array, int64_t index,
                      LLVMValueRef pointer) {
  mr_llvm.BuildStore(function->builder, pointer, entry_address(function, array, index));
}

static LLVMValueRef load_unchanging(const mr_frame *frame, LLVMValueRef array, int64_t number) {
  static const char invariant[] = "invariant.load";
  LLVMContextRef context = frame->function->context;
  LLVMValueRef pointer = mr_load_pointer(frame->function, array, number);
  mr_llvm.SetMetadata(pointer,
                      mr_llvm.GetMDKindIDInContext(context, invariant, sizeof invariant - 1),
                      mr_llvm.MetadataAsValue(context, mr_llvm.MDNodeInContext2(context, NULL, 0)));
  return pointer;
}

// The arena or the tile's frame that holds the buffer. Each frame links to the one around it.
static LLVMValueRef memory_around(const mr_frame *frame, const mr_buffer *buffer) {
  LLVMValueRef memory = frame->memory;
  for (const mr_buffer *inner = frame->tile_frame; inner != buffer->frame; inner = inner->frame)
    memory = load_unchanging(frame, memory, 0);
  return memory;
}

LLVMValueRef mr_frame_address(const mr_frame *frame, mr_place place) {
  const mr_buffer *buffer = place.buffer;
  LLVMValueRef start = NULL;
  switch (buffer->kind) {
    case MR_BUFFER_MERGED:
    case MR_BUFFER_CARRY:
      return mr_frame_address(frame, (mr_place){buffer->parent, place.offset});
    case MR_BUFFER_ARENA:
      return mr_llvm_byte_offset(frame->function, memory_around(frame, buffer),
                                 buffer->offset + place.offset);
    case MR_BUFFER_CONSTANT:
      return mr_llvm_byte_offset(frame->function, frame->constants, buffer->offset + place.offset);
    case MR_BUFFER_EXTERNAL:
      start = load_unchanging(frame, frame->externals, buffer->offset);
      break;
    case MR_BUFFER_INDIRECT:
      start =
          mr_load_pointer(frame->function, mr_frame_address(frame, (mr_place){buffer->slot, 0}), 0);
      break;
  }
  return mr_llvm_byte_offset(frame->function, start, place.offset);
}

LLVMValueRef mr_frame_address_of(const mr_frame *frame, const mr_value *value) {
  return mr_frame_address(frame, mr_stored_of(frame->plan, value)->place);
}

mr_view mr_memory_view(const mr_value *value, LLVMValueRef pointer) {
  mr_element_type element = value->type->element;
  return (mr_view){mr_storage_type(element), mr_element_count(value) * mr_part_count(element),
                   pointer, .is_in_memory = true};
}

mr_view mr_frame_view(const mr_frame *frame, const mr_value *value) {
  mr_view view = mr_memory_view(value, mr_frame_address_of(frame, value));
  const mr_attribute *constant = mr_value_constant(value);
  if (constant && !constant->is_splat) view.constant = constant->data;
  view.registers = mr_map_get(&frame->registers, value);
  view.is_in_memory = !view.registers || mr_stored_of(frame->plan, value)->is_in_memory;
  return view;
}

mr_view mr_frame_define(mr_frame *frame, const mr_value *value) {
  int64_t size = mr_memory_view(value, NULL).size;
  mr_map_put(frame->arena, &frame->registers, value, MR_NEW_ARRAY(frame->arena, mr_lane, size));
  return mr_frame_view(frame, value);
}

LLVMValueRef mr_frame_scalar(const mr_frame *frame, const mr_value *value) {
  mr_view view = mr_frame_view(frame, value);
  return mr_view_load(frame->function, &view, &(mr_index_value){.lanes = 1}, -1);
}

typedef MR_LIST(mr_index_value) index_list;

// The items in each of the value's registers, laid out as unrolled loops leave them.
static index_list register_layout(const mr_frame *frame, const mr_value *value) {
  mr_element_type element = value->type->element;
  int parts = mr_part_count(element);
  int64_t row_length = mr_row_length(value);
  int most_lanes = mr_row_lanes(row_length, mr_storage_type(element), frame->plan->vector_bytes);
  index_list layout = {0};
  for (int64_t start = 0; start < mr_element_count(value);) {
    int lanes = (int)mr_min(most_lanes, row_length - start % row_length);
    for (int part = 0; part < parts; part++) {
      MR_PUSH(frame->arena, &layout,
              (mr_index_value){
                  .offset = start * parts + part, .stride = lanes > 1 ? parts : 0, .lanes = lanes});
    }
    start += lanes;
  }
  return layout;
}

void mr_frame_pack(const mr_frame *frame, const mr_value *value, mr_llvm_values *packed) {
  mr_view view = mr_frame_view(frame, value);
  index_list layout = register_layout(frame, value);
  for (const mr_index_value *index = layout.items; index < layout.items + layout.count; index++) {
    LLVMValueRef items = mr_view_load(frame->function, &view, index, -1);
    MR_PUSH(frame->arena, packed, mr_llvm_splat(frame->function, items, index->lanes));
  }
}

const LLVMValueRef *mr_frame_unpack(mr_frame *frame, const mr_value *value,
                                    const LLVMValueRef *packed) {
  mr_view view = mr_frame_define(frame, value);
  index_list layout = register_layout(frame, value);
  for (int i = 0; i < layout.count; i++)
    mr_view_store(frame->function, &view, &layout.items[i], packed[i]);
  return packed + layout.count;
}
