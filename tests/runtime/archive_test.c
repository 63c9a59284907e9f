#include "runtime/archive.h"

#include "support/test.h"

typedef struct record {
  int number;
  const char *added_text;
  mr_bytes added_bytes;
} record;

typedef struct pair {
  bool is_new;
  record first;
  record second;
} pair;

static void old_fields(mr_archive *archive, void *object) {
  mr_archive_int(archive, &((record *)object)->number);
}

static void new_fields(mr_archive *archive, void *object) {
  record *item = object;
  old_fields(archive, item);
  mr_archive_text(archive, &item->added_text);
  mr_archive_bytes(archive, &item->added_bytes);
}

static void pair_fields(mr_archive *archive, void *object) {
  pair *both = object;
  mr_archive_record(archive, both->is_new ? new_fields : old_fields, &both->first);
  mr_archive_record(archive, both->is_new ? new_fields : old_fields, &both->second);
}

static void test_records_grow_at_their_end(mr_arena *arena) {
  for (int releases = 0; releases < 4; releases++) {
    pair written = {releases & 1, {1, "one", {"abc", 3}}, {-2, "two", {"de", 2}}};
    pair read = {releases & 2};
    mr_bytes bytes = mr_archive_pack(arena, pair_fields, &written);
    assert_true(mr_archive_read(arena, bytes, 0, true, pair_fields, &read));
    assert_int_equal(read.second.number, -2);
    if (!read.is_new) continue;
    assert_string_equal(read.second.added_text, written.is_new ? "two" : "");
    assert_int_equal(read.second.added_bytes.size, written.is_new ? 2 : 0);
    if (written.is_new) assert_int_equal((uintptr_t)read.second.added_bytes.data % 64, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_records_grow_at_their_end)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
