// A remote client's state, and its requests.
#ifndef MESHRUN_BACKENDS_REMOTE_CONNECTION_H
#define MESHRUN_BACKENDS_REMOTE_CONNECTION_H

#include "backends/remote/protocol.h"
#include "network/caller.h"
#include "runtime/client.h"

enum { MR_REMOTE_MOST_FREED = 64 };

typedef struct mr_remote {
  mr_caller *caller;
  uint64_t identity;
  _Atomic int64_t last_id;
  struct mr_remote_calls *calls;
  pthread_mutex_t mutex;  // Guards what follows.
  int64_t freed[MR_REMOTE_MOST_FREED];
  int freed_count;
  size_t freed_bytes;
} mr_remote;

static inline mr_remote *mr_remote_of(const mr_client *client) {
  return client->state;
}

// A buffer's or an executable's handle is its id.
static inline void *mr_remote_handle(int64_t id) {
  return (void *)(intptr_t)id;
}

static inline int64_t mr_remote_id(const void *handle) {
  return (intptr_t)handle;
}

// Connects, and describes the server's devices in `client`. It is the back end's `open`.
mr_status mr_remote_connect(mr_client *client, const char *argument,
                            const mr_client_options *options);

// As mr_caller_send and mr_caller_call.
mr_status mr_remote_send(mr_remote *remote, mr_remote_request request, mr_bytes payload,
                         mr_pending *pending);
mr_status mr_remote_ask(mr_remote *remote, mr_remote_request request, mr_bytes payload,
                        mr_pending *pending);

// Small things go with the next request, and so cost no message of their own.
void mr_remote_free(mr_remote *remote, int64_t id, size_t size);

#endif
