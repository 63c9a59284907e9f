#include "runtime/bind.h"

#include "runtime/types.h"
#include "sharding/sharding.h"

static int device_count_of(const mr_launch *launch, int value) {
  const mr_plan *plan = &launch->executable->image->plan;
  return plan->meshes[plan->values[value].mesh].devices.count;
}

static mr_status refuse_sharding(const mr_sharding *expected, const mr_array *array) {
  mr_sharding *actual = NULL;
  MR_TRY(mr_array_get_sharding(array, &actual));
  mr_status status = mr_status_create(MR_INVALID_ARGUMENT,
                                      "expected the sharding %s, but the array has %s; reshard it",
                                      mr_sharding_to_text(expected), mr_sharding_to_text(actual));
  mr_sharding_release(actual);
  return status;
}

static mr_status check_layout(const mr_launch *launch, int argument, const mr_array *array) {
  const mr_sharding *expected = launch->executable->shardings[argument];
  mr_array_type type = launch->executable->image->signature.arguments[argument]->type;
  if (!mr_same_array_type(type, array->type)) return mr_type_mismatch(type, NULL, array->type);
  if (array->client != launch->client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array belongs to another client");
  }
  if (array->sharding == expected) return MR_OK;
  bool fits = array->sharding
                  ? mr_sharding_equivalent(array->sharding, expected)
                  : mr_mesh_size(expected->mesh) == 1 &&
                        mr_mesh_device_id(expected->mesh, 0) == mr_array_device(array)->id;
  return fits ? MR_OK : refuse_sharding(expected, array);
}

// A program runs on all its devices even where an argument is on one. The others get zeros.
static mr_status bind_blank(mr_launch *launch, int value, int position) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_launch_prepare_slot(launch, value, position, &buffer));
  mr_launch_slot(launch, value, position)->is_defined = true;
  return launch->client->backend->upload(buffer, NULL);
}

mr_status mr_launch_bind_array(mr_launch *launch, int argument, mr_array *array) {
  const mr_image *image = launch->executable->image;
  int value = image->plan.arguments.items[argument];
  int device_count = device_count_of(launch, value);
  if (device_count == 1 && !array->sharding) {
    bool is_here = mr_device_is_addressable(mr_launch_device(launch, value, 0));
    return is_here ? mr_launch_bind_argument(launch, argument, 0, array, 0) : MR_OK;
  }
  // A token has no data, so any will do for all the devices.
  bool is_token = array->type.element == MR_TOKEN &&
                  image->signature.arguments[argument]->type.element == MR_TOKEN;
  bool is_portable = image->options.is_portable && !mr_array_is_sharded(array);
  mr_status status = is_token || is_portable ? MR_OK : check_layout(launch, argument, array);
  if (!status && !array->shard_count) status = mr_array_check_live(array);
  if (status) return mr_name_argument(status, &image->signature, argument);

  for (int position = 0; position < device_count; position++) {
    const mr_device *device = mr_launch_device(launch, value, position);
    if (!mr_device_is_addressable(device)) continue;
    int shard = is_portable ? 0 : mr_array_find_shard(array, device, position);
    MR_TRY(shard < 0 ? bind_blank(launch, value, position)
                     : mr_launch_bind_argument(launch, argument, position, array, shard));
  }
  return MR_OK;
}

static int find_position(const mr_launch *launch, int value, int device_id, int guess) {
  int count = device_count_of(launch, value);
  int position = guess;
  while (mr_launch_device(launch, value, position)->id != device_id)
    position = (position + 1) % count;
  return position;
}

mr_status mr_launch_make_array(mr_launch *launch, int result, mr_array **out_array) {
  const mr_image *image = launch->executable->image;
  int value = image->plan.results.items[result];
  mr_buffer *buffer = NULL;
  if (image->plan.device_count == 1) {
    MR_TRY(mr_launch_make_result(launch, result, 0, &buffer));
    return mr_array_wrap(buffer->type, &buffer, 1, out_array);
  }
  const mr_sharding *sharding = mr_executable_result_sharding(launch->executable, result);
  int size = mr_mesh_size(sharding->mesh);
  MR_TRY(mr_array_allocate(launch->client, image->signature.results[result]->type, sharding, size,
                           out_array));
  (*out_array)->is_joint = launch->executable->is_joint;
  for (int i = 0; i < size; i++) {
    int position = find_position(launch, value, mr_mesh_device_id(sharding->mesh, i), i);
    if (!mr_device_is_addressable(mr_launch_device(launch, value, position))) continue;
    MR_TRY(mr_launch_make_result(launch, result, position, &buffer));
    mr_array_add_shard(*out_array, buffer, i);
  }
  return MR_OK;
}
