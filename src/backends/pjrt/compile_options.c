#include "backends/pjrt/compile_options.h"

#include <string.h>

#include "backends/pjrt/option_fields.h"
#include "base/protobuf.h"
#include "meshrun/device.h"

// The fields of an entry in the map of overrides, and of its value.
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_TEXT = 1, VALUE_BOOL = 2, VALUE_INTEGER = 3, VALUE_REAL = 4 };

void mr_pjrt_write_override(mr_writer *message, const mr_option *option) {
  mr_writer value = {.arena = message->arena};
  const char *text = option->kind == MR_OPTION_TEXT && option->text ? option->text : "";
  switch (option->kind) {
    case MR_OPTION_TEXT:
      mr_proto_write_bytes(&value, VALUE_TEXT, text, strlen(text));
      break;
    case MR_OPTION_BOOL:
      mr_proto_write_number(&value, VALUE_BOOL, option->integer != 0);
      break;
    case MR_OPTION_INTEGER:
      mr_proto_write_number(&value, VALUE_INTEGER, option->integer);
      break;
    case MR_OPTION_REAL:
      mr_proto_write_double(&value, VALUE_REAL, option->real);
      break;
  }
  mr_writer entry = {.arena = message->arena};
  mr_proto_write_bytes(&entry, ENTRY_KEY, option->name, strlen(option->name));
  mr_proto_write_message(&entry, ENTRY_VALUE, &value);
  mr_proto_write_message(message, MR_OPTIONS_OVERRIDES, &entry);
}

void mr_pjrt_write_devices(mr_writer *message, mr_device *const *devices, int count) {
  mr_writer build = {.arena = message->arena};
  mr_proto_write_number(&build, MR_BUILD_ORDINAL, -1);
  mr_proto_write_number(&build, MR_BUILD_REPLICAS, mr_max(count, 1));
  mr_proto_write_number(&build, MR_BUILD_PARTITIONS, 1);
  if (count) {
    mr_writer ids = {.arena = message->arena};
    for (int i = 0; i < count; i++)
      mr_proto_write_number(&ids, MR_DEVICES_IDS, mr_device_id(devices[i]));
    mr_writer assignment = {.arena = message->arena};
    mr_proto_write_number(&assignment, MR_ASSIGNMENT_REPLICAS, count);
    mr_proto_write_number(&assignment, MR_ASSIGNMENT_PARTITIONS, 1);
    mr_proto_write_message(&assignment, MR_ASSIGNMENT_DEVICES, &ids);
    mr_proto_write_message(&build, MR_BUILD_ASSIGNMENT, &assignment);
  } else {
    mr_proto_write_number(message, MR_OPTIONS_PORTABLE, true);
  }
  mr_proto_write_message(message, MR_OPTIONS_BUILD, &build);
}
