#include <string.h>

#include "base/protobuf.h"
#include "profile/xspace.h"
#include "profile/xspace_schema.h"

// About a month. Times are clamped to it, so that sums of them still fit as picoseconds.
#define LATEST_TIME ((int64_t)1 << 51)

typedef struct decoder {
  mr_profile *profile;
  mr_arena *scratch;
  mr_xspace_placing placing;
  bool is_malformed;
  int plane;
  mr_map stat_names;  // These two are the plane's, by id.
  mr_map labels;
} decoder;

// Steps to the next field of this number.
static bool next_field(decoder *d, mr_bytes *rest, uint64_t number, mr_proto_field *out_field) {
  while (mr_proto_read_field(rest, out_field)) {
    if (out_field->number == number) return true;
  }
  d->is_malformed |= rest->size != 0;
  *out_field = (mr_proto_field){0};
  return false;
}

static mr_proto_field find_field(decoder *d, mr_bytes message, uint64_t number) {
  mr_proto_field field;
  next_field(d, &message, number, &field);
  return field;
}

static const char *text_of(const decoder *d, mr_proto_field field) {
  return mr_profile_copy_text(d->profile, field.bytes.data, field.bytes.size);
}

static int64_t clamp_time(int64_t time) {
  return mr_min(mr_max(time, -LATEST_TIME), LATEST_TIME);
}

static const char *stat_name(const decoder *d, uint64_t id) {
  const char *name = mr_map_find(&d->stat_names, &id, sizeof id);
  return name ? name : "";
}

// False for one that holds raw bytes, or nothing.
static bool read_stat(decoder *d, mr_bytes stat, mr_option *out_detail) {
  *out_detail = (mr_option){stat_name(d, find_field(d, stat, STAT_ID).value), .text = ""};
  for (mr_proto_field field; mr_proto_read_field(&stat, &field);) {
    if (field.number == STAT_REAL) {
      out_detail->kind = MR_OPTION_REAL;
      memcpy(&out_detail->real, &field.value, sizeof out_detail->real);
    } else if (field.number == STAT_UNSIGNED || field.number == STAT_INTEGER) {
      out_detail->kind = MR_OPTION_INTEGER;
      out_detail->integer = (int64_t)field.value;
    } else if (field.number == STAT_TEXT || field.number == STAT_REFERENCE) {
      out_detail->text = field.has_length ? text_of(d, field) : stat_name(d, field.value);
    } else {
      continue;
    }
    return true;
  }
  return false;
}

static mr_details read_details(decoder *d, mr_arena *arena, mr_bytes owner, uint64_t number) {
  mr_details details = {0};
  for (mr_proto_field stat; next_field(d, &owner, number, &stat);) {
    mr_option detail;
    if (read_stat(d, stat.bytes, &detail)) MR_PUSH(arena, &details, detail);
  }
  return details;
}

static mr_option find_detail(mr_details details, const char *name) {
  for (int i = 0; i < details.count; i++) {
    if (strcmp(details.items[i].name, name) == 0) return details.items[i];
  }
  return (mr_option){.text = ""};
}

static mr_trace_category find_category(const char *name) {
  mr_trace_category category = 0;
  while (category < MR_TRACE_FOREIGN && strcmp(mr_trace_category_name(category), name) != 0) {
    category++;
  }
  return category;
}

static int read_label(decoder *d, mr_bytes metadata) {
  mr_profile *profile = d->profile;
  mr_details details = read_details(d, profile->arena, metadata, METADATA_STAT);
  mr_trace_label what = {find_category(find_detail(details, CATEGORY_STAT).text),
                         text_of(d, find_field(d, metadata, METADATA_NAME))};
  int number = mr_profile_add_label(profile, d->plane, &what);
  mr_label *label = &profile->labels.items[number];
  if (what.category == MR_TRACE_FOREIGN) {
    label->details = details;
    return number;
  }
#define READ_TEXT(name, field) label->field = find_detail(details, name).text;
#define READ_INTEGER(name, field) label->field = mr_max(find_detail(details, name).integer, 0);
  LABEL_TEXTS(READ_TEXT)
  LABEL_INTEGERS(READ_INTEGER)
  return number;
}

static void read_maps(decoder *d, mr_bytes plane) {
  d->stat_names = d->labels = (mr_map){0};
  mr_proto_field entry;
  for (mr_bytes rest = plane; next_field(d, &rest, PLANE_STAT_NAME, &entry);) {
    uint64_t id = find_field(d, entry.bytes, ENTRY_KEY).value;
    mr_bytes metadata = find_field(d, entry.bytes, ENTRY_VALUE).bytes;
    const char *name = text_of(d, find_field(d, metadata, METADATA_NAME));
    *mr_map_slot(d->scratch, &d->stat_names, &id, sizeof id) = (void *)name;
  }
  for (mr_bytes rest = plane; d->plane >= 0 && next_field(d, &rest, PLANE_LABEL, &entry);) {
    uint64_t id = find_field(d, entry.bytes, ENTRY_KEY).value;
    int number = read_label(d, find_field(d, entry.bytes, ENTRY_VALUE).bytes);
    void *kept = mr_arena_copy(d->scratch, &number, sizeof number);
    *mr_map_slot(d->scratch, &d->labels, &id, sizeof id) = kept;
  }
}

static int64_t read_time(decoder *d, mr_bytes event, uint64_t number) {
  return clamp_time((int64_t)find_field(d, event, number).value / PICOSECONDS_PER_NANOSECOND);
}

// Another profiler's labels come without totals.
static void read_event(decoder *d, mr_bytes event, int track, int64_t line_start) {
  mr_profile *profile = d->profile;
  uint64_t id = find_field(d, event, EVENT_LABEL).value;
  const int *number = mr_map_find(&d->labels, &id, sizeof id);
  if (!number) return;
  mr_span span = {clamp_time(line_start + read_time(d, event, EVENT_OFFSET)),
                  mr_max(read_time(d, event, EVENT_DURATION), 0), .track = track, .label = *number};
  mr_label *label = &profile->labels.items[*number];
  if (label->what.category == MR_TRACE_FOREIGN) {
    mr_details details = read_details(d, profile->arena, event, EVENT_STAT);
    if (details.count) span.details = mr_arena_copy(profile->arena, &details, sizeof details);
    label->count++;
    label->own_time = label->time = clamp_time(label->time + span.duration);
  } else {
    span.bytes = find_detail(read_details(d, d->scratch, event, EVENT_STAT), BYTES_STAT).integer;
    label->count = mr_max(label->count, 1);
  }
  MR_PUSH(profile->arena, &profile->spans, span);
}

static void read_line(decoder *d, mr_bytes line) {
  mr_profile *profile = d->profile;
  int track = mr_profile_add_track(profile, d->plane, text_of(d, find_field(d, line, LINE_NAME)));
  int64_t start = (int64_t)find_field(d, line, LINE_START).value;
  bool is_absolute = d->placing.may_count_from_1970 && start > profile->origin / 2;
  start = is_absolute ? clamp_time(start - profile->origin) : clamp_time(start) + d->placing.start;
  for (mr_proto_field event; next_field(d, &line, LINE_EVENT, &event);) {
    read_event(d, event.bytes, track, start);
  }
}

static void read_environment(decoder *d, mr_details details) {
  mr_profile *profile = d->profile;
  if (profile->origin) return;
  profile->origin = mr_min(mr_max(find_detail(details, START_STAT).integer, 0), INT64_MAX / 2);
  int64_t stop = mr_max(find_detail(details, STOP_STAT).integer, profile->origin);
  profile->duration = clamp_time(stop - profile->origin);
}

static void read_plane(decoder *d, mr_bytes plane) {
  mr_profile *profile = d->profile;
  const char *name = text_of(d, find_field(d, plane, PLANE_NAME));
  bool is_environment = strcmp(name, ENVIRONMENT_PLANE) == 0;
  name = mr_arena_format(d->scratch, "%s%s", name, d->placing.suffix);
  d->plane = is_environment ? -1 : mr_profile_add_plane(profile, name);
  read_maps(d, plane);
  mr_details details = read_details(d, profile->arena, plane, PLANE_STAT);
  if (is_environment) {
    read_environment(d, details);
    return;
  }
  if (details.count) profile->planes.items[d->plane].details = details;
  for (mr_proto_field line; next_field(d, &plane, PLANE_LINE, &line);) read_line(d, line.bytes);
}

mr_status mr_xspace_add(mr_profile *profile, mr_bytes space, mr_xspace_placing placing) {
  decoder d = {profile, mr_arena_create_child(profile->arena), placing};
  for (mr_proto_field field; mr_proto_read_field(&space, &field);) {
    d.is_malformed |= field.number <= SPACE_HOST_NAME && !field.has_length;
    if (d.is_malformed) break;
    if (field.number == SPACE_PLANE) {
      read_plane(&d, field.bytes);
    } else if (field.number == SPACE_ERROR || field.number == SPACE_WARNING) {
      mr_profile_warn(profile, "%s%s", text_of(&d, field), placing.suffix);
    } else if (field.number == SPACE_HOST_NAME && !*profile->host_name) {
      profile->host_name = text_of(&d, field);
    }
  }
  mr_arena_destroy(d.scratch);
  // XLA's plugins leave a zero after the message.
  bool is_whole = !space.size || (space.size == 1 && !*(const char *)space.data);
  if (is_whole && !d.is_malformed) return MR_OK;
  return mr_status_create(MR_DATA_LOSS, "this is not a whole XSpace (.xplane.pb)");
}
