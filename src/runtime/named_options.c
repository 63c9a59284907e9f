#include "runtime/named_options.h"

#include <stdlib.h>
#include <string.h>

// The first comma that NAME= follows, or the end of the text.
static const char *find_next_option(const char *text) {
  for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
    size_t length = strspn(comma + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length && comma[1 + length] == '=') return comma;
  }
  return text + strlen(text);
}

// Whatever its kind, it keeps its text.
static mr_option parse_option(const char *name, const char *text) {
  bool is_true = strcmp(text, "true") == 0;
  if (is_true || strcmp(text, "false") == 0) {
    return (mr_option){name, MR_OPTION_BOOL, text, is_true};
  }
  char *end = NULL;
  int64_t integer = strtoll(text, &end, 10);
  if (*text && !*end) return (mr_option){name, MR_OPTION_INTEGER, text, integer};
  double real = strtod(text, &end);
  if (*text && !*end) return (mr_option){name, MR_OPTION_REAL, text, .real = real};
  return (mr_option){name, MR_OPTION_TEXT, text};
}

static const char *split_text(mr_arena *arena, const char *text, mr_option_list *options) {
  const char *end = find_next_option(text);
  const char *subject = mr_arena_copy_text(arena, text, (size_t)(end - text));
  while (*end) {
    const char *name = end + 1;
    const char *value = strchr(name, '=') + 1;
    end = find_next_option(value);
    MR_PUSH(arena, options,
            parse_option(mr_arena_copy_text(arena, name, (size_t)(value - 1 - name)),
                         mr_arena_copy_text(arena, value, (size_t)(end - value))));
  }
  return subject;
}

mr_status mr_split_backend_argument(mr_arena *arena, const char *argument,
                                    const mr_client_options *options, const char **out_subject,
                                    mr_option_list *out_settings) {
  *out_subject = split_text(arena, argument, out_settings);
  for (size_t i = 0; i < options->backend_option_count; i++) {
    if (!options->backend_options || !options->backend_options[i].name) {
      return mr_status_create(MR_INVALID_ARGUMENT, "back end option %zu has no name", i);
    }
    MR_PUSH(arena, out_settings, options->backend_options[i]);
  }
  return MR_OK;
}
