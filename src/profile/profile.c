#include "profile/profile.h"

#include <string.h>

#include "runtime/types.h"

enum { LONGEST_TEXT = 4096 };

static mr_status create_guarded(void *state) {
  mr_profile **place = (mr_profile **)state;
  *place = mr_arena_copy((*place)->arena, *place, sizeof **place);
  return MR_OK;
}

mr_status mr_profile_create(const mr_allocator *allocator, mr_profile **out_profile) {
  mr_profile start = {mr_arena_create(allocator), .host_name = ""};
  mr_profile *profile = &start;
  mr_status status =
      start.arena ? mr_guard(create_guarded, (void *)&profile) : mr_status_out_of_memory();
  if (status) mr_arena_destroy(start.arena);
  *out_profile = status ? NULL : profile;
  return status;
}

mr_status mr_profile_check_stopped(const mr_profile *profile) {
  if (!profile->recorder) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION, "the profile is still recording; stop it first");
}

// The bytes of the character at the start of `text`, or 0 if they are not UTF-8.
static size_t character_size(const unsigned char *text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (text[0] < 0x80) return 1;
  size_t size = text[0] >= 0xf0 ? 4 : 2 + (text[0] >= 0xe0);
  uint32_t code = text[0] & (0x7fU >> size);
  for (size_t i = 1; i < size; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  bool is_surrogate = code >= 0xd800 && code < 0xe000;
  bool has_lead = text[0] >= 0xc0 && text[0] < 0xf8;
  return has_lead && code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

const char *mr_profile_copy_text(mr_profile *profile, const char *text, size_t size) {
  if (!text || !size) return "";
  size = strnlen(text, size < LONGEST_TEXT ? size : LONGEST_TEXT);
  char *copy = mr_arena_copy_text(profile->arena, text, size);
  for (char *rest = copy; *rest;) {
    size_t step = character_size((unsigned char *)rest);
    if (!step) *rest = '?';
    rest += step ? step : 1;
  }
  return copy;
}

static const char *copy_whole(mr_profile *profile, const char *text) {
  return mr_profile_copy_text(profile, text, SIZE_MAX);
}

int mr_profile_add_plane(mr_profile *profile, const char *name) {
  const int *known = mr_map_find(&profile->plane_numbers, name, strlen(name));
  if (known) return *known;
  int number = profile->planes.count;
  MR_PUSH(profile->arena, &profile->planes, (mr_plane){copy_whole(profile, name)});
  void *kept = mr_arena_copy(profile->arena, &number, sizeof number);
  *mr_map_slot(profile->arena, &profile->plane_numbers, name, strlen(name)) = kept;
  return number;
}

int mr_profile_add_track(mr_profile *profile, int plane, const char *name) {
  MR_PUSH(profile->arena, &profile->tracks, (mr_track){plane, copy_whole(profile, name)});
  return profile->tracks.count - 1;
}

int mr_profile_add_label(mr_profile *profile, int plane, const mr_trace_label *what) {
  mr_label label = {plane, *what};
  if (!mr_trace_category_name(what->category)) label.what.category = MR_TRACE_FOREIGN;
  label.what.name = copy_whole(profile, what->name);
  label.what.source = copy_whole(profile, what->source);
  label.what.scope = copy_whole(profile, what->scope);
  label.what.type = copy_whole(profile, what->type);
  MR_PUSH(profile->arena, &profile->labels, label);
  return profile->labels.count - 1;
}

void mr_profile_warn(mr_profile *profile, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = mr_arena_format_v(profile->arena, format, arguments);
  va_end(arguments);
  MR_PUSH(profile->arena, &profile->warnings, copy_whole(profile, text));
}

const char *mr_trace_category_name(mr_trace_category category) {
  static const char *const names[] = {[MR_TRACE_ACTIVITY] = "activity",
                                      [MR_TRACE_COMPILE] = "compile",
                                      [MR_TRACE_CALL] = "call",
                                      [MR_TRACE_PROGRAM] = "program",
                                      [MR_TRACE_FRAGMENT] = "fragment",
                                      [MR_TRACE_TRANSFER] = "transfer",
                                      [MR_TRACE_KERNEL] = "kernel",
                                      [MR_TRACE_LOOP] = "loop",
                                      [MR_TRACE_COLLECTIVE] = "collective",
                                      [MR_TRACE_MEMORY] = "memory",
                                      [MR_TRACE_FOREIGN] = "foreign"};
  return (unsigned)category < MR_COUNT_OF(names) ? names[category] : NULL;
}

static mr_status check_index(const mr_profile *profile, const char *noun, int index, int count) {
  MR_TRY(mr_profile_check_stopped(profile));
  if (index >= 0 && index < count) return MR_OK;
  return mr_status_create(MR_OUT_OF_RANGE, "the profile has no %s %d, only %d of them", noun, index,
                          count);
}

int mr_profile_event_count(const mr_profile *profile) {
  return profile->recorder ? 0 : profile->spans.count;
}

mr_status mr_profile_get_event(const mr_profile *profile, int index, mr_profile_event *out_event) {
  MR_TRY(check_index(profile, "event", index, mr_profile_event_count(profile)));
  const mr_span *span = &profile->spans.items[index];
  const mr_track *track = &profile->tracks.items[span->track];
  const mr_trace_label *what = &profile->labels.items[span->label].what;
  mr_profile_event event = {.size = sizeof event,
                            .name = what->name,
                            .place = profile->planes.items[track->plane].name,
                            .track = track->name,
                            .source = what->source,
                            .scope = what->scope,
                            .category = what->category,
                            .depth = span->depth,
                            .start = span->start,
                            .duration = span->duration,
                            .bytes = span->bytes};
  return mr_write_sized(out_event, &event, sizeof event);
}

int mr_profile_line_count(const mr_profile *profile) {
  return profile->recorder ? 0 : profile->lines.count;
}

mr_status mr_profile_get_line(const mr_profile *profile, int index, mr_profile_line *out_line) {
  MR_TRY(check_index(profile, "line", index, mr_profile_line_count(profile)));
  return mr_write_sized(out_line, &profile->lines.items[index], sizeof *out_line);
}

const char *mr_profile_warning(const mr_profile *profile, int index) {
  bool exists = !profile->recorder && index >= 0 && index < profile->warnings.count;
  return exists ? profile->warnings.items[index] : NULL;
}
