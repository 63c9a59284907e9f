// The timeline as a picture.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "schedule.h"

enum {
  WIDTH = 1200,
  MARGIN = 16,
  TOP = 44,
  ROW_HEIGHT = 30,
  ROW_PITCH = 36,
  LETTER_WIDTH = 7,
  LONGEST_NAME = 32,
};

// Names need not be UTF-8, which XML insists on.
static void put_escaped(FILE *file, const char *text) {
  json_t *valid = json_text(text);
  for (const char *next = valid ? json_string_value(valid) : ""; *next; next++) {
    if (strchr("<>&\"", *next)) {
      fprintf(file, "&#%d;", *next);
    } else {
      fputc((unsigned char)*next < ' ' ? ' ' : *next, file);
    }
  }
  json_decref(valid);
}

static void draw_fragment(FILE *file, const mr_planned_fragment *fragment, int left, int top,
                          double scale) {
  const mr_fragment_info *info = &fragment->info;
  const fragment_role *role = role_of(info);
  double x = left + fragment->start_seconds * scale;
  double width = (fragment->end_seconds - fragment->start_seconds) * scale;
  fprintf(file, "<g><title>");
  for (int i = 0; i < info->origin_count; i++) {
    put_escaped(file, info->origins[i].name);
    fputs(", ", file);
  }
  fputs(role->name, file);
  if (info->call_counter >= 0) fprintf(file, ", call %d", info->call_counter);
  fprintf(file,
          "</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"%s\" "
          "stroke=\"#333\" stroke-width=\"%.2f\"/>",
          x, top, width, ROW_HEIGHT, role->color, width < 6 ? width / 10 : 0.6);
  char label[16];
  int length = snprintf(label, sizeof label, "%d", info->call_counter);
  if (info->call_counter >= 0 && length * LETTER_WIDTH < width) {
    fprintf(file, "<text x=\"%.2f\" y=\"%d\" text-anchor=\"middle\">%s</text>", x + width / 2,
            top + ROW_HEIGHT / 2 + 4, label);
  }
  fputs("</g>\n", file);
}

static void draw_legend(FILE *file, const mr_pipeline_plan *plan, int left, int top) {
  static const char entry[] =
      "<rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" fill=\"%s\" stroke=\"#333\" "
      "stroke-width=\"0.6\"/><text x=\"%d\" y=\"%d\">%s</text>\n";
  for (int i = 0; role_at(i); i++) {
    const fragment_role *role = role_at(i);
    if (!plan_has_role(plan, role)) continue;
    fprintf(file, entry, left, top, role->color, left + 18, top + 10, role->name);
    left += 36 + LETTER_WIDTH * (int)strlen(role->name);
  }
  fprintf(file, entry, left, top, "#f1f1f1", left + 18, top + 10, "idle");
}

static void draw(FILE *file, const mr_executable *executable) {
  const mr_pipeline_plan *plan = mr_executable_plan(executable);
  int left = 0;
  for (int m = 0; m < plan->mesh_count; m++) {
    int end = 2 * MARGIN + LETTER_WIDTH * (int)strnlen(plan->meshes[m]->name, LONGEST_NAME);
    if (end > left) left = end;
  }
  int width = WIDTH - MARGIN - left;
  int bottom = TOP + plan->mesh_count * ROW_PITCH;
  fprintf(file,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
          "font-family=\"sans-serif\" font-size=\"12\">\n"
          "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
          "<text x=\"%d\" y=\"26\" font-size=\"15\">",
          WIDTH, bottom + 36, left);
  put_escaped(file, mr_executable_name(executable));
  fprintf(file, ", by estimated cost: a bubble of %.1f%%, and %lld transfers</text>\n",
          100 * plan->bubble, (long long)plan->transfer_count);
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_planned_mesh *mesh = plan->meshes[m];
    int top = TOP + m * ROW_PITCH;
    fprintf(file, "<text x=\"%d\" y=\"%d\">", MARGIN, top + ROW_HEIGHT / 2 + 4);
    put_escaped(file, mesh->name);
    fprintf(file, "</text><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#f1f1f1\"/>\n",
            left, top, width, ROW_HEIGHT);
    for (int i = 0; i < mesh->fragment_count; i++) {
      draw_fragment(file, mesh->fragments[i], left, top,
                    plan->seconds > 0 ? width / plan->seconds : 0);
    }
  }
  draw_legend(file, plan, left, bottom + 8);
  fputs("</svg>\n", file);
}

mr_status save_schedule_as_svg(const mr_executable *executable, const char *path) {
  FILE *file = fopen(path, "w");
  if (!file) return BAD_INPUT("cannot write %s: %s", path, strerror(errno));
  draw(file, executable);
  bool has_failed = ferror(file);
  if (fclose(file) != 0 || has_failed) return FAILURE("cannot write %s: %s", path, strerror(errno));
  return MR_OK;
}
