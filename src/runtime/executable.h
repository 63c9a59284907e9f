// An executable is an image and, once it is loaded, its programs on a client's devices.
#ifndef MESHRUN_RUNTIME_EXECUTABLE_H
#define MESHRUN_RUNTIME_EXECUTABLE_H

#include "runtime/client.h"
#include "runtime/image.h"

// The shapes for which a symbolic executable keeps code. The least recently used goes first.
#define MR_SPECIALIZATION_LIMIT 64

// The direct path keeps its list of pointers on the stack.
#define MR_MOST_DIRECT_BUFFERS 4096

// The part of a plan that one thread runs: the steps of a mesh, for one or all of its devices.
typedef struct mr_lane {
  int mesh;
  int *positions;  // In the mesh.
  int device_count;
} mr_lane;

// A plan that is one call on one device, of a back end that can run on host pointers.
typedef struct mr_direct_call {
  mr_status (*run_on_host)(void *loaded, mr_device *device, void *const *buffers);  // Or NULL.
  void *loaded;
  int input_count;
  const int *input_arguments;  // For each of the program's arguments, the executable's.
  const int *result_inputs;    // For each result, the program's argument that it aliases, or -1.
} mr_direct_call;

struct mr_executable {
  atomic_int references;  // The caller's, and one for each call in flight.
  mr_arena *arena;
  mr_image *image;
  const mr_sharding **shardings;  // The arguments' and then the results'. NULL while symbolic.
  mr_client *client;  // NULL unless it is loaded. The rest then is empty, but for the mutex.
  mr_device **devices;
  bool is_joint;  // Its devices are in several ranks of an MPI job.
  mr_direct_call direct;
  void **loaded;      // For each mesh, the back end's handle on each program that the mesh calls.
  void *loaded_plan;  // Or else its handle on the whole plan.
  MR_LIST(mr_lane) lanes;
  mr_thread_pool **pools;           // For each device, its share of the threads. Or NULL.
  const mr_sharding **reshardings;  // The source's and the target's, for each of the plan's.
  // A call in flight has a slot for each shard of each value. These are each value's first.
  int *first_slots;
  int slot_count;
  int widest_call;  // The most inputs and outputs that one call has.
  uint64_t launch_seed;
  _Atomic uint64_t launch_count;

  pthread_mutex_t mutex;  // Guards what follows.
  struct mr_keepsake *keepsakes;
  mr_executable **specializations;  // The most recently used is first.
  int specialization_count;
};

// Adds a reference to `image`. With no client, or a compile-only one, the result is not loaded.
// `device_ids` may be NULL for those of the image's options.
mr_status mr_executable_create(mr_client *client, mr_image *image, const int *device_ids,
                               mr_executable **out_executable);

// mr_executable_destroy undoes it.
mr_executable *mr_executable_retain(mr_executable *executable);

// MR_OK if it is loaded, and otherwise why it cannot be called.
mr_status mr_executable_check_loaded(const mr_executable *executable);

// Whether the numbers of arguments and results are the signature's.
mr_status mr_check_argument_count(const mr_signature *signature, int count);
mr_status mr_check_result_count(const mr_signature *signature, int count);

// Whether arguments of these types fit the signature, symbolic or not.
mr_status mr_check_argument_types(const mr_signature *signature, const mr_array_type *types,
                                  int count);

// Adds "argument 2 ('bias')" as context to `status`, which it takes.
mr_status mr_name_argument(mr_status status, const mr_signature *signature, int index);

// The error for an array of type `actual`, with the cure if there is an obvious one.
mr_status mr_type_mismatch(mr_array_type expected, const char *expected_text, mr_array_type actual);

#endif
