#include <string.h>

#include "json.h"
#include "layout.h"
#include "schedule.h"
#include "session.h"

// All that is known of a program. What compiling would tell is NULL if that cannot be done.
typedef struct facts {
  const mr_signature *signature;
  const mr_executable *executable;
  const mr_memory_statistics *memory;
  const mr_cost *cost;
} facts;

static json_t *describe_parameter(const mr_parameter *parameter) {
  json_t *shape = json_array();
  for (int i = 0; i < parameter->type.rank; i++) {
    int64_t size = parameter->type.dimensions[i];
    json_array_append_new(shape, size == MR_SYMBOLIC_DIMENSION ? json_null() : json_integer(size));
  }
  return json_pack("{so so ss so so so so}", "name", json_text(parameter->name), "type",
                   json_text(parameter->type_text), "element",
                   mr_element_type_name(parameter->type.element), "shape", shape, "sharding",
                   json_text(parameter->sharding), "memory_kind", json_text(parameter->memory_kind),
                   "alias", parameter->alias < 0 ? json_null() : json_integer(parameter->alias));
}

static json_t *describe_parameters(const mr_parameter *const *parameters, int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(list, describe_parameter(parameters[i]));
  return list;
}

static mr_status print_as_json(const facts *known, bool shows_text) {
  const mr_signature *signature = known->signature;
  json_t *object =
      json_pack("{so so so si si sb}", "name", json_text(signature->name), "arguments",
                describe_parameters(signature->arguments, signature->argument_count), "results",
                describe_parameters(signature->results, signature->result_count), "replicas",
                signature->replica_count, "partitions", signature->partition_count, "symbolic",
                signature->is_symbolic);
  if (known->cost) json_object_set_new(object, "cost", describe_cost(known->cost));
  if (known->memory) json_object_set_new(object, "memory", describe_memory(known->memory));
  const mr_executable *executable = known->executable;
  if (executable) {
    const mr_topology *topology = mr_executable_topology(executable);
    json_object_update_new(
        object, json_pack("{so so so so so so si}", "fingerprint",
                          json_text(mr_executable_fingerprint(executable)), "platform",
                          json_text(mr_executable_platform_name(executable)), "target",
                          json_text(topology->triple), "cpu", json_text(topology->cpu), "origin",
                          json_text(mr_executable_origin(executable)), "release",
                          json_text(mr_executable_release(executable)), "devices",
                          mr_executable_device_count(executable)));
    describe_layouts(executable, object);
    const char *text = shows_text ? mr_executable_text(executable) : NULL;
    if (text) json_object_set_new(object, "text", json_text(text));
    if (mr_executable_plan(executable)) add_plan_to_json(object, executable, shows_text);
  }
  return print_json(object);
}

static void print_parameters(const mr_parameter *const *parameters, int count, bool are_arguments,
                             const mr_cost *cost) {
  int name_width = 0;
  int type_width = 0;
  for (int i = 0; i < count; i++) {
    int name_length = (int)strlen(parameters[i]->name);
    int type_length = (int)strlen(parameters[i]->type_text);
    if (name_length > name_width) name_width = name_length;
    if (type_length > type_width) type_width = type_length;
  }
  printf("\n%s\n", are_arguments ? "arguments" : "results");
  for (int i = 0; i < count; i++) {
    const mr_parameter *parameter = parameters[i];
    printf("%4d  %-*s  %-*s", i, name_width, parameter->name, type_width, parameter->type_text);
    size_t size = mr_array_type_size(parameter->type);
    if (size) printf("  %10s", BYTES_TEXT((double)size));
    if (!parameter->is_used) {
      printf("  unused");
    } else if (are_arguments && cost && i < cost->argument_count) {
      printf("  read %.3gx", cost->argument_utilization[i]);
    }
    if (parameter->alias >= 0) {
      printf("  %s %d", are_arguments ? "donated to result" : "in place of argument",
             parameter->alias);
    }
    if (*parameter->memory_kind) printf("  in %s", parameter->memory_kind);
    if (*parameter->sharding) printf("  %s", parameter->sharding);
    putchar('\n');
  }
}

static void print_cost(const mr_cost *cost) {
  printf("\ncost\n");
  printf("  flops            %.0f\n", cost->flops);
  printf("  transcendentals  %.0f\n", cost->transcendentals);
  printf("  bytes accessed   %s\n", BYTES_TEXT(cost->bytes_accessed));
  printf("  best possible    %.3g s\n", cost->optimal_seconds);
}

static void print_memory(const mr_memory_statistics *memory) {
  const char *names[] = {"arguments", "results",   "aliased", "temporary",
                         "peak",      "constants", "code"};
  const int64_t sizes[] = {memory->argument_bytes,  memory->result_bytes, memory->aliased_bytes,
                           memory->temporary_bytes, memory->peak_bytes,   memory->constant_bytes,
                           memory->code_bytes};
  printf("\nmemory on each device\n");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    printf("  %-16s %s\n", names[i], BYTES_TEXT((double)sizes[i]));
  }
}

static mr_status print_as_text(const facts *known, bool shows_text) {
  const mr_signature *signature = known->signature;
  const mr_executable *executable = known->executable;
  printf("name         %s\n", signature->name);
  printf("replicas     %d\npartitions   %d\n", signature->replica_count,
         signature->partition_count);
  if (executable) {
    const mr_topology *topology = mr_executable_topology(executable);
    printf("made from    %s, by meshrun %s\n", mr_executable_origin(executable),
           mr_executable_release(executable));
    printf("platform     %s %s %s\n", mr_executable_platform_name(executable), topology->triple,
           topology->cpu);
    printf("fingerprint  %s\n", mr_executable_fingerprint(executable));
  }
  print_parameters(signature->arguments, signature->argument_count, true, known->cost);
  print_parameters(signature->results, signature->result_count, false, known->cost);
  if (signature->is_symbolic)
    puts("\nBind the shapes with --shapes to see the cost and the memory.");
  if (executable) print_layouts(executable);
  if (known->cost) print_cost(known->cost);
  if (known->memory) print_memory(known->memory);
  if (executable && mr_executable_plan(executable)) print_schedule(executable);
  const char *text = executable && shows_text ? mr_executable_text(executable) : NULL;
  if (text) printf("\n%s", text);
  return MR_OK;
}

static mr_status show_plan(const command_line *line, const mr_executable *executable) {
  if (line->svg) {
    if (!mr_executable_plan(executable)) {
      return BAD_INPUT("--svg draws a pipeline with static shapes; give --pipeline or --shapes");
    }
    TRY(save_schedule_as_svg(executable, line->svg));
  }
  if (!line->shows_plan) return MR_OK;
  mr_blob text = {0};
  TRY(mr_executable_print_plan(executable, &text));
  printf("\nplan\n%s", text.data);
  mr_blob_destroy(&text);
  return MR_OK;
}

// A program that does not compile is shown as far as it is known, and the error follows.
static mr_status inspect_program(session *work) {
  const command_line *line = work->line;
  if (line->as_json && line->shows_plan) return BAD_INPUT("give --json or --plan, not both");
  TRY(read_program(work, false));
  mr_status compiled = MR_OK;
  if (work->program) {
    TRY(open_client(work, line->target || line->cpu));
    compiled = make_executable(work, NULL);
  }
  facts known = {work->signature, work->saved ? work->saved : work->executable};
  if (known.executable) {
    known.memory = mr_executable_memory(known.executable);
    known.cost = mr_executable_cost(known.executable);
  } else {
    mr_status_destroy(mr_program_get_cost(work->program, &known.cost));
  }
  mr_status printed = line->as_json ? print_as_json(&known, line->shows_text)
                                    : print_as_text(&known, line->shows_text);
  if (!compiled) return printed ? printed : show_plan(line, known.executable);
  mr_status_destroy(printed);
  return compiled;
}

static mr_status inspect(const command_line *line) {
  session work = {.line = line};
  return end_session(&work, inspect_program(&work));
}

const command inspect_command = {
    "inspect",
    "PROGRAM [--json]",
    1,
    1,
    "--json --text --plan --svg --target --cpu " COMPILE_FLAGS CLIENT_FLAGS,
    "Show a program's arguments, results, layouts, cost, memory and schedule",
    "A saved executable is not loaded, so it may be for any machine.\n\n"
    "examples:\n"
    "  meshrun inspect model.jaxexport\n"
    "  meshrun inspect model.jaxexport --shapes b=8 --json\n"
    "  meshrun inspect train.jaxexport --pipeline stages.json --svg schedule.svg\n"
    "  meshrun inspect model.mrx --text\n",
    inspect,
};
