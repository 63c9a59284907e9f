#include "schedule.h"

static json_t *number_or_null(int64_t number) {
  return number < 0 ? json_null() : json_integer(number);
}

static json_t *describe_info(const mr_fragment_info *info) {
  static const char *const splits[] = {[MR_SPLIT_KEEP_TRANSFERRED] = "keep_transferred",
                                       [MR_SPLIT_DROP_TRANSFERRED] = "drop_transferred"};
  json_t *origins = json_array();
  for (int i = 0; i < info->origin_count; i++) {
    json_array_append_new(origins, json_pack("{so si}", "name", json_text(info->origins[i].name),
                                             "transpose_count", info->origins[i].transpose_count));
  }
  const char *split = (size_t)info->split < COUNT_OF(splits) ? splits[info->split] : NULL;
  return json_pack("{so so so ss? sb}", "origins", origins, "stage", number_or_null(info->stage),
                   "call_counter", number_or_null(info->call_counter), "split", split, "remat",
                   info->is_remat);
}

static json_t *name_meshes(const mr_pipeline_plan *plan, const int *meshes, int count) {
  json_t *names = json_array();
  for (int i = 0; i < count; i++) {
    json_array_append_new(names, json_text(plan->meshes[meshes[i]]->name));
  }
  return names;
}

static json_t *describe_routes(const mr_pipeline_plan *plan) {
  json_t *routes = json_array();
  for (int from = 0; from < plan->mesh_count; from++) {
    for (int to = 0; to < plan->mesh_count; to++) {
      int count = plan->meshes[from]->transfers_to[to];
      if (!count) continue;
      json_array_append_new(
          routes, json_pack("{so so si}", "from", json_text(plan->meshes[from]->name), "to",
                            json_text(plan->meshes[to]->name), "count", count));
    }
  }
  return routes;
}

static json_t *describe_mesh(const mr_executable *executable, const mr_planned_mesh *mesh) {
  const int *ids = mr_executable_compile_options(executable)->device_ids;
  json_t *devices = json_array();
  for (int i = 0; i < mesh->device_count; i++) {
    json_array_append_new(devices, json_integer(ids ? ids[mesh->devices[i]] : mesh->devices[i]));
  }
  json_t *timeline = json_array();
  for (int i = 0; i < mesh->fragment_count; i++) {
    const mr_planned_fragment *fragment = mesh->fragments[i];
    json_array_append_new(
        timeline, json_pack("{so so so}", "program", json_text(fragment->program->name),
                            "start_seconds", json_number(fragment->start_seconds), "end_seconds",
                            json_number(fragment->end_seconds)));
  }
  return json_pack("{so so so sI sI sI sI sI sI sI so so}", "name", json_text(mesh->name),
                   "devices", devices, "busy_seconds", json_number(mesh->busy_seconds),
                   "live_activations", (json_int_t)mesh->most_live_activations, "argument_bytes",
                   (json_int_t)mesh->argument_bytes, "result_bytes", (json_int_t)mesh->result_bytes,
                   "peak_bytes", (json_int_t)mesh->peak_bytes, "host_argument_bytes",
                   (json_int_t)mesh->host_argument_bytes, "host_result_bytes",
                   (json_int_t)mesh->host_result_bytes, "host_peak_bytes",
                   (json_int_t)mesh->host_peak_bytes, "least_free_bytes",
                   number_or_null(mr_executable_least_free_bytes(executable, mesh->devices[0])),
                   "timeline", timeline);
}

static json_t *describe_program(const mr_fragment_program *program, bool with_text) {
  json_t *object =
      json_pack("{so so so}", "name", json_text(program->name), "cost",
                describe_cost(program->cost), "memory", describe_memory(program->memory));
  if (with_text) json_object_set_new(object, "text", json_text(program->text));
  return object;
}

void add_plan_to_json(json_t *object, const mr_executable *executable, bool with_texts) {
  const mr_pipeline_plan *plan = mr_executable_plan(executable);
  const mr_signature *signature = mr_executable_signature(executable);
  json_t *fragments = json_object();
  json_t *meshes = json_array();
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_planned_mesh *mesh = plan->meshes[m];
    json_t *list = json_array();
    for (int i = 0; i < mesh->fragment_count; i++) {
      json_array_append_new(list, describe_info(&mesh->fragments[i]->info));
    }
    json_object_set_new(fragments, mesh->name, list);
    json_array_append_new(meshes, describe_mesh(executable, mesh));
  }
  json_t *programs = json_array();
  for (int i = 0; i < plan->program_count; i++) {
    json_array_append_new(programs, describe_program(plan->programs[i], with_texts));
  }
  json_object_update_new(
      object,
      json_pack("{so sI so so so so so so}", "fragments", fragments, "transfers",
                (json_int_t)plan->transfer_count, "routes", describe_routes(plan), "input_meshes",
                name_meshes(plan, plan->argument_meshes, signature->argument_count),
                "output_meshes", name_meshes(plan, plan->result_meshes, signature->result_count),
                "bubble", json_number(plan->bubble), "meshes", meshes, "programs", programs));
}
