#include "coordination/protocol.h"

void mr_archive_coordination_request(mr_archive *archive, void *request) {
  mr_coordination_request *fields = request;
  mr_archive_text(archive, &fields->text);
  mr_archive_bytes(archive, &fields->value);
  mr_archive_int(archive, &fields->process_id);
  mr_archive_int(archive, &fields->process_count);
  MR_ARCHIVE_LIST(archive, fields->process_ids, fields->listed_count);
  for (int i = 0; i < fields->listed_count; i++) {
    mr_archive_int(archive, (int *)&fields->process_ids[i]);
  }
  mr_archive_bool(archive, &fields->overwrites);
  mr_archive_bool(archive, &fields->waits);
  mr_archive_integer(archive, &fields->expired_id);
  mr_archive_wire_error(archive, &fields->error);
}

void mr_archive_entries(mr_archive *archive, void *entries) {
  mr_entries *fields = entries;
  MR_ARCHIVE_LIST(archive, fields->items, fields->count);
  for (int i = 0; i < fields->count; i++) {
    mr_archive_text(archive, &fields->items[i].key);
    mr_archive_bytes(archive, &fields->items[i].value);
  }
}
