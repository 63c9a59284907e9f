// How many CPUs the process may use.
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread_pool.h"

// Reads the two numbers that start a control file. What is absent, or is "max", reads as 0.
static void read_numbers(const char *root, const char *group, const char *name,
                         int64_t out_numbers[2]) {
  char path[PATH_MAX];
  char text[64] = "";
  int length = snprintf(path, sizeof(path), "%s%s/%s", root, group, name);
  FILE *file = length < (int)sizeof(path) ? fopen(path, "re") : NULL;
  if (file) {
    if (!fgets(text, sizeof(text), file)) text[0] = '\0';
    fclose(file);
  }
  char *rest = NULL;
  out_numbers[0] = strtoll(text, &rest, 10);
  out_numbers[1] = strtoll(rest, NULL, 10);
}

// The quota of one group in whole CPUs, under either version of cgroups.
static int64_t group_limit(const char *group) {
  int64_t quota[2];
  read_numbers("/sys/fs/cgroup", group, "cpu.max", quota);
  if (quota[0] > 0 && quota[1] > 0) return mr_divide_up(quota[0], quota[1]);
  int64_t period[2];
  read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", quota);
  read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", period);
  return quota[0] > 0 && period[0] > 0 ? mr_divide_up(quota[0], period[0]) : INT_MAX;
}

// The least quota of the process's groups and their ancestors.
static int64_t cgroup_limit(void) {
  int64_t limit = group_limit("");
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return limit;
  char line[PATH_MAX];
  while (fgets(line, sizeof(line), file)) {
    char *group = strchr(line, '/');
    if (!group || !(strstr(line, "::") || strstr(line, ":cpu,") || strstr(line, ":cpu:"))) continue;
    group[strcspn(group, "\n")] = '\0';
    while (strlen(group) > 1) {
      limit = mr_min(limit, group_limit(group));
      *strrchr(group, '/') = '\0';
    }
  }
  fclose(file);
  return limit;
}

int mr_core_count(void) {
  cpu_set_t allowed;
  int64_t count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)mr_max(1, count);
}

int mr_default_thread_count(void) {
  return (int)mr_max(1, mr_min(mr_core_count(), cgroup_limit()));
}
