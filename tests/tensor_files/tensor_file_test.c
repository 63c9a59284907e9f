#include "meshrun/tensor_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/element_type.h"
#include "base/file.h"
#include "support/test.h"

// numpy.savez_compressed of arange(24).reshape(2, 3, 4): `plain` as int16, `fortran_big` as
// big-endian float64 in Fortran order, and `bfloat16`.
#define DEFLATED "tests/tensor_files/data/deflated.npz"

static const double reals[] = {1.5, -2, 3, 4, 5, 6};
static const mr_host_tensor samples[] = {
    {sizeof(mr_host_tensor), "odd \"näme\"", MR_U8, 1, (const int64_t[]){3}, "abc"},
    {sizeof(mr_host_tensor), NULL, MR_F64, 2, (const int64_t[]){2, 3}, reals},
    {sizeof(mr_host_tensor), "scalar", MR_C64, 0, NULL, reals},
    {sizeof(mr_host_tensor), "empty", MR_I32, 2, (const int64_t[]){4, 0}, NULL},
};

static void remove_file(void *path) {
  unlink(path);
}

static void destroy_file(void *file) {
  mr_tensor_file_destroy(file);
}

static const char *temporary_path(mr_arena *arena) {
  char *path = mr_arena_format(arena, "/tmp/meshrun-tensors-XXXXXX");
  close(mkstemp(path));
  mr_arena_defer(arena, remove_file, path);
  return path;
}

static mr_bytes read_bytes(mr_arena *arena, const char *path) {
  mr_file file;
  assert_ok(mr_file_read(NULL, path, &file));
  mr_bytes bytes = {mr_arena_copy(arena, file.data, file.size), file.size};
  mr_file_close(&file);
  return bytes;
}

static mr_bytes sample_bytes(mr_arena *arena, mr_tensor_format format) {
  const char *path = temporary_path(arena);
  size_t count = format == MR_TENSOR_FORMAT_NPY ? 1 : MR_COUNT_OF(samples);
  assert_ok(mr_tensor_file_write(NULL, path, format, samples, count));
  return read_bytes(arena, path);
}

static mr_tensor_file *open_bytes(mr_arena *arena, mr_bytes bytes) {
  mr_tensor_file *file = NULL;
  assert_ok(mr_tensor_file_open_memory(NULL, bytes.data, bytes.size, &file));
  mr_arena_defer(arena, destroy_file, file);
  return file;
}

// From a heap block of its exact size, so that a sanitizer sees any overrun.
static mr_status try_to_open(const void *data, size_t size) {
  void *copy = memcpy(malloc(size ? size : 1), data, size);
  mr_tensor_file *file = NULL;
  mr_status status = mr_tensor_file_open_memory(NULL, copy, size, &file);
  mr_tensor_file_destroy(file);
  free(copy);
  return status;
}

static void test_every_format_round_trips_without_copies(mr_arena *arena) {
  for (mr_tensor_format format = 1; format <= MR_TENSOR_FORMAT_SAFETENSORS; format++) {
    mr_bytes bytes = sample_bytes(arena, format);
    mr_tensor_file *file = open_bytes(arena, bytes);
    assert_int_equal(mr_tensor_file_format(file), format);
    size_t count = mr_tensor_file_count(file);
    assert_int_equal(count, format == MR_TENSOR_FORMAT_NPY ? 1 : MR_COUNT_OF(samples));
    for (size_t i = 0; i < count; i++) {
      const mr_host_tensor *tensor = mr_tensor_file_get(file, i);
      const char *name = samples[i].name ? samples[i].name : "arr_1";
      assert_ptr_equal(mr_tensor_file_find(file, count == 1 ? "" : name), tensor);
      assert_int_equal(tensor->type, samples[i].type);
      assert_int_equal(tensor->rank, samples[i].rank);
      assert_memory_equal(tensor->dimensions, samples[i].dimensions,
                          tensor->rank * sizeof(int64_t));
      assert_memory_equal(tensor->data, samples[i].data, tensor->byte_size);
      assert_in_range((uintptr_t)tensor->data - (uintptr_t)bytes.data, 0, bytes.size);
    }
    assert_null(mr_tensor_file_get(file, count));
  }
}

static void test_misaligned_data_is_copied(mr_arena *arena) {
  mr_bytes bytes = sample_bytes(arena, MR_TENSOR_FORMAT_SAFETENSORS);
  char *shifted = memcpy(MR_NEW_ARRAY(arena, char, bytes.size + 1) + 1, bytes.data, bytes.size);
  const void *data =
      mr_tensor_file_get(open_bytes(arena, (mr_bytes){shifted, bytes.size}), 1)->data;
  assert_int_equal((uintptr_t)data % sizeof(double), 0);
  assert_memory_equal(data, reals, sizeof reals);
}

static void test_numpy_layouts_become_row_major(mr_arena *arena) {
  mr_tensor_file *file = open_bytes(arena, read_bytes(arena, DEFLATED));
  const mr_host_tensor *untyped = mr_tensor_file_find(file, "bfloat16");
  assert_true(untyped->is_untyped && untyped->type == MR_U16);
  for (int i = 0; i < 24; i++) {
    assert_true(mr_load_real(MR_I16, mr_tensor_file_find(file, "plain")->data, i) == i);
    assert_true(mr_load_real(MR_F64, mr_tensor_file_find(file, "fortran_big")->data, i) == i);
    assert_true(mr_load_real(MR_BF16, untyped->data, i) == i);
  }
}

static mr_bytes with_header(mr_arena *arena, const char *magic, size_t magic_size,
                            size_t length_size, const char *header) {
  mr_writer writer = {.arena = arena};
  uint64_t length = strlen(header);
  mr_write(&writer, magic, magic_size);
  mr_write(&writer, &length, length_size);
  mr_write_text(&writer, header);
  mr_write_text(&writer, "12345678");
  return (mr_bytes){writer.data, writer.size};
}

static void test_headers_may_be_spelled_freely(mr_arena *arena) {
  const char *header = "{ \"shape\":(1L,),'fortran_order':True,\n'descr':'>c8'}\n";
  mr_tensor_file *file = open_bytes(arena, with_header(arena, "\x93NUMPY\3\0", 8, 4, header));
  assert_memory_equal(mr_tensor_file_get(file, 0)->data, "43218765", 8);
  header =
      " {\"w\": {\"data_offsets\": [0, 8],\n\"shape\": [4], \"dtype\": \"BF16\"}, "
      "\"__metadata__\": {\"format\": \"pt\"}}  ";
  file = open_bytes(arena, with_header(arena, "", 0, 8, header));
  assert_int_equal(mr_tensor_file_find(file, "w")->type, MR_BF16);
}

#define NPY(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"
#define ENTRY(name, dtype, shape, offsets) \
  "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static void test_bad_headers_get_their_cause(mr_arena *arena) {
  static const char *const cases[][2] = {
      {NPY("'|O'", "(1,)"), "pickled"},
      {NPY("[('a', '<f8')]", "(1,)"), "structured"},
      {NPY("'<U2'", "(1,)"), "'<U2' is not supported"},
      {NPY("'<f4'", "(3,)"), "expected 12 bytes of data, found 8"},
      {NPY("'<f4'", "(1,)"), "several arrays"},
      {NPY("'<f4'", "(-2,)"), "byte 61: expected a dimension"},
      {NPY("'<f4'", "(4294967296, 4294967296)"), "too large"},
      {"{'descr': '<f8'}", "all of"},
      {"{" ENTRY("a", "F4", "[16]", "[0,8]") "}", "tensor 'a': the dtype F4"},
      {"{" ENTRY("a", "F32", "[1]", "[0,8]") "}", "need 4 bytes"},
      {"{" ENTRY("a", "F32", "[3]", "[0,12]") "}", "truncated"},
      {"{" ENTRY("a", "F32", "[1.5]", "[0,8]") "}", "\"shape\""},
      {"{" ENTRY("a", "F64", "[]", "[0,8]") "," ENTRY("b", "U8", "[]", "[7,8]") "}", "overlap"},
      {"{" ENTRY("a", "U8", "[4]", "[0,4]") "," ENTRY("a", "U8", "[4]", "[4,8]") "}", "duplicate"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const char *header = cases[i][0];
    mr_bytes bytes = header[1] == '\'' ? with_header(arena, "\x93NUMPY\1\0", 8, 2, header)
                                       : with_header(arena, "", 0, 8, header);
    assert_error(try_to_open(bytes.data, bytes.size), cases[i][1]);
  }
  assert_error(try_to_open("", 0), "empty");
  assert_error(try_to_open("\x80\4\x95", 3), "pickle");
  assert_error(try_to_open("version https://git-lfs.github.com/spec/v1\n", 43), "Git LFS");
}

static void test_truncated_files_are_refused(mr_arena *arena) {
  for (mr_tensor_format format = 0; format <= MR_TENSOR_FORMAT_SAFETENSORS; format++) {
    mr_bytes bytes = format ? sample_bytes(arena, format) : read_bytes(arena, DEFLATED);
    for (size_t size = 0; size < bytes.size; size++) {
      assert_error(try_to_open(bytes.data, size), size > 8 ? "truncated" : "");
    }
  }
}

static void test_a_damaged_archive_is_refused_or_unchanged(mr_arena *arena) {
  mr_bytes archives[] = {sample_bytes(arena, MR_TENSOR_FORMAT_NPZ), read_bytes(arena, DEFLATED)};
  for (int i = 0; i < 2; i++) {
    mr_tensor_file *sound = open_bytes(arena, archives[i]);
    for (size_t bit = 0; bit < 8 * archives[i].size; bit += 3) {
      char *damaged = mr_arena_copy(arena, archives[i].data, archives[i].size);
      damaged[bit / 8] ^= 1 << bit % 8;
      mr_tensor_file *file = NULL;
      mr_status_destroy(mr_tensor_file_open_memory(NULL, damaged, archives[i].size, &file));
      for (size_t j = 0; file && j < mr_tensor_file_count(sound); j++) {
        const mr_host_tensor *expected = mr_tensor_file_get(sound, j);
        const mr_host_tensor *found = mr_tensor_file_find(file, expected->name);
        assert_non_null(found);
        assert_memory_equal(found->data, expected->data, expected->byte_size);
      }
      mr_tensor_file_destroy(file);
    }
  }
}

static void test_refused_tensors_leave_the_old_file(mr_arena *arena) {
  const char *path = temporary_path(arena);
  assert_ok(mr_file_write(NULL, path, "old", 3));
  mr_host_tensor pair[] = {samples[2], samples[2]};
  assert_error(mr_tensor_file_write(NULL, path, 0, pair, 2), "two tensors are called 'scalar'");
  assert_error(mr_tensor_file_write(NULL, path, MR_TENSOR_FORMAT_NPY, samples, 2), "holds one");
  pair[0].type = MR_C128;
  assert_error(mr_tensor_file_write(NULL, path, MR_TENSOR_FORMAT_SAFETENSORS, pair, 1),
               "cannot hold");
  assert_int_equal(read_bytes(arena, path).size, 3);
}

typedef struct budget {
  int allowed;
  int live;
} budget;

static void *allocate_within(void *state, size_t size, size_t alignment) {
  budget *budget = state;
  if (budget->allowed-- <= 0) return NULL;
  budget->live++;
  return aligned_alloc(alignment, (size_t)mr_round_up((int64_t)size, (int64_t)alignment));
}

static void deallocate_within(void *state, void *pointer) {
  ((budget *)state)->live--;
  free(pointer);
}

static void test_running_out_of_memory_leaks_nothing(mr_arena *arena) {
  const char *path = temporary_path(arena);
  for (mr_tensor_format format = 2; format <= MR_TENSOR_FORMAT_SAFETENSORS; format++) {
    for (int allowed = 0;; allowed++) {
      budget budget = {allowed};
      mr_allocator allocator = {&budget, allocate_within, deallocate_within};
      mr_tensor_file *files[2] = {0};
      mr_status status = mr_tensor_file_write(&allocator, path, format, samples, 4);
      if (!status) status = mr_tensor_file_open(&allocator, path, &files[0]);
      if (!status) status = mr_tensor_file_open(&allocator, DEFLATED, &files[1]);
      for (int i = 0; i < 2; i++) mr_tensor_file_destroy(files[i]);
      assert_int_equal(budget.live, 0);
      if (!status) break;
      assert_error(status, "memory");
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_every_format_round_trips_without_copies),
      arena_test(test_misaligned_data_is_copied),
      arena_test(test_numpy_layouts_become_row_major),
      arena_test(test_headers_may_be_spelled_freely),
      arena_test(test_bad_headers_get_their_cause),
      arena_test(test_truncated_files_are_refused),
      arena_test(test_a_damaged_archive_is_refused_or_unchanged),
      arena_test(test_refused_tensors_leave_the_old_file),
      arena_test(test_running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
