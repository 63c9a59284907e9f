// Joining a cluster and leaving it. MPI belongs to the whole process, and so does this file's
// state.
#include <stdlib.h>
#include <unistd.h>

#include "base/allocator.h"
#include "cluster/crossing.h"
#include "cluster/faults.h"
#include "cluster/fetch.h"
#include "cluster/groups.h"
#include "cluster/heartbeats.h"
#include "cluster/launcher.h"
#include "cluster/progress.h"
#include "cluster/transfers.h"
#include "cluster/transport.h"
#include "cluster/turns.h"
#include "cluster/waiting.h"
#include "runtime/references.h"
#include "runtime/types.h"

enum { DEFAULT_TIMEOUT_SECONDS = 120, DEFAULT_HEARTBEAT_TOLERANCE = 10 };

static struct {
  pthread_mutex_t mutex;  // Held while joining, so that clusters are joined one at a time.
  pid_t process;          // That first joined one.
  const mr_mpi *started;  // If meshrun started MPI, and so must stop it.
  bool is_abandoned;
  mr_ranks *open;  // Those not yet left, latest first. The list holds a reference.
  mr_ranks *automatic;
} job = {PTHREAD_MUTEX_INITIALIZER};

static void retain(mr_cluster *cluster) {
  mr_reference_add(&mr_ranks_of(cluster)->references);
}

void mr_cluster_release(mr_cluster *cluster) {
  mr_ranks *ranks = mr_ranks_of(cluster);
  if (!ranks || !mr_reference_drop(&ranks->references) || ranks->is_abandoned) return;
  mr_status_destroy(ranks->error);
  mr_deallocate(NULL, ranks->votes);
  mr_deallocate(NULL, ranks);
}

static const mr_cluster_vtable vtable = {
    .retain = retain,
    .release = mr_cluster_release,
    .all_gather = mr_gather_blobs,
    .fetch_shards = mr_fetch_shards,
    .admit = mr_crossing_admit,
    .start = mr_crossing_start,
    .begin = mr_crossing_begin,
    .end = mr_crossing_end,
    .discard = mr_crossing_discard,
    .transport = &mr_cluster_transport,
    .look_ahead = mr_transfer_look_ahead,
    .send = mr_transfer_send,
    .receive = mr_transfer_receive,
    .offer = mr_transfer_offer,
    .accept = mr_transfer_accept,
};

int mr_cluster_rank(const mr_cluster *cluster) {
  return cluster->process_index;
}

int mr_cluster_rank_count(const mr_cluster *cluster) {
  return cluster->process_count;
}

mr_coordination *mr_cluster_coordination(const mr_cluster *cluster) {
  return mr_ranks_of(cluster)->coordination;
}

// Undoes as much of joining as was done. The application may have stopped MPI by now.
static mr_status shut_down(mr_ranks *ranks) {
  mr_progress_stop(ranks);
  mr_status status = mr_stop_heartbeats(ranks);
  if (status) ranks->is_abandoned = true;
  mr_ranks_fail(ranks, mr_status_create(MR_FAILED_PRECONDITION, "this rank has left its cluster"));
  if (ranks->is_abandoned || !ranks->votes) return status;
  bool has_mpi = ranks->mpi->state() == MR_MPI_READY;
  mr_destroy_groups(ranks, has_mpi);
  if (has_mpi) ranks->mpi->free(ranks->communicator);
  return MR_OK;
}

// Says whether it was still open. The caller then has the list's reference.
static bool take_from_open(mr_ranks *ranks) {
  pthread_mutex_lock(&job.mutex);
  mr_ranks **link = &job.open;
  while (*link && *link != ranks) link = &(*link)->next_open;
  bool was_open = *link != NULL;
  if (was_open) *link = ranks->next_open;
  pthread_mutex_unlock(&job.mutex);
  return was_open;
}

mr_status mr_cluster_leave(mr_cluster *cluster) {
  mr_ranks *ranks = mr_ranks_of(cluster);
  if (job.process != getpid() || !take_from_open(ranks)) return MR_OK;
  mr_await_turn(ranks, mr_take_turn(ranks));
  bool has_mpi = ranks->mpi->state() == MR_MPI_READY;
  mr_status status = has_mpi ? mr_agree(ranks, "leaving the job", MR_OK, NULL) : MR_OK;
  mr_status later = shut_down(ranks);
  mr_end_turn(ranks);
  job.is_abandoned |= ranks->is_abandoned;
  mr_cluster_release(cluster);
  if (status) mr_status_destroy(later);
  return status ? status : later;
}

static int start_mpi(const mr_mpi *mpi, void *state) {
  (void)state;
  return mpi->start();
}

static int stop_mpi(const mr_mpi *mpi, void *state) {
  (void)state;
  return mpi->stop();
}

// A process that fails does not wait for the others: without MPI_Finalize, the launcher ends them.
static void end_job(int exit_status, void *state) {
  (void)state;
  if (job.process != getpid() || (exit_status != 0 && job.open)) return;
  while (job.open) mr_status_destroy(mr_cluster_leave(&job.open->cluster));
  if (!job.started || job.is_abandoned || job.started->state() != MR_MPI_READY) return;
  mr_ranks last = {.mpi = job.started, .timeout_seconds = DEFAULT_TIMEOUT_SECONDS};
  mr_status_destroy(mr_await_call(&last, stop_mpi, NULL, 0, (mr_wait){0}));
}

static mr_status start_job(mr_ranks *ranks, const void *communicator) {
  if (job.process && job.process != getpid()) {
    return mr_status_create(MR_FAILED_PRECONDITION, "MPI cannot be used after a fork");
  }
  MR_TRY(mr_open_mpi(&ranks->mpi));
  if (!communicator && !job.started && ranks->mpi->state() == MR_MPI_NOT_STARTED) {
    job.started = ranks->mpi;
    MR_TRY_IN(mr_await_call(ranks, start_mpi, NULL, 0, (mr_wait){0}), "starting MPI");
  }
  MR_TRY(mr_check_mpi_state(ranks->mpi));
  if (!job.process) on_exit(end_job, NULL);
  job.process = getpid();
  return MR_OK;
}

static mr_status connect_ranks(mr_ranks *ranks, const mr_cluster_options *options) {
  MR_TRY(start_job(ranks, options->communicator));
  const mr_mpi *mpi = ranks->mpi;
  mr_cluster *cluster = &ranks->cluster;
  MR_TRY(mr_mpi_status(ranks, mpi->locate(options->communicator, &cluster->process_index,
                                          &cluster->process_count, &ranks->largest_tag)));
  if (!options->communicator) MR_TRY(mr_check_launcher(mpi, cluster->process_count));
  mr_request request;
  MR_TRY(
      mr_mpi_status(ranks, mpi->duplicate(options->communicator, &ranks->communicator, &request)));
  MR_TRY(mr_await_request(ranks, &request, (mr_wait){0}));
  mpi->return_errors(ranks->communicator);
  ranks->votes = mr_allocate(NULL, (size_t)(cluster->process_count + 1) * sizeof(mr_vote));
  if (!ranks->votes) return mr_status_out_of_memory();
  MR_TRY(mr_progress_start(ranks));
  return mr_start_heartbeats(ranks, options);
}

// Zero stands for the variable's number, or without one for the default.
static mr_status choose_number(const char *variable, double fallback, double *number) {
  const char *text = getenv(variable);
  char *end = NULL;
  if (*number == 0) *number = text && *text ? strtod(text, &end) : fallback;
  if (*number > 0 && *number < 1e9 && !(end && *end)) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s, or its option, must be a positive number",
                          variable);
}

static mr_status complete_options(mr_cluster_options *options) {
  double tolerance = (double)options->heartbeat_tolerance;
  MR_TRY(choose_number("MESHRUN_JOIN_SECONDS", DEFAULT_TIMEOUT_SECONDS, &options->timeout_seconds));
  MR_TRY(choose_number("MESHRUN_HEARTBEAT_SECONDS", 1, &options->heartbeat_seconds));
  MR_TRY(choose_number("MESHRUN_HEARTBEAT_TOLERANCE", DEFAULT_HEARTBEAT_TOLERANCE, &tolerance));
  options->heartbeat_tolerance = (int)tolerance;
  if (!options->host) options->host = getenv("MESHRUN_COORDINATOR_HOST");
  if (options->host && !*options->host) options->host = NULL;
  return MR_OK;
}

// Under the job's mutex.
static mr_status join(const mr_cluster_options *their_options, mr_ranks **out_ranks) {
  mr_cluster_options options;
  MR_TRY(mr_read_sized(their_options, &options, sizeof options));
  MR_TRY(complete_options(&options));
  mr_ranks *ranks = mr_allocate(NULL, sizeof *ranks);
  if (!ranks) return mr_status_out_of_memory();
  *ranks = (mr_ranks){.cluster.vtable = &vtable,
                      .references = 1,
                      .timeout_seconds = options.timeout_seconds,
                      .loss_seconds = options.heartbeat_seconds * (options.heartbeat_tolerance + 2),
                      .order_mutex = PTHREAD_MUTEX_INITIALIZER,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
  mr_status status = connect_ranks(ranks, &options);
  if (status) {
    mr_status_destroy(shut_down(ranks));
    job.is_abandoned |= ranks->is_abandoned;
    mr_cluster_release(&ranks->cluster);
    return status;
  }
  retain(&ranks->cluster);
  ranks->next_open = job.open;
  job.open = ranks;
  *out_ranks = ranks;
  return MR_OK;
}

mr_status mr_cluster_join(const mr_cluster_options *options, mr_cluster **out_cluster) {
  mr_ranks *ranks = NULL;
  pthread_mutex_lock(&job.mutex);
  mr_status status = join(options, &ranks);
  pthread_mutex_unlock(&job.mutex);
  if (!status) *out_cluster = &ranks->cluster;
  return status;
}

mr_status mr_cluster_get_default(mr_cluster **out_cluster) {
  *out_cluster = NULL;
  bool is_forked = job.process && job.process != getpid();
  if (is_forked || mr_launched_rank_count() == 1) return MR_OK;
  pthread_mutex_lock(&job.mutex);
  mr_status status = job.automatic ? MR_OK : join(NULL, &job.automatic);
  pthread_mutex_unlock(&job.mutex);
  if (status) return status;
  *out_cluster = &job.automatic->cluster;
  retain(*out_cluster);
  return MR_OK;
}
