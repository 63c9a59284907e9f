#include "backends/remote/protocol.h"

#include "runtime/types.h"

static void archive_ids(mr_archive *archive, mr_ids *ids) {
  MR_ARCHIVE_LIST(archive, ids->items, ids->count);
  for (int i = 0; i < ids->count; i++) mr_archive_integer(archive, &ids->items[i]);
}

static void recipe_fields(mr_archive *archive, void *object) {
  mr_recipe *recipe = object;
  mr_archive_record(archive, mr_source_fields, &recipe->source);
  mr_archive_record(archive, mr_compile_options_fields, &recipe->options);
  MR_ARCHIVE_LIST(archive, recipe->types, recipe->type_count);
  for (int i = 0; i < recipe->type_count; i++) mr_archive_array_type(archive, &recipe->types[i]);
}

void mr_archive_recipes(mr_archive *archive, void *recipes) {
  mr_recipes *list = recipes;
  MR_ARCHIVE_LIST(archive, list->items, list->count);
  for (int i = 0; i < list->count; i++) mr_archive_record(archive, recipe_fields, &list->items[i]);
}

static void archive_filling(mr_archive *archive, mr_remote_filling *filling) {
  archive_ids(archive, &filling->shards);
  mr_archive_text(archive, &filling->source);
  mr_archive_text(archive, &filling->target);
  mr_archive_int(archive, &filling->position);
}

static void archive_call(mr_archive *archive, mr_remote_call *call) {
  archive_ids(archive, &call->arguments);
  archive_ids(archive, &call->results);
  mr_archive_int(archive, &call->device_id);
  mr_archive_integer(archive, &call->stream);
  mr_archive_integer(archive, &call->launch_id);
}

void mr_archive_remote_request(mr_archive *archive, void *request) {
  mr_remote_request *fields = request;
  archive_ids(archive, &fields->freed);
  mr_archive_integer(archive, &fields->id);
  mr_archive_int(archive, &fields->memory);
  switch (fields->kind) {
    case MR_REMOTE_OPEN:
      mr_archive_int(archive, &fields->wishes.device_count);
      mr_archive_int(archive, &fields->wishes.thread_count);
      mr_archive_integer(archive, &fields->wishes.memory_limit);
      break;
    case MR_REMOTE_UPLOAD:
    case MR_REMOTE_INFEED:
      mr_archive_array_type(archive, &fields->type);
      break;
    case MR_REMOTE_COPY:
      mr_archive_integer(archive, &fields->source);
      break;
    case MR_REMOTE_FILL:
      mr_archive_array_type(archive, &fields->type);
      archive_filling(archive, &fields->filling);
      break;
    case MR_REMOTE_COMPILE:
      mr_archive_text(archive, &fields->key);
      mr_archive_record(archive, recipe_fields, &fields->recipe);
      mr_archive_bytes(archive, &fields->bound);
      mr_archive_bool(archive, &fields->uses_cache);
      break;
    case MR_REMOTE_LOAD:
      mr_archive_text(archive, &fields->key);
      mr_archive_ints(archive, &fields->device_ids, &fields->device_count);
      break;
    case MR_REMOTE_RUN:
      archive_call(archive, &fields->call);
      break;
    case MR_REMOTE_CANCEL:
      archive_ids(archive, &fields->cancelled);
      break;
    default:
      break;
  }
}

static void device_fields(mr_archive *archive, void *object) {
  mr_remote_device *device = object;
  mr_archive_int(archive, &device->id);
  mr_archive_int(archive, &device->hardware_id);
  mr_archive_text(archive, &device->kind);
  MR_ARCHIVE_LIST(archive, device->memory_kinds, device->memory_count);
  for (int i = 0; i < device->memory_count; i++) mr_archive_text(archive, &device->memory_kinds[i]);
  archive->is_malformed |= device->memory_count == 0;
}

void mr_archive_remote_description(mr_archive *archive, void *description) {
  mr_remote_description *fields = description;
  mr_archive_text(archive, &fields->platform_name);
  mr_archive_text(archive, &fields->platform_version);
  mr_archive_text(archive, &fields->triple);
  mr_archive_text(archive, &fields->cpu);
  mr_archive_integer(archive, &fields->identity);
  mr_archive_options(archive, &fields->attributes, &fields->attribute_count);
  MR_ARCHIVE_LIST(archive, fields->devices, fields->device_count);
  for (int i = 0; i < fields->device_count; i++) {
    mr_archive_record(archive, device_fields, &fields->devices[i]);
  }
}

// Every field after `size` is a figure, and new ones go at the end.
void mr_archive_statistics(mr_archive *archive, void *statistics) {
  for (size_t offset = offsetof(mr_allocator_statistics, allocation_count);
       offset < sizeof(mr_allocator_statistics); offset += sizeof(int64_t)) {
    mr_archive_integer(archive, (int64_t *)((char *)statistics + offset));
  }
}

void mr_archive_plain_type(mr_archive *archive, void *type) {
  mr_archive_array_type(archive, type);
}

void mr_archive_plain_bytes(mr_archive *archive, void *bytes) {
  mr_archive_bytes(archive, bytes);
}

static bool has_fitting_payload(const mr_remote_request *request, uint64_t payload_size) {
  if (request->kind != MR_REMOTE_UPLOAD && request->kind != MR_REMOTE_INFEED) {
    return payload_size == 0;
  }
  mr_status fault = mr_array_type_check(request->type);
  mr_status_destroy(fault);
  return !fault && (payload_size == 0 || payload_size == mr_array_type_size(request->type));
}

mr_status mr_remote_decode(const mr_frame *frame, mr_arena *arena, mr_remote_request *out_request) {
  const mr_frame_header *header = &frame->header;
  if (header->kind < MR_REMOTE_OPEN || header->kind > MR_REMOTE_FREE) {
    return mr_frame_malformed("there is no request of kind %d", header->kind);
  }
  if ((header->kind < MR_REMOTE_CANCEL) != (header->id != 0)) {
    return mr_frame_malformed("its id does not suit a request of kind %d", header->kind);
  }
  *out_request = (mr_remote_request){(mr_remote_kind)header->kind};
  MR_TRY(mr_frame_decode(frame, arena, mr_archive_remote_request, out_request));
  if (has_fitting_payload(out_request, header->payload_size)) return MR_OK;
  return mr_frame_malformed("its payload does not fit its record");
}
