// The numbers of XSpace's fields, and the stats in which meshrun keeps what it knows of a label.
#ifndef MESHRUN_PROFILE_XSPACE_SCHEMA_H
#define MESHRUN_PROFILE_XSPACE_SCHEMA_H

#include "profile/profile.h"

enum { SPACE_PLANE = 1, SPACE_ERROR, SPACE_WARNING, SPACE_HOST_NAME };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINE, PLANE_LABEL, PLANE_STAT_NAME, PLANE_STAT };
enum { LINE_ID = 1, LINE_NAME, LINE_START, LINE_EVENT };
enum { EVENT_LABEL = 1, EVENT_OFFSET, EVENT_DURATION, EVENT_STAT };
enum { STAT_ID = 1, STAT_REAL, STAT_UNSIGNED, STAT_INTEGER, STAT_TEXT, STAT_REFERENCE = 7 };
enum { METADATA_ID = 1, METADATA_NAME, METADATA_STAT = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE };
enum { PICOSECONDS_PER_NANOSECOND = 1000 };

#define ENVIRONMENT_PLANE "Task Environment"
#define START_STAT "profile_start_time"
#define STOP_STAT "profile_stop_time"
#define CATEGORY_STAT "meshrun_category"
#define BYTES_STAT "bytes"

// X(name, field of mr_label), with XProf's names where it has one.
#define LABEL_TEXTS(X) X("source", what.source) X("scope", what.scope) X("shape", what.type)
#define LABEL_INTEGERS(X)               \
  X("flops", what.flops)                \
  X("bytes_accessed", what.bytes)       \
  X("temporary_bytes", what.live_bytes) \
  X("total_count", count)               \
  X("total_ns", time)                   \
  X("total_self_ns", own_time)

#endif
