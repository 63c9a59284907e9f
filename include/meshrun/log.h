// What a client reports about its work.
#ifndef MESHRUN_LOG_H
#define MESHRUN_LOG_H

typedef enum mr_log_level {
  MR_LOG_OFF,
  MR_LOG_ERROR,
  MR_LOG_WARNING,
  MR_LOG_INFO,
  MR_LOG_DEBUG
} mr_log_level;

// May be called from any thread. `module` is "runtime", "compiler", "cache", "backend" or
// "cluster". The texts live until it returns.
typedef void (*mr_log_sink)(void *state, mr_log_level level, const char *module,
                            const char *message);

#endif
