// Showing a pipeline's plan.
#ifndef MESHRUN_CLI_SCHEDULE_H
#define MESHRUN_CLI_SCHEDULE_H

#include "json.h"

// Each takes an executable that has a plan.
void add_plan_to_json(json_t *object, const mr_executable *executable, bool with_texts);
void print_schedule(const mr_executable *executable);
mr_status save_schedule_as_svg(const mr_executable *executable, const char *path);

// What a fragment does, as the timelines tell fragments apart.
typedef struct fragment_role {
  char letter;
  const char *name;
  const char *color;
  int terminal_color;
} fragment_role;

// NULL past the last.
const fragment_role *role_at(int index);
const fragment_role *role_of(const mr_fragment_info *info);
bool plan_has_role(const mr_pipeline_plan *plan, const fragment_role *role);

#endif
