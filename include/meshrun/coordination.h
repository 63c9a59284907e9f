// How the processes of one job find each other, meet, share small values and notice that one is
// lost. One of them, by convention process 0, runs the service, and each connects a client to it.
// These functions are not in libmeshrun_rt.
//
// An address is "tcp://HOST:PORT" on loopback, "tls+tcp://HOST:PORT" anywhere, or "ipc://PATH". A
// bare "HOST:PORT" is whichever of the first two fits. TLS needs no certificate files: without
// them, both ends derive the service's certificate from the token.
#ifndef MESHRUN_COORDINATION_H
#define MESHRUN_COORDINATION_H

#include "meshrun/types.h"

typedef struct mr_coordination_service mr_coordination_service;

typedef struct mr_coordination_service_options {
  size_t size;
  const char *address;  // By default a free port on loopback. Port 0 is any free one.
  // By default $MESHRUN_TOKEN, or else a random one. TLS without files needs 32 characters.
  const char *token;
  const char *certificate_file;  // PEM, with its chain.
  const char *key_file;          // By default, the certificate's file holds the key too.
  int process_count;
  int heartbeat_tolerance;   // How many heartbeats in a row may be missed. By default 10.
  double heartbeat_seconds;  // By default 1. Clients take both from the service.
  const mr_allocator *allocator;
} mr_coordination_service_options;

MR_API mr_status mr_coordination_service_start(const mr_coordination_service_options *options,
                                               mr_coordination_service **out_service);

// What clients need. The address has the actual port, and this machine's name where the service
// listens on every interface. The texts live as long as the service.
MR_API const char *mr_coordination_service_address(const mr_coordination_service *service);
MR_API int mr_coordination_service_port(const mr_coordination_service *service);
MR_API const char *mr_coordination_service_token(const mr_coordination_service *service);

// Gives the clients that are shutting down a moment to finish, drops the rest, and frees the
// service. Accepts NULL.
MR_API void mr_coordination_service_stop(mr_coordination_service *service);

// `error` is borrowed, and names the process. The loss of the service counts as that of process 0.
// It is called at most once, on the client's own thread, and must not call the client.
typedef void (*mr_loss_callback)(void *state, int process_id, mr_status error);

typedef struct mr_coordination_options {
  size_t size;
  const char *address;
  const char *token;  // By default $MESHRUN_TOKEN.
  // PEM: what the service's certificate must be, or be signed by. By default $MESHRUN_CERTIFICATE.
  const char *certificate_file;
  int process_id;
  int process_count;
  double connect_seconds;   // For the service to appear and every process to join. By default 300.
  double shutdown_seconds;  // By default 60.
  mr_loss_callback on_loss;
  void *loss_state;
  // If it is given, process 0 runs a service with these options until its client is destroyed. What
  // they lack of the address, the token and the count is taken from here.
  const mr_coordination_service_options *service;
  const mr_allocator *allocator;
} mr_coordination_options;

// Blocks until every process has joined. A time-out names those that have not.
MR_API mr_status mr_coordination_connect(const mr_coordination_options *options,
                                         mr_coordination **out_coordination);

// Blocks until every process has called it. After that no process counts as lost, and barriers and
// the store are closed.
MR_API mr_status mr_coordination_shut_down(mr_coordination *coordination);

// Without a shutdown before it, the other processes lose this one. Accepts NULL.
MR_API void mr_coordination_destroy(mr_coordination *coordination);

MR_API int mr_coordination_process_id(const mr_coordination *coordination);
MR_API int mr_coordination_process_count(const mr_coordination *coordination);

// The first loss ends the job: it fails every wait, pending or later, with the error that this
// returns. Neither function blocks, and the second gives -1 while all is well.
MR_API mr_status mr_coordination_check(const mr_coordination *coordination);
MR_API int mr_coordination_lost_process(const mr_coordination *coordination);

// Has every process count this one as lost, for the reason in `error`, which is borrowed.
MR_API mr_status mr_coordination_report(mr_coordination *coordination, mr_status error);

// Blocks until the given processes, or all if `process_count` is 0, wait at this name, which can
// then be used again. The first time-out fails all who wait, and names those who did not come.
MR_API mr_status mr_coordination_barrier(mr_coordination *coordination, const char *name,
                                         const int *process_ids, int process_count, double seconds);

// The store. Unless `overwrites`, a key that is set already is MR_ALREADY_EXISTS.
MR_API mr_status mr_coordination_set(mr_coordination *coordination, const char *key,
                                     const void *value, size_t size, bool overwrites);

// Waits for the key to be set. With 0 seconds it does not, and an absent key is MR_NOT_FOUND.
MR_API mr_status mr_coordination_get(mr_coordination *coordination, const char *key, double seconds,
                                     mr_blob *out_value);

// A key that ends in '/' stands for all that begin with it. An absent key is no error.
MR_API mr_status mr_coordination_delete(mr_coordination *coordination, const char *key);

// Calls `visit` for each key that begins with `prefix`, in the order in which they were last set.
typedef void (*mr_entry_visitor)(void *state, const char *key, const void *value, size_t size);
MR_API mr_status mr_coordination_list(mr_coordination *coordination, const char *prefix,
                                      mr_entry_visitor visit, void *state);

#endif
