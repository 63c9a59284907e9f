// A client's infeed and outfeed. Shared devices have none, since their queues would be shared too.
#include "backends/remote/server/session.h"
#include "base/allocator.h"
#include "meshrun/array.h"
#include "meshrun/feed.h"

static mr_status find_device(const mr_order *order, mr_device **out_device) {
  if (mr_session_shares_client(order->session)) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "this server's devices are shared, and have no feeds");
  }
  mr_memory *memory = NULL;
  MR_TRY(mr_session_find_memory(order->session, order->request.memory, &memory));
  *out_device = memory->device;
  return MR_OK;
}

mr_status mr_serve_infeed(mr_order *order) {
  mr_device *device = NULL;
  MR_TRY(find_device(order, &device));
  const mr_allocator *allocator = device->client->allocator;
  void *data = mr_allocate(allocator, mr_array_type_size(order->request.type));
  mr_status status = data ? mr_order_read_payload(order, data) : mr_status_out_of_memory();
  if (!status) status = mr_device_infeed(device, order->request.type, data);
  mr_deallocate(allocator, data);
  if (!status) mr_order_answer(order, NULL);
  return status;
}

mr_status mr_serve_end_or_reset_feeds(mr_order *order) {
  mr_device *device = NULL;
  MR_TRY(find_device(order, &device));
  (order->request.kind == MR_REMOTE_END_INFEED ? mr_device_end_infeed
                                               : mr_device_reset_feeds)(device);
  mr_order_answer(order, NULL);
  return MR_OK;
}

mr_status mr_serve_outfeed(mr_order *order) {
  mr_device *device = NULL;
  mr_array *array = NULL;
  MR_TRY(find_device(order, &device));
  MR_TRY(mr_device_outfeed(device, 0, &array));
  if (array) {
    MR_TRY(mr_holdings_add(&order->session->holdings, order->request.id, (mr_holding){array}));
  }
  mr_array_type type = array ? mr_array_get_type(array) : (mr_array_type){MR_INVALID_ELEMENT};
  mr_order_answer(order, &(mr_outgoing){.fields = mr_archive_plain_type, .object = &type});
  return MR_OK;
}
