#include "cluster/faults.h"

#include "base/clock.h"
#include "runtime/launch.h"

mr_status mr_cluster_check(const mr_cluster *cluster) {
  return mr_status_clone(mr_ranks_of(cluster)->error);
}

void mr_ranks_fail(mr_ranks *ranks, mr_status error) {
  pthread_mutex_lock(&ranks->mutex);
  if (ranks->error) {
    mr_status_destroy(error);
  } else {
    ranks->error = error;
    if (ranks->running) mr_launch_fail(ranks->running, mr_status_clone(error));
    pthread_cond_broadcast(&ranks->changed);
  }
  pthread_mutex_unlock(&ranks->mutex);
}

mr_status mr_ranks_abandon(mr_ranks *ranks, mr_status error) {
  if (!error) return MR_OK;
  ranks->is_abandoned = true;
  if (ranks->error) return error;
  mr_ranks_fail(
      ranks, mr_status_add_context(mr_status_clone(error), "rank %d failed", mr_own_rank(ranks)));
  if (ranks->coordination) mr_status_destroy(mr_coordination_report(ranks->coordination, error));
  return error;
}

mr_status mr_mpi_status(mr_ranks *ranks, int error) {
  if (!error) return MR_OK;
  int64_t deadline = mr_clock_after(ranks->loss_seconds);
  pthread_mutex_lock(&ranks->mutex);
  bool has_time = ranks->coordination != NULL;
  while (has_time && !ranks->error) {
    has_time = mr_clock_wait_until(&ranks->changed, &ranks->mutex, deadline);
  }
  pthread_mutex_unlock(&ranks->mutex);
  MR_TRY(mr_cluster_check(&ranks->cluster));
  char text[256];
  ranks->mpi->describe_error(error, text, sizeof text);
  return mr_status_create(MR_UNAVAILABLE, "MPI failed: %s", text);
}
