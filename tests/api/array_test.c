#include <stdatomic.h>
#include <string.h>

#include "support/api.h"

static void test_arrays_describe_themselves(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_device *device = mr_client_device(client, 1);
  mr_memory *memory = mr_device_default_memory(device);
  mr_array_type type = {MR_I16, 2, (const int64_t[]){2, 3}};
  const int16_t values[] = {1, -2, 3, -4, 5, -6};
  mr_array *array = NULL;
  api_ok(mr_array_from_host(memory, type, values, &array));
  api_keep_array(array);
  assert_true(mr_array_type_equal(mr_array_get_type(array), type));
  assert_int_equal(mr_array_byte_size(array), sizeof values);
  assert_ptr_equal(mr_array_client(array), client);
  assert_ptr_equal(mr_array_device(array), device);
  assert_ptr_equal(mr_array_memory(array), memory);
  assert_int_equal(mr_array_is_on_host(array), mr_memory_is_on_host(memory));

  int16_t back[6] = {0};
  api_ok(mr_array_to_host(array, back, sizeof back));
  assert_memory_equal(back, values, sizeof values);
  api_error(mr_array_to_host(array, back, 4), MR_INVALID_ARGUMENT, "i16[2,3] array has 12 bytes");
}

static void test_the_raw_pointer_shows_the_data(void) {
  mr_array *array = api_vector(api_client((mr_client_options){0}), 0, FLOATS(7, 8));
  void *data = NULL;
  api_ok(mr_array_data(array, &data));
  assert_non_null(data);
  if (mr_array_is_on_host(array)) assert_true(((float *)data)[1] == 8);
}

static void test_new_and_empty_arrays(void) {
  mr_memory *memory = mr_client_default_memory(api_client((mr_client_options){0}));
  mr_array *array = NULL;
  api_ok(mr_array_create(memory, VECTOR_TYPE(3), &array));
  assert_vector(api_keep_array(array), 0, 0, 0);
  api_ok(mr_array_from_host(memory, VECTOR_TYPE(0), NULL, &array));
  api_ok(mr_array_to_host(api_keep_array(array), NULL, 0));
}

static void test_impossible_types_are_refused(void) {
  mr_memory *memory = mr_client_default_memory(api_client((mr_client_options){0}));
  const struct {
    mr_array_type type;
    const char *message;
  } cases[] = {
      {{MR_INVALID_ELEMENT}, "not an element type"},
      {{MR_F32, -1}, "rank"},
      {{MR_F32, 2}, "needs dimensions"},
      {VECTOR_TYPE(-3), "not a size"},
      {{MR_F32, 2, (const int64_t[]){INT64_MAX, INT64_MAX}}, "too large"},
  };
  mr_array *array = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    api_error(mr_array_create(memory, cases[i].type, &array), MR_INVALID_ARGUMENT,
              cases[i].message);
  }
  api_error(mr_array_from_host(memory, VECTOR_TYPE(1), NULL, &array), MR_INVALID_ARGUMENT, "NULL");
}

static void test_borrowed_data_is_released_once(void) {
  mr_memory *memory = mr_client_default_memory(api_client((mr_client_options){0}));
  static const float values[] = {1, 2, 3, 4};
  static atomic_int releases;
  mr_array *array = NULL;
  api_ok(mr_array_borrow(memory, VECTOR_TYPE(4), values, api_count_release, &releases, &array));
  assert_vector(api_keep_array(array), 1, 2, 3, 4);
  if (api_is_cpu()) {
    void *data = NULL;
    api_ok(mr_array_data(array, &data));
    assert_ptr_equal(data, values);
    assert_int_equal(releases, 0);
  }
  mr_array_delete(array);
  mr_array_delete(array);
  assert_int_equal(releases, 1);
}

static void test_misaligned_data_is_copied(void) {
  mr_memory *memory = mr_client_default_memory(api_client((mr_client_options){0}));
  _Alignas(float) char bytes[9];
  memcpy(bytes + 1, (float[]){5, 6}, 8);
  static atomic_int releases;
  mr_array *array = NULL;
  api_ok(mr_array_borrow(memory, VECTOR_TYPE(2), bytes + 1, api_count_release, &releases, &array));
  assert_int_equal(releases, 1);
  memset(bytes, 0, sizeof bytes);
  assert_vector(api_keep_array(array), 5, 6);
}

static void test_a_deleted_array_is_an_error(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_array *array = api_vector(client, 0, FLOATS(1));
  assert_false(mr_array_is_deleted(array));
  mr_array_delete(array);
  assert_true(mr_array_is_deleted(array));
  assert_int_equal(mr_array_get_type(array).rank, 1);
  float value = 0;
  void *data = NULL;
  mr_array *copy = NULL;
  mr_event *event = NULL;
  api_error(mr_array_to_host(array, &value, 4), MR_FAILED_PRECONDITION, "has been deleted");
  api_error(mr_array_data(array, &data), MR_FAILED_PRECONDITION, "deleted");
  api_error(mr_array_await(array), MR_FAILED_PRECONDITION, "deleted");
  api_error(mr_array_ready_event(array, &event), MR_FAILED_PRECONDITION, "deleted");
  api_error(mr_array_copy(array, mr_array_memory(array), MR_COPY_REUSE, &copy),
            MR_FAILED_PRECONDITION, "deleted");
}

static mr_array *copy_to(mr_array *array, mr_memory *memory, mr_copy_mode mode) {
  mr_array *copy = NULL;
  api_ok(mr_array_copy(array, memory, mode, &copy));
  assert_ptr_equal(mr_array_memory(copy), memory);
  return api_keep_array(copy);
}

static void test_copies_within_a_memory_copy_share_or_move(void) {
  mr_array *array = api_vector(api_client((mr_client_options){0}), 0, FLOATS(1, 2));
  mr_memory *memory = mr_array_memory(array);
  void *address = api_storage(array);
  assert_ptr_not_equal(api_storage(copy_to(array, memory, MR_COPY_ALWAYS)), address);
  mr_array *shared = copy_to(array, memory, MR_COPY_REUSE);
  assert_ptr_equal(api_storage(shared), address);
  mr_array *moved = copy_to(array, memory, MR_COPY_DONATE);
  assert_ptr_equal(api_storage(moved), address);
  api_error(mr_array_await(array), MR_FAILED_PRECONDITION, "has been donated");
  mr_array_delete(moved);
  assert_vector(shared, 1, 2);
}

static void test_copies_reach_every_device_and_memory(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_array *array = api_vector(client, 0, FLOATS(1, 2));
  mr_device *other = mr_client_device(client, 1);
  for (int i = 0; i < mr_device_memory_count(other); i++) {
    assert_vector(copy_to(array, mr_device_memory(other, i), MR_COPY_REUSE), 1, 2);
  }
  mr_array *copy = NULL;
  mr_memory *foreign = mr_client_default_memory(api_client((mr_client_options){0}));
  api_error(mr_array_copy(array, foreign, MR_COPY_DONATE, &copy), MR_INVALID_ARGUMENT,
            "own client");
  assert_vector(copy_to(array, mr_device_default_memory(other), MR_COPY_DONATE), 1, 2);
  assert_true(mr_array_is_deleted(array));
}

static void note_code(void *state, mr_status status) {
  int *notes = state;
  notes[++notes[0]] = (int)mr_status_get_code(status);
}

static void test_an_event_completes_once(void) {
  mr_event *event = api_event();
  static int notes[4];
  api_ok(mr_event_on_ready(event, note_code, notes));
  assert_false(mr_event_is_ready(event));
  assert_false(mr_event_wait_for(event, 0.001));
  assert_int_equal(notes[0], 0);
  mr_event_complete(event, mr_status_create(MR_UNAVAILABLE, "out to lunch"));
  mr_event_complete(event, MR_OK);
  api_ok(mr_event_on_ready(event, note_code, notes));
  assert_memory_equal(notes, ((int[]){2, MR_UNAVAILABLE, MR_UNAVAILABLE, 0}), sizeof notes);
  api_error(mr_event_await(event), MR_UNAVAILABLE, "out to lunch");
}

static void test_an_abandoned_event_cancels_its_callbacks(void) {
  mr_event *event = NULL;
  int notes[2] = {0};
  api_ok(mr_event_create(NULL, &event));
  api_ok(mr_event_on_ready(event, note_code, notes));
  mr_event_release(event);
  assert_int_equal(notes[1], MR_CANCELLED);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_arrays_describe_themselves),
      api_test(test_the_raw_pointer_shows_the_data),
      api_test(test_new_and_empty_arrays),
      api_test(test_impossible_types_are_refused),
      api_test(test_borrowed_data_is_released_once),
      api_test(test_misaligned_data_is_copied),
      api_test(test_a_deleted_array_is_an_error),
      api_test(test_copies_within_a_memory_copy_share_or_move),
      api_test(test_copies_reach_every_device_and_memory),
      api_test(test_an_event_completes_once),
      api_test(test_an_abandoned_event_cancels_its_callbacks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
