#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static const char *const module_names[MR_LOG_MODULE_COUNT] = {"runtime", "compiler", "cache",
                                                              "backend", "cluster"};
static const char *const level_names[] = {"off", "error", "warning", "info", "debug"};

static int find_name(const char *const *names, int count, const char *text, size_t length) {
  for (int i = 0; i < count; i++) {
    if (strlen(names[i]) == length && memcmp(names[i], text, length) == 0) return i;
  }
  return -1;
}

static mr_status set_level(mr_logger *logger, const char *module, size_t length, int level) {
  if (!module) {
    for (int i = 0; i < MR_LOG_MODULE_COUNT; i++) logger->levels[i] = level;
    return MR_OK;
  }
  int index = find_name(module_names, MR_LOG_MODULE_COUNT, module, length);
  if (index < 0) {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "unknown log module '%.*s'; there are runtime, compiler, cache, backend and cluster",
        (int)length, module);
  }
  logger->levels[index] = level;
  return MR_OK;
}

mr_status mr_logger_set_level(mr_logger *logger, const char *module, mr_log_level level) {
  if ((unsigned)level >= MR_COUNT_OF(level_names)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is not a log level", (int)level);
  }
  return set_level(logger, module, module ? strlen(module) : 0, (int)level);
}

mr_status mr_logger_configure(mr_logger *logger, const char *levels) {
  for (const char *item = levels; *item;) {
    const char *end = item + strcspn(item, ",");
    const char *equals = memchr(item, '=', (size_t)(end - item));
    const char *name = equals ? equals + 1 : item;
    int level = find_name(level_names, MR_COUNT_OF(level_names), name, (size_t)(end - name));
    if (level < 0) {
      return mr_status_create(
          MR_INVALID_ARGUMENT,
          "unknown log level '%.*s'; there are off, error, warning, info and debug",
          (int)(end - name), name);
    }
    MR_TRY(set_level(logger, equals ? item : NULL, equals ? (size_t)(equals - item) : 0, level));
    item = *end ? end + 1 : end;
  }
  return MR_OK;
}

mr_status mr_logger_start(mr_logger *logger, const char *levels) {
  MR_TRY(mr_logger_set_level(logger, NULL, MR_LOG_WARNING));
  if (levels) return mr_logger_configure(logger, levels);
  levels = getenv("MESHRUN_LOG");
  if (levels) MR_TRY_IN(mr_logger_configure(logger, levels), "MESHRUN_LOG");
  return MR_OK;
}

void mr_log(const mr_logger *logger, mr_log_module module, mr_log_level level, const char *format,
            ...) {
  if ((int)level > atomic_load_explicit(&logger->levels[module], memory_order_relaxed)) return;
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (logger->sink) {
    logger->sink(logger->state, level, module_names[module], message);
  } else {
    char line[sizeof message + 32];
    snprintf(line, sizeof line, "meshrun: %s: %s: %s\n", module_names[module], level_names[level],
             message);
    mr_write_descriptor(STDERR_FILENO, line, strlen(line));
  }
}
