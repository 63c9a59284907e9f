#include "backends/pjrt/compile_options.h"

#include <string.h>

#include "meshrun/device.h"

enum { WIRE_NUMBER = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2 };

// The numbers of the fields, a message to a line.
enum { OPTIONS_BUILD = 3, OPTIONS_PORTABLE = 4, OPTIONS_OVERRIDES = 7 };
enum { BUILD_ORDINAL = 1, BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_ASSIGNMENT = 9 };
enum { ASSIGNMENT_REPLICAS = 1, ASSIGNMENT_PARTITIONS = 2, ASSIGNMENT_DEVICES = 3 };
enum { DEVICES_IDS = 1 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_TEXT = 1, VALUE_BOOL = 2, VALUE_INTEGER = 3, VALUE_REAL = 4 };

static void write_varint(mr_writer *message, uint64_t value) {
  for (; value >= 0x80; value >>= 7) mr_write(message, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
  mr_write(message, &(uint8_t){(uint8_t)value}, 1);
}

static void write_key(mr_writer *message, unsigned field, unsigned wire_type) {
  write_varint(message, field << 3 | wire_type);
}

static void write_number(mr_writer *message, unsigned field, int64_t value) {
  write_key(message, field, WIRE_NUMBER);
  write_varint(message, (uint64_t)value);
}

static void write_bytes(mr_writer *message, unsigned field, const void *data, size_t size) {
  write_key(message, field, WIRE_BYTES);
  write_varint(message, size);
  mr_write(message, data, size);
}

static void write_message(mr_writer *message, unsigned field, const mr_writer *inner) {
  write_bytes(message, field, mr_writer_text(inner), inner->size);
}

void mr_pjrt_write_override(mr_writer *message, const mr_option *option) {
  mr_writer value = {.arena = message->arena};
  const char *text = option->kind == MR_OPTION_TEXT && option->text ? option->text : "";
  switch (option->kind) {
    case MR_OPTION_TEXT:
      write_bytes(&value, VALUE_TEXT, text, strlen(text));
      break;
    case MR_OPTION_BOOL:
      write_number(&value, VALUE_BOOL, option->integer != 0);
      break;
    case MR_OPTION_INTEGER:
      write_number(&value, VALUE_INTEGER, option->integer);
      break;
    case MR_OPTION_REAL:
      write_key(&value, VALUE_REAL, WIRE_FIXED_64);
      mr_write(&value, &option->real, sizeof option->real);
      break;
  }
  mr_writer entry = {.arena = message->arena};
  write_bytes(&entry, ENTRY_KEY, option->name, strlen(option->name));
  write_message(&entry, ENTRY_VALUE, &value);
  write_message(message, OPTIONS_OVERRIDES, &entry);
}

void mr_pjrt_write_devices(mr_writer *message, mr_device *const *devices, int count) {
  mr_writer build = {.arena = message->arena};
  write_number(&build, BUILD_ORDINAL, -1);
  write_number(&build, BUILD_REPLICAS, mr_max(count, 1));
  write_number(&build, BUILD_PARTITIONS, 1);
  if (count) {
    mr_writer ids = {.arena = message->arena};
    for (int i = 0; i < count; i++) write_number(&ids, DEVICES_IDS, mr_device_id(devices[i]));
    mr_writer assignment = {.arena = message->arena};
    write_number(&assignment, ASSIGNMENT_REPLICAS, count);
    write_number(&assignment, ASSIGNMENT_PARTITIONS, 1);
    write_message(&assignment, ASSIGNMENT_DEVICES, &ids);
    write_message(&build, BUILD_ASSIGNMENT, &assignment);
  } else {
    write_number(message, OPTIONS_PORTABLE, true);
  }
  write_message(message, OPTIONS_BUILD, &build);
}
