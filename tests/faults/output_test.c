// Fills the disk, or closes the pipe, after 0 bytes of each output, then after a few more, and so
// on. Each must give an error, leave the old file whole, and leave nothing else behind.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "support/api.h"
#include "support/formats.h"

// Larger than a pipe's buffer, here and in the program's constant.
enum { LENGTH = 5000, PIPE_BYTES = 4096 };

static mr_program *program;
static mr_executable *executable;

static void prepare(void) {
  mr_writer text = {.arena = api_arena()};
  mr_write_text(&text, "func.func @main() -> tensor<5000xi16> { %0 = stablehlo.constant dense<[0");
  for (int i = 1; i < LENGTH; i++) mr_write_format(&text, ", %d", i);
  mr_write_text(&text, "]> : tensor<5000xi16>\nreturn %0 : tensor<5000xi16> }");
  program = api_program(text.data);
  mr_client *client = api_client((mr_client_options){.backend = "cpu"});
  executable = api_compile(client, text.data, (mr_compile_options){0});
}

static mr_status save_program(const char *path) {
  return mr_program_save(program, false, path);
}

static mr_status save_executable(const char *path) {
  return mr_executable_save(executable, path);
}

static mr_status save_tensor(const char *path, mr_tensor_format format) {
  static const float data[LENGTH];
  mr_host_tensor tensor = {sizeof tensor, "x", MR_F32, 1, (const int64_t[]){LENGTH}, data};
  return mr_tensor_file_write(NULL, path, format, &tensor, 1);
}

static mr_status save_npy(const char *path) {
  return save_tensor(path, MR_TENSOR_FORMAT_NPY);
}

static mr_status save_npz(const char *path) {
  return save_tensor(path, MR_TENSOR_FORMAT_NPZ);
}

static mr_status save_safetensors(const char *path) {
  return save_tensor(path, MR_TENSOR_FORMAT_SAFETENSORS);
}

static mr_status (*const writers[])(const char *path) = {save_program, save_executable, save_npy,
                                                         save_npz, save_safetensors};

// A limit on the size of files stands in for the disk's.
static void leave_room(rlim_t bytes) {
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  setrlimit(RLIMIT_FSIZE, &limit);
}

static int count_files(const char *directory) {
  DIR *stream = opendir(directory);
  int count = 0;
  while (readdir(stream)) count++;
  closedir(stream);
  return count - 2;
}

static void test_a_full_disk_leaves_the_old_file(void) {
  prepare();
  const char *directory = api_directory();
  const char *path = api_path(directory, "output");
  int descriptor_count = count_files("/proc/self/fd");
  for (size_t i = 0; i < MR_COUNT_OF(writers); i++) {
    assert_ok(writers[i](path));
    size_t size = mr_sample_file(api_arena(), path).size;
    assert_ok(mr_file_write(NULL, path, "old", 3));
    for (size_t room = 0; room < size; room += room < 200 || room + 500 > size ? 7 : 251) {
      leave_room(room);
      mr_status status = writers[i](path);
      leave_room(RLIM_INFINITY);
      api_error(status, MR_RESOURCE_EXHAUSTED, "free some space");
      assert_string_equal(mr_sample_file(api_arena(), path).data, "old");
      assert_int_equal(count_files(directory), 1);
    }
  }
  assert_int_equal(count_files("/proc/self/fd"), descriptor_count);
}

static void test_a_full_disk_fails_a_dump_and_only_skips_the_cache(void) {
  const char *cache = api_directory();
  mr_client *client = api_client(
      (mr_client_options){.backend = "cpu", .cache_directory = cache, .log_levels = "off"});
  mr_compile_options dumping = {.dump_directory = api_directory()};
  for (size_t room = 0;; room += 100) {
    mr_executable *compiled = NULL;
    leave_room(room);
    mr_status status = api_try_compile(client, api_loop_program, dumping, &compiled);
    leave_room(RLIM_INFINITY);
    api_keep_executable(compiled);
    if (!status && room) break;
    api_error(status, MR_RESOURCE_EXHAUSTED, "free some space");
  }
  mr_executable *compiled = NULL;
  leave_room(100);
  mr_status status = api_try_compile(client, api_add_program, (mr_compile_options){0}, &compiled);
  leave_room(RLIM_INFINITY);
  assert_ok(status);
  api_keep_executable(compiled);
  assert_int_equal(count_files(cache), 0);
}

typedef struct reader {
  int descriptor;
  int byte_count;
} reader;

static void *read_and_leave(void *state) {
  const reader *self = state;
  char byte = 0;
  for (int i = 0; i < self->byte_count && read(self->descriptor, &byte, 1) == 1; i++) continue;
  close(self->descriptor);
  return NULL;
}

static void test_a_closed_pipe_is_an_error(void) {
  prepare();
  for (size_t i = 0; i < MR_COUNT_OF(writers); i++) {
    for (int count = 0; count < 5000; count = 2 * count + 1) {
      int ends[2];
      assert_int_equal(pipe(ends), 0);
      if (fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES) != PIPE_BYTES) skip();  // Pages are larger.
      pthread_t thread;
      reader impatient = {ends[0], count};
      assert_int_equal(pthread_create(&thread, NULL, read_and_leave, &impatient), 0);
      mr_status status = writers[i](mr_arena_format(api_arena(), "/dev/fd/%d", ends[1]));
      close(ends[1]);
      pthread_join(thread, NULL);
      api_error(status, MR_UNAVAILABLE, "Broken pipe");
    }
  }
}

static void test_a_log_on_a_closed_pipe_is_dropped(void) {
  mr_client *client =
      api_client((mr_client_options){.backend = "cpu", .log_levels = "compiler=debug"});
  int ends[2];
  int usual = dup(STDERR_FILENO);
  assert_int_equal(pipe(ends), 0);
  close(ends[0]);
  dup2(ends[1], STDERR_FILENO);
  mr_executable *compiled = NULL;
  mr_status status = api_try_compile(client, api_add_program, (mr_compile_options){0}, &compiled);
  dup2(usual, STDERR_FILENO);
  close(usual);
  close(ends[1]);
  assert_ok(status);
  api_keep_executable(compiled);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_full_disk_leaves_the_old_file),
      api_test(test_a_full_disk_fails_a_dump_and_only_skips_the_cache),
      api_test(test_a_closed_pipe_is_an_error),
      api_test(test_a_log_on_a_closed_pipe_is_dropped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
