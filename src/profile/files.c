// Profiles as bytes and as files.
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "profile/arrange.h"
#include "profile/html.h"
#include "profile/perfetto.h"
#include "profile/saved_paths.h"
#include "profile/xspace.h"
#include "runtime/types.h"

typedef struct request {
  const mr_profile *profile;
  mr_arena *scratch;
  mr_profile_format format;
  const char *path;  // NULL to give the bytes themselves.
  bool is_folder;
  mr_blob *result;  // The bytes, or the path that they went to. Or NULL.
} request;

static mr_status choose_format(request *work) {
  static const char *const extensions[] = {
      [MR_PROFILE_XSPACE] = ".pb", [MR_PROFILE_PERFETTO] = ".json", [MR_PROFILE_HTML] = ".html"};
  const char *path = work->path;
  if (!path || !*path || strcmp(path, "-") == 0) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a profile needs the name of a file or a folder");
  }
  const char *slash = strrchr(path, '/');
  const char *extension = strrchr(slash ? slash : path, '.');
  struct stat facts;
  work->is_folder = !extension || (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode));
  if (work->is_folder) return MR_OK;
  for (work->format = 0; work->format < MR_COUNT_OF(extensions); work->format++) {
    if (strcasecmp(extension, extensions[work->format]) == 0) return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "%s: a profile is saved as .html, as .json for Perfetto, as .xplane.pb, "
                          "or into a folder for TensorBoard, whose name may end with /",
                          path);
}

mr_status mr_profile_check_path(const char *path) {
  return choose_format(&(request){.path = path});
}

static const char *file_name_of_host(const request *work) {
  const char *host = *work->profile->host_name ? work->profile->host_name : "host";
  char *name = mr_arena_format(work->scratch, "%.64s", host);
  for (char *letter = name; *letter; letter++) {
    if (!isalnum((unsigned char)*letter) && *letter != '-') *letter = '_';
  }
  return name;
}

// A run is named after its start, to the millisecond, so that two of one second are both kept.
static mr_status enter_folder(request *work) {
  time_t seconds = work->profile->origin / 1000000000;
  int milliseconds = (int)(work->profile->origin / 1000000 % 1000);
  struct tm parts = {0};
  char run[64];
  localtime_r(&seconds, &parts);
  strftime(run, sizeof run, "%Y_%m_%d_%H_%M_%S", &parts);
  const char *folder =
      mr_arena_format(work->scratch, "%s/plugins/profile/%s_%03d", work->path, run, milliseconds);
  work->path = mr_arena_format(work->scratch, "%s/%s.xplane.pb", folder, file_name_of_host(work));
  return mr_make_directories(work->scratch, folder, 0777);
}

static mr_status give(const request *work, const void *data, size_t size) {
  if (!work->result) return MR_OK;
  MR_TRY(mr_blob_create(mr_arena_allocator(work->scratch), size, work->result));
  memcpy(work->result->data, data, size);
  return MR_OK;
}

static mr_status write_file(request *work, const mr_writer *contents) {
  if (work->is_folder) MR_TRY(enter_folder(work));
  MR_TRY(
      mr_file_write(mr_arena_allocator(work->scratch), work->path, contents->data, contents->size));
  char absolute[PATH_MAX];
  const char *path = realpath(work->path, absolute) ? absolute : work->path;
  mr_remember_saved_path(work->profile, path);
  return give(work, path, strlen(path));
}

static mr_status write_guarded(void *state) {
  request *work = state;
  mr_writer contents = {work->scratch};
  if (work->format == MR_PROFILE_XSPACE) {
    mr_xspace_write(&contents, work->profile, false);
  } else if (work->format == MR_PROFILE_PERFETTO) {
    mr_perfetto_write(&contents, work->profile);
  } else if (work->format == MR_PROFILE_HTML) {
    mr_html_write(&contents, work->profile);
  } else {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is no format of a profile", work->format);
  }
  return work->path ? write_file(work, &contents) : give(work, contents.data, contents.size);
}

static mr_status write_profile(request *work) {
  MR_TRY(mr_profile_check_stopped(work->profile));
  work->scratch = mr_arena_create(mr_arena_allocator(work->profile->arena));
  mr_status status = work->scratch ? mr_guard(write_guarded, work) : mr_status_out_of_memory();
  mr_arena_destroy(work->scratch);
  return status;
}

mr_status mr_profile_serialize(const mr_profile *profile, mr_profile_format format,
                               mr_blob *out_bytes) {
  return write_profile(&(request){profile, .format = format, .result = out_bytes});
}

mr_status mr_profile_save(const mr_profile *profile, const char *path, mr_blob *out_path) {
  request work = {profile, .path = path, .result = out_path};
  MR_TRY(choose_format(&work));
  return write_profile(&work);
}

typedef struct reading {
  mr_profile *profile;
  mr_bytes space;
} reading;

static mr_status read_guarded(void *state) {
  const reading *work = state;
  MR_TRY(mr_xspace_add(work->profile, work->space, (mr_xspace_placing){""}));
  if (!work->profile->planes.count) {
    return mr_status_create(MR_DATA_LOSS, "this is not an XSpace (.xplane.pb): it has no planes");
  }
  mr_profile_arrange(work->profile);
  return MR_OK;
}

mr_status mr_profile_deserialize(const mr_allocator *allocator, const void *data, size_t size,
                                 mr_profile **out_profile) {
  reading work = {.space = {data, size}};
  MR_TRY(mr_profile_create(allocator, &work.profile));
  mr_status status = mr_guard(read_guarded, &work);
  if (status) mr_profile_destroy(work.profile);
  *out_profile = status ? NULL : work.profile;
  return status;
}

mr_status mr_profile_open(const mr_allocator *allocator, const char *path,
                          mr_profile **out_profile) {
  mr_file file;
  MR_TRY(mr_file_read(allocator, path, &file));
  mr_status status = mr_profile_deserialize(allocator, file.data, file.size, out_profile);
  mr_file_close(&file);
  return mr_status_add_context(status, "%s", mr_file_input_name(path));
}
