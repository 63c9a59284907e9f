// Where the threads of one launch wait for one another.
//
// Devices signal by counters, one for each ordered pair, so groups need not keep in step. A device
// *offers* its post to a peer, who reads it and the buffers that it names, and then *releases* it.
// Invariants:
//
// 1. A counter only grows, and only its own device writes it.
// 2. A device changes its post and its staging area only when every offer has been released.
// 3. A device touches a peer's buffers only between mr_begin_access and mr_end_access, and never
//    waits in between. One that leaves in failure first breaks the rendezvous and then sees all
//    accesses out, so its buffers outlive their readers.
// 4. A sleeper says under the mutex what it waits for. So the last device to fall asleep sees any
//    circle of waits, and any wait for a device that has ended its program.
#ifndef MESHRUN_RUNTIME_SHARED_MEMORY_RENDEZVOUS_H
#define MESHRUN_RUNTIME_SHARED_MEMORY_RENDEZVOUS_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/allocator.h"
#include "runtime/plan.h"
#include "runtime/transport.h"

// Operands up to this size are copied, so that their device need not wait for its readers.
#define MR_STAGING_BYTES 16384

typedef enum mr_signal { MR_OFFERED, MR_RELEASED, MR_SENT, MR_SIGNAL_COUNT } mr_signal;

typedef struct mr_post {
  mr_collective collective;
  bool is_staged;  // The operands then lie one after another in the staging area.
  unsigned run;
} mr_post;

typedef struct mr_endpoint {
  mr_transport transport;
  struct mr_rendezvous *rendezvous;
  struct mr_endpoint *peers;  // Those of its mesh, by position.
  atomic_uint *counters;      // For each peer, one for each signal.
  char *staging;
  int mesh;

  _Alignas(MR_BUFFER_ALIGNMENT) mr_post post;

  _Alignas(MR_BUFFER_ALIGNMENT) atomic_bool is_accessing;
  bool has_open_offers;
  bool has_slot;

  // The mutex guards these.
  _Alignas(MR_BUFFER_ALIGNMENT) _Atomic(struct mr_endpoint *) awaited;  // NULL while it is awake.
  mr_signal awaited_signal;
  unsigned awaited_count;
  unsigned finished_runs;
  struct mr_letter *letters;  // What it has yet to receive, oldest first.
  pthread_cond_t woken;
} mr_endpoint;

typedef struct mr_rendezvous {
  const mr_allocator *allocator;
  struct mr_launch *launch;
  const atomic_int *stop;
  atomic_bool is_broken;
  bool is_crowded;  // There are more devices than cores.
  bool has_slots;   // The thread limit is below both, so a device needs a slot to run.
  mr_endpoint **meshes;
  mr_endpoint *endpoints;
  int endpoint_count;
  _Alignas(MR_BUFFER_ALIGNMENT) pthread_mutex_t mutex;
  sem_t slots;
} mr_rendezvous;

typedef struct mr_rendezvous_options {
  const mr_allocator *allocator;
  const mr_transport_vtable *vtable;
  struct mr_launch *launch;  // For a transport that reaches beyond this process.
  const atomic_int *stop;    // Whoever fails must raise it soon after.
  int running_count;         // The threads that run the plan.
  int thread_limit;
  int core_count;
} mr_rendezvous_options;

// With an endpoint for each position of each mesh. NULL without memory.
mr_rendezvous *mr_rendezvous_create(const mr_plan *plan, const mr_rendezvous_options *options);
void mr_rendezvous_destroy(mr_rendezvous *rendezvous);

// Around each run. The second says whether it went well.
void mr_endpoint_enter(mr_endpoint *self);
void mr_endpoint_leave(mr_endpoint *self, bool has_succeeded);

// Lets another device run while this one waits for something else. mr_endpoint_enter undoes it.
void mr_endpoint_pause(mr_endpoint *self);

// How often `from` has given this signal to `to`.
static inline unsigned mr_signal_count(const mr_endpoint *from, int to, mr_signal signal) {
  return atomic_load(&from->counters[to * MR_SIGNAL_COUNT + signal]);
}

void mr_give_signal(mr_endpoint *self, int peer, mr_signal signal);

// Blocks until `peer` has given it `count` times.
mr_status mr_await_signal(mr_endpoint *self, int peer, mr_signal signal, unsigned count);

mr_status mr_begin_access(mr_endpoint *self);
void mr_end_access(mr_endpoint *self);

// Ends an access in failure. A wait that fails has done the like.
void mr_abandon(mr_endpoint *self);

// A message that has been sent.
typedef struct mr_letter {
  struct mr_letter *next;
  int sender;
  int64_t channel;
  size_t size;
  char data[];
} mr_letter;

#endif
