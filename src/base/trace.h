// Trace events: how every layer tells a recording profile what it has done.
//
// An event is reported once, when it has ended, so work that fails or jumps out leaves nothing
// open. While nothing records, the cost is one relaxed load.
#ifndef MESHRUN_BASE_TRACE_H
#define MESHRUN_BASE_TRACE_H

#include <stdatomic.h>

#include "base/clock.h"
#include "meshrun/profile.h"

// What all the events of one kind share. Texts may be NULL.
typedef struct mr_trace_label {
  mr_trace_category category;
  const char *name;
  const char *source;
  const char *scope;
  const char *type;  // Of a kernel's first result.
  int64_t flops;     // Of one event, as are the bytes that it reads and writes.
  int64_t bytes;
  int64_t live_bytes;  // Of the program's temporary values, while it runs.
} mr_trace_label;

typedef struct mr_trace_span {
  int label;
  int peer_count;  // Of equal spans on other threads, which it counts for.
  bool is_hidden;  // It counts in the totals, and stays off the timeline.
  int64_t start;   // By mr_clock_now.
  int64_t end;
  int64_t inner;  // The time of the spans inside it.
  int64_t bytes;
} mr_trace_span;

typedef struct mr_trace_device {
  const char *platform;  // NULL stands for the calling thread of the host.
  int id;
} mr_trace_device;

// Events of the calling thread. Nothing that it points to is kept.
typedef struct mr_trace_batch {
  mr_trace_device device;
  const mr_trace_label *labels;
  int label_count;
  // Stands for this list of labels, for the life of the process. With 0 there is one label, which
  // is known by its category and name.
  uint64_t table;
  const mr_trace_span *spans;
  int span_count;
  int thread_count;         // That the kernels could use.
  const char *fingerprint;  // Of the executable that ran, or NULL.
  const void *counter;      // Tells apart memories of one name.
} mr_trace_batch;

extern atomic_uint mr_traced_categories;

static inline bool mr_is_traced(mr_trace_category category) {
  return atomic_load_explicit(&mr_traced_categories, memory_order_relaxed) >> category & 1;
}

// The time, or 0 if the category is not being recorded.
static inline int64_t mr_trace_begin(mr_trace_category category) {
  return __builtin_expect(mr_is_traced(category), 0) ? mr_clock_now() : 0;
}

// Each reports one event that ends now, unless `start` is 0.
void mr_trace_on_host(int64_t start, mr_trace_category category, const char *name);
void mr_trace_on_device(int64_t start, mr_trace_device device, mr_trace_category category,
                        const char *name, int64_t bytes);

void mr_trace_submit(const mr_trace_batch *batch);

// Batches reach a sink one at a time.
typedef void (*mr_trace_sink)(void *state, const mr_trace_batch *batch);

// `categories` has a bit for each. False if there is a sink already.
bool mr_trace_attach(mr_trace_sink sink, void *state, unsigned categories);

// Once it returns, the sink is not called again.
void mr_trace_detach(const void *state);

#endif
