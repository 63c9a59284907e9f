// Global arrays, and programs that take and give them.
#include <string.h>

#include "support/api.h"

#define MATRIX_TYPE(rows, columns) ((mr_array_type){MR_F32, 2, (const int64_t[]){rows, columns}})
#define ON_2X2(rest) "<mesh<[\"x\"=2, \"y\"=2]>, " rest ">"

enum { MOST_ELEMENTS = 64 };

static const float *counting(void) {
  static float values[MOST_ELEMENTS];
  for (int i = 0; i < MOST_ELEMENTS; i++) values[i] = (float)i;
  return values;
}

static mr_sharding *read_sharding(const char *text) {
  mr_sharding *sharding = NULL;
  assert_ok(mr_sharding_from_text(NULL, text, NULL, &sharding));
  return sharding;
}

static mr_status try_upload(mr_client *client, const char *text, mr_array_type type,
                            mr_array **out_array) {
  mr_sharding *sharding = read_sharding(text);
  mr_status status = mr_array_from_host_sharded(client, sharding, type, counting(), out_array);
  mr_sharding_release(sharding);
  return status;
}

static mr_array *upload(mr_client *client, const char *text, mr_array_type type) {
  mr_array *array = NULL;
  api_ok(try_upload(client, text, type, &array));
  return api_keep_array(array);
}

static mr_array *reshard(mr_array *array, const char *text, mr_copy_mode mode) {
  mr_sharding *sharding = read_sharding(text);
  mr_array *moved = NULL;
  mr_status status = mr_array_reshard(array, sharding, mode, &moved);
  mr_sharding_release(sharding);
  api_ok(status);
  return api_keep_array(moved);
}

static mr_array *shard_of(mr_array *array, int index) {
  mr_array *shard = NULL;
  api_ok(mr_array_get_shard(array, index, &shard, NULL));
  return api_keep_array(shard);
}

static void expect_values(mr_array *array, const float *expected) {
  float values[MOST_ELEMENTS];
  api_ok(mr_array_to_host(array, values, mr_array_byte_size(array)));
  assert_memory_equal(values, expected, mr_array_byte_size(array));
}

static void test_each_device_holds_its_tile(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 4});
  mr_array *array =
      upload(client, "<mesh<[\"x\"=2, \"y\"=2], device_ids=[3, 1, 2, 0]>, [{\"y\"}, {\"x\"}]>",
             MATRIX_TYPE(2, 4));
  assert_int_equal(mr_array_shard_count(array), 4);
  const int devices[] = {3, 1, 2, 0};
  const float tiles[][2] = {{0, 1}, {4, 5}, {2, 3}, {6, 7}};
  for (int i = 0; i < 4; i++) {
    assert_ptr_equal(mr_array_device(shard_of(array, i)), mr_client_device(client, devices[i]));
    expect_values(shard_of(array, i), tiles[i]);
  }
  expect_values(array, counting());
  api_error(mr_array_data(array, &(void *){0}), MR_INVALID_ARGUMENT, "several devices");
  api_error(mr_array_get_shard(array, 4, &(mr_array *){0}, NULL), MR_INVALID_ARGUMENT,
            "no shard 4");
}

static void test_any_layout_turns_into_any_other(void) {
  static const char *const layouts[] = {
      ON_2X2("[{\"x\"}, {\"y\"}]"),
      ON_2X2("[{\"y\", \"x\"}, {}]"),
      ON_2X2("[{}, {\"x\", \"y\"}]"),
      ON_2X2("[{}, {}]"),
      ON_2X2("[{\"y\"}, {}], unreduced={\"x\"}"),
      ON_2X2("[{}, {}], unreduced={\"x\", \"y\"}"),
      "<mesh<[\"z\"=3], device_ids=[4, 0, 2]>, [{}, {\"z\"}]>",
      "{devices=[2,3]<=[3,2]T(1,0)}",
      "{maximal device=5}",
  };
  mr_client *client = api_client((mr_client_options){.device_count = 6});
  for (size_t from = 0; from < MR_COUNT_OF(layouts); from++) {
    mr_array *array = upload(client, layouts[from], MATRIX_TYPE(5, 7));
    for (size_t to = 0; to < MR_COUNT_OF(layouts); to++) {
      mr_sharding *sharding = read_sharding(layouts[to]);
      mr_array *moved = NULL;
      api_ok(mr_array_reshard(array, sharding, MR_COPY_REUSE, &moved));
      assert_int_equal(mr_array_shard_count(moved), mr_sharding_device_count(sharding));
      expect_values(moved, counting());
      mr_array_destroy(moved);
      mr_sharding_release(sharding);
    }
  }
}

static void test_shards_are_shared_and_not_copied(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_array *pieces[] = {api_vector(client, 1, FLOATS(3, 4)), api_vector(client, 0, FLOATS(1, 2))};
  mr_sharding *sharding = read_sharding("{devices=[2]<=[2]}");
  mr_array *whole = NULL;
  api_ok(mr_array_assemble(sharding, VECTOR_TYPE(4), pieces, 2, &whole));
  assert_vector(api_keep_array(whole), 1, 2, 3, 4);
  assert_ptr_equal(api_storage(shard_of(whole, 1)), api_storage(pieces[0]));

  const char *same = "<mesh<[\"other\"=2]>, [{\"other\"}]>";
  assert_ptr_equal(api_storage(shard_of(reshard(whole, same, MR_COPY_REUSE), 1)),
                   api_storage(pieces[0]));
  assert_ptr_not_equal(api_storage(shard_of(reshard(whole, same, MR_COPY_ALWAYS), 1)),
                       api_storage(pieces[0]));
  assert_vector(reshard(whole, same, MR_COPY_DONATE), 1, 2, 3, 4);
  assert_true(mr_array_is_deleted(whole));

  api_error(mr_array_assemble(sharding, VECTOR_TYPE(6), pieces, 2, &whole), MR_INVALID_ARGUMENT,
            "cuts f32[6] into shards of f32[3]");
  api_error(mr_array_assemble(sharding, VECTOR_TYPE(4), pieces, 1, &whole), MR_INVALID_ARGUMENT,
            "needs a shard on device 0");
  mr_sharding_release(sharding);
}

static void test_an_array_moves_to_another_memory_kind(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 4});
  mr_array *array = upload(client, ON_2X2("[{\"x\"}]"), VECTOR_TYPE(4));
  mr_array *moved = reshard(array, ON_2X2("[{\"y\"}], memory_kind=\"pinned_host\""), MR_COPY_REUSE);
  assert_string_equal(mr_memory_kind(mr_array_memory(shard_of(moved, 3))), "pinned_host");
  mr_array *gathered = NULL;
  api_ok(mr_array_copy(moved, mr_client_default_memory(client), MR_COPY_REUSE, &gathered));
  assert_int_equal(mr_array_shard_count(api_keep_array(gathered)), 1);
  assert_vector(gathered, 0, 1, 2, 3);
}

static void test_a_sharding_must_fit_its_array_and_client(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_array *array = NULL;
  api_error(try_upload(client, ON_2X2("[{\"x\"}]"), VECTOR_TYPE(4), &array), MR_INVALID_ARGUMENT,
            "needs 4 devices, but the client has 2");
  api_error(try_upload(client, "{devices=[2,1]0,1}", VECTOR_TYPE(4), &array), MR_INVALID_ARGUMENT,
            "has 2 dimensions, but the array has 1");
  assert_error(try_upload(client, "{devices=[2]0,7}", VECTOR_TYPE(4), &array), "7");
  mr_array *manual = upload(client, "<mesh<[\"x\"=2]>, [{}], manual={\"x\"}>", VECTOR_TYPE(1));
  api_error(mr_array_to_host(manual, &(float){0}, sizeof(float)), MR_INVALID_ARGUMENT, "manual");
}

// (x, w) -> (x + x, x . w), with x cut by rows and donated, and w left to the partitioner.
static const char sharded_program[] =
    "module attributes {mhlo.num_partitions = 2 : i32} {\n"
    "  sdy.mesh @mesh = <[\"x\"=2]>\n"
    "  func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}]>,\n"
    "                                     tf.aliasing_output = 0 : i32} loc(\"x\"),\n"
    "                  %w: tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>) {\n"
    "    %0 = stablehlo.add %x, %x : tensor<4xf32>\n"
    "    %1 = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0]\n"
    "        : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>\n"
    "    return %0, %1 : tensor<4xf32>, tensor<f32>\n"
    "  }\n"
    "}";

static void call_sharded(mr_executable *executable, const mr_execute_options *options,
                         mr_array **out_results) {
  mr_array *arguments[2];
  for (int i = 0; i < 2; i++) {
    api_ok(mr_array_from_host_sharded(mr_executable_client(executable),
                                      mr_executable_argument_sharding(executable, i),
                                      VECTOR_TYPE(4), counting(), &arguments[i]));
    api_keep_array(arguments[i]);
  }
  api_ok(mr_execute(executable, arguments, 2, out_results, 2, options));
  assert_true(mr_array_is_deleted(arguments[0]));
  for (int i = 0; i < 2; i++) api_keep_array(out_results[i]);
}

static void test_a_saved_program_runs_on_other_devices(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 4});
  mr_blob bytes = api_serialize(api_compile(client, sharded_program, (mr_compile_options){0}));
  mr_load_options options = {sizeof options, (const int[]){3, 1}, 2};
  mr_executable *loaded = NULL;
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, &options, &loaded));
  api_keep_executable(loaded);
  assert_string_equal(mr_sharding_to_text(mr_executable_argument_sharding(loaded, 1)),
                      "#sdy.sharding<mesh<[\"x\"=2], device_ids=[3, 1]>, [{\"x\"}]>");
  assert_true(mr_sharding_is_replicated(mr_executable_result_sharding(loaded, 1)));
  assert_string_equal(mr_executable_collective(loaded, 0)->op, "all_reduce");
  assert_null(mr_executable_collective(loaded, 1));
  assert_int_equal(mr_executable_memory(loaded)->argument_bytes, 16);

  mr_array *results[2];
  call_sharded(loaded, NULL, results);
  assert_vector(results[0], 0, 2, 4, 6);
  expect_values(results[1], &(float){14});
  assert_ptr_equal(mr_array_device(results[0]), mr_client_device(client, 3));
  api_error(mr_client_can_load(api_client((mr_client_options){.device_count = 1}), loaded),
            MR_FAILED_PRECONDITION, "needs 2 devices");
}

static void test_results_move_before_they_are_computed(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2, .is_asynchronous = true});
  mr_executable *executable = api_compile(client, sharded_program, (mr_compile_options){0});
  mr_event *gates[] = {api_event(), api_event()};
  mr_array *first[2];
  mr_array *second[2];
  call_sharded(executable, EXECUTE_OPTIONS(.after = gates[0]), first);
  call_sharded(executable, EXECUTE_OPTIONS(.after = gates[1]), second);
  mr_array *pieces[] = {shard_of(first[0], 0), shard_of(second[0], 1)};
  mr_array *mixed = NULL;
  api_ok(mr_array_assemble(mr_executable_result_sharding(executable, 0), VECTOR_TYPE(4), pieces, 2,
                           &mixed));
  mr_array *swapped = reshard(api_keep_array(mixed), "{devices=[2]1,0}", MR_COPY_REUSE);
  float values[4] = {0};
  mr_event *arrived = NULL;
  api_ok(mr_array_to_host_async(swapped, values, sizeof values, &arrived));
  mr_event_complete(gates[0], MR_OK);
  api_ok(mr_array_await(first[0]));
  assert_false(mr_event_is_ready(api_keep_event(arrived)));
  mr_event_complete(gates[1], MR_OK);
  api_ok(mr_event_await(arrived));
  assert_memory_equal(values, ((float[]){0, 2, 4, 6}), sizeof values);
}

static void test_a_wrong_layout_names_the_argument_and_both_shardings(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_executable *executable = api_compile(client, sharded_program, (mr_compile_options){0});
  mr_array *right = upload(client, "{devices=[2]0,1}", VECTOR_TYPE(4));
  mr_array *wrong = upload(client, "<mesh<[\"y\"=2]>, [{}]>", VECTOR_TYPE(4));
  mr_array *results[2] = {0};
  api_error(
      mr_execute(executable, (mr_array *[]){wrong, right}, 2, results, 2, NULL),
      MR_INVALID_ARGUMENT,
      "argument 0 ('x'): expected the sharding #sdy.sharding<mesh<[\"x\"=2]>, [{\"x\"}]>, but "
      "the array has #sdy.sharding<mesh<[\"y\"=2]>, [{}]>");
  mr_array *whole = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  api_error(mr_execute(executable, (mr_array *[]){right, whole}, 2, results, 2, NULL),
            MR_INVALID_ARGUMENT, "device_ids=[0]");
  mr_executable *plain = api_compile(client, api_add_program, (mr_compile_options){0});
  api_error(mr_execute(plain, (mr_array *[]){whole, right}, 2, results, 1, NULL),
            MR_INVALID_ARGUMENT, "argument 1");
  assert_false(mr_array_is_deleted(right));
}

static void test_sharded_arrays_are_updated_in_place(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_executable *executable = api_compile(client, sharded_program, (mr_compile_options){0});
  mr_array *x = upload(client, "{devices=[2]0,1}", VECTOR_TYPE(4));
  mr_array *w = upload(client, "{devices=[2]0,1}", VECTOR_TYPE(4));
  mr_array *sum = upload(client, "{maximal device=1}", (mr_array_type){MR_F32});
  for (int i = 0; i < 2; i++) {
    api_ok(mr_execute_into(executable, (mr_array *[]){x, w}, 2, (mr_array *[]){x, sum}, 2, NULL));
  }
  assert_vector(x, 0, 4, 8, 12);
  expect_values(sum, &(float){28});
}

static void test_a_sharding_tells_its_open_dimensions_and_priorities(void **state) {
  (void)state;
  mr_sharding *sharding = NULL;
  assert_ok(mr_sharding_from_text(NULL, ON_2X2("[{\"x\", ?}p1, {\"y\"}]"), NULL, &sharding));
  assert_true(mr_sharding_is_open(sharding, 0));
  assert_false(mr_sharding_is_open(sharding, 1));
  assert_int_equal(mr_sharding_priority(sharding, 0), 1);
  assert_int_equal(mr_sharding_priority(sharding, 1), -1);
  assert_false(mr_sharding_is_single_device(sharding));
  mr_sharding_release(sharding);
}

static void test_a_single_device_sharding_moves_to_another_device(void **state) {
  (void)state;
  mr_sharding *single = NULL;
  mr_sharding *moved = NULL;
  assert_ok(mr_sharding_create_single_device(NULL, 3, &single));
  assert_ok(mr_sharding_with_devices(single, (const int[]){5}, 1, &moved));
  assert_true(mr_sharding_is_single_device(single));
  assert_true(mr_sharding_is_single_device(moved));
  assert_int_equal(mr_sharding_device_id(single, 0), 3);
  assert_int_equal(mr_sharding_device_id(moved, 0), 5);
  assert_false(mr_sharding_equal(single, moved));
  mr_sharding_release(moved);
  mr_sharding_release(single);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_sharding_tells_its_open_dimensions_and_priorities),
      cmocka_unit_test(test_a_single_device_sharding_moves_to_another_device),
      api_test(test_each_device_holds_its_tile),

      api_test(test_any_layout_turns_into_any_other),
      api_test(test_shards_are_shared_and_not_copied),
      api_test(test_an_array_moves_to_another_memory_kind),
      api_test(test_a_sharding_must_fit_its_array_and_client),
      api_test(test_a_saved_program_runs_on_other_devices),
      api_test(test_results_move_before_they_are_computed),
      api_test(test_a_wrong_layout_names_the_argument_and_both_shardings),
      api_test(test_sharded_arrays_are_updated_in_place),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
