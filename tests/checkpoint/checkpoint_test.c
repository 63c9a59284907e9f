// Checkpoints in one process. tests/cluster has them across ranks.
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "support/api.h"

#define TYPE(element) ((mr_array_type){element, 2, (const int64_t[]){5, 7}})
#define ON_2X3(rest) "<mesh<[\"x\"=2, \"y\"=3]>, " rest ">"

enum { MOST_BYTES = 5 * 7 * 16 };

static const char *const layouts[] = {
    NULL, ON_2X3("[{}, {}]"), ON_2X3("[{\"x\"}, {\"y\"}]"), ON_2X3("[{}, {\"y\"}]"),
    ON_2X3("[{\"y\", \"x\"}, {}]")  // The last device holds nothing.
};

static const char *pattern(void) {
  static char bytes[MOST_BYTES];
  for (int i = 0; i < MOST_BYTES; i++) bytes[i] = (char)(i * 5 % 7 + i / 35 % 2);
  return bytes;
}

static void release_sharding(void *sharding) {
  mr_sharding_release(sharding);
}

static const mr_sharding *read_sharding(const char *text) {
  mr_sharding *sharding = NULL;
  if (text) assert_ok(mr_sharding_from_text(NULL, text, NULL, &sharding));
  if (text) mr_arena_defer(api_arena(), release_sharding, sharding);
  return sharding;
}

static mr_array *upload(mr_client *client, const char *layout, mr_array_type type) {
  mr_array *array = NULL;
  assert_ok(layout
                ? mr_array_from_host_sharded(client, read_sharding(layout), type, pattern(), &array)
                : mr_array_from_host(mr_client_default_memory(client), type, pattern(), &array));
  return api_keep_array(array);
}

static mr_status try_restore(mr_client *client, const char *folder, const char *name,
                             const char *layout, mr_array **out_array) {
  mr_checkpoint *checkpoint = NULL;
  MR_TRY(mr_checkpoint_open(NULL, folder, &checkpoint));
  mr_status status =
      mr_checkpoint_restore(checkpoint, name, client, read_sharding(layout), out_array);
  mr_checkpoint_destroy(checkpoint);
  return status;
}

static void assert_restores(mr_client *client, const char *folder, const char *name,
                            const char *layout, mr_array_type type) {
  mr_array *array = NULL;
  assert_ok(try_restore(client, folder, name, layout, &array));
  assert_true(mr_array_type_equal(mr_array_get_type(api_keep_array(array)), type));
  char bytes[MOST_BYTES];
  assert_ok(mr_array_to_host(array, bytes, mr_array_type_size(type)));
  assert_memory_equal(bytes, pattern(), mr_array_type_size(type));
}

static mr_status save_one(mr_client *client, const char *folder, const char *name,
                          mr_array *array) {
  return mr_checkpoint_save(client, folder, &name, &array, 1);
}

static const char *only_match(const char *folder, const char *wildcards) {
  glob_t found;
  assert_int_equal(glob(api_path(folder, wildcards), 0, NULL, &found), 0);
  assert_int_equal(found.gl_pathc, 1);
  const char *path = mr_arena_format(api_arena(), "%s", found.gl_pathv[0]);
  globfree(&found);
  return path;
}

static void test_any_layout_restores_onto_any_other(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 6});
  const char *folder = api_path(api_directory(), "new/folder");
  const char *names[] = {"f32", "c128", "empty"};
  mr_array_type types[] = {TYPE(MR_F32), TYPE(MR_C128), {MR_I8, 2, (const int64_t[]){0, 3}}};
  for (size_t from = 0; from < MR_COUNT_OF(layouts); from++) {
    mr_array *arrays[3];
    for (int i = 0; i < 3; i++) arrays[i] = upload(client, layouts[from], types[i]);
    assert_ok(mr_checkpoint_save(client, folder, names, arrays, 3));
    for (size_t to = 0; to < 3 * MR_COUNT_OF(layouts); to++) {
      assert_restores(client, folder, names[to % 3], layouts[to / 3], types[to % 3]);
    }
    only_match(folder, "shards-*");
  }
}

static void test_a_refused_save_leaves_the_last_one(void) {
  mr_client *client = api_client((mr_client_options){0});
  const char *folder = api_directory();
  mr_array *array = upload(client, NULL, TYPE(MR_F32));
  mr_array *restored = NULL;
  api_error(try_restore(client, folder, "w", NULL, &restored), MR_NOT_FOUND, "checkpoint.json");
  assert_ok(save_one(client, folder, "w", array));
  assert_error(mr_checkpoint_save(client, folder, (const char *[]){"w", "w"},
                                  (mr_array *[]){array, array}, 2),
               "two arrays are called 'w'");
  assert_error(save_one(client, folder, "\xff", array), "UTF-8");
  mr_array_delete(array);
  assert_error(save_one(client, folder, "w", array), "deleted");
  assert_restores(client, folder, "w", NULL, TYPE(MR_F32));
  api_error(try_restore(client, folder, "v", NULL, &restored), MR_NOT_FOUND, "no array 'v'");
}

static void write_changed(const char *path, const char *text, const char *old, const char *new) {
  const char *place = strstr(text, old);
  assert_non_null(place);
  const char *changed =
      mr_arena_format(api_arena(), "%.*s%s%s", (int)(place - text), text, new, place + strlen(old));
  assert_ok(mr_file_write(NULL, path, changed, strlen(changed)));
}

static void test_damage_is_refused(void) {
  static const char *const changes[][3] = {
      {"\"version\": 1", "\"version\": 2", "upgrade meshrun"},
      {"meshrun checkpoint", "other", "not a checkpoint"},
      {"\"shards-", "\"../shards-", "valid generation"},
      {"\"shape\": [5, 7]", "\"shape\": [5, 70]", "do not cover"},
      {"\"tile_shape\": [3, 3]", "\"tile_shape\": [0, 3]", "do not cover"},
      {"\"f32\"", "\"f64\"", "not as it was saved"},
      {"\"rank\": 0", "\"rank\": 1", "valid rank"},
      {"\"checksum\": \"", "\"checksum\": \"x", "not as it was saved"},
      {"]}]}", "", "byte"},
  };
  mr_client *client = api_client((mr_client_options){.device_count = 6});
  const char *folder = api_directory();
  assert_ok(save_one(client, folder, "w", upload(client, layouts[2], TYPE(MR_F32))));
  const char *path = api_path(folder, "checkpoint.json");
  mr_file file;
  assert_ok(mr_file_read(NULL, path, &file));
  const char *text = mr_arena_copy_text(api_arena(), file.data, file.size);
  mr_file_close(&file);
  mr_array *array = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(changes); i++) {
    write_changed(path, text, changes[i][0], changes[i][1]);
    assert_error(try_restore(client, folder, "w", NULL, &array), changes[i][2]);
  }
  write_changed(path, text, "", "");
  FILE *shards = fopen(only_match(folder, "shards-*/rank-0.safetensors"), "r+be");
  assert_true(shards && fseek(shards, -36, SEEK_END) == 0 && fputc(99, shards) == 99);
  fclose(shards);
  api_error(try_restore(client, folder, "w", NULL, &array), MR_DATA_LOSS, "'w#5'");
}

// Two ranks wrote it, and every later release must read it.
static void test_the_stored_checkpoint_of_version_1_opens(void) {
  const char *folder = "tests/checkpoint/version_1";
  mr_client *client = api_client((mr_client_options){.device_count = 6});
  mr_checkpoint *checkpoint = NULL;
  assert_ok(mr_checkpoint_open(NULL, folder, &checkpoint));
  assert_string_equal(mr_checkpoint_name(checkpoint, 0), "weights");
  assert_null(mr_checkpoint_name(checkpoint, 3));
  mr_checkpoint_destroy(checkpoint);
  assert_restores(client, folder, "weights", layouts[3], TYPE(MR_I16));
  assert_restores(client, folder, "waves", layouts[2], TYPE(MR_C128));
  assert_restores(client, folder, "step", NULL, (mr_array_type){MR_I32});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_any_layout_restores_onto_any_other),
      api_test(test_a_refused_save_leaves_the_last_one),
      api_test(test_damage_is_refused),
      api_test(test_the_stored_checkpoint_of_version_1_opens),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
