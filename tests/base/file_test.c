#include "base/file.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

// Returns how many files there were.
static int empty_folder(const char *folder) {
  DIR *listing = opendir(folder);
  int count = 0;
  for (const struct dirent *entry; listing && (entry = readdir(listing));) {
    count += unlinkat(dirfd(listing), entry->d_name, 0) == 0;
  }
  if (listing) closedir(listing);
  return count;
}

static void remove_folder(void *folder) {
  empty_folder(folder);
  rmdir(folder);
}

static char *make_folder(mr_arena *arena) {
  char *folder = mr_arena_format(arena, "/tmp/meshrun file test XXXXXX");
  assert_non_null(mkdtemp(folder));
  mr_arena_defer(arena, remove_folder, folder);
  return folder;
}

static void expect_contents(const char *path, const void *expected, size_t size) {
  mr_file file;
  assert_ok(mr_file_read(NULL, path, &file));
  assert_int_equal(file.size, size);
  assert_memory_equal(file.data, expected, size);
  mr_file_close(&file);
}

static void test_files_of_any_size_come_back(mr_arena *arena) {
  const char *path = mr_arena_format(arena, "%s/data", make_folder(arena));
  static const size_t sizes[] = {0, 1, 65535, 65536, 200000};
  char *data = MR_NEW_ARRAY(arena, char, 200000);
  for (int i = 0; i < 200000; i++) data[i] = (char)(i % 251);
  for (size_t i = 0; i < MR_COUNT_OF(sizes); i++) {
    assert_ok(mr_file_write(NULL, path, data, sizes[i]));
    expect_contents(path, data, sizes[i]);
  }
}

static void test_replacing_keeps_links_and_permissions(mr_arena *arena) {
  const char *folder = make_folder(arena);
  const char *link = mr_arena_format(arena, "%s/link", folder);
  const char *target = mr_arena_format(arena, "%s/target", folder);
  assert_int_equal(symlink("target", link), 0);
  assert_ok(mr_file_write(NULL, link, "old", 3));
  assert_int_equal(chmod(target, 0600), 0);
  assert_ok(mr_file_write(NULL, link, "new", 3));
  expect_contents(target, "new", 3);
  struct stat about;
  assert_int_equal(stat(target, &about), 0);
  assert_int_equal(about.st_mode & 0777, 0600);
}

static void test_failed_writes_lose_nothing(mr_arena *arena) {
  const char *folder = make_folder(arena);
  const char *path = mr_arena_format(arena, "%s/data", folder);
  assert_ok(mr_file_write(NULL, path, "old", 3));
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
  mr_status status = mr_file_write(NULL, path, "too long", 8);
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_error(status, "free some space");
  mr_output *output = NULL;
  assert_ok(mr_output_open(NULL, path, &output));
  mr_output_write(output, "half", 4);
  mr_output_abandon(output);
  expect_contents(path, "old", 3);
  assert_int_equal(empty_folder(folder), 1);
}

static void test_pipes_work_and_may_close(mr_arena *arena) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_ok(mr_file_write(NULL, mr_arena_format(arena, "/dev/fd/%d", ends[1]), "piped", 5));
  close(ends[1]);
  expect_contents(mr_arena_format(arena, "/dev/fd/%d", ends[0]), "piped", 5);
  close(ends[0]);
  assert_int_equal(pipe(ends), 0);
  close(ends[0]);
  assert_error(mr_file_write(NULL, mr_arena_format(arena, "/dev/fd/%d", ends[1]), "x", 1),
               "Broken pipe");
  close(ends[1]);
}

static void test_errors_name_the_file_and_the_cause(mr_arena *arena) {
  const char *folder = make_folder(arena);
  const char *path = mr_arena_format(arena, "%s/weights", folder);
  mr_file file;
  assert_error(mr_file_read(NULL, path, &file), "weights: cannot open: No such file");
  assert_error(mr_file_read(NULL, folder, &file), "Is a directory");
  assert_error(mr_file_write(NULL, folder, "x", 1), "Is a directory");
  assert_error(mr_file_write(NULL, mr_arena_format(arena, "%s/a/b", folder), "x", 1),
               "No such file");
  const char *pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
  assert_ok(mr_file_write(NULL, path, pointer, strlen(pointer)));
  assert_error(mr_file_read(NULL, path, &file), "git lfs pull");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_files_of_any_size_come_back),
      arena_test(test_replacing_keeps_links_and_permissions),
      arena_test(test_failed_writes_lose_nothing),
      arena_test(test_pipes_work_and_may_close),
      arena_test(test_errors_name_the_file_and_the_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
