// XProf's XSpace, a protocol buffer. It is also how profiles travel between processes.
#ifndef MESHRUN_PROFILE_XSPACE_H
#define MESHRUN_PROFILE_XSPACE_H

#include "profile/profile.h"

// A file counts its times from the profile's start, which it states. A plugin counts from 1970.
void mr_xspace_write(mr_writer *out, const mr_profile *profile, bool is_for_plugin);

// Where the contents of an XSpace go in a profile.
typedef struct mr_xspace_placing {
  const char *suffix;  // For the names of its planes. Planes of one name become one.
  int64_t start;       // The profile's time at which the space's is 0.
  bool may_count_from_1970;
} mr_xspace_placing;

// Adds to a profile, which must be arranged afterward. One without an origin takes the space's.
// Both functions need a guard.
mr_status mr_xspace_add(mr_profile *profile, mr_bytes space, mr_xspace_placing placing);

#endif
