// The timeline in a terminal.
#include "schedule.h"

#include "terminal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FORWARD, BACKWARD, WEIGHTS, REMAT, MERGED, UNNAMED, ROLE_COUNT };
enum { DEFAULT_COLUMNS = 100, LEAST_COLUMNS = 40 };

static const fragment_role roles[ROLE_COUNT] = {
    [FORWARD] = {'F', "forward", "#8fb8e8", 111},
    [BACKWARD] = {'B', "backward", "#f2b270", 215},
    [WEIGHTS] = {'W', "weight gradients", "#93cf9a", 114},
    [REMAT] = {'R', "forward again", "#c9dcf3", 153},
    [MERGED] = {'M', "forward and backward", "#c8a6de", 183},
    [UNNAMED] = {'U', "unnamed", "#c4c4c4", 250},
};

const fragment_role *role_at(int index) {
  return index < ROLE_COUNT ? &roles[index] : NULL;
}

const fragment_role *role_of(const mr_fragment_info *info) {
  int backward_count = 0;
  for (int i = 0; i < info->origin_count; i++)
    backward_count += info->origins[i].transpose_count > 0;
  if (!info->origin_count) return &roles[UNNAMED];
  if (info->split == MR_SPLIT_DROP_TRANSFERRED) return &roles[WEIGHTS];
  if (!backward_count) return &roles[info->is_remat ? REMAT : FORWARD];
  return &roles[backward_count == info->origin_count ? BACKWARD : MERGED];
}

bool plan_has_role(const mr_pipeline_plan *plan, const fragment_role *role) {
  for (int m = 0; m < plan->mesh_count; m++) {
    for (int i = 0; i < plan->meshes[m]->fragment_count; i++) {
      if (role_of(&plan->meshes[m]->fragments[i]->info) == role) return true;
    }
  }
  return false;
}

static int terminal_columns(void) {
  struct winsize size = {0};
  bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= LEAST_COLUMNS;
  return is_known ? size.ws_col : DEFAULT_COLUMNS;
}

// Its letter and call counter where they fit, and then its letter in lower case.
static void print_fragment(const mr_fragment_info *info, int width, bool has_colors) {
  const fragment_role *role = role_of(info);
  char label[16] = {role->letter};
  if (info->call_counter >= 0 &&
      snprintf(label + 1, sizeof label - 1, "%d", info->call_counter) >= width) {
    label[1] = 0;
  }
  if (has_colors) printf("\033[38;5;16;48;5;%dm", role->terminal_color);
  printf("%s", label);
  for (int i = (int)strlen(label); i < width; i++) putchar(has_colors ? ' ' : '-');
  if (has_colors) printf("\033[0m");
}

static void print_row(const mr_planned_mesh *mesh, double columns_a_second, int columns,
                      bool has_colors) {
  int column = 0;
  for (int i = 0; i < mesh->fragment_count; i++) {
    const mr_planned_fragment *fragment = mesh->fragments[i];
    int start = (int)lround(fmin(fragment->start_seconds * columns_a_second, columns));
    int end = (int)lround(fmin(fragment->end_seconds * columns_a_second, columns));
    for (; column < start; column++) putchar('.');
    if (end <= column) continue;
    print_fragment(&fragment->info, end - column, has_colors);
    column = end;
  }
  for (; column < columns; column++) putchar('.');
  putchar('\n');
}

static void print_timeline(const mr_pipeline_plan *plan, int name_width) {
  bool has_colors = takes_colors(stdout);
  int columns = terminal_columns() - name_width - 4;
  if (columns < LEAST_COLUMNS / 2) columns = LEAST_COLUMNS / 2;
  printf("\nschedule, by estimated cost: a bubble of %.1f%%, and %lld transfers\n",
         100 * plan->bubble, (long long)plan->transfer_count);
  for (int m = 0; m < plan->mesh_count; m++) {
    printf("  %-*s  ", name_width, plan->meshes[m]->name);
    print_row(plan->meshes[m], plan->seconds > 0 ? columns / plan->seconds : 0, columns,
              has_colors);
  }
  printf("  %-*s", name_width, "");
  for (const fragment_role *role = roles; role < roles + ROLE_COUNT; role++) {
    if (plan_has_role(plan, role)) printf("  %c %s", role->letter, role->name);
  }
  puts("  . idle");
}

static void print_meshes(const mr_executable *executable, int name_width) {
  const mr_pipeline_plan *plan = mr_executable_plan(executable);
  printf("\n  %-*s  devices  fragments  busy  live  %10s  %10s  %10s  %10s\n", name_width, "mesh",
         "arguments", "peak", "host peak", "least free");
  for (int m = 0; m < plan->mesh_count; m++) {
    const mr_planned_mesh *mesh = plan->meshes[m];
    int64_t free_bytes = mr_executable_least_free_bytes(executable, mesh->devices[0]);
    printf("  %-*s  %7d  %9d  %3.0f%%  %4lld  %10s  %10s  %10s  %10s\n", name_width, mesh->name,
           mesh->device_count, mesh->fragment_count,
           plan->seconds > 0 ? 100 * mesh->busy_seconds / plan->seconds : 0,
           (long long)mesh->most_live_activations, BYTES_TEXT((double)mesh->argument_bytes),
           BYTES_TEXT((double)mesh->peak_bytes), BYTES_TEXT((double)mesh->host_peak_bytes),
           free_bytes < 0 ? "no limit" : BYTES_TEXT((double)free_bytes));
  }
}

static void print_programs(const mr_pipeline_plan *plan) {
  int width = (int)strlen("program");
  for (int i = 0; i < plan->program_count; i++) {
    int length = (int)strlen(plan->programs[i]->name);
    if (length > width) width = length;
  }
  printf("\n  %-*s  %10s  %10s  %10s  %10s\n", width, "program", "flops", "results", "in place",
         "temporary");
  for (int i = 0; i < plan->program_count; i++) {
    const mr_fragment_program *program = plan->programs[i];
    printf("  %-*s  %10.3g  %10s  %10s  %10s\n", width, program->name, program->cost->flops,
           BYTES_TEXT((double)program->memory->result_bytes),
           BYTES_TEXT((double)program->memory->aliased_bytes),
           BYTES_TEXT((double)program->memory->temporary_bytes));
  }
}

void print_schedule(const mr_executable *executable) {
  const mr_pipeline_plan *plan = mr_executable_plan(executable);
  int name_width = (int)strlen("mesh");
  for (int m = 0; m < plan->mesh_count; m++) {
    int length = (int)strlen(plan->meshes[m]->name);
    if (length > name_width) name_width = length;
  }
  print_timeline(plan, name_width);
  print_meshes(executable, name_width);
  print_programs(plan);
}
