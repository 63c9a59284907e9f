#include "network/dial.h"

#include <unistd.h>

#include "base/clock.h"

enum { NANOSECONDS_PER_MILLISECOND = 1000000, LONGEST_PAUSE_MILLISECONDS = 200 };

static int64_t milliseconds_until(int64_t deadline) {
  return mr_min((deadline - mr_clock_now()) / NANOSECONDS_PER_MILLISECOND, INT32_MAX);
}

static mr_status keep_dialing(nng_stream_dialer *dialer, nng_aio *dialing, int64_t deadline) {
  int cause = NNG_ETIMEDOUT;
  for (int64_t pause = 2;; pause = mr_min(2 * pause, LONGEST_PAUSE_MILLISECONDS)) {
    mr_nng.aio_set_timeout(dialing, (nng_duration)mr_max(milliseconds_until(deadline), 1));
    mr_nng.stream_dialer_dial(dialer, dialing);
    mr_nng.aio_wait(dialing);
    int error = mr_nng.aio_result(dialing);
    if (!error) return MR_OK;
    if (error != NNG_ETIMEDOUT) cause = error;
    if (milliseconds_until(deadline) <= pause) break;
    usleep((useconds_t)pause * 1000);
  }
  return mr_status_create(MR_DEADLINE_EXCEEDED, "nothing answered in time (%s)",
                          mr_nng.strerror(cause));
}

static mr_status secure(const mr_allocator *allocator, const mr_address *address,
                        const mr_access *access, nng_stream_dialer *dialer) {
  nng_tls_config *config;
  MR_TRY(mr_tls_for_client(allocator, access, address->host, &config));
  int error = mr_nng.stream_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config);
  mr_nng.tls_config_free(config);
  return mr_nng_status(error);
}

mr_status mr_dial(const mr_allocator *allocator, const mr_address *address, const mr_access *access,
                  int64_t deadline, mr_link **out_link) {
  nng_stream_dialer *dialer;
  MR_TRY(mr_nng_status(mr_nng.stream_dialer_alloc(&dialer, address->url)));
  nng_aio *dialing = NULL;
  mr_status status = mr_nng_status(mr_nng.aio_alloc(&dialing, NULL, NULL));
  if (!status && address->uses_tls) status = secure(allocator, address, access, dialer);
  if (!status) status = keep_dialing(dialer, dialing, deadline);
  if (!status) status = mr_link_create(allocator, mr_nng.aio_get_output(dialing, 0), out_link);
  if (dialing) mr_nng.aio_free(dialing);
  mr_nng.stream_dialer_free(dialer);
  return status;
}
