#include "runtime/tracing.h"

#include <string.h>

#include "base/allocator.h"

typedef struct program_run {
  int64_t start;
  mr_trace_device device;
  mr_trace_label label;
  const char *fingerprint;
  char texts[];  // Of a run that is pending, which may outlast its executable and its client.
} program_run;

// The category says as much, and a timeline has little room.
static const char *without_category(const char *name) {
  static const char prefix[] = "fragment ";
  return strncmp(name, prefix, sizeof prefix - 1) == 0 ? name + sizeof prefix - 1 : name;
}

static void report(const program_run *run) {
  mr_trace_span span = {.start = run->start, .end = mr_clock_now()};
  mr_trace_submit(&(mr_trace_batch){run->device, &run->label, 1, .spans = &span, .span_count = 1,
                                    .fingerprint = run->fingerprint});
}

static void report_and_free(void *run, mr_status status) {
  (void)status;
  report(run);
  mr_deallocate(NULL, run);
}

// NULL without memory.
static program_run *copy_run(program_run *run) {
  const char **texts[] = {&run->device.platform, &run->label.name, &run->fingerprint};
  size_t size = sizeof *run;
  for (size_t i = 0; i < MR_COUNT_OF(texts); i++) size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
  program_run *copy = mr_allocate(NULL, size);
  if (!copy) return NULL;
  char *free_room = copy->texts;
  for (size_t i = 0; i < MR_COUNT_OF(texts); i++) {
    if (!*texts[i]) continue;
    size_t length = strlen(*texts[i]) + 1;
    *texts[i] = memcpy(free_room, *texts[i], length);
    free_room += length;
  }
  return memcpy(copy, run, sizeof *run);
}

void mr_trace_program(int64_t start, const mr_executable *executable, const mr_step *step,
                      const mr_device *device, mr_event *finished) {
  const mr_image *image = executable->image;
  program_run run = {start,
                     mr_traced_device(device),
                     {MR_TRACE_PROGRAM, image->signature.name},
                     image->fingerprint};
  if (image->pipeline && step && step->name) {
    run.label = (mr_trace_label){MR_TRACE_FRAGMENT, without_category(step->name)};
  }
  program_run *pending = finished ? copy_run(&run) : NULL;
  if (!pending) {
    report(&run);
    return;
  }
  mr_status status = mr_event_on_ready(finished, report_and_free, pending);
  if (status) report_and_free(pending, status);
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
