// The JSON of trace events, which Perfetto opens.
#ifndef MESHRUN_PROFILE_PERFETTO_H
#define MESHRUN_PROFILE_PERFETTO_H

#include "profile/profile.h"

// A plane is a process, and a track a thread. Needs a guard.
void mr_perfetto_write(mr_writer *out, const mr_profile *profile);

#endif
