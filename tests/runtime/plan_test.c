// Plans over several meshes, made by hand from the program of a plain executable.
#include <string.h>

#include "base/hash.h"
#include "runtime/executable.h"
#include "support/api.h"

#define INDICES(...) ((mr_indices){(int[]){__VA_ARGS__}, (int)MR_COUNT_OF(((int[]){__VA_ARGS__}))})

// The result is update(update(x, y), y), with the outer call on the second mesh.
static mr_blob serialize_two_stages(mr_client *client) {
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  mr_plan *plan = &update->image->plan;
  mr_plan plain = *plan;
  mr_plan_value values[6];
  for (int i = 0; i < 6; i++) values[i] = (mr_plan_value){i / 3, plain.values[0].type, ""};
  mr_step first[] = {{MR_STEP_CALL, "front", 0, INDICES(0, 1), INDICES(2)},
                     {MR_STEP_TRANSFER, NULL, 0, INDICES(2, 1), INDICES(3, 4)},
                     {MR_STEP_FREE, NULL, 0, INDICES(2)}};
  mr_step second[] = {{MR_STEP_RECEIVE, NULL, 0, INDICES(3, 4)},
                      {MR_STEP_CALL, "back", 0, INDICES(3, 4), INDICES(5)},
                      {MR_STEP_FREE, NULL, 0, INDICES(3, 4)}};
  mr_plan_mesh meshes[] = {{"m0", INDICES(0), first, 3}, {"m1", INDICES(1), second, 3}};
  *plan = (mr_plan){2, plain.programs, 1, values, 6, meshes, 2, INDICES(0, 1), INDICES(5)};
  assert_ok(mr_plan_check(plan));
  mr_blob bytes = api_serialize(update);
  second[0].inputs.items[0] = 2;
  assert_error(mr_plan_check(plan), "step 0 of the plan's mesh 1");
  *plan = plain;
  return bytes;
}

static mr_executable *load_two_stages(mr_client *client) {
  mr_blob bytes = serialize_two_stages(client);
  mr_executable *stages = NULL;
  assert_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &stages));
  return api_keep_executable(stages);
}

static void test_values_pass_from_mesh_to_mesh(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_executable *stages = load_two_stages(client);
  mr_array *y = api_vector(client, 0, FLOATS(0, 0, 0, 1));
  for (int i = 0; i < 50; i++) {
    mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
    mr_array *result = api_call(stages, (mr_array *[]){x, y}, 2, NULL);
    assert_ptr_equal(mr_array_device(result), mr_client_device(client, 1));
    assert_vector(result, 7, 8, 12, 16);
  }
}

static void test_a_failed_step_ends_the_meshes_that_wait_for_it(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2, .memory_limit = 20});
  mr_executable *stages = load_two_stages(client);
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *result = NULL;
  api_error(mr_execute(stages, (mr_array *[]){x, x}, 2, &result, 1, NULL), MR_RESOURCE_EXHAUSTED,
            "on device 0: front: ");
}

// The checksum stops accidents. Past it, the reader must still stay within the file.
static void test_malformed_contents_are_never_misread(void) {
  enum { CHECKSUM_AT = 24, CHECKED_FROM = 32 };
  mr_blob bytes = serialize_two_stages(api_client((mr_client_options){.device_count = 2}));
  int refused = 0;
  for (size_t place = 64; place < bytes.size; place++) {
    bytes.data[place] ^= 0x41;
    uint64_t checksum = mr_hash_bytes(bytes.data + CHECKED_FROM, bytes.size - CHECKED_FROM);
    memcpy(bytes.data + CHECKSUM_AT, &checksum, sizeof checksum);
    mr_executable *unloaded = NULL;
    mr_status status = mr_executable_deserialize(NULL, bytes.data, bytes.size, NULL, &unloaded);
    refused += status != MR_OK;
    if (status) api_error(status, MR_DATA_LOSS, "malformed");
    mr_executable_destroy(unloaded);
    bytes.data[place] ^= 0x41;
  }
  assert_true(refused > 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_values_pass_from_mesh_to_mesh),
      api_test(test_a_failed_step_ends_the_meshes_that_wait_for_it),
      api_test(test_malformed_contents_are_never_misread),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
