// Makes a profile fit to be read, once spans have been added to it.
#ifndef MESHRUN_PROFILE_ARRANGE_H
#define MESHRUN_PROFILE_ARRANGE_H

#include "profile/profile.h"

// Sorts the spans, gives them their depths, moves those that do not nest to further tracks, and
// sums the labels by source line. Needs a guard.
void mr_profile_arrange(mr_profile *profile);

#endif
