// What a profile holds. It follows XProf's XSpace: planes of tracks, whose spans share labels.
#ifndef MESHRUN_PROFILE_PROFILE_H
#define MESHRUN_PROFILE_PROFILE_H

#include "base/bytes.h"
#include "base/list.h"
#include "base/map.h"
#include "base/trace.h"

#define MR_HOST_PLANE "/host:CPU"
// XProf's timeline shows no other devices than these, GPUs and TPUs.
#define MR_DEVICE_PLANE_PREFIX "/device:CUSTOM:"

// Named figures and texts that meshrun passes on without knowing their meaning.
typedef MR_LIST(mr_option) mr_details;

// A host or a device.
typedef struct mr_plane {
  const char *name;
  mr_details details;
} mr_plane;

typedef struct mr_track {
  int plane;
  const char *name;
} mr_track;

typedef struct mr_label {
  int plane;
  mr_trace_label what;  // Its texts are valid UTF-8, and never NULL.
  mr_details details;
  int64_t count;  // These three cover the spans that the timeline lacks too.
  int64_t time;
  int64_t own_time;  // Without that of the kernels and loops inside.
  int kept_count;
} mr_label;

// Whether it is of a part of a program.
static inline bool mr_is_step(const mr_label *label) {
  mr_trace_category category = label->what.category;
  return category == MR_TRACE_KERNEL || category == MR_TRACE_LOOP ||
         category == MR_TRACE_COLLECTIVE;
}

typedef struct mr_span {
  int64_t start;  // In nanoseconds since the origin.
  int64_t duration;
  int64_t bytes;
  const mr_details *details;  // Or NULL.
  int track;
  int label;
  int thread;  // Only the spans of one thread lie inside one another.
  int depth;
} mr_span;

struct mr_profile {
  mr_arena *arena;
  struct mr_recorder *recorder;  // NULL once it has stopped.
  int64_t origin;                // When it started, in nanoseconds since 1970.
  int64_t clock_origin;          // The same by mr_clock_now, or 0 if it was read from bytes.
  int64_t duration;
  const char *host_name;
  MR_LIST(mr_plane) planes;
  MR_LIST(mr_track) tracks;
  MR_LIST(mr_label) labels;
  MR_LIST(mr_span) spans;
  MR_LIST(const char *) warnings;
  MR_LIST(const char *) fingerprints;  // Of the executables that ran.
  MR_LIST(mr_profile_line) lines;
  mr_map plane_numbers;
};

// An empty profile. The rest need a guard.
mr_status mr_profile_create(const mr_allocator *allocator, mr_profile **out_profile);

// MR_OK unless it is still recording.
mr_status mr_profile_check_stopped(const mr_profile *profile);

// A copy of up to `size` bytes, in which whatever is not UTF-8 has become '?'. NULL is empty.
const char *mr_profile_copy_text(mr_profile *profile, const char *text, size_t size);

// Each returns the item's number, and copies the texts. A plane is added only if its name is new.
int mr_profile_add_plane(mr_profile *profile, const char *name);
int mr_profile_add_track(mr_profile *profile, int plane, const char *name);
int mr_profile_add_label(mr_profile *profile, int plane, const mr_trace_label *what);

void mr_profile_warn(mr_profile *profile, const char *format, ...) MR_PRINTF(2);

#endif
