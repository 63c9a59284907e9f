// Ctrl-C while the library runs or is waited for.
#ifndef MESHRUN_PYTHON_INTERRUPTS_H
#define MESHRUN_PYTHON_INTERRUPTS_H

#include "support.h"

bool prepare_interrupts(void);

// Only the main thread runs Python's signal handlers, and a call that a callback makes there leaves
// SIGINT to the call around it.
bool can_cancel_on_interrupt(void);

// Whether SIGINT is sure to raise KeyboardInterrupt.
bool has_default_interrupt_handler(void);

// Between these, on the main thread, SIGINT cancels as well as reaching Python. The second says
// whether it did. Neither needs the GIL.
void begin_cancelling_on_interrupt(mr_cancellation *cancellation);
bool end_cancelling_on_interrupt(void);

// For asynchronous calls. It is cancelled at exit, so that an abandoned call does not hold that up.
extern mr_cancellation *exit_cancellation;

// Waits without the GIL. Returns 1 if the event is ready, 0 after `seconds`, and -1 if a signal's
// handler raised.
int wait_for_event(mr_event *event, double seconds);

// Waits, and raises the event's error with the stack of the call in which it arose.
bool await_event(mr_event *event);
bool await_array(mr_array *array);

#endif
