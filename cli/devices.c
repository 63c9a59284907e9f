#include "json.h"
#include "session.h"

static json_t *describe_device(const mr_device *device) {
  json_t *memories = json_array();
  for (int i = 0; i < mr_device_memory_count(device); i++) {
    json_array_append_new(memories, json_text(mr_memory_kind(mr_device_memory(device, i))));
  }
  return json_pack("{si so si sb so}", "id", mr_device_id(device), "kind",
                   json_text(mr_device_kind(device)), "process", mr_device_process_index(device),
                   "addressable", mr_device_is_addressable(device), "memories", memories);
}

static mr_status print_as_json(const mr_client *client) {
  json_t *devices = json_array();
  for (int i = 0; i < mr_client_device_count(client); i++) {
    json_array_append_new(devices, describe_device(mr_client_device(client, i)));
  }
  const mr_topology *topology = mr_client_topology(client);
  return print_json(json_pack(
      "{so so so so si so}", "platform", json_text(mr_client_platform_name(client)), "version",
      json_text(mr_client_platform_version(client)), "target", json_text(topology->triple), "cpu",
      json_text(topology->cpu), "threads", mr_client_thread_count(client), "devices", devices));
}

static void print_attribute(const mr_option *attribute) {
  printf("%-9s ", attribute->name);
  if (attribute->kind == MR_OPTION_TEXT) {
    puts(attribute->text);
  } else if (attribute->kind == MR_OPTION_REAL) {
    printf("%g\n", attribute->real);
  } else {
    printf("%lld\n", (long long)attribute->integer);
  }
}

static mr_status print_as_text(const mr_client *client) {
  const mr_topology *topology = mr_client_topology(client);
  printf("platform  %s (%s)\n", mr_client_platform_name(client),
         mr_client_platform_version(client));
  if (*topology->triple) printf("target    %s, %s\n", topology->triple, topology->cpu);
  printf("threads   %d\n", mr_client_thread_count(client));
  for (int i = 0; mr_client_attribute(client, i); i++)
    print_attribute(mr_client_attribute(client, i));
  printf("\n%4s  %-7s  %-12s  memories\n", "id", "process", "kind");
  for (int i = 0; i < mr_client_device_count(client); i++) {
    const mr_device *device = mr_client_device(client, i);
    printf("%4d  %-7d  %-12s ", mr_device_id(device), mr_device_process_index(device),
           mr_device_kind(device));
    for (int m = 0; m < mr_device_memory_count(device); m++) {
      printf("%s %s", m ? "," : "", mr_memory_kind(mr_device_memory(device, m)));
    }
    putchar('\n');
  }
  return MR_OK;
}

static mr_status devices(const command_line *line) {
  session work = {.line = line};
  TRY(open_client(&work, line->target || line->cpu));
  return end_session(&work,
                     line->as_json ? print_as_json(work.client) : print_as_text(work.client));
}

const command devices_command = {
    "devices",
    "[--json]",
    0,
    0,
    "--json --target --cpu " CLIENT_FLAGS,
    "List a back end's devices, and the target that it compiles for",
    "examples:\n"
    "  meshrun devices\n"
    "  meshrun devices --devices 4 --json\n",
    devices,
};
