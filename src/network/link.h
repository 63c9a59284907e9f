// One end of a connection: frames over an nng stream. One thread receives, and any may send.
//
// Nothing here has a time-out of its own, because nng cannot always cancel an operation under TLS.
// Instead some thread calls mr_link_tick, which closes the link when the peer has fallen silent.
#ifndef MESHRUN_NETWORK_LINK_H
#define MESHRUN_NETWORK_LINK_H

#include "network/frame.h"
#include "network/library.h"

typedef struct mr_link mr_link;

// Takes `stream`, even if it fails.
mr_status mr_link_create(const mr_allocator *allocator, nng_stream *stream, mr_link **out_link);

// No other thread may be using it. Accepts NULL.
void mr_link_destroy(mr_link *link);

// Fails what is being sent and received, and all that follows. Takes `reason`, which they then
// report if it is the first.
void mr_link_close(mr_link *link, mr_status reason);

// Blocks until the system has the bytes. Any failure closes the link.
mr_status mr_link_send(mr_link *link, const mr_outgoing *message);

// Answers a request with `error`, which is taken, or else with `answer`, which may be NULL.
void mr_link_answer(mr_link *link, uint64_t id, mr_status error, const mr_outgoing *answer);

// The record lives until the next call. The payload must be read before that.
mr_status mr_link_receive(mr_link *link, uint64_t message_limit, mr_frame *out_frame);

// NULL `out_data` skips the bytes.
mr_status mr_link_read_payload(mr_link *link, void *out_data, size_t size);

// Sends a heartbeat, and counts one more interval of silence. It never blocks. Counting intervals,
// not seconds, keeps a process that was itself suspended from blaming its peer.
void mr_link_tick(mr_link *link, const mr_terms *terms);

#endif
