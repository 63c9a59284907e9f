// nng and the Mbed TLS under it, opened on first need so that other programs never pay for them.
#ifndef MESHRUN_NETWORK_LIBRARY_H
#define MESHRUN_NETWORK_LIBRARY_H

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>
#include <stdbool.h>

#include "base/status.h"

#define MR_NNG_FUNCTIONS(X)  \
  X(aio_alloc)               \
  X(aio_count)               \
  X(aio_free)                \
  X(aio_get_output)          \
  X(aio_result)              \
  X(aio_set_iov)             \
  X(aio_set_timeout)         \
  X(aio_stop)                \
  X(aio_wait)                \
  X(stream_close)            \
  X(stream_dialer_alloc)     \
  X(stream_dialer_dial)      \
  X(stream_dialer_free)      \
  X(stream_dialer_set_ptr)   \
  X(stream_free)             \
  X(stream_listener_accept)  \
  X(stream_listener_alloc)   \
  X(stream_listener_close)   \
  X(stream_listener_free)    \
  X(stream_listener_get_int) \
  X(stream_listener_listen)  \
  X(stream_listener_set_ptr) \
  X(stream_recv)             \
  X(stream_send)             \
  X(stream_set_bool)         \
  X(strerror)                \
  X(tls_config_alloc)        \
  X(tls_config_ca_chain)     \
  X(tls_config_free)         \
  X(tls_config_own_cert)     \
  X(tls_config_server_name)

typedef struct mr_nng_library {
  void *handle;
#define MR_NNG_MEMBER(name) __typeof__(nng_##name) *name;
  MR_NNG_FUNCTIONS(MR_NNG_MEMBER)
#undef MR_NNG_MEMBER
} mr_nng_library;

// Filled in once mr_nng_open has succeeded.
extern mr_nng_library mr_nng;

// Fails too in the child of a process that had opened it, where nng would abort.
mr_status mr_nng_open(void);

// In such a child, connections have lost their threads, and can be neither used nor closed.
bool mr_nng_is_forked(void);

// MR_OK for 0, and otherwise MR_UNAVAILABLE with nng's words.
mr_status mr_nng_status(int error);

#endif
