#include "backends/cpu/collectives.h"

#include <string.h>

#include "runtime/backend.h"

static mr_status find_transport(const mr_context *context, int64_t device_count,
                                mr_transport **out_transport) {
  const mr_run *run = context->device_run;
  *out_transport = run ? run->transport : NULL;
  if (*out_transport && run->transport->device_count == device_count) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the program talks to the others of %d devices, which are out of reach",
                          (int)device_count);
}

mr_status mr_device_position(mr_context *context, const mr_kernel_call *call) {
  const mr_run *run = context->device_run;
  *(uint32_t *)call->buffers[0] = run ? (uint32_t)run->position : 0;
  return MR_OK;
}

mr_status mr_device_collective(mr_context *context, const mr_kernel_call *call) {
  const mr_collective_parameters *parameters = call->parameters;
  mr_transport *transport = NULL;
  MR_TRY(find_transport(context, parameters->device_count, &transport));
  const mr_group_place *places = (const void *)(parameters->parts + parameters->part_count);
  const int32_t *members = (const void *)(places + parameters->device_count);
  mr_group_place place = places[transport->position];
  mr_collective collective = {.kind = (mr_collective_kind)parameters->kind,
                              .channel = parameters->channel,
                              .members = members + place.first,
                              .member_count = place.count,
                              .rank = place.rank,
                              .parts = parameters->parts,
                              .part_count = (int)parameters->part_count,
                              .operands = call->buffers,
                              .results = call->buffers + parameters->part_count};
  return transport->vtable->collect(transport, &collective);
}

static mr_message message_of(const mr_kernel_call *call, const mr_transport *transport) {
  const mr_message_parameters *parameters = call->parameters;
  return (mr_message){(int)parameters->peers[transport->position], parameters->channel,
                      call->buffers[0], (size_t)parameters->size};
}

mr_status mr_device_send(mr_context *context, const mr_kernel_call *call) {
  const mr_message_parameters *parameters = call->parameters;
  mr_transport *transport = NULL;
  MR_TRY(find_transport(context, parameters->device_count, &transport));
  mr_message message = message_of(call, transport);
  return message.peer < 0 ? MR_OK : transport->vtable->send(transport, &message);
}

mr_status mr_device_receive(mr_context *context, const mr_kernel_call *call) {
  const mr_message_parameters *parameters = call->parameters;
  mr_transport *transport = NULL;
  MR_TRY(find_transport(context, parameters->device_count, &transport));
  mr_message message = message_of(call, transport);
  if (message.peer >= 0) return transport->vtable->receive(transport, &message);
  if (message.size) memset(message.data, 0, message.size);
  return MR_OK;
}
