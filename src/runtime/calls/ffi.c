#include "runtime/calls/ffi.h"

#include <string.h>

#include "base/element_type.h"

// Before this, the functions for a handler's state took no stage.
enum { OLDEST_MINOR_VERSION = 1, FIRST_WITH_STAGED_STATE = 3 };

struct mr_ffi_site {
  const mr_call_site *site;
  const mr_custom_call *target;
  const int *kinds;  // For each value.
  mr_ffi_attributes attributes;
  mr_ffi_state state;
};

static const int elements[MR_ELEMENT_TYPE_COUNT] = {
    [MR_BOOL] = 1,        [MR_I8] = 2,          [MR_I16] = 3,
    [MR_I32] = 4,         [MR_I64] = 5,         [MR_U8] = 6,
    [MR_U16] = 7,         [MR_U32] = 8,         [MR_U64] = 9,
    [MR_F16] = 10,        [MR_F32] = 11,        [MR_F64] = 12,
    [MR_C64] = 15,        [MR_BF16] = 16,       [MR_TOKEN] = 17,
    [MR_C128] = 18,       [MR_F8E5M2] = 19,     [MR_F8E4M3FN] = 20,
    [MR_F8E5M2FNUZ] = 24, [MR_F8E4M3FNUZ] = 25, [MR_F8E4M3B11FNUZ] = 23,
    [MR_F8E4M3] = 28,     [MR_F8E3M4] = 29,     [MR_F8E8M0FNU] = 33,
};

int mr_ffi_element(mr_element_type element) {
  return elements[element];
}

#define COPY(arena, type, ...) mr_arena_copy(arena, &(type){__VA_ARGS__}, sizeof(type))

static mr_ffi_attributes convert_dictionary(mr_arena *arena, const mr_call_attribute *dictionary);

static const void *convert(mr_arena *arena, const mr_call_attribute *attribute, int *out_kind) {
  int element = mr_ffi_element(attribute->element);
  switch (attribute->kind) {
    case MR_CALL_SCALAR:
      *out_kind = MR_FFI_SCALAR;
      return COPY(arena, mr_ffi_scalar, element, attribute->data);
    case MR_CALL_ARRAY:
      *out_kind = MR_FFI_ARRAY;
      return COPY(arena, mr_ffi_array, element, attribute->count, attribute->data);
    case MR_CALL_STRING:
      *out_kind = MR_FFI_STRING;
      return COPY(arena, mr_ffi_text, attribute->data, attribute->count);
    default: {
      *out_kind = MR_FFI_DICTIONARY;
      mr_ffi_attributes nested = convert_dictionary(arena, attribute);
      return mr_arena_copy(arena, &nested, sizeof nested);
    }
  }
}

static mr_ffi_attributes convert_dictionary(mr_arena *arena, const mr_call_attribute *dictionary) {
  const mr_call_attribute *entries = dictionary->data;
  int *kinds = MR_NEW_ARRAY(arena, int, dictionary->count);
  const mr_ffi_text **names = MR_NEW_ARRAY(arena, const mr_ffi_text *, dictionary->count);
  const void **items = MR_NEW_ARRAY(arena, const void *, dictionary->count);
  for (size_t i = 0; i < dictionary->count; i++) {
    names[i] = COPY(arena, mr_ffi_text, entries[i].name, strlen(entries[i].name));
    items[i] = convert(arena, &entries[i], &kinds[i]);
  }
  return (mr_ffi_attributes){
      {sizeof(mr_ffi_attributes)}, (int64_t)dictionary->count, kinds, names, items};
}

static mr_ffi_frame start_frame(mr_ffi_context *context) {
  return (mr_ffi_frame){{offsetof(mr_ffi_frame, future)}, &mr_ffi_functions, context};
}

// NULL `data` gives buffers that have only their types.
static mr_ffi_frame fill_frame(const mr_ffi_site *bound, mr_ffi_context *context, void *const *data,
                               void *room) {
  const mr_call_site *site = bound->site;
  mr_ffi_buffer *buffers = room;
  mr_ffi_buffer **items = (mr_ffi_buffer **)(buffers + site->value_count);
  for (int i = 0; i < site->value_count; i++) {
    mr_array_type type = site->values[i].type;
    buffers[i] = (mr_ffi_buffer){{sizeof(mr_ffi_buffer)},
                                 mr_ffi_element(type.element),
                                 data ? data[i] : NULL,
                                 type.rank,
                                 type.dimensions};
    items[i] = &buffers[i];
  }
  int split = site->argument_count;
  mr_ffi_header header = {sizeof(mr_ffi_buffers)};
  mr_ffi_frame frame = start_frame(context);
  frame.arguments = (mr_ffi_buffers){header, split, bound->kinds, items};
  frame.results = (mr_ffi_buffers){header, site->value_count - split, bound->kinds, items + split};
  frame.attributes = bound->attributes;
  return frame;
}

static mr_status run_stage(mr_any_function handler, mr_ffi_stage stage, mr_ffi_frame *frame) {
  if (!handler) return MR_OK;
  frame->stage = stage;
  frame->future = NULL;
  MR_TRY(((mr_ffi_handler)handler)(frame));
  return frame->future ? mr_ffi_take_future(frame->future) : MR_OK;
}

static mr_status check_version(const mr_custom_call *target) {
  mr_ffi_metadata metadata = {sizeof metadata};
  mr_ffi_query query = {sizeof query, MR_FFI_METADATA_QUERY, NULL, &metadata};
  mr_ffi_frame frame = start_frame(NULL);
  frame.header.extensions = &query;
  MR_TRY(run_stage(target->function, MR_FFI_EXECUTE, &frame));
  mr_ffi_version version = metadata.version;
  int oldest = target->instantiate ? FIRST_WITH_STAGED_STATE : OLDEST_MINOR_VERSION;
  if (version.major == MR_FFI_MAJOR_VERSION && version.minor >= oldest) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the handler has version %d.%d of XLA's FFI, and meshrun %d.%d; build it "
                          "against the headers of a recent jaxlib",
                          version.major, version.minor, MR_FFI_MAJOR_VERSION, MR_FFI_MINOR_VERSION);
}

mr_status mr_ffi_instantiate(mr_arena *arena, const mr_call_site *site,
                             const mr_custom_call *target, const mr_ffi_site **out_site) {
  MR_TRY(check_version(target));
  int *kinds = MR_NEW_ARRAY(arena, int, site->value_count);
  for (int i = 0; i < site->value_count; i++) kinds[i] = MR_FFI_BUFFER;
  mr_ffi_site *bound =
      COPY(arena, mr_ffi_site, site, target, kinds, convert_dictionary(arena, &site->attributes));
  mr_arena_defer(arena, mr_ffi_release_state, &bound->state);
  *out_site = bound;

  mr_ffi_context context = {mr_arena_allocator(arena)};
  void *room = mr_arena_allocate(arena, (size_t)site->value_count, MR_FFI_ROOM);
  mr_ffi_frame frame = fill_frame(bound, &context, NULL, room);
  mr_status status = run_stage(target->instantiate, MR_FFI_INSTANTIATE, &frame);
  bound->state = context.states[MR_FFI_INSTANTIATE];
  return status;
}

mr_status mr_ffi_call(const mr_ffi_site *site, mr_ffi_context context, void *const *data,
                      void *room) {
  context.states[MR_FFI_INSTANTIATE] = site->state;
  mr_ffi_frame frame = fill_frame(site, &context, data, room);
  mr_status status = run_stage(site->target->prepare, MR_FFI_PREPARE, &frame);
  if (!status) status = run_stage(site->target->initialize, MR_FFI_INITIALIZE, &frame);
  if (!status) status = run_stage(site->target->function, MR_FFI_EXECUTE, &frame);
  mr_ffi_release_state(&context.states[MR_FFI_INITIALIZE]);
  mr_ffi_release_state(&context.states[MR_FFI_PREPARE]);
  return status;
}
