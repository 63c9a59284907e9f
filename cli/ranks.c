#include "ranks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GRACE_MICROSECONDS = 300000 };

bool is_first_rank(const command_line *line) {
  return !line->cluster || mr_cluster_rank(line->cluster) == 0;
}

mr_status agree(const command_line *line, const char *topic, mr_status status) {
  return line->cluster ? mr_cluster_agree(line->cluster, topic, status) : status;
}

bool runs_alone(const command_line *line, const mr_executable *executable) {
  return !line->cluster || mr_executable_device_count(executable) == 1;
}

static bool spans_ranks(const command *chosen, const command_line *line) {
  bool has_own_devices = !line->backend || strcmp(line->backend, "cpu") == 0;
  return has_own_devices && !line->target && !line->cpu &&
         (chosen == &run_command || chosen == &bench_command || chosen == &devices_command);
}

static mr_status run_jointly(const command *chosen, const command_line *line) {
  for (int i = 0; i < line->operand_count; i++) {
    if (strcmp(line->operands[i], "-") != 0) continue;
    return BAD_INPUT("only rank 0 gets the standard input; give the ranks a file");
  }
  if (!is_first_rank(line) && !freopen("/dev/null", "w", stdout)) {
    return FAILURE("cannot close the standard output");
  }
  return chosen->run(line);
}

// Takes `status`, and keeps only its code.
static mr_status silence(mr_status status) {
  mr_status silent = mr_status_create(mr_status_get_code(status), "%s", "");
  mr_status_destroy(status);
  return silent;
}

// The ranks can no longer agree, so each tells what it saw. The first to exit has the launcher kill
// the rest, and so each gives the others a moment to tell of a loss too.
static mr_status report_fault(const mr_cluster *cluster, mr_status fault) {
  fprintf(stderr, "meshrun: on rank %d: %s\n", mr_cluster_rank(cluster), mr_status_message(fault));
  if (mr_status_get_code(fault) == MR_UNAVAILABLE) usleep(GRACE_MICROSECONDS);
  return silence(as_failure(fault));
}

// Takes `own`, and leaves the cluster.
static mr_status conclude(mr_cluster *cluster, mr_status own) {
  mr_status verdict = mr_cluster_agree(cluster, "ending its command", own);
  mr_status fault = mr_cluster_check(cluster);
  if (fault) {
    mr_status_destroy(verdict);
    verdict = report_fault(cluster, fault);
  }
  mr_status leaving = mr_cluster_leave(cluster);
  if (!verdict) return leaving;
  mr_status_destroy(leaving);
  return mr_cluster_rank(cluster) == 0 ? verdict : silence(verdict);
}

mr_status run_on_ranks(const command *chosen, command_line *line) {
  mr_cluster *cluster = NULL;
  TRY(mr_cluster_get_default(&cluster));
  if (!cluster) return chosen->run(line);
  // Only the clients that are given the cluster span it.
  setenv("MESHRUN_MPI", "off", true);
  mr_status status = MR_OK;
  if (spans_ranks(chosen, line)) {
    line->cluster = cluster;
    status = run_jointly(chosen, line);
  } else if (mr_cluster_rank(cluster) == 0) {
    status = chosen->run(line);
  }
  status = conclude(cluster, status);
  mr_cluster_release(cluster);
  return status;
}
