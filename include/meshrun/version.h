// The release of meshrun.
#ifndef MESHRUN_VERSION_H
#define MESHRUN_VERSION_H

#include "meshrun/export.h"

// Of these headers. The build reads its version from this line.
#define MR_VERSION "0.1.0"

// Of the library that is running.
MR_API const char *mr_version(void);

#endif
