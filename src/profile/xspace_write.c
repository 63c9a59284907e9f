#include <string.h>

#include "base/protobuf.h"
#include "profile/xspace.h"
#include "profile/xspace_schema.h"

// Each message has a writer, which is emptied once it has been written into its parent.
typedef struct encoder {
  const mr_profile *profile;
  int64_t line_start;
  mr_map stat_ids;  // Of the plane being written, by name.
  mr_writer plane;
  mr_writer *lines;  // For each track.
  mr_writer label;
  mr_writer event;
  mr_writer stat;
  mr_writer stat_name;
  mr_writer entry;
} encoder;

static void write_text(mr_writer *message, unsigned field, const char *text) {
  mr_proto_write_bytes(message, field, text, strlen(text));
}

static void move_into(mr_writer *message, unsigned field, mr_writer *inner) {
  mr_proto_write_message(message, field, inner);
  inner->size = 0;
}

// Adds metadata, which has all but its id and name, to one of the plane's maps.
static void add_metadata(encoder *e, unsigned map, mr_writer *value, int64_t id, const char *name) {
  mr_proto_write_number(value, METADATA_ID, id);
  write_text(value, METADATA_NAME, name);
  mr_proto_write_number(&e->entry, ENTRY_KEY, id);
  move_into(&e->entry, ENTRY_VALUE, value);
  move_into(&e->plane, map, &e->entry);
}

static int64_t stat_id(encoder *e, const char *name) {
  void **slot = mr_map_slot(e->plane.arena, &e->stat_ids, name, strlen(name) + 1);
  if (!*slot) {
    int64_t id = (int64_t)e->stat_ids.count;
    *slot = mr_arena_copy(e->plane.arena, &id, sizeof id);
    add_metadata(e, PLANE_STAT_NAME, &e->stat_name, id, name);
  }
  return *(int64_t *)*slot;
}

static void write_number_stat(encoder *e, mr_writer *owner, unsigned field, const char *name,
                              unsigned kind, int64_t value) {
  mr_proto_write_number(&e->stat, STAT_ID, stat_id(e, name));
  mr_proto_write_number(&e->stat, kind, value);
  move_into(owner, field, &e->stat);
}

// A text is written once, as the name of a stat, and referred to.
static void write_text_stat(encoder *e, mr_writer *owner, unsigned field, const char *name,
                            const char *text) {
  if (*text) write_number_stat(e, owner, field, name, STAT_REFERENCE, stat_id(e, text));
}

static void write_details(encoder *e, mr_writer *owner, unsigned field, const mr_details *details) {
  for (int i = 0; details && i < details->count; i++) {
    const mr_option *detail = &details->items[i];
    if (detail->kind == MR_OPTION_TEXT) {
      write_text_stat(e, owner, field, detail->name, detail->text);
    } else if (detail->kind == MR_OPTION_REAL) {
      mr_proto_write_number(&e->stat, STAT_ID, stat_id(e, detail->name));
      mr_proto_write_double(&e->stat, STAT_REAL, detail->real);
      move_into(owner, field, &e->stat);
    } else {
      write_number_stat(e, owner, field, detail->name, STAT_INTEGER, detail->integer);
    }
  }
}

static void write_own_stats(encoder *e, const mr_label *label) {
  mr_writer *owner = &e->label;
  write_text_stat(e, owner, METADATA_STAT, CATEGORY_STAT,
                  mr_trace_category_name(label->what.category));
#define WRITE_TEXT(name, field) write_text_stat(e, owner, METADATA_STAT, name, label->field);
#define WRITE_INTEGER(name, field) \
  if (label->field) write_number_stat(e, owner, METADATA_STAT, name, STAT_INTEGER, label->field);
  LABEL_TEXTS(WRITE_TEXT)
  LABEL_INTEGERS(WRITE_INTEGER)
}

static void write_labels(encoder *e, int plane) {
  for (int i = 0; i < e->profile->labels.count; i++) {
    const mr_label *label = &e->profile->labels.items[i];
    if (label->plane != plane || !label->count) continue;
    if (label->what.category != MR_TRACE_FOREIGN) write_own_stats(e, label);
    write_details(e, &e->label, METADATA_STAT, &label->details);
    add_metadata(e, PLANE_LABEL, &e->label, i + 1, label->what.name);
  }
}

// JAX's reader shows no stats of a label, so each event repeats those that matter most.
static void write_event(encoder *e, const mr_span *span) {
  const mr_trace_label *what = &e->profile->labels.items[span->label].what;
  mr_writer *event = &e->event;
  mr_proto_write_number(event, EVENT_LABEL, span->label + 1);
  mr_proto_write_number(event, EVENT_OFFSET, span->start * PICOSECONDS_PER_NANOSECOND);
  mr_proto_write_number(event, EVENT_DURATION, span->duration * PICOSECONDS_PER_NANOSECOND);
  write_text_stat(e, event, EVENT_STAT, "source", what->source);
  write_text_stat(e, event, EVENT_STAT, "scope", what->scope);
  if (span->bytes || what->category == MR_TRACE_MEMORY) {
    write_number_stat(e, event, EVENT_STAT, BYTES_STAT, STAT_INTEGER, span->bytes);
  }
  write_details(e, event, EVENT_STAT, span->details);
  move_into(&e->lines[span->track], LINE_EVENT, event);
}

static void write_lines(encoder *e, int plane) {
  const mr_profile *profile = e->profile;
  for (int i = 0; i < profile->spans.count; i++) {
    const mr_span *span = &profile->spans.items[i];
    if (profile->tracks.items[span->track].plane == plane) write_event(e, span);
  }
  for (int i = 0; i < profile->tracks.count; i++) {
    mr_writer *line = &e->lines[i];
    if (!line->size) continue;
    mr_proto_write_number(line, LINE_ID, i + 1);
    write_text(line, LINE_NAME, profile->tracks.items[i].name);
    mr_proto_write_number(line, LINE_START, e->line_start);
    move_into(&e->plane, PLANE_LINE, line);
  }
}

static void start_plane(encoder *e, int id, const char *name) {
  e->stat_ids = (mr_map){0};
  mr_proto_write_number(&e->plane, PLANE_ID, id);
  write_text(&e->plane, PLANE_NAME, name);
}

static void write_environment(encoder *e, mr_writer *out) {
  const mr_profile *profile = e->profile;
  start_plane(e, profile->planes.count, ENVIRONMENT_PLANE);
  write_number_stat(e, &e->plane, PLANE_STAT, START_STAT, STAT_UNSIGNED, profile->origin);
  write_number_stat(e, &e->plane, PLANE_STAT, STOP_STAT, STAT_UNSIGNED,
                    profile->origin + profile->duration);
  move_into(out, SPACE_PLANE, &e->plane);
}

void mr_xspace_write(mr_writer *out, const mr_profile *profile, bool is_for_plugin) {
  mr_arena *scratch = mr_arena_create_child(out->arena);
  const mr_writer empty = {scratch};
  encoder e = {profile, is_for_plugin ? profile->origin : 0};
  e.plane = e.label = e.event = e.stat = e.stat_name = e.entry = empty;
  e.lines = MR_NEW_ARRAY(scratch, mr_writer, profile->tracks.count);
  for (int i = 0; i < profile->tracks.count; i++) e.lines[i] = empty;
  for (int i = 0; i < profile->planes.count; i++) {
    start_plane(&e, i, profile->planes.items[i].name);
    write_labels(&e, i);
    write_lines(&e, i);
    write_details(&e, &e.plane, PLANE_STAT, &profile->planes.items[i].details);
    move_into(out, SPACE_PLANE, &e.plane);
  }
  if (!is_for_plugin) write_environment(&e, out);
  for (int i = 0; i < profile->warnings.count; i++) {
    write_text(out, SPACE_WARNING, profile->warnings.items[i]);
  }
  write_text(out, SPACE_HOST_NAME, profile->host_name);
  mr_arena_destroy(scratch);
}
