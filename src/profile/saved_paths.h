// Which file each executable's last profile went to, for mr_executable_profile_path.
#ifndef MESHRUN_PROFILE_SAVED_PATHS_H
#define MESHRUN_PROFILE_SAVED_PATHS_H

#include "profile/profile.h"

void mr_remember_saved_path(const mr_profile *profile, const char *path);

#endif
