#include <string.h>
#include <unistd.h>

#include "profiling.h"
#include "terminal.h"

enum { SHOWN_LINES = 15 };

static mr_status obtain(const command_line *line, mr_profile **out_profile) {
  const char *source = line->operands[0];
  if (!strchr(source, ':') || access(source, F_OK) == 0) {
    return mr_profile_open(NULL, source, out_profile);
  }
  mr_profile_options recording;
  TRY(read_profile_options(line, &recording));
  mr_capture_options options = {sizeof options, .seconds = line->seconds, .profile = &recording};
  show_progress("recording %s", source);
  mr_status status = mr_profile_capture(source, &options, out_profile);
  hide_progress();
  return status;
}

// A program chooses the names of its files, and must not command the terminal through them.
static void print_source(const char *source) {
  if (!*source) source = "(no source line)";
  for (; *source; source++) putchar((unsigned char)*source < ' ' ? '?' : *source);
  putchar('\n');
}

static mr_status print_lines(const mr_profile *profile) {
  int count = mr_profile_line_count(profile);
  printf("%d events%s\n", mr_profile_event_count(profile), count ? "" : ", and no CPU kernels");
  if (count) printf("%12s %10s %9s %9s  %s\n", "ms", "runs", "GFLOP/s", "GB/s", "source");
  for (int i = 0; i < count && i < SHOWN_LINES; i++) {
    mr_profile_line row = {.size = sizeof row};
    TRY(mr_profile_get_line(profile, i, &row));
    double nanoseconds = row.duration ? (double)row.duration : 1;
    printf("%12.3f %10lld %9.1f %9.1f  ", nanoseconds / 1e6, (long long)row.count,
           row.flops / nanoseconds, row.bytes / nanoseconds);
    print_source(row.source);
  }
  return MR_OK;
}

static mr_status run(const command_line *line) {
  if (line->output) TRY(mr_profile_check_path(line->output));
  mr_profile *profile = NULL;
  TRY(obtain(line, &profile));
  mr_status status = print_lines(profile);
  if (!status && line->output) status = save_profile(profile, line->output);
  mr_profile_destroy(profile);
  return status;
}

const command profile_command = {
    "profile",
    "URL|FILE [--seconds S] [-o FILE]",
    1,
    1,
    "-o --seconds " TRACE_FLAGS,
    "Profile a running process, or read a saved profile",
    "URL is that of the process's profile server, whose token must be in MESHRUN_TOKEN. FILE is\n"
    "an .xplane.pb, of meshrun's or of JAX's. The costliest source lines are printed, and -o\n"
    "saves the profile as .html, as .json for Perfetto, as .xplane.pb, or into a folder for\n"
    "TensorBoard.\n\n"
    "examples:\n"
    "  meshrun bench model.jaxexport --seconds 60 --profile-server localhost:9012 &\n"
    "  meshrun profile localhost:9012 --seconds 2 -o report.html\n"
    "  meshrun profile saved.xplane.pb -o trace.json\n",
    run,
};
