// Whatever comes from a program goes into the JSON alone, which has no '<'. The script then puts it
// only into text nodes and canvases.
#include "profile/html.h"

#include <inttypes.h>
#include <string.h>

#include "profile/json.h"

// The build makes this from the files in page/.
static const unsigned char page[] = {
#include "profile_page.inc"
    0};

#define DATA_MARK "@PROFILE@"

static void write_planes(mr_writer *out, const mr_profile *profile) {
  mr_write_text(out, ",\n\"planes\":[");
  for (int i = 0; i < profile->planes.count; i++) {
    mr_json_separate(out);
    mr_write_text(out, "[");
    mr_json_write_text(out, profile->planes.items[i].name);
    mr_write_text(out, ",{");
    mr_json_write_details(out, &profile->planes.items[i].details);
    mr_write_text(out, "}]");
  }
  mr_write_text(out, "],\n\"tracks\":[");
  for (int i = 0; i < profile->tracks.count; i++) {
    mr_json_separate(out);
    mr_write_format(out, "[%d,", profile->tracks.items[i].plane);
    mr_json_write_text(out, profile->tracks.items[i].name);
    mr_write_text(out, "]");
  }
  mr_write_text(out, "]");
}

static void write_texts(mr_writer *out, const char *const *texts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    mr_json_separate(out);
    mr_json_write_text(out, texts[i]);
  }
}

static void write_labels(mr_writer *out, const mr_profile *profile) {
  mr_write_text(out, ",\n\"labels\":[");
  for (int i = 0; i < profile->labels.count; i++) {
    const mr_label *label = &profile->labels.items[i];
    const mr_trace_label *what = &label->what;
    const char *texts[] = {mr_trace_category_name(what->category), what->name, what->source,
                           what->scope, what->type};
    int64_t figures[] = {what->flops,  what->bytes, what->live_bytes,
                         label->count, label->time, label->own_time};
    mr_json_separate(out);
    mr_write_format(out, "\n[%d", label->plane);
    write_texts(out, texts, MR_COUNT_OF(texts));
    for (size_t j = 0; j < MR_COUNT_OF(figures); j++) mr_write_format(out, ",%" PRId64, figures[j]);
    mr_write_text(out, "]");
  }
  mr_write_text(out, "]");
}

// One flat list, in which each start counts from the one before.
static void write_spans(mr_writer *out, const mr_profile *profile) {
  mr_write_text(out, ",\n\"spans\":[");
  int64_t previous = 0;
  for (int i = 0; i < profile->spans.count; i++) {
    const mr_span *span = &profile->spans.items[i];
    mr_write_format(out, "%s%d,%d,%d,%" PRId64 ",%" PRId64 ",%" PRId64, i ? "," : "", span->track,
                    span->label, span->depth, span->start - previous, span->duration, span->bytes);
    previous = span->start;
  }
  mr_write_text(out, "]");
}

void mr_html_write(mr_writer *out, const mr_profile *profile) {
  const char *text = (const char *)page;
  const char *mark = strstr(text, DATA_MARK);
  mr_write(out, text, (size_t)(mark - text));
  mr_write_format(out,
                  "{\"origin\":%" PRId64 ",\"duration\":%" PRId64 ",\"host\":", profile->origin,
                  profile->duration);
  mr_json_write_text(out, profile->host_name);
  mr_write_text(out, ",\"warnings\":[");
  write_texts(out, profile->warnings.items, (size_t)profile->warnings.count);
  mr_write_text(out, "]");
  write_planes(out, profile);
  write_labels(out, profile);
  write_spans(out, profile);
  mr_write_text(out, "}");
  mr_write_text(out, mark + strlen(DATA_MARK));
}
