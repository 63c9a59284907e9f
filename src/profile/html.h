// The report: one page that holds the profile as data, and the script in page/ that draws it.
#ifndef MESHRUN_PROFILE_HTML_H
#define MESHRUN_PROFILE_HTML_H

#include "profile/profile.h"

// Needs a guard.
void mr_html_write(mr_writer *out, const mr_profile *profile);

#endif
