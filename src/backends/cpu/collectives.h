// The kernels through which generated code reaches the other devices of its mesh.
#ifndef MESHRUN_BACKENDS_CPU_COLLECTIVES_H
#define MESHRUN_BACKENDS_CPU_COLLECTIVES_H

#include "kernels/kernel.h"
#include "runtime/transport.h"

#define MR_COLLECTIVE_KERNELS(X) \
  X(mr_device_position) X(mr_device_collective) X(mr_device_send) X(mr_device_receive)

// No operands, and a ui32: replica * partition_count + partition.
mr_status mr_device_position(mr_context *context, const mr_kernel_call *call);

// A device's group, as a range of the list of members, and its own index in the group.
typedef struct mr_group_place {
  int32_t first;
  int32_t count;
  int32_t rank;
  int32_t unused;
} mr_group_place;

// An mr_group_place for each position follows the parts, and then the members as int32_t.
typedef struct mr_collective_parameters {
  int64_t kind;
  int64_t channel;
  int64_t device_count;
  int64_t part_count;
  mr_collective_part parts[];
} mr_collective_parameters;

// An operand and a result for each part.
mr_status mr_device_collective(mr_context *context, const mr_kernel_call *call);

typedef struct mr_message_parameters {
  int64_t channel;
  int64_t size;
  int64_t device_count;
  int64_t peers[];  // For each position, or -1: it then sends nothing, or receives zeros.
} mr_message_parameters;

// The first has one operand, and the second one result.
mr_status mr_device_send(mr_context *context, const mr_kernel_call *call);
mr_status mr_device_receive(mr_context *context, const mr_kernel_call *call);

#endif
