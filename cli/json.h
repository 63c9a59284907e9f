// Printing JSON.
#ifndef MESHRUN_CLI_JSON_H
#define MESHRUN_CLI_JSON_H

#include <jansson.h>

#include "support.h"

// A name from a program need not be UTF-8. Such a one loses its other bytes to question marks.
json_t *json_text(const char *text);

// JSON has no infinity or NaN, so those are null.
json_t *json_number(double number);

json_t *describe_cost(const mr_cost *cost);
json_t *describe_memory(const mr_memory_statistics *memory);

// Takes `object`, which is NULL if making it failed.
mr_status print_json(json_t *object);

#endif
