// Calling executables. One executable may be called from many threads at once.
#ifndef MESHRUN_EXECUTE_H
#define MESHRUN_EXECUTE_H

#include "meshrun/custom_call.h"

// Calls on one stream run in order, and calls on different streams side by side.
typedef struct mr_stream mr_stream;

MR_API mr_status mr_stream_create(mr_client *client, mr_stream **out_stream);

// Waits for the stream's calls.
MR_API void mr_stream_destroy(mr_stream *stream);

// Ends the calls that were given it with MR_CANCELLED, even inside an endless loop.
typedef struct mr_cancellation mr_cancellation;

MR_API mr_status mr_cancellation_create(const mr_allocator *allocator,
                                        mr_cancellation **out_cancellation);

// Calls in flight keep it for as long as they need it.
MR_API void mr_cancellation_destroy(mr_cancellation *cancellation);

// Safe in a signal handler. It holds for later calls too.
MR_API void mr_cancellation_cancel(mr_cancellation *cancellation);

typedef struct mr_execute_options {
  size_t size;
  mr_device *device;  // For a portable executable. By default, that of the first argument.
  mr_stream *stream;  // Makes the call asynchronous, whatever the client.
  mr_event *after;    // The call starts once this is ready, and fails if this does.
  // Arguments that stay valid although the program donates them.
  const int *kept_arguments;
  int kept_argument_count;
  bool keeps_all_arguments;
  uint64_t launch_id;  // By default it is derived from the fingerprint and the count of calls.
  mr_cancellation *cancellation;
  double timeout_seconds;  // From now. Past it, the call ends with MR_DEADLINE_EXCEEDED.
  const char *label;       // Starts the message of an error that arises in this call. It is copied.
  // Comes back from mr_event_error_context. It is released exactly once, however the call ends.
  void *context;
  mr_release_function release_context;
  // On the cpu back end, serves each `send` to the host and `recv` from it in place of the feeds.
  mr_call_function host_transfer;
  void *host_transfer_state;
} mr_execute_options;

// Makes `result_count` new arrays, and consumes the donated arguments. A call that is refused
// consumes nothing. On a synchronous client it blocks, and returns the error of the run too.
MR_API mr_status mr_execute(mr_executable *executable, mr_array *const *arguments,
                            int argument_count, mr_array **out_results, int result_count,
                            const mr_execute_options *options);

// Blocks, and overwrites arrays that the caller has made. With no options, a repeated call on the
// CPU allocates nothing and takes no lock. It consumes no argument: to update a donated one in
// place, pass the same array as its result. No other thread may use the results, or delete or
// donate the arguments, meanwhile. After a failed run the results hold unspecified values, and one
// that was being updated in place may be deleted.
MR_API mr_status mr_execute_into(mr_executable *executable, mr_array *const *arguments,
                                 int argument_count, mr_array *const *results, int result_count,
                                 const mr_execute_options *options);

// The same on plain host memory, and the cheapest call of all, for static shapes on one device.
// Each list has a pointer for each of the signature's arrays, aligned to its element. A result
// overlaps nothing else, except that it may be the very argument that it aliases.
MR_API mr_status mr_execute_on_host(mr_executable *executable, const void *const *arguments,
                                    void *const *results);

// One call over all of an executable's devices, with its results and completion events.
typedef struct mr_execution mr_execution;

// `arguments` holds `argument_count` arrays for the first addressable device, then as many for the
// next, and so on. Errors of the run come through the events, whatever the client.
MR_API mr_status mr_execute_per_device(mr_executable *executable, mr_array *const *arguments,
                                       int device_count, int argument_count,
                                       const mr_execute_options *options,
                                       mr_execution **out_execution);

// Drops the results that were not taken. The call goes on.
MR_API void mr_execution_destroy(mr_execution *execution);

// Takes the next `count` results, laid out as the arguments were. Each can be taken once.
MR_API mr_status mr_execution_take_results(mr_execution *execution, int count,
                                           mr_array **out_results);

// For the whole call, and for one device (NULL past the last). Retain an event to keep it longer
// than the execution.
MR_API mr_event *mr_execution_event(const mr_execution *execution);
MR_API mr_event *mr_execution_device_event(const mr_execution *execution, int index);

MR_API uint64_t mr_execution_launch_id(const mr_execution *execution);

#endif
