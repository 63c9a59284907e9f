// The flags that profile a command's own process.
#ifndef MESHRUN_CLI_PROFILING_H
#define MESHRUN_CLI_PROFILING_H

#include "command.h"

#define TRACE_FLAGS "--host-trace --device-trace --event-limit "
#define PROFILE_FLAGS "--profile --profile-server " TRACE_FLAGS

mr_status read_profile_options(const command_line *line, mr_profile_options *out_options);

// Saves a profile that has stopped, and says on standard error where it went and what it lacks.
mr_status save_profile(const mr_profile *profile, const char *path);

// Start one as `profiling state = {0}`.
typedef struct profiling {
  mr_profile *profile;
  mr_profile_server *server;
} profiling;

mr_status start_profiling(const command_line *line, profiling *state);

// A run that failed is saved too, since its profile may show why. Takes `status`, which goes before
// any error of its own. Under a launcher, rank 0 saves the profiles of all.
mr_status end_profiling(const command_line *line, profiling *state, mr_client *client,
                        mr_status status);

#endif
