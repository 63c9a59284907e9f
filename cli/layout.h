// Showing how a program is spread over its devices.
#ifndef MESHRUN_CLI_LAYOUT_H
#define MESHRUN_CLI_LAYOUT_H

#include "json.h"

// A picture of each distinct layout among the arguments and results, and then the collectives and
// the ops that could not be split. Nothing for a program on one device.
void print_layouts(const mr_executable *executable);

// Adds the same to the object that describes the executable, which has its arguments and results.
void describe_layouts(const mr_executable *executable, json_t *object);

#endif
