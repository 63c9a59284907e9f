#include "profile/arrange.h"

#include <stdlib.h>
#include <string.h>

// Past so many overlapping spans, the last lane takes the rest.
enum { MOST_LANES = 32 };

// One of the tracks that a track is spread over.
typedef struct lane {
  int track;
  int thread;
  MR_LIST(int64_t) ends;  // Of the spans that are open, outermost first.
} lane;

typedef MR_LIST(lane) lane_list;

static int compare_integers(int64_t a, int64_t b) {
  return (a > b) - (a < b);
}

// `depth` holds the order of recording here. Of equal spans, the one that ended later is the outer.
static int compare_spans(const void *left, const void *right) {
  const mr_span *a = left;
  const mr_span *b = right;
  if (a->start != b->start) return compare_integers(a->start, b->start);
  if (a->duration != b->duration) return compare_integers(b->duration, a->duration);
  return a->duration ? b->depth - a->depth : a->depth - b->depth;
}

// NULL if the span needs a new one.
static lane *find_lane(const lane_list *lanes, const mr_span *span) {
  lane *idle = NULL;
  for (int i = 0; i < lanes->count; i++) {
    lane *candidate = &lanes->items[i];
    int *depth = &candidate->ends.count;
    while (*depth && candidate->ends.items[*depth - 1] <= span->start) --*depth;
    if (!*depth && !idle) idle = candidate;
    bool is_inside = *depth && span->start + span->duration <= candidate->ends.items[*depth - 1];
    if (is_inside && candidate->thread == span->thread) return candidate;
  }
  return !idle && lanes->count == MOST_LANES ? &lanes->items[MOST_LANES - 1] : idle;
}

static lane *add_lane(mr_profile *profile, mr_arena *scratch, lane_list *lanes, int track) {
  if (lanes->count) {
    mr_track first = profile->tracks.items[track];
    const char *name = mr_arena_format(scratch, "%s (%d)", first.name, lanes->count + 1);
    track = mr_profile_add_track(profile, first.plane, name);
  }
  MR_PUSH(scratch, lanes, (lane){track});
  return &lanes->items[lanes->count - 1];
}

static void nest_spans(mr_profile *profile, mr_arena *scratch) {
  mr_span *spans = profile->spans.items;
  int count = profile->spans.count;
  for (int i = 0; i < count; i++) spans[i].depth = i;
  if (count) qsort(spans, (size_t)count, sizeof *spans, compare_spans);
  lane_list *lanes = MR_NEW_ARRAY(scratch, lane_list, profile->tracks.count);
  for (int i = 0; i < count; i++) {
    mr_span *span = &spans[i];
    lane *chosen = find_lane(&lanes[span->track], span);
    if (!chosen) chosen = add_lane(profile, scratch, &lanes[span->track], span->track);
    span->track = chosen->track;
    span->depth = chosen->ends.count;
    chosen->thread = span->thread;
    MR_PUSH(scratch, &chosen->ends, span->start + span->duration);
    profile->duration = mr_max(profile->duration, span->start + span->duration);
  }
}

static int compare_lines(const void *left, const void *right) {
  const mr_profile_line *a = left;
  const mr_profile_line *b = right;
  int order = compare_integers(b->duration, a->duration);
  return order ? order : strcmp(a->source, b->source);
}

// Counts that came from a file may be anything.
static int64_t saturating_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static void sum_lines(mr_profile *profile, mr_arena *scratch) {
  mr_profile_line *lines = MR_NEW_ARRAY(profile->arena, mr_profile_line, profile->labels.count);
  int count = 0;
  mr_map by_source = {0};
  for (int i = 0; i < profile->labels.count; i++) {
    const mr_label *label = &profile->labels.items[i];
    const mr_trace_label *what = &label->what;
    if (!mr_is_step(label) || !label->count) continue;
    void **slot = mr_map_slot(scratch, &by_source, what->source, strlen(what->source) + 1);
    if (!*slot) {
      lines[count] = (mr_profile_line){sizeof *lines, what->source};
      *slot = &lines[count++];
    }
    mr_profile_line *line = *slot;
    line->count = saturating_sum(line->count, label->count);
    line->duration = saturating_sum(line->duration, label->own_time);
    line->flops += (double)label->count * (double)what->flops;
    line->bytes += (double)label->count * (double)what->bytes;
  }
  qsort(lines, (size_t)count, sizeof *lines, compare_lines);
  profile->lines.items = lines;
  profile->lines.count = count;
}

void mr_profile_arrange(mr_profile *profile) {
  mr_arena *scratch = mr_arena_create_child(profile->arena);
  nest_spans(profile, scratch);
  sum_lines(profile, scratch);
  mr_arena_destroy(scratch);
}
