// Profiling a process from outside. These functions are not in libmeshrun_rt. Addresses, tokens and
// certificates are as in coordination.h.
#ifndef MESHRUN_PROFILE_SERVER_H
#define MESHRUN_PROFILE_SERVER_H

#include "meshrun/profile.h"

typedef struct mr_profile_server mr_profile_server;

typedef struct mr_profile_server_options {
  size_t size;
  const char *address;  // By default a free port on loopback.
  const char *token;    // By default $MESHRUN_TOKEN, or else a random one.
  const char *certificate_file;
  const char *key_file;
  const mr_allocator *allocator;
} mr_profile_server_options;

// It records only while a client asks, and serves on threads of its own.
MR_API mr_status mr_profile_server_start(const mr_profile_server_options *options,
                                         mr_profile_server **out_server);

// What clients need. The texts live as long as the server.
MR_API const char *mr_profile_server_address(const mr_profile_server *server);
MR_API const char *mr_profile_server_token(const mr_profile_server *server);

// Ends any capture with an error, and frees the server. Accepts NULL.
MR_API void mr_profile_server_stop(mr_profile_server *server);

typedef struct mr_capture_options {
  size_t size;
  const char *token;             // By default $MESHRUN_TOKEN.
  const char *certificate_file;  // By default $MESHRUN_CERTIFICATE.
  double seconds;                // By default 1.
  const mr_profile_options *profile;
} mr_capture_options;

// Has the process at `address` record, and blocks until it has. The profile has stopped.
MR_API mr_status mr_profile_capture(const char *address, const mr_capture_options *options,
                                    mr_profile **out_profile);

#endif
