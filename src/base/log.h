// A client's log: a level for each module, and a sink.
#ifndef MESHRUN_BASE_LOG_H
#define MESHRUN_BASE_LOG_H

#include <stdatomic.h>

#include "base/macros.h"
#include "base/status.h"
#include "meshrun/log.h"

typedef enum mr_log_module {
  MR_LOG_RUNTIME,
  MR_LOG_COMPILER,
  MR_LOG_CACHE,
  MR_LOG_BACKEND,
  MR_LOG_CLUSTER,
  MR_LOG_MODULE_COUNT
} mr_log_module;

typedef struct mr_logger {
  mr_log_sink sink;  // NULL for standard error.
  void *state;
  atomic_int levels[MR_LOG_MODULE_COUNT];
} mr_logger;

// Applies a list such as "warning,compiler=debug" from left to right.
mr_status mr_logger_configure(mr_logger *logger, const char *levels);

// Sets every module to warnings, and then applies `levels`, or $MESHRUN_LOG if that is NULL.
mr_status mr_logger_start(mr_logger *logger, const char *levels);

// A NULL `module` sets them all.
mr_status mr_logger_set_level(mr_logger *logger, const char *module, mr_log_level level);

// Allocates nothing, so a very long message is cut short.
void mr_log(const mr_logger *logger, mr_log_module module, mr_log_level level, const char *format,
            ...) MR_PRINTF(4);

#endif
