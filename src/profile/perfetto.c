#include "profile/perfetto.h"

#include <stdlib.h>

#include "profile/json.h"

// Perfetto takes a thread whose number is its process's for the main one, so the two stay apart.
static int thread_number(const mr_profile *profile, int track) {
  return profile->planes.count + 1 + track;
}

static void start_event(mr_writer *out, const char *phase, const char *name, int plane) {
  mr_json_separate(out);
  mr_write_format(out, "\n{\"ph\":\"%s\",\"pid\":%d,\"name\":", phase, plane + 1);
  mr_json_write_text(out, name);
}

static void write_arguments(mr_writer *out, mr_option argument) {
  mr_write_text(out, ",\"args\":{");
  mr_json_write_details(out, &(mr_details){&argument, 1});
  mr_write_text(out, "}}");
}

static void write_names(mr_writer *out, const mr_profile *profile) {
  for (int i = 0; i < profile->planes.count; i++) {
    start_event(out, "M", "process_name", i);
    write_arguments(out, (mr_option){"name", .text = profile->planes.items[i].name});
  }
  for (int i = 0; i < profile->tracks.count; i++) {
    start_event(out, "M", "thread_name", profile->tracks.items[i].plane);
    mr_write_format(out, ",\"tid\":%d", thread_number(profile, i));
    write_arguments(out, (mr_option){"name", .text = profile->tracks.items[i].name});
  }
}

static void write_microseconds(mr_writer *out, const char *key, int64_t nanoseconds) {
  lldiv_t parts = lldiv(llabs(nanoseconds), 1000);
  mr_write_format(out, ",\"%s\":%s%lld.%03lld", key, nanoseconds < 0 ? "-" : "", parts.quot,
                  parts.rem);
}

static void write_facts(mr_writer *out, const mr_span *span, const mr_label *label) {
  const mr_trace_label *what = &label->what;
  mr_option facts[] = {
      {"source", .text = what->source},
      {"scope", .text = what->scope},
      {"shape", .text = what->type},
      {"flops", MR_OPTION_INTEGER, .integer = what->flops},
      {"bytes", MR_OPTION_INTEGER, .integer = span->bytes ? span->bytes : what->bytes}};
  for (mr_option *fact = facts; fact < facts + MR_COUNT_OF(facts); fact++) {
    if (fact->text ? *fact->text : fact->integer)
      mr_json_write_details(out, &(mr_details){fact, 1});
  }
  mr_json_write_details(out, &label->details);
  mr_json_write_details(out, span->details);
}

static void write_span(mr_writer *out, const mr_profile *profile, const mr_span *span) {
  const mr_label *label = &profile->labels.items[span->label];
  const mr_track *track = &profile->tracks.items[span->track];
  if (label->what.category == MR_TRACE_MEMORY) {
    start_event(out, "C", track->name, track->plane);
    write_microseconds(out, "ts", span->start);
    write_arguments(out, (mr_option){"bytes", MR_OPTION_INTEGER, .integer = span->bytes});
    return;
  }
  start_event(out, "X", label->what.name, track->plane);
  write_microseconds(out, "ts", span->start);
  write_microseconds(out, "dur", span->duration);
  mr_write_format(out, ",\"tid\":%d,\"cat\":\"%s\",\"args\":{", thread_number(profile, span->track),
                  mr_trace_category_name(label->what.category));
  write_facts(out, span, label);
  mr_write_text(out, "}}");
}

void mr_perfetto_write(mr_writer *out, const mr_profile *profile) {
  mr_write_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
  write_names(out, profile);
  for (int i = 0; i < profile->spans.count; i++) write_span(out, profile, &profile->spans.items[i]);
  mr_write_text(out, "\n]}\n");
}
