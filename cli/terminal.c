#include "terminal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support.h"

enum { TICK_MICROSECONDS = 200000 };

#define CLEAR_LINE "\r\033[K"

static struct {
  pthread_mutex_t mutex;
  bool has_thread;
  bool is_drawn;
  char activity[256];  // Empty while there is none.
  double start;
} progress = {PTHREAD_MUTEX_INITIALIZER};

static bool takes_escapes(FILE *stream) {
  const char *kind = getenv("TERM");
  return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

bool takes_colors(FILE *stream) {
  const char *refusal = getenv("NO_COLOR");
  return takes_escapes(stream) && !(refusal && *refusal);
}

// A line that wraps could not be cleared.
static int room_for_activity(void) {
  enum { USUAL_COLUMNS = 80, TIME_COLUMNS = 12 };
  struct winsize size;
  bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > TIME_COLUMNS;
  return (is_known ? size.ws_col : USUAL_COLUMNS) - TIME_COLUMNS;
}

// A job in the background leaves the terminal to its shell.
static bool is_in_background(void) {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

static void *draw_progress(void *unused) {
  for (;; usleep(TICK_MICROSECONDS)) {
    pthread_mutex_lock(&progress.mutex);
    int seconds = (int)(seconds_now() - progress.start);
    if (*progress.activity && seconds >= 1 && !is_in_background()) {
      // The cursor goes back, so that a line of the log takes this one's place.
      fprintf(stderr, CLEAR_LINE "%.*s (%d s)\r", room_for_activity(), progress.activity, seconds);
      progress.is_drawn = true;
    }
    pthread_mutex_unlock(&progress.mutex);
  }
  return unused;
}

void show_progress(const char *format, ...) {
  if (!takes_escapes(stderr)) return;
  hide_progress();
  pthread_mutex_lock(&progress.mutex);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(progress.activity, sizeof progress.activity, format, arguments);
  va_end(arguments);
  progress.start = seconds_now();
  pthread_t thread;
  if (!progress.has_thread && pthread_create(&thread, NULL, draw_progress, NULL) == 0) {
    pthread_detach(thread);
    progress.has_thread = true;
  }
  pthread_mutex_unlock(&progress.mutex);
}

void hide_progress(void) {
  pthread_mutex_lock(&progress.mutex);
  if (progress.is_drawn) fputs(CLEAR_LINE, stderr);
  progress.is_drawn = false;
  progress.activity[0] = '\0';
  pthread_mutex_unlock(&progress.mutex);
}
