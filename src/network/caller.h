// The calling end of a protocol. Any number of requests may be in flight, from any thread. The
// caller's own thread hands out the answers, and fails them all when the connection is lost.
#ifndef MESHRUN_NETWORK_CALLER_H
#define MESHRUN_NETWORK_CALLER_H

#include <pthread.h>

#include "network/access.h"
#include "network/frame.h"

typedef struct mr_caller mr_caller;

typedef struct mr_caller_options {
  const mr_allocator *allocator;
  const char *protocol;
  const char *peer;  // For errors, such as "the server". It must outlive the caller.
  const char *address;
  mr_access access;
  double connect_seconds;
  // Both optional, and called on the caller's thread. The first gets the frames that answer
  // nothing. The second borrows the error that the pending requests are about to get.
  mr_status (*on_notice)(void *state, const mr_frame *frame);
  void (*on_loss)(void *state, mr_status error);
  void *state;
} mr_caller_options;

// A request that awaits its answer. It must stay in place until that has come.
typedef struct mr_pending {
  // If there are fields, the answer's record is read into `object`, with its parts in `arena`.
  mr_archive_function fields;
  void *object;
  mr_arena *arena;
  void *payload;  // Room for the answer's, which must be of just this size.
  size_t payload_size;
  // Takes `status`, on the caller's thread. Without it, the request is for mr_caller_await.
  void (*on_answer)(struct mr_pending *pending, mr_status status);

  // The caller's own.
  _Atomic uint64_t id;  // Not zero once the request has been sent.
  struct mr_pending *next;
  pthread_cond_t answered;
  bool is_answered;
  mr_status status;
} mr_pending;

mr_status mr_caller_open(const mr_caller_options *options, mr_caller **out_caller);

// Fails the pending requests. It may be called from `on_answer`. Accepts NULL.
void mr_caller_close(mr_caller *caller);

// The error that a request would get, now that the connection is lost or the process has forked.
mr_status mr_caller_check(mr_caller *caller);

// A NULL `pending` asks for no answer. Otherwise it is answered once, unless this fails.
mr_status mr_caller_send(mr_caller *caller, mr_outgoing request, mr_pending *pending);

// Says whether the answer came by `deadline`.
bool mr_caller_wait_until(mr_caller *caller, mr_pending *pending, int64_t deadline);
mr_status mr_caller_await(mr_caller *caller, mr_pending *pending);

// Sends and awaits. `pending` may be NULL where the answer has nothing in it.
mr_status mr_caller_call(mr_caller *caller, mr_outgoing request, mr_pending *pending);

#endif
