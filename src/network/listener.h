// The accepting end of a protocol. It checks each client's token, keeps up the heartbeats, and
// gives each connection a thread.
#ifndef MESHRUN_NETWORK_LISTENER_H
#define MESHRUN_NETWORK_LISTENER_H

#include "base/log.h"
#include "network/access.h"
#include "network/address.h"
#include "network/link.h"

typedef struct mr_listener mr_listener;

typedef struct mr_listener_options {
  const mr_allocator *allocator;
  const mr_logger *logger;  // Or NULL.
  const char *protocol;
  const char *address;  // NULL for a free port on loopback.
  mr_access access;
  mr_terms terms;
  int client_limit;
  // Receives frames until that fails or one is malformed, and returns that error, which the client
  // is then told. No other thread may use the link afterwards.
  mr_status (*serve)(void *state, mr_link *link, uint64_t message_limit);
  void *state;
} mr_listener_options;

mr_status mr_listener_start(const mr_listener_options *options, mr_listener **out_listener);

const mr_address *mr_listener_address(const mr_listener *listener);
const char *mr_listener_token(const mr_listener *listener);

// Closes every connection, waits for their threads, and frees the listener. Accepts NULL.
void mr_listener_stop(mr_listener *listener);

#endif
