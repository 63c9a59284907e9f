// An event is work that ends once, well or with an error.
#ifndef MESHRUN_EVENT_H
#define MESHRUN_EVENT_H

#include "meshrun/types.h"

// An event for the caller's own work, which the caller must complete.
MR_API mr_status mr_event_create(const mr_allocator *allocator, mr_event **out_event);

// Takes `status`, and runs the callbacks. Only the first completion counts.
MR_API void mr_event_complete(mr_event *event, mr_status status);

MR_API mr_event *mr_event_retain(mr_event *event);
MR_API void mr_event_release(mr_event *event);

MR_API bool mr_event_is_ready(const mr_event *event);

// Blocks, and returns a copy of the event's status.
MR_API mr_status mr_event_await(mr_event *event);

// Blocks for at most `seconds`, and says whether the event is ready.
MR_API bool mr_event_wait_for(mr_event *event, double seconds);

// `status` is borrowed. A callback must not wait for other work of the client.
typedef void (*mr_event_callback)(void *state, mr_status status);

// Calls at once if the event is ready, and otherwise on the thread that completes it, in the order
// of registration. The event may be released meanwhile. After an error it is never called.
MR_API mr_status mr_event_on_ready(mr_event *event, mr_event_callback callback, void *state);

// For an event that failed, the `context` of the call in which the error arose, however far up the
// chain of arrays that was. Otherwise NULL. It lives as long as the event.
MR_API void *mr_event_error_context(const mr_event *event);

#endif
