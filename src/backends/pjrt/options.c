#include "backends/pjrt/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "runtime/types.h"

static mr_status set_integer_list(mr_arena *arena, const mr_option *option,
                                  PJRT_NamedValue *value) {
  MR_LIST(int64_t) items = {0};
  if (option->kind == MR_OPTION_INTEGER) MR_PUSH(arena, &items, option->integer);
  bool is_valid = option->kind == MR_OPTION_INTEGER || option->kind == MR_OPTION_TEXT;
  for (const char *text = option->kind == MR_OPTION_TEXT ? option->text : ""; is_valid && *text;) {
    char *end = NULL;
    MR_PUSH(arena, &items, strtoll(text, &end, 10));
    is_valid = end != text && (!*end || *end == ',');
    text = end + (*end == ',');
  }
  if (!is_valid) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the option %s is a list of numbers, as in 0,1",
                            option->name);
  }
  value->type = PJRT_NamedValue_kInt64List;
  value->int64_array_value = items.items;
  value->value_size = (size_t)items.count;
  return MR_OK;
}

static mr_status make_named_value(mr_arena *arena, mr_option option, PJRT_NamedValue *value) {
  *value = (PJRT_NamedValue){.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                             .name = option.name,
                             .name_size = strlen(option.name),
                             .value_size = 1};
  if (option.kind == MR_OPTION_TEXT && !option.text) option.text = "";
  if (strcmp(option.name, "visible_devices") == 0) return set_integer_list(arena, &option, value);
  if (strcmp(option.name, "memory_fraction") == 0 && option.kind == MR_OPTION_INTEGER) {
    option = (mr_option){option.name, MR_OPTION_REAL, .real = (double)option.integer};
  }
  switch (option.kind) {
    case MR_OPTION_TEXT:
      value->type = PJRT_NamedValue_kString;
      value->string_value = option.text;
      value->value_size = strlen(option.text);
      return MR_OK;
    case MR_OPTION_BOOL:
      value->type = PJRT_NamedValue_kBool;
      value->bool_value = option.integer != 0;
      return MR_OK;
    case MR_OPTION_INTEGER:
      value->type = PJRT_NamedValue_kInt64;
      value->int64_value = option.integer;
      return MR_OK;
    case MR_OPTION_REAL:
      value->type = PJRT_NamedValue_kFloat;
      value->float_value = (float)option.real;
      return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "the option %s is of no known kind", option.name);
}

mr_status mr_pjrt_named_values(mr_arena *arena, mr_option_list options,
                               const PJRT_NamedValue **out_values, size_t *out_count) {
  PJRT_NamedValue *values = MR_NEW_ARRAY(arena, PJRT_NamedValue, options.count);
  *out_values = values;
  *out_count = 0;
  for (int i = 0; i < options.count; i++) {
    const mr_option *option = &options.items[i];
    if (mr_find_option(options.items, (size_t)options.count, option->name) != option) continue;
    MR_TRY(make_named_value(arena, *option, &values[(*out_count)++]));
  }
  return MR_OK;
}

mr_option mr_pjrt_read_named_value(mr_arena *arena, const PJRT_NamedValue *value) {
  const char *name = mr_arena_copy_text(arena, value->name, value->name_size);
  mr_writer text = {.arena = arena};
  switch (value->type) {
    case PJRT_NamedValue_kInt64:
      return (mr_option){name, MR_OPTION_INTEGER, .integer = value->int64_value};
    case PJRT_NamedValue_kBool:
      return (mr_option){name, MR_OPTION_BOOL, .integer = value->bool_value};
    case PJRT_NamedValue_kFloat:
      return (mr_option){name, MR_OPTION_REAL, .real = value->float_value};
    case PJRT_NamedValue_kString:
      mr_write(&text, value->string_value, value->value_size);
      break;
    case PJRT_NamedValue_kInt64List:
      for (size_t i = 0; i < value->value_size; i++) {
        mr_write_format(&text, "%s%" PRId64, i ? "." : "", value->int64_array_value[i]);
      }
      break;
  }
  return (mr_option){name, MR_OPTION_TEXT, .text = mr_writer_text(&text)};
}
