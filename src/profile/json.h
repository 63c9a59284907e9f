// Writing JSON that is also safe inside a page's <script>.
#ifndef MESHRUN_PROFILE_JSON_H
#define MESHRUN_PROFILE_JSON_H

#include "profile/profile.h"

// `text` is valid UTF-8.
void mr_json_write_text(mr_writer *out, const char *text);

// Writes a comma, unless an object or a list has just begun.
void mr_json_separate(mr_writer *out);

// Adds members to an object. `details` may be NULL.
void mr_json_write_details(mr_writer *out, const mr_details *details);

#endif
