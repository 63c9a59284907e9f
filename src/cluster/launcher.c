#include "cluster/launcher.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/bundled.h"
#include "base/macros.h"
#include "meshrun/cluster.h"
#include "meshrun/version.h"

#define OTHER_MODULE_CURE "name a module for that library in MESHRUN_MPI (see docs/clusters.md)"

typedef struct launcher {
  const char *name;
  const char *size_variable;
} launcher;

// An mpirun may itself start its daemons through srun, so that comes last.
static const launcher launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE"},
    {"a PMI launcher, such as MPICH's mpirun,", "PMI_SIZE"},
    {"Slurm's srun", "SLURM_STEP_NUM_TASKS"},
};

static int read_count(const char *variable) {
  const char *text = getenv(variable);
  return text ? (int)mr_min(mr_max(strtol(text, NULL, 10), 0), INT_MAX) : 0;
}

// A rank's child inherits the variables, but seldom the connection to the launcher.
static bool is_child_of_rank(void) {
  struct stat facts;
  return getenv("PMI_FD") && (fstat(read_count("PMI_FD"), &facts) != 0 || !S_ISSOCK(facts.st_mode));
}

static const launcher *find_launcher(void) {
  for (size_t i = 0; i < MR_COUNT_OF(launchers); i++) {
    if (read_count(launchers[i].size_variable)) return &launchers[i];
  }
  return NULL;
}

static bool is_switched_off(void) {
  const char *choice = getenv("MESHRUN_MPI");
  return choice && strcmp(choice, "off") == 0;
}

int mr_launched_rank_count(void) {
  const launcher *found = find_launcher();
  return found && !is_switched_off() && !is_child_of_rank() ? read_count(found->size_variable) : 1;
}

mr_status mr_check_launcher(const mr_mpi *mpi, int world_size) {
  int launched = mr_launched_rank_count();
  if (world_size > 1 || launched == 1) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "%s started %d processes, but %s sees each of them alone. Use that "
                          "library's own mpirun or `srun --mpi=...`, or " OTHER_MODULE_CURE
                          ", or set MESHRUN_MPI=off for separate runs",
                          find_launcher()->name, launched, mpi->library);
}

mr_status mr_open_mpi(const mr_mpi **out_mpi) {
  char bundled[PATH_MAX];
  const char *path = getenv("MESHRUN_MPI");
  if (!path || !*path || is_switched_off()) {
    path = mr_find_bundled(MR_MPI_MODULE, bundled, sizeof bundled) ? bundled : MR_MPI_MODULE;
  }
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const mr_mpi *mpi = module ? dlsym(module, MR_MPI_SYMBOL) : NULL;
  if (!mpi) {
    return mr_status_create(MR_UNAVAILABLE,
                            "running across ranks needs meshrun's MPI module, which could not be "
                            "loaded (%s). Install libmpich-dev and build again, or set "
                            "MESHRUN_MPI=off for separate runs",
                            dlerror());
  }
  if (strcmp(mpi->release, MR_VERSION) != 0) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "%s is from meshrun %s, and this is " MR_VERSION "; build it again",
                            path, mpi->release);
  }
  *out_mpi = mpi;
  return MR_OK;
}

mr_status mr_check_mpi_state(const mr_mpi *mpi) {
  static const char *const problems[] = {
      [MR_MPI_NOT_STARTED] = "MPI has not been started, so the communicator cannot be valid",
      [MR_MPI_LACKS_THREADS] =
          "meshrun calls MPI from several threads; start it with MPI_Init_thread and "
          "MPI_THREAD_MULTIPLE",
      [MR_MPI_STOPPED] = "MPI has been finalised, and cannot be started again",
      [MR_MPI_OTHER_LIBRARY] =
          "the process uses another MPI library than meshrun's module; " OTHER_MODULE_CURE,
  };
  const char *problem = problems[mpi->state()];
  return problem ? mr_status_create(MR_FAILED_PRECONDITION, "%s", problem) : MR_OK;
}
