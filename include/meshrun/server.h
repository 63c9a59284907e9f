// Offering a back end to other processes and machines, whose clients name it as "remote:ADDRESS".
// Addresses, tokens and certificates are as in coordination.h. These functions are not in
// libmeshrun_rt.
#ifndef MESHRUN_SERVER_H
#define MESHRUN_SERVER_H

#include "meshrun/types.h"

typedef struct mr_server mr_server;

typedef struct mr_server_options {
  size_t size;
  const char *address;           // By default a free port on loopback. Port 0 is any free one.
  const char *token;             // By default $MESHRUN_TOKEN, or else a random one.
  const char *certificate_file;  // PEM, with its chain.
  const char *key_file;          // By default, the certificate's file holds the key too.
  // What all the clients share. The server keeps it alive. By default each gets a CPU client of its
  // own, with as many devices as it asks for, and the next three fields apply.
  mr_client *client;
  const char *cache_directory;
  int device_limit;  // By default 256.
  int thread_limit;  // By default, the CPUs that this process may use.

  // For each client.
  size_t message_limit;  // Bytes, of an array's shard or of a program. By default 2 GiB.
  size_t memory_limit;   // Bytes on all devices together. By default half of this machine's memory.
  double run_seconds;    // For one call, or one compilation. By default an hour.
  // The custom calls and callbacks of this process that programs may use, as in "norm,cusolver_*".
  const char *custom_calls;

  int client_limit;          // By default 64.
  int heartbeat_tolerance;   // How many heartbeats in a row may be missed. By default 10.
  double heartbeat_seconds;  // By default 1.
  const char *log_levels;    // As a client's. The lines go to standard error.
} mr_server_options;

// Returns once clients can connect.
MR_API mr_status mr_server_start(const mr_server_options *options, mr_server **out_server);

// What clients need. The address has the actual port, and this machine's name where the server
// listens on every interface. The texts live as long as the server.
MR_API const char *mr_server_address(const mr_server *server);
MR_API const char *mr_server_token(const mr_server *server);

// The clients that are connected, and the bytes that count against their limits.
MR_API int mr_server_client_count(const mr_server *server);
MR_API size_t mr_server_bytes_in_use(const mr_server *server);

// Blocks for at most `seconds`, and says whether the server has stopped.
MR_API bool mr_server_wait(mr_server *server, double seconds);

// Drops the clients, ends their calls and frees what they held. Any thread may call it, and again.
MR_API void mr_server_stop(mr_server *server);

// Stops it first. Accepts NULL.
MR_API void mr_server_destroy(mr_server *server);

#endif
