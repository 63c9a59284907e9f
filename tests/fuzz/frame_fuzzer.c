// One frame, as each end of the remote and the coordination protocols would read it.
#include <string.h>

#include "backends/remote/protocol.h"
#include "backends/remote/server/admission.h"
#include "coordination/protocol.h"
#include "fuzz/support/fuzzer.h"

enum { MESSAGE_LIMIT = 1 << 20 };

static void add_frame(mr_arena *arena, mr_outgoing message) {
  mr_frame_header header = {MR_FRAME_MAGIC, (uint16_t)message.kind,
                            (uint32_t)mr_outgoing_write_record(&message, NULL), message.id};
  char *bytes = mr_arena_allocate(arena, sizeof header + header.record_size, 1);
  memcpy(bytes, &header, sizeof header);
  mr_outgoing_write_record(&message, bytes + sizeof header);
  mr_fuzz_add_seed((mr_bytes){bytes, sizeof header + header.record_size});
}

static void add_requests(mr_arena *arena, mr_bytes saved) {
  mr_image *image = NULL;
  mr_fuzz_require(mr_image_deserialize(NULL, saved, &image), "reading a stored executable");
  mr_ids ids = {(int64_t[]){1, -2}, 2};
  mr_array_type type = {MR_F32, 2, (int64_t[]){2, 3}};
  mr_remote_request request = {.freed = ids,
                               .type = type,
                               .key = image->fingerprint,
                               .recipe = {{"program"}, image->options, &type, 1},
                               .call = {ids, ids},
                               .cancelled = ids};
  for (request.kind = MR_REMOTE_OPEN; request.kind <= MR_REMOTE_FREE; request.kind++) {
    add_frame(arena, (mr_outgoing){request.kind, request.kind < MR_REMOTE_CANCEL,
                                   mr_archive_remote_request, &request});
  }
  mr_image_release(image);
}

void mr_fuzz_make_seeds(mr_arena *arena) {
  mr_fuzz_visit_files(arena, "tests/stored/*/*.mrx", add_requests);
  mr_greeting greeting = {MR_REMOTE_PROTOCOL, "token"};
  mr_coordination_request barrier = {"name", {"value", 5}, 0, 2, (int[]){0, 1}, 2};
  mr_remote_device device = {0, 0, "cpu", (const char *[]){"device"}, 1};
  mr_remote_description description = {"cpu", .devices = &device, .device_count = 1};
  add_frame(arena, (mr_outgoing){MR_FRAME_GREETING, 1, mr_archive_greeting, &greeting});
  add_frame(arena,
            (mr_outgoing){MR_COORDINATION_BARRIER, 1, mr_archive_coordination_request, &barrier});
  add_frame(arena, (mr_outgoing){MR_FRAME_ANSWER, 1, mr_archive_remote_description, &description});
}

// What was read is written again, which follows every pointer in it.
static void read_as_every_record(mr_arena *arena, const mr_frame *frame) {
  static const struct {
    mr_archive_function fields;
    size_t size;
  } records[] = {
      {mr_archive_greeting, sizeof(mr_greeting)},
      {mr_archive_terms, sizeof(mr_terms)},
      {mr_archive_wire_error, sizeof(mr_wire_error)},
      {mr_archive_coordination_request, sizeof(mr_coordination_request)},
      {mr_archive_entries, sizeof(mr_entries)},
      {mr_archive_remote_description, sizeof(mr_remote_description)},
      {mr_archive_recipes, sizeof(mr_recipes)},
      {mr_archive_statistics, sizeof(mr_allocator_statistics)},
  };
  for (size_t i = 0; i < MR_COUNT_OF(records); i++) {
    void *object = mr_arena_allocate(arena, 1, records[i].size);
    mr_status status = mr_frame_decode(frame, arena, records[i].fields, object);
    if (!status) mr_archive_pack(arena, records[i].fields, object);
    mr_status_destroy(status);
  }
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  mr_frame frame;
  if (input.size < sizeof frame.header) return mr_frame_malformed("it is cut short");
  memcpy(&frame.header, input.data, sizeof frame.header);
  MR_TRY(mr_frame_check_header(&frame.header, MESSAGE_LIMIT));
  size_t size = (size_t)mr_min(frame.header.record_size, input.size - sizeof frame.header);
  frame.record = (mr_bytes){(const char *)input.data + sizeof frame.header, size};
  read_as_every_record(arena, &frame);
  mr_remote_request request;
  MR_TRY(mr_remote_decode(&frame, arena, &request));
  mr_archive_pack(arena, mr_archive_remote_request, &request);
  return mr_admit_recipe(arena, &request.recipe);
}
