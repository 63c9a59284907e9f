// Profiles: where the time and the memory of a process went.
//
// A profile records all the clients and threads of the process, and only one records at a time. It
// needs no special executable. Once it has stopped it can be read and saved, from any thread.
#ifndef MESHRUN_PROFILE_H
#define MESHRUN_PROFILE_H

#include "meshrun/types.h"

typedef struct mr_profile mr_profile;

typedef enum mr_trace_level {
  MR_TRACE_DEFAULT,  // The same as MR_TRACE_FULL.
  MR_TRACE_OFF,
  MR_TRACE_BRIEF,  // On the host, activities. On a device, programs, fragments and transfers.
  MR_TRACE_FULL,   // Also calls and compiler passes; kernels, loops, collectives and memory.
} mr_trace_level;

typedef struct mr_profile_options {
  size_t size;
  const mr_allocator *allocator;  // Must outlive the profile.
  mr_trace_level host_level;
  mr_trace_level device_level;
  // The most events that the timeline keeps, by default 200,000. Totals count the others too.
  size_t event_limit;
} mr_profile_options;

MR_API mr_status mr_profile_start(const mr_profile_options *options, mr_profile **out_profile);

// Work that has not ended is left out. The first profile of a process to hold CPU kernels also
// measures the machine's peak rates, which takes about a tenth of a second.
MR_API mr_status mr_profile_stop(mr_profile *profile);

// Stops it first if need be.
MR_API void mr_profile_destroy(mr_profile *profile);

// A stretch of the caller's own work. Those of one thread nest.
typedef struct mr_activity {
  const char *name;  // It must last until the activity ends.
  int64_t start;     // Zero if nothing was recording.
} mr_activity;

MR_API mr_activity mr_activity_begin(const char *name);
MR_API void mr_activity_end(mr_activity activity);

// The numbers are stored in saved files.
typedef enum mr_trace_category {
  MR_TRACE_ACTIVITY,
  MR_TRACE_COMPILE,
  MR_TRACE_CALL,  // The host's part in a call.
  MR_TRACE_PROGRAM,
  MR_TRACE_FRAGMENT,
  MR_TRACE_TRANSFER,
  MR_TRACE_KERNEL,
  MR_TRACE_LOOP,
  MR_TRACE_COLLECTIVE,
  MR_TRACE_MEMORY,   // A change in the bytes in use. It takes no time.
  MR_TRACE_FOREIGN,  // From another profiler, such as a plugin's.
} mr_trace_category;

// Such as "kernel". NULL past the last.
MR_API const char *mr_trace_category_name(mr_trace_category category);

// The texts in these two are never NULL, and live as long as the profile.
typedef struct mr_profile_event {
  size_t size;
  const char *name;
  const char *place;  // Such as "/host:CPU" or "/device:CUSTOM:cpu:0".
  const char *track;
  const char *source;  // Such as "model.py:12".
  const char *scope;   // Such as "jit(f)/attention/dot_general".
  mr_trace_category category;
  int depth;      // How many events of its track it lies in.
  int64_t start;  // Nanoseconds since the profile started.
  int64_t duration;
  int64_t bytes;  // Moved by a transfer, or in use after a change in memory.
} mr_profile_event;

// All that the CPU devices did for one line of source. A fused kernel counts for its dearest op.
typedef struct mr_profile_line {
  size_t size;
  const char *source;
  int64_t count;     // Of the kernels, loops and collectives that ran.
  int64_t duration;  // In nanoseconds, without that of the kernels in its loops.
  double flops;
  double bytes;
} mr_profile_line;

// Events are in the order of their starts, and lines have the costliest first. The caller sets
// `size`. The counts are 0 while the profile is recording.
MR_API int mr_profile_event_count(const mr_profile *profile);
MR_API mr_status mr_profile_get_event(const mr_profile *profile, int index,
                                      mr_profile_event *out_event);
MR_API int mr_profile_line_count(const mr_profile *profile);
MR_API mr_status mr_profile_get_line(const mr_profile *profile, int index,
                                     mr_profile_line *out_line);

// Something that the profile lacks, such as the events past its limit. NULL past the last.
MR_API const char *mr_profile_warning(const mr_profile *profile, int index);

typedef enum mr_profile_format {
  MR_PROFILE_XSPACE,    // XProf's protocol buffer, which loses nothing.
  MR_PROFILE_PERFETTO,  // The JSON of trace events.
  MR_PROFILE_HTML,      // One page that needs nothing else.
} mr_profile_format;

MR_API mr_status mr_profile_serialize(const mr_profile *profile, mr_profile_format format,
                                      mr_blob *out_bytes);

// The name chooses the format: .html, .json or .pb. A name without an extension, or that of a
// folder, is a log folder of TensorBoard's, which gets plugins/profile/TIME/HOST.xplane.pb.
// `out_path` gets the absolute path of the file, and may be NULL.
MR_API mr_status mr_profile_save(const mr_profile *profile, const char *path, mr_blob *out_path);

// MR_OK if the name chooses a format, so that a wrong one need not cost a recording.
MR_API mr_status mr_profile_check_path(const char *path);

// Both read an XSpace, of meshrun's or of another profiler's.
MR_API mr_status mr_profile_deserialize(const mr_allocator *allocator, const void *data,
                                        size_t size, mr_profile **out_profile);
MR_API mr_status mr_profile_open(const mr_allocator *allocator, const char *path,
                                 mr_profile **out_profile);

// Joint, on a client that spans ranks: gives each the profiles of all, on one clock.
MR_API mr_status mr_profile_gather(const mr_profile *profile, mr_client *client,
                                   mr_profile **out_profile);

// The absolute path of the file that this process last saved with a run of the executable in it.
// It is MR_NOT_FOUND if there is none.
MR_API mr_status mr_executable_profile_path(mr_executable *executable, mr_blob *out_path);

#endif
