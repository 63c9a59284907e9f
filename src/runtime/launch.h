// One call of an executable, from its checks to its completion.
//
//   mr_launch_create         whatever can be refused is refused here and in the next two,
//   mr_launch_bind_argument  and mr_launch_destroy then leaves the caller's arrays as they were
//   mr_launch_make_result
//   mr_launch_start          cannot fail: from here on an error goes to `done`
//   mr_launch_await_inputs   on the caller's thread or a stream's, as is the first lane
//   mr_launch_finish
//
// A launch lets go of its buffers and its executable before it completes `done`. So whoever has
// waited for a result holds its sole reference, and can donate it without a copy.
#ifndef MESHRUN_RUNTIME_LAUNCH_H
#define MESHRUN_RUNTIME_LAUNCH_H

#include "runtime/array.h"
#include "runtime/executable.h"

typedef struct mr_launch mr_launch;

typedef struct mr_slot {
  mr_buffer *buffer;  // Owned. A result's is there from the start, without storage.
  // An argument's from the start, and a transfer's once it has arrived. Calls do not set it.
  atomic_bool is_defined;
  // The rest is for transfers: see plan_transfers.h.
  atomic_bool is_awaited;   // By a lane that sleeps.
  bool is_expected;         // From another rank, and MPI has been given its buffer.
  bool is_lent;             // Another slot may hold the buffer too.
  bool is_guest;            // The buffer is another memory's.
  atomic_int reader_count;  // On an offer's first slot, the devices that are done with it.
  mr_memory *host;          // The memory against which a guest counts, or NULL.
} mr_slot;

typedef struct mr_lane_job {
  mr_job job;
  mr_launch *launch;
  const mr_lane *lane;
  mr_device **devices;
  mr_buffer **buffers;  // Room for the inputs and outputs of one call.
} mr_lane_job;

struct mr_launch {
  mr_job job;
  mr_client *client;
  mr_executable *called;      // What the caller called, which may have symbolic shapes.
  mr_executable *executable;  // What runs.
  mr_device *const *devices;  // The executable's, or `chosen_device`.
  mr_device *chosen_device;
  mr_queue *queue;  // NULL to run on the caller's thread.
  uint64_t id;
  char *label;  // Or NULL.
  mr_call_function host_transfer;
  void *host_transfer_state;

  mr_event *after;
  mr_event *done;
  mr_event **device_events;  // For each of the executable's devices, or NULL. Owned.

  mr_cancellation *cancellation;
  mr_watch watch;
  const atomic_int *stop;  // The cancellation's flag, or `own_stop`.
  atomic_int own_stop;

  mr_slot *slots;
  mr_lane_job *lanes;
  struct mr_rendezvous *rendezvous;  // Where several lanes each run one device. Or NULL.
  struct mr_crossing *crossing;      // What a joint launch has under way with other ranks. Or NULL.
  // The launch itself, and the runs that the back end has yet to finish. The last completes `done`.
  atomic_int unfinished;
  atomic_bool has_pending_runs;  // Or has had.

  pthread_mutex_t mutex;  // Guards what follows.
  pthread_cond_t changed;
  atomic_int running_lanes;  // And copies. It falls only under the mutex.
  mr_status error;           // The first.
  mr_event *failed_input;    // Owned. Its error is the launch's.
};

// `called` is the caller's executable, and `executable` the one for the arguments' shapes. `device`
// matters to a portable one. It adds a reference to `done`.
mr_status mr_launch_create(mr_executable *called, mr_executable *executable, mr_device *device,
                           const mr_execute_options *options, mr_event *done,
                           mr_launch **out_launch);
void mr_launch_destroy(mr_launch *launch);

// Makes one shard of `array` the argument's shard at `position` in its mesh.
mr_status mr_launch_bind_argument(mr_launch *launch, int argument, int position, mr_array *array,
                                  int shard);

// The buffer that will hold a result's shard. The launch owns the reference.
mr_status mr_launch_make_result(mr_launch *launch, int result, int position,
                                mr_buffer **out_buffer);

// The rest is for running the plan.

static inline mr_slot *mr_launch_slot(const mr_launch *launch, int value, int position) {
  return &launch->slots[launch->executable->first_slots[value] + position];
}

// The device that holds a value's shard.
mr_device *mr_launch_device(const mr_launch *launch, int value, int position);

// Gives the slot a buffer without storage, unless it has one.
mr_status mr_launch_prepare_slot(mr_launch *launch, int value, int position,
                                 mr_buffer **out_buffer);

// Has the back end do a run for a mesh, with its transport and its share of the threads.
mr_status mr_launch_run(mr_launch *launch, int mesh, mr_run *run);

// Records the error, which it takes, and stops the other lanes.
void mr_launch_fail(mr_launch *launch, mr_status status);

// Makes the launch's completion wait for `finished`, whose reference it takes.
mr_status mr_launch_track(mr_launch *launch, mr_event *finished);

// Blocks until the arguments are computed. False if the launch has failed instead.
bool mr_launch_await_inputs(mr_launch *launch);

// Takes `launch`, once its lanes have ended or it has failed.
void mr_launch_finish(mr_launch *launch);

#endif
