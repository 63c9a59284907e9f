// How the devices of a mesh talk to one another from inside a running program.
//
// Each device has a transport of its own, and knows the others by their positions in the mesh. All
// calls block. They fail, and never hang, if a peer fails, ends its program or is in another
// collective. Sums are formed in the order of the members, so every member gets the same bits.
#ifndef MESHRUN_RUNTIME_TRANSPORT_H
#define MESHRUN_RUNTIME_TRANSPORT_H

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

// The numbers of both enumerations are stored in saved files. Below, n is the number of members.
typedef enum mr_collective_kind {
  MR_COLLECTIVE_ALL_GATHER,      // From [rows, row_bytes] to [rows, n, row_bytes].
  MR_COLLECTIVE_ALL_REDUCE,      // One row. A result may be its own operand.
  MR_COLLECTIVE_ALL_TO_ALL,      // From [rows, n, row_bytes] to [n, rows, row_bytes].
  MR_COLLECTIVE_REDUCE_SCATTER,  // From [rows, n, row_bytes] to [rows, row_bytes].
  MR_COLLECTIVE_PERMUTE,         // One row, from the device's source, or zeros if it has none.
} mr_collective_kind;

// The compiler spells every other reduction with a collective that only moves data.
typedef enum mr_reduction {
  MR_REDUCE_NOTHING,
  MR_REDUCE_SUM_F32,
  MR_REDUCE_SUM_F64,
  MR_REDUCE_SUM_32,
  MR_REDUCE_SUM_64,
  MR_REDUCE_OR,
} mr_reduction;

// One operand and its result.
typedef struct mr_collective_part {
  int64_t rows;
  int64_t row_bytes;
  int64_t reduction;
} mr_collective_part;

typedef struct mr_collective {
  mr_collective_kind kind;
  int64_t channel;
  // The positions of this device's group, in order. For a permute, each position's source or -1.
  const int32_t *members;
  int member_count;
  int rank;  // This device's index in that list.
  const mr_collective_part *parts;
  int part_count;
  void *const *operands;
  void *const *results;
} mr_collective;

// Messages between two devices arrive in the order in which they were sent on their channel.
typedef struct mr_message {
  int peer;
  int64_t channel;
  void *data;
  size_t size;
} mr_message;

typedef struct mr_transport mr_transport;

typedef struct mr_transport_vtable {
  // Around each run of a program. `end` takes the run's status, and returns it or a later one.
  void (*begin)(mr_transport *transport);
  mr_status (*end)(mr_transport *transport, mr_status status);

  // The lists `members` and `parts` must last until all the devices have ended their runs.
  mr_status (*collect)(mr_transport *transport, const mr_collective *collective);
  mr_status (*send)(mr_transport *transport, const mr_message *message);  // Waits for nobody.
  mr_status (*receive)(mr_transport *transport, const mr_message *message);
} mr_transport_vtable;

struct mr_transport {
  const mr_transport_vtable *vtable;
  int position;
  int device_count;
};

// Combines `size` bytes of each. `out_result` may be either input.
void mr_reduce_pair(mr_reduction reduction, void *out_result, const void *left, const void *right,
                    size_t size);

// The bytes of one operand.
int64_t mr_collective_operand_size(const mr_collective *collective, int part);

#endif
