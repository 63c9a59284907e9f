// The roofline of this machine, as measured.
#ifndef MESHRUN_PROFILE_MACHINE_H
#define MESHRUN_PROFILE_MACHINE_H

#include "profile/profile.h"

// Gives the CPU devices' planes the rates of f32 products and of memory on so many threads, under
// XProf's names for them. They are measured once for each count in a row. Needs a guard.
void mr_profile_add_peak_rates(mr_profile *profile, int thread_count);

#endif
