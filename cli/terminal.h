// What the command shows only on a terminal: colours, and a line of progress on standard error.
#ifndef MESHRUN_CLI_TERMINAL_H
#define MESHRUN_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

// False unless the stream is a terminal, and also if NO_COLOR is set or TERM is "dumb".
bool takes_colors(FILE *stream);

// Once an activity has lasted a second, a line such as "compiling model.mlir (3 s)" shows it until
// the next of these calls. Call hide_progress before printing anything.
void show_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void hide_progress(void);

#endif
