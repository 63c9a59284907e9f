#include "feeds.h"

static mr_status fill_infeed(mr_device *device, const mr_tensor_file *file) {
  for (size_t i = 0; file && i < mr_tensor_file_count(file); i++) {
    const mr_host_tensor *tensor = mr_tensor_file_get(file, i);
    mr_array_type type = {tensor->type, tensor->rank, tensor->dimensions};
    TRY(mr_device_infeed(device, type, tensor->data));
  }
  mr_device_end_infeed(device);
  return MR_OK;
}

mr_status fill_infeeds(mr_client *client, const char *path) {
  mr_tensor_file *file = NULL;
  if (path) TRY(mr_tensor_file_open(NULL, path, &file));
  mr_status status = MR_OK;
  for (int i = 0; !status && i < mr_client_addressable_device_count(client); i++) {
    status = fill_infeed(mr_client_addressable_device(client, i), file);
  }
  mr_tensor_file_destroy(file);
  return status;
}

static mr_status drain_outfeed(mr_device *device, outfeed *feed) {
  while (true) {
    mr_array *array = NULL;
    TRY(mr_device_outfeed(device, 0, &array));
    if (!array) return MR_OK;
    feed->arrays =
        (mr_array **)reallocate((void *)feed->arrays, (size_t)feed->count + 1, sizeof(mr_array *));
    feed->arrays[feed->count++] = array;
  }
}

mr_status drain_outfeeds(mr_client *client, outfeed *feed) {
  for (int i = 0; i < mr_client_addressable_device_count(client); i++) {
    TRY(drain_outfeed(mr_client_addressable_device(client, i), feed));
  }
  return MR_OK;
}
