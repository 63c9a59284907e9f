// No plugin that runs here uses the store, so this calls it as one would.
#include "backends/pjrt/rendezvous.h"

#include <pthread.h>
#include <unistd.h>

#include "support/api.h"

static PJRT_Client_Create_Args store;
static PJRT_Error_Code last_code;

static PJRT_Error *note_error(PJRT_Error_Code code, const char *message, size_t size) {
  (void)message;
  (void)size;
  last_code = code;
  return (PJRT_Error *)&last_code;
}

static PJRT_CallbackError make_error = note_error;

static void *put_later(void *unused) {
  (void)unused;
  usleep(20000);
  return store.kv_put_callback(&MR_PJRT_ARGUMENTS(
      KeyValuePutCallback, .key = "cuda/1", .key_size = 6, .value = "a\0b", .value_size = 3,
      .callback_error = &make_error, .user_arg = store.kv_put_user_arg));
}

static mr_option_list open_store(mr_coordination *coordination, const char *text) {
  mr_option_list settings = {0};
  const char *name = NULL;
  mr_pjrt_store *opened = NULL;
  api_ok(mr_split_backend_argument(api_arena(), text, &(mr_client_options){0}, &name, &settings));
  api_ok(mr_pjrt_open_store(api_arena(), coordination, &settings, &opened));
  mr_pjrt_lend_store(opened, &store);
  return settings;
}

static void expect_a_value_to_be_awaited(void) {
  PJRT_KeyValueTryGetCallback_Args peek =
      MR_PJRT_ARGUMENTS(KeyValueTryGetCallback, .key = "cuda/1", .key_size = 6,
                        .callback_error = &make_error, .user_arg = store.kv_try_get_user_arg);
  assert_non_null(store.kv_try_get_callback(&peek));
  assert_int_equal(last_code, PJRT_Error_Code_NOT_FOUND);
  PJRT_KeyValueGetCallback_Args get =
      MR_PJRT_ARGUMENTS(KeyValueGetCallback, .key = "cuda/1", .key_size = 6, .timeout_in_ms = 1,
                        .callback_error = &make_error, .user_arg = store.kv_get_user_arg);
  assert_non_null(store.kv_get_callback(&get));
  assert_int_equal(last_code, PJRT_Error_Code_DEADLINE_EXCEEDED);

  pthread_t peer;
  assert_int_equal(pthread_create(&peer, NULL, put_later, NULL), 0);
  get.timeout_in_ms = 60000;
  assert_null(store.kv_get_callback(&get));
  pthread_join(peer, NULL);
  assert_int_equal(get.value_size, 3);
  assert_memory_equal(get.value, "a\0b", 3);
  get.value_deleter_callback(get.value);
  assert_null(store.kv_try_get_callback(&peek));
  assert_int_equal(peek.value_size, 3);
  peek.value_deleter_callback(peek.value);
}

static void test_a_folder_is_a_store(void) {
  const char *text = mr_arena_format(api_arena(), "cuda,rendezvous=%s", api_directory());
  assert_int_equal(open_store(NULL, text).count, 0);
  expect_a_value_to_be_awaited();
}

static void test_each_client_of_a_job_has_keys_of_its_own(void) {
  mr_coordination_service_options service = {sizeof service};
  mr_coordination_options options = {sizeof options,
                                     mr_arena_format(api_arena(), "ipc://%s/job", api_directory()),
                                     "secret", .process_count = 1, .service = &service};
  mr_coordination *job = NULL;
  api_ok(mr_coordination_connect(&options, &job));
  for (int i = 0; i < 2; i++) {
    mr_option_list settings = open_store(job, "cuda");
    assert_int_equal(settings.count, 2);
    assert_string_equal(settings.items[1].name, "num_nodes");
    assert_int_equal(settings.items[1].integer, 1);
    expect_a_value_to_be_awaited();
  }
  mr_coordination_destroy(job);
}

static void test_several_nodes_need_a_folder(void) {
  mr_client *client = NULL;
  mr_client_options options = {sizeof options, "pjrt:cpu,node_id=0,num_nodes=2"};
  api_error(mr_client_create(&options, &client), MR_INVALID_ARGUMENT, "option rendezvous");
  mr_option folder = {"rendezvous", MR_OPTION_TEXT, .text = api_path(api_directory(), "job")};
  api_client((mr_client_options){
      .backend = "pjrt:cpu", .backend_options = &folder, .backend_option_count = 1});
  assert_int_equal(access(folder.text, W_OK), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_folder_is_a_store),
      api_test(test_each_client_of_a_job_has_keys_of_its_own),
      api_test(test_several_nodes_need_a_folder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
