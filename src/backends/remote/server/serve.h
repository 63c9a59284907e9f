// Hands one client's requests to their handlers.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_SERVE_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_SERVE_H

#include "backends/remote/server/session.h"

// Serves one client until it is lost or breaks the protocol, frees all that it held, and returns
// the reason.
mr_status mr_session_serve(const mr_server_options *options, atomic_size_t *total_bytes,
                           mr_link *link);

#endif
