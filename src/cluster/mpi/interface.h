// The table of libmeshrun_mpi.so, the one part that is built against an MPI library. The libraries
// differ in their handles and constants, so none of those appears here.
//
// A function that returns an int returns 0 or MPI's error code. Only `start`, `stop` and
// `select` wait for other ranks.
#ifndef MESHRUN_CLUSTER_MPI_INTERFACE_H
#define MESHRUN_CLUSTER_MPI_INTERFACE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/transport.h"

#define MR_MPI_MODULE "libmeshrun_mpi.so"
#define MR_MPI_SYMBOL "mr_mpi_module"

// Room for a handle, which is an int or a pointer.
typedef struct mr_communicator {
  void *handle;
} mr_communicator;

typedef struct mr_request {
  void *handle;
} mr_request;

typedef enum mr_mpi_state {
  MR_MPI_NOT_STARTED,
  MR_MPI_READY,
  MR_MPI_LACKS_THREADS,
  MR_MPI_STOPPED,
  MR_MPI_OTHER_LIBRARY,  // The process has one that the module was not built for.
} mr_mpi_state;

// The bytes that belong to each rank of a communicator. For a gather, none means equal ones.
typedef struct mr_portions {
  const int *sizes;
  const int *offsets;
} mr_portions;

typedef struct mr_mpi {
  const char *release;  // Of meshrun.
  const char *library;  // "MPICH" or "Open MPI".
  mr_mpi_state (*state)(void);
  int (*start)(void);
  int (*stop)(void);
  void (*describe_error)(int error, char *out_text, size_t capacity);

  // `parent` points to an MPI_Comm, or is NULL for the world.
  int (*locate)(const void *parent, int *out_rank, int *out_count, int *out_largest_tag);
  int (*duplicate)(const void *parent, mr_communicator *out_copy, mr_request *out_request);
  // Only the listed ranks call it. Calls that overlap in time have different tags.
  int (*select)(mr_communicator parent, const int *ranks, int count, int tag,
                mr_communicator *out_part);
  void (*return_errors)(mr_communicator communicator);
  void (*free)(mr_communicator communicator);

  // Of any size. The tag is not 0.
  int (*send)(mr_communicator communicator, int rank, int tag, const void *data, size_t size,
              mr_request *out_request);
  int (*receive)(mr_communicator communicator, int rank, int tag, void *data, size_t size,
                 mr_request *out_request);
  int (*all_gather)(mr_communicator communicator, const void *own, int size, void *all,
                    mr_portions portions, mr_request *out_request);
  // Any two ranks send each other as much.
  int (*all_to_all)(mr_communicator communicator, const void *outgoing, void *incoming,
                    mr_portions portions, mr_request *out_request);
  // These two count elements. The first works in place.
  int (*all_reduce)(mr_communicator communicator, mr_reduction reduction, void *values, int count,
                    mr_request *out_request);
  int (*reduce_scatter)(mr_communicator communicator, mr_reduction reduction, const void *terms,
                        void *total, const int *counts, mr_request *out_request);

  int (*test)(mr_request *request, bool *out_is_done);
  // Lets all that is under way go on, without touching any request.
  void (*progress)(mr_communicator communicator);
} mr_mpi;

#endif
