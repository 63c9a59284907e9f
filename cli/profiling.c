#include "profiling.h"

#include <stdlib.h>
#include <string.h>

#include "ranks.h"

static mr_status read_level(const char *flag, const char *text, mr_trace_level *out_level) {
  static const char *const names[] = {
      [MR_TRACE_OFF] = "off", [MR_TRACE_BRIEF] = "brief", [MR_TRACE_FULL] = "full"};
  if (!text) return MR_OK;
  for (*out_level = MR_TRACE_OFF; *out_level <= MR_TRACE_FULL; ++*out_level) {
    if (strcmp(text, names[*out_level]) == 0) return MR_OK;
  }
  return BAD_INPUT("%s takes off, brief or full, not '%s'", flag, text);
}

mr_status read_profile_options(const command_line *line, mr_profile_options *out_options) {
  *out_options =
      (mr_profile_options){sizeof *out_options, .event_limit = (size_t)line->event_limit};
  TRY(read_level("--host-trace", line->host_trace, &out_options->host_level));
  return read_level("--device-trace", line->device_trace, &out_options->device_level);
}

mr_status save_profile(const mr_profile *profile, const char *path) {
  mr_blob file = {0};
  TRY(mr_profile_save(profile, path, &file));
  fprintf(stderr, "meshrun: the profile is in %s\n", file.data);
  mr_blob_destroy(&file);
  for (int i = 0; mr_profile_warning(profile, i); i++) {
    fprintf(stderr, "meshrun: %s\n", mr_profile_warning(profile, i));
  }
  return MR_OK;
}

static mr_status start_server(const char *address, mr_profile_server **out_server) {
  mr_profile_server_options options = {sizeof options, address};
  TRY(mr_profile_server_start(&options, out_server));
  const char *token = mr_profile_server_token(*out_server);
  const char *known = getenv("MESHRUN_TOKEN");
  fputs("meshrun: to profile this process, run: ", stderr);
  if (!known || strcmp(known, token) != 0) fprintf(stderr, "MESHRUN_TOKEN=%s ", token);
  fprintf(stderr, "meshrun profile %s\n", mr_profile_server_address(*out_server));
  return MR_OK;
}

mr_status start_profiling(const command_line *line, profiling *state) {
  if (line->profile_server && is_first_rank(line))
    TRY(start_server(line->profile_server, &state->server));
  if (!line->profile) {
    bool has_settings = line->host_trace || line->device_trace || line->event_limit;
    return has_settings ? BAD_INPUT("trace levels and --event-limit need --profile FILE") : MR_OK;
  }
  mr_profile_options options;
  TRY(read_profile_options(line, &options));
  TRY(mr_profile_check_path(line->profile));
  return mr_profile_start(&options, &state->profile);
}

static mr_status stop_and_save(const command_line *line, mr_profile *profile, mr_client *client) {
  TRY(agree(line, "stopping its profile", mr_profile_stop(profile)));
  if (!line->cluster) return save_profile(profile, line->profile);
  mr_profile *merged = NULL;
  TRY(mr_profile_gather(profile, client, &merged));
  mr_status status = is_first_rank(line) ? save_profile(merged, line->profile) : MR_OK;
  mr_profile_destroy(merged);
  return status;
}

mr_status end_profiling(const command_line *line, profiling *state, mr_client *client,
                        mr_status status) {
  if (line->profile) status = agree(line, "ending a run", status);
  bool has_run = state->profile && client && (!status || mr_status_get_code(status) == MR_ABORTED);
  mr_status saving = has_run ? stop_and_save(line, state->profile, client) : MR_OK;
  mr_profile_destroy(state->profile);
  mr_profile_server_stop(state->server);
  if (status) mr_status_destroy(saving);
  return status ? status : saving;
}
