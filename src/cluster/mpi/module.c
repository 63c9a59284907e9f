// libmeshrun_mpi.so. It needs nothing of libmeshrun, so it builds alone with any `mpicc`.
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "cluster/mpi/interface.h"
#include "meshrun/version.h"

#ifdef OPEN_MPI
#define LIBRARY "Open MPI"
#else
#define LIBRARY "MPICH"
#endif

_Static_assert(sizeof(MPI_Comm) <= sizeof(mr_communicator), "a communicator must fit");
_Static_assert(sizeof(MPI_Request) <= sizeof(mr_request), "a request must fit");

#define TRY(call)                    \
  do {                               \
    int try_error = (call);          \
    if (try_error) return try_error; \
  } while (0)

static MPI_Comm handle_of(mr_communicator communicator) {
  MPI_Comm handle;
  memcpy(&handle, &communicator, sizeof(MPI_Comm));
  return handle;
}

static MPI_Comm parent_or_world(const void *parent) {
  return parent ? *(const MPI_Comm *)parent : MPI_COMM_WORLD;
}

static mr_mpi_state state(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING + 8192] = "";  // The other library's may be longer.
  int length = 0;
  MPI_Get_library_version(version, &length);
  if (!strstr(version, "Open MPI") != !strstr(LIBRARY, "Open MPI")) return MR_MPI_OTHER_LIBRARY;
  int answer = 0;
  MPI_Finalized(&answer);
  if (answer) return MR_MPI_STOPPED;
  MPI_Initialized(&answer);
  if (!answer) return MR_MPI_NOT_STARTED;
  MPI_Query_thread(&answer);
  return answer == MPI_THREAD_MULTIPLE ? MR_MPI_READY : MR_MPI_LACKS_THREADS;
}

static int start(void) {
  int level = 0;
  return MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
}

static int stop(void) {
  return MPI_Finalize();
}

static void describe_error(int error, char *out_text, size_t capacity) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(error, text, &length);
  snprintf(out_text, capacity, "%.*s", (int)strcspn(text, "\n"), text);
}

static int locate(const void *parent, int *out_rank, int *out_count, int *out_largest_tag) {
  if (parent_or_world(parent) == MPI_COMM_NULL) return MPI_ERR_COMM;
  TRY(MPI_Comm_rank(parent_or_world(parent), out_rank));
  TRY(MPI_Comm_size(parent_or_world(parent), out_count));
  int *bound = NULL;
  int is_known = 0;
  TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&bound, &is_known));
  *out_largest_tag = is_known ? *bound : SHRT_MAX;
  return 0;
}

static int duplicate(const void *parent, mr_communicator *out_copy, mr_request *out_request) {
  return MPI_Comm_idup(parent_or_world(parent), (MPI_Comm *)out_copy, (MPI_Request *)out_request);
}

static int select_ranks(mr_communicator parent, const int *ranks, int count, int tag,
                        mr_communicator *out_part) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group part = MPI_GROUP_NULL;
  TRY(MPI_Comm_group(handle_of(parent), &all));
  int error = MPI_Group_incl(all, count, ranks, &part);
  MPI_Group_free(&all);
  TRY(error);
  error = MPI_Comm_create_group(handle_of(parent), part, tag, (MPI_Comm *)out_part);
  MPI_Group_free(&part);
  return error;
}

static void return_errors(mr_communicator communicator) {
  MPI_Comm_set_errhandler(handle_of(communicator), MPI_ERRORS_RETURN);
}

static void free_communicator(mr_communicator communicator) {
  MPI_Comm handle = handle_of(communicator);
  MPI_Comm_free(&handle);
}

// A count is an int, so a larger message is one item of a type made to measure.
static int describe_bytes(size_t size, int *out_count, MPI_Datatype *out_type) {
  enum { BLOCK_BYTES = 1 << 30 };
  *out_type = MPI_BYTE;
  *out_count = size <= INT_MAX ? (int)size : 1;
  if (size <= INT_MAX) return 0;
  MPI_Datatype types[] = {MPI_DATATYPE_NULL, MPI_BYTE};
  int counts[] = {(int)(size / BLOCK_BYTES), (int)(size % BLOCK_BYTES)};
  MPI_Aint offsets[] = {0, (MPI_Aint)(size - size % BLOCK_BYTES)};
  TRY(MPI_Type_contiguous(BLOCK_BYTES, MPI_BYTE, &types[0]));
  int error = MPI_Type_create_struct(2, counts, offsets, types, out_type);
  MPI_Type_free(&types[0]);
  return error ? error : MPI_Type_commit(out_type);
}

static int send_bytes(mr_communicator communicator, int rank, int tag, const void *data,
                      size_t size, mr_request *out_request) {
  int count = 0;
  MPI_Datatype type = MPI_BYTE;
  TRY(describe_bytes(size, &count, &type));
  int error =
      MPI_Isend(data, count, type, rank, tag, handle_of(communicator), (MPI_Request *)out_request);
  if (type != MPI_BYTE) MPI_Type_free(&type);
  return error;
}

static int receive_bytes(mr_communicator communicator, int rank, int tag, void *data, size_t size,
                         mr_request *out_request) {
  int count = 0;
  MPI_Datatype type = MPI_BYTE;
  TRY(describe_bytes(size, &count, &type));
  int error =
      MPI_Irecv(data, count, type, rank, tag, handle_of(communicator), (MPI_Request *)out_request);
  if (type != MPI_BYTE) MPI_Type_free(&type);
  return error;
}

static int all_gather(mr_communicator communicator, const void *own, int size, void *all,
                      mr_portions portions, mr_request *out_request) {
  if (!portions.sizes) {
    return MPI_Iallgather(own, size, MPI_BYTE, all, size, MPI_BYTE, handle_of(communicator),
                          (MPI_Request *)out_request);
  }
  return MPI_Iallgatherv(own, size, MPI_BYTE, all, portions.sizes, portions.offsets, MPI_BYTE,
                         handle_of(communicator), (MPI_Request *)out_request);
}

static int all_to_all(mr_communicator communicator, const void *outgoing, void *incoming,
                      mr_portions portions, mr_request *out_request) {
  return MPI_Ialltoallv(outgoing, portions.sizes, portions.offsets, MPI_BYTE, incoming,
                        portions.sizes, portions.offsets, MPI_BYTE, handle_of(communicator),
                        (MPI_Request *)out_request);
}

static MPI_Datatype type_of(mr_reduction reduction) {
  switch (reduction) {
    case MR_REDUCE_SUM_F32:
      return MPI_FLOAT;
    case MR_REDUCE_SUM_F64:
      return MPI_DOUBLE;
    case MR_REDUCE_SUM_32:
      return MPI_UINT32_T;
    case MR_REDUCE_SUM_64:
      return MPI_UINT64_T;
    default:
      return MPI_UINT8_T;
  }
}

static MPI_Op operator_of(mr_reduction reduction) {
  return reduction == MR_REDUCE_OR ? MPI_BOR : MPI_SUM;
}

static int all_reduce(mr_communicator communicator, mr_reduction reduction, void *values, int count,
                      mr_request *out_request) {
  return MPI_Iallreduce(MPI_IN_PLACE, values, count, type_of(reduction), operator_of(reduction),
                        handle_of(communicator), (MPI_Request *)out_request);
}

static int reduce_scatter(mr_communicator communicator, mr_reduction reduction, const void *terms,
                          void *total, const int *counts, mr_request *out_request) {
  return MPI_Ireduce_scatter(terms, total, counts, type_of(reduction), operator_of(reduction),
                             handle_of(communicator), (MPI_Request *)out_request);
}

static int test(mr_request *request, bool *out_is_done) {
  int is_done = 0;
  int error = MPI_Test((MPI_Request *)request, &is_done, MPI_STATUS_IGNORE);
  *out_is_done = is_done;
  return error;
}

// A probe that finds a message returns at once, so this one looks for a tag that none has.
static void progress(mr_communicator communicator) {
  int has_message = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, handle_of(communicator), &has_message, MPI_STATUS_IGNORE);
}

MR_API const mr_mpi mr_mpi_module;
const mr_mpi mr_mpi_module = {
    .release = MR_VERSION,
    .library = LIBRARY,
    .state = state,
    .start = start,
    .stop = stop,
    .describe_error = describe_error,
    .locate = locate,
    .duplicate = duplicate,
    .select = select_ranks,
    .return_errors = return_errors,
    .free = free_communicator,
    .send = send_bytes,
    .receive = receive_bytes,
    .all_gather = all_gather,
    .all_to_all = all_to_all,
    .all_reduce = all_reduce,
    .reduce_scatter = reduce_scatter,
    .test = test,
    .progress = progress,
};
