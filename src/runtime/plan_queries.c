// The public questions about an executable's plan.
#include <string.h>

#include "runtime/executable.h"
#include "runtime/plan_report.h"
#include "runtime/types.h"

const mr_pipeline_plan *mr_executable_plan(const mr_executable *executable) {
  return executable->image->pipeline;
}

static int64_t peak_on(const mr_image *image, int device_index) {
  if (!image->pipeline) return image->memory.peak_bytes;
  for (int m = 0; m < image->pipeline->mesh_count; m++) {
    const mr_planned_mesh *mesh = image->pipeline->meshes[m];
    for (int i = 0; i < mesh->device_count; i++) {
      if (mesh->devices[i] == device_index) return mesh->peak_bytes;
    }
  }
  return 0;
}

int64_t mr_executable_least_free_bytes(const mr_executable *executable, int device_index) {
  const mr_device *device = mr_executable_device(executable, device_index);
  if (!device || executable->image->signature.is_symbolic) return MR_ABSENT;
  int64_t limit = mr_device_memory_limit(device);
  if (limit == MR_ABSENT) return MR_ABSENT;
  return mr_max(limit - peak_on(executable->image, device_index), 0);
}

typedef struct printing {
  const mr_plan *plan;
  mr_writer text;
} printing;

static mr_status print_guarded(void *state) {
  printing *request = state;
  mr_plan_print(&request->text, request->plan);
  return MR_OK;
}

mr_status mr_executable_print_plan(const mr_executable *executable, mr_blob *out_text) {
  const mr_allocator *allocator = mr_arena_allocator(executable->arena);
  printing request = {&executable->image->plan, {.arena = mr_arena_create(allocator)}};
  if (!request.text.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(print_guarded, &request);
  if (!status) status = mr_blob_create(allocator, request.text.size, out_text);
  if (!status) memcpy(out_text->data, mr_writer_text(&request.text), request.text.size);
  mr_arena_destroy(request.text.arena);
  return status;
}
