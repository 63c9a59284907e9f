#include "session.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "feeds.h"
#include "program_file.h"
#include "ranks.h"
#include "terminal.h"

// An export is read before the client exists, so its platform is guessed from the back end's name.
static const char *export_platform(const command_line *line) {
  static const char *const accelerators[] = {"cuda", "rocm", "tpu"};
  if (line->platform || !line->backend) return line->platform;
  const char *slash = strrchr(line->backend, '/');
  for (size_t i = 0; i < COUNT_OF(accelerators); i++) {
    if (strstr(slash ? slash : line->backend, accelerators[i])) return accelerators[i];
  }
  return NULL;
}

static mr_status read_bytes(session *work, const char *name, const char *data, size_t size,
                            bool wants_source) {
  const command_line *line = work->line;
  bool changes_code = line->entry || line->shapes || line->keeps_subnormals || line->dump ||
                      line->target || line->cpu || line->pipeline || line->llvm_files.count ||
                      line->llvm_options.count;
  if (mr_executable_format_version(data, size) && !wants_source && !changes_code) {
    TRY(mr_status_add_context(mr_executable_deserialize(NULL, data, size, NULL, &work->saved), "%s",
                              name));
    work->signature = mr_executable_signature(work->saved);
    return MR_OK;
  }
  if (mr_executable_format_version(data, size)) {
    mr_status_destroy(mr_executable_deserialize(NULL, data, size, NULL, &work->earlier));
  }
  mr_program_options options = {.size = sizeof options,
                                .name = name,
                                .entry = line->entry,
                                .platform = export_platform(line)};
  return mr_program_read(data, size, &options, &work->program);
}

mr_status read_program(session *work, bool wants_source) {
  double start = seconds_now();
  const char *path = work->line->operands[0];
  if (work->line->pipeline) {
    TRY(mr_pipeline_config_read_file(work->line->pipeline, NULL, &work->pipeline));
  }
  program_file file;
  show_progress("reading %s", path);
  mr_status status = open_program_file(path, &file);
  if (!status) status = read_bytes(work, file.name, file.data, file.size, wants_source);
  close_program_file(&file);
  hide_progress();
  work->compile_seconds += seconds_now() - start;
  return status;
}

const char *default_cache_directory(char *path, size_t capacity) {
  const char *chosen = getenv("MESHRUN_CACHE");
  if (chosen) return chosen;
  const char *caches = getenv("XDG_CACHE_HOME");
  const char *home = getenv("HOME");
  if (caches && *caches) {
    snprintf(path, capacity, "%s/meshrun", caches);
  } else if (home && *home) {
    snprintf(path, capacity, "%s/.cache/meshrun", home);
  } else {
    return NULL;
  }
  return path;
}

// A saved pipeline that is compiled again stays one.
static const mr_pipeline_config *pipeline_of(const session *work) {
  if (work->pipeline || !work->earlier) return work->pipeline;
  return mr_executable_compile_options(work->earlier)->pipeline;
}

static int devices_needed_by(const mr_executable *saved) {
  const mr_compile_options *options = mr_executable_compile_options(saved);
  int count = mr_executable_device_count(saved);
  for (int i = 0; i < options->device_count; i++) {
    if (options->device_ids[i] >= count && options->device_ids[i] < INT_MAX) {
      count = options->device_ids[i] + 1;
    }
  }
  return count;
}

mr_status open_client(session *work, bool is_compile_only) {
  const command_line *line = work->line;
  if (work->program) TRY(mr_program_get_signature(work->program, &work->signature));
  int device_count = line->devices;
  if (!device_count && work->saved) device_count = devices_needed_by(work->saved);
  if (!device_count && work->program) {
    TRY(mr_pipeline_count_devices(work->program, pipeline_of(work), &device_count));
  }
  if (!device_count && work->signature) {
    device_count = work->signature->replica_count * work->signature->partition_count;
  }
  char cache[PATH_MAX];
  mr_topology topology = {sizeof topology, line->target, line->cpu, device_count, 1};
  mr_client_options options = {
      .size = sizeof options,
      .backend = line->backend,
      .device_count = device_count,
      .thread_count = line->threads,
      .memory_limit = (size_t)line->memory_limit,
      .cache_directory = line->skips_cache ? NULL : default_cache_directory(cache, sizeof cache),
      .cluster = line->cluster,
      .topology = is_compile_only ? &topology : NULL};
  return mr_client_create(&options, &work->client);
}

mr_compile_options compile_options(const command_line *line, mr_option *out_override) {
  *out_override = (mr_option){"keep_subnormals", MR_OPTION_BOOL, .integer = true};
  return (mr_compile_options){.size = sizeof(mr_compile_options),
                              .shapes = line->shapes,
                              .dump_directory = line->dump,
                              .llvm_modules = line->llvm_modules,
                              .llvm_module_count = (size_t)line->llvm_files.count,
                              .overrides = out_override,
                              .override_count = line->keeps_subnormals};
}

mr_status make_executable(session *work, const mr_array_type *types) {
  double start = seconds_now();
  if (work->saved) {
    TRY(mr_status_add_context(
        mr_executable_load(work->client, work->saved, NULL, &work->executable), "%s",
        work->line->operands[0]));
  } else {
    mr_option override;
    mr_compile_options options = compile_options(work->line, &override);
    options.pipeline = pipeline_of(work);
    if (work->earlier && !options.llvm_module_count) {
      options.llvm_modules = mr_executable_compile_options(work->earlier)->llvm_modules;
      options.llvm_module_count = mr_executable_compile_options(work->earlier)->llvm_module_count;
    }
    options.argument_types = types;
    options.argument_type_count = types ? (size_t)work->signature->argument_count : 0;
    show_progress("compiling %s", work->line->operands[0]);
    TRY(mr_compile(work->client, work->program, &options, &work->executable));
    hide_progress();
  }
  work->signature = mr_executable_signature(work->executable);
  work->compile_seconds += seconds_now() - start;
  return MR_OK;
}

static mr_status specialize(session *work, const mr_array_type *types) {
  double start = seconds_now();
  mr_executable *special = NULL;
  show_progress("compiling %s", work->line->operands[0]);
  TRY(mr_executable_specialize(work->executable, types, work->signature->argument_count, &special));
  hide_progress();
  mr_executable_destroy(work->executable);
  work->executable = special;
  work->signature = mr_executable_signature(special);
  work->compile_seconds += seconds_now() - start;
  return MR_OK;
}

// Each input moves to where the executable expects it.
static mr_status place_inputs(session *work) {
  if (mr_client_device_count(work->client) == 1) return MR_OK;
  for (int i = 0; i < work->inputs.argument_count; i++) {
    const mr_sharding *sharding = mr_executable_argument_sharding(work->executable, i);
    mr_array *placed = NULL;
    TRY(mr_array_reshard(work->inputs.arrays[i], sharding, MR_COPY_DONATE, &placed));
    mr_array_destroy(work->inputs.arrays[i]);
    work->inputs.arrays[i] = placed;
  }
  return MR_OK;
}

static mr_status prepare_own_part(session *work, bool is_benchmark) {
  TRY(start_profiling(work->line, &work->profiling));
  TRY(read_program(work, false));
  TRY(open_client(work, false));
  TRY(fill_infeeds(work->client, work->line->infeed));
  TRY(bind_inputs(&work->inputs, work->line, work->signature, is_benchmark));
  if (is_benchmark && (work->program || work->signature->is_symbolic)) {
    TRY(mr_client_prepare_compiler(work->client));
  }
  // The inputs are checked before a long compile, unless they must be checked against its shapes.
  if (work->line->shapes || work->saved) TRY(make_executable(work, NULL));
  mr_device *device = work->executable ? mr_executable_device(work->executable, 0) : NULL;
  if (!device || !mr_device_is_addressable(device)) {
    device = mr_client_addressable_device(work->client, 0);
  }
  // Of a file that stays mapped, a rank reads only its own shards.
  TRY(upload_inputs(&work->inputs, work->signature, device, !is_benchmark || work->line->cluster));
  mr_array_type *types = input_types(&work->inputs);
  mr_status status = work->executable ? specialize(work, types) : make_executable(work, types);
  free(types);
  return status ? status : as_failure(place_inputs(work));
}

mr_status prepare_call(session *work, bool is_benchmark) {
  TRY(agree(work->line, "preparing a call", prepare_own_part(work, is_benchmark)));
  char topic[128];
  snprintf(topic, sizeof topic, "about to run the program with the fingerprint %s",
           mr_executable_fingerprint(work->executable));
  return agree(work->line, topic, MR_OK);
}

mr_status end_session(session *work, mr_status status) {
  status = end_profiling(work->line, &work->profiling, work->client, status);
  destroy_inputs(&work->inputs);
  mr_executable_destroy(work->executable);
  mr_executable_destroy(work->saved);
  mr_executable_destroy(work->earlier);
  mr_program_destroy(work->program);
  mr_pipeline_config_destroy(work->pipeline);
  mr_client_destroy(work->client);
  return status;
}
