// XSpace, which comes from files, plugins, other ranks and profile servers.
#include "meshrun/profile.h"

#include "base/trace.h"
#include "fuzz/support/fuzzer.h"

void mr_fuzz_make_seeds(mr_arena *arena) {
  (void)arena;
  mr_profile *profile = NULL;
  mr_fuzz_require(mr_profile_start(NULL, &profile), "starting a seed");
  mr_activity activity = mr_activity_begin("step");
  const mr_trace_device device = {"cpu", 1};
  const mr_trace_label kernel = {MR_TRACE_KERNEL, "add", "a.py:1", "f/add", "f32[4]", 4, 48, 16};
  mr_trace_span span = {.start = mr_clock_now(), .end = mr_clock_now() + 1};
  mr_trace_submit(&(mr_trace_batch){device, &kernel, 1, .spans = &span, .span_count = 1});
  mr_trace_on_device(span.start, device, MR_TRACE_TRANSFER, "upload", 16);
  mr_trace_on_device(span.start, device, MR_TRACE_MEMORY, "device", 16);
  mr_activity_end(activity);
  mr_blob bytes = {0};
  mr_fuzz_require(mr_profile_stop(profile), "stopping a seed");
  mr_fuzz_require(mr_profile_serialize(profile, MR_PROFILE_XSPACE, &bytes), "writing a seed");
  mr_fuzz_add_seed((mr_bytes){bytes.data, bytes.size});
  mr_blob_destroy(&bytes);
  mr_profile_destroy(profile);
}

mr_status mr_fuzz_try(mr_arena *arena, mr_bytes input) {
  (void)arena;
  mr_profile *profile = NULL;
  MR_TRY(mr_profile_deserialize(&mr_fuzz_allocator, input.data, input.size, &profile));
  for (mr_profile_format format = 0; format <= MR_PROFILE_HTML; format++) {
    mr_blob bytes = {0};
    mr_profile *again = NULL;
    mr_fuzz_require(mr_profile_serialize(profile, format, &bytes), "writing it");
    if (format == MR_PROFILE_XSPACE && bytes.size) {
      mr_fuzz_require(mr_profile_deserialize(NULL, bytes.data, bytes.size, &again),
                      "reading it back");
    }
    mr_profile_destroy(again);
    mr_blob_destroy(&bytes);
  }
  mr_profile_destroy(profile);
  return MR_OK;
}
