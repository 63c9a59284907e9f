#include "runtime/tracing.h"

#include <string.h>

#include "base/allocator.h"

typedef struct program_run {
  int64_t start;
  const mr_executable *executable;
  const mr_step *step;
  const mr_device *device;
} program_run;

// The category says as much, and a timeline has little room.
static const char *without_category(const char *name) {
  static const char prefix[] = "fragment ";
  return strncmp(name, prefix, sizeof prefix - 1) == 0 ? name + sizeof prefix - 1 : name;
}

static void report(const program_run *run) {
  const mr_image *image = run->executable->image;
  bool is_fragment = image->pipeline && run->step && run->step->name;
  mr_trace_label label = {is_fragment ? MR_TRACE_FRAGMENT : MR_TRACE_PROGRAM,
                          is_fragment ? without_category(run->step->name) : image->signature.name};
  mr_trace_span span = {.start = run->start, .end = mr_clock_now()};
  mr_trace_submit(&(mr_trace_batch){mr_traced_device(run->device), &label, 1, .spans = &span,
                                    .span_count = 1, .fingerprint = image->fingerprint});
}

static void report_later(void *state, mr_status status) {
  (void)status;
  program_run *run = state;
  report(run);
  mr_deallocate(run->device->client->allocator, run);
}

// The launch waits for `finished` through a later callback, so it keeps the executable alive.
void mr_trace_program(int64_t start, const mr_executable *executable, const mr_step *step,
                      const mr_device *device, mr_event *finished) {
  program_run run = {start, executable, step, device};
  program_run *pending = finished ? mr_allocate(device->client->allocator, sizeof run) : NULL;
  if (!pending) {
    report(&run);
    return;
  }
  *pending = run;
  mr_status status = mr_event_on_ready(finished, report_later, pending);
  if (status) report_later(pending, status);
  mr_status_destroy(status);
}

void mr_trace_move(int64_t start, const mr_executable *executable, const mr_step *step,
                   const mr_device *device) {
  static const char *const names[MR_STEP_KIND_COUNT] = {
      [MR_STEP_TRANSFER] = "send", [MR_STEP_RECEIVE] = "receive", [MR_STEP_RESHARD] = "reshard"};
  if (!names[step->kind]) return;
  size_t bytes = 0;
  for (int i = 0; i < step->inputs.count; i++) {
    bytes += mr_array_type_size(executable->image->plan.values[step->inputs.items[i]].type);
  }
  mr_trace_on_device(start, mr_traced_device(device), MR_TRACE_TRANSFER, names[step->kind],
                     (int64_t)bytes);
}

static mr_status end_transfer(int64_t start, const mr_buffer *buffer, const char *name,
                              mr_status status) {
  if (start) {
    mr_trace_on_device(start, mr_traced_device(buffer->memory->device), MR_TRACE_TRANSFER, name,
                       (int64_t)buffer->size);
  }
  return status;
}

mr_status mr_traced_upload(mr_buffer *buffer, const void *data) {
  int64_t start = mr_trace_begin(MR_TRACE_TRANSFER);
  mr_status status = mr_buffer_client(buffer)->backend->upload(buffer, data);
  return end_transfer(start, buffer, "upload", status);
}

mr_status mr_traced_download(mr_buffer *buffer, void *out_data) {
  int64_t start = mr_trace_begin(MR_TRACE_TRANSFER);
  mr_status status = mr_buffer_client(buffer)->backend->download(buffer, out_data);
  return end_transfer(start, buffer, "download", status);
}

mr_status mr_traced_copy(mr_buffer *buffer, mr_buffer *source) {
  int64_t start = mr_trace_begin(MR_TRACE_TRANSFER);
  mr_status status = mr_buffer_client(buffer)->backend->copy(buffer, source);
  return end_transfer(start, buffer, "copy", status);
}
