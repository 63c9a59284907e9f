// An application that starts MPI itself, and hands meshrun all of its ranks but the first.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "meshrun/meshrun.h"

static void check(mr_status status) {
  if (!status) return;
  fprintf(stderr, "%s\n", mr_status_message(status));
  exit(1);
}

static float add_up(mr_cluster *cluster, const char *path) {
  mr_client *client = NULL;
  mr_executable *sum = NULL;
  check(mr_client_create(&(mr_client_options){sizeof(mr_client_options), .cluster = cluster},
                         &client));
  check(mr_compile_file(client, path, NULL, &sum));
  float ones[24];
  for (int i = 0; i < 24; i++) ones[i] = 1;
  int32_t count = 2;
  float totals[4] = {0};
  check(mr_execute_on_host(sum, (const void *[]){ones, &count}, (void *[]){totals}));
  mr_executable_destroy(sum);
  mr_client_destroy(client);
  return totals[3];
}

// The launcher counts the first rank too, and the cluster does not.
static void check_counts(const mr_cluster *cluster, int rank) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const mr_coordination *coordination = mr_cluster_coordination(cluster);
  if (mr_launched_rank_count() == size && mr_coordination_process_count(coordination) == size - 1 &&
      mr_coordination_process_id(coordination) == rank - 1)
    return;
  fprintf(stderr, "rank %d of %d is miscounted\n", rank, size);
  exit(1);
}

int main(int count, char **arguments) {
  int level = 0;
  int rank = 0;
  MPI_Init_thread(&count, &arguments, count > 2 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm workers = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0 ? 0 : MPI_UNDEFINED, rank, &workers);
  float own = 0;
  if (rank > 0) {
    mr_cluster *cluster = NULL;
    check(mr_cluster_join(&(mr_cluster_options){sizeof(mr_cluster_options), &workers}, &cluster));
    check_counts(cluster, rank);
    own = add_up(cluster, arguments[1]);
    check(mr_cluster_leave(cluster));
    mr_cluster_release(cluster);
  }
  float total = 0;
  MPI_Reduce(&own, &total, 1, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%g\n", total);
  return MPI_Finalize();
}
