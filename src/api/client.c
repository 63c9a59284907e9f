// Makes a client by the name of its back end.
#include <stdio.h>
#include <string.h>

#include "backends/cpu/backend.h"
#include "backends/pjrt/backend.h"
#include "backends/remote/backend.h"
#include "base/spelling.h"
#include "compiler/cpu.h"
#include "compiler/driver.h"
#include "meshrun/cluster.h"
#include "runtime/types.h"

typedef struct backend {
  const mr_backend_vtable *runner;
  const mr_compiler_vtable *compiler;
} backend;

static const backend backends[] = {
    {&mr_cpu_backend, &mr_cpu_compiler},
    {&mr_pjrt_backend, &mr_pjrt_compiler},
    {&mr_remote_backend, &mr_remote_compiler},
};

static mr_status refuse(const char *name) {
  char names[128] = "";
  for (size_t i = 0; i < MR_COUNT_OF(backends); i++) {
    size_t length = strlen(names);
    snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
             backends[i].runner->name);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown back end '%s'%s; this build has %s", name,
                          mr_suggest(name, names).text, names);
}

// Only the CPU back end spans the ranks of a job: a plugin brings its own collectives, and needs
// only the store.
static mr_status open_client(const backend *chosen, const char *argument,
                             mr_client_options *options, mr_client **out_client) {
  bool may_span = chosen->runner == &mr_cpu_backend && !options->is_local && !options->topology;
  if (options->cluster && chosen->runner == &mr_pjrt_backend) {
    if (!options->coordination) options->coordination = mr_cluster_coordination(options->cluster);
    options->cluster = NULL;
  }
  if (options->cluster && !may_span) {
    return mr_status_create(
        MR_INVALID_ARGUMENT,
        "a client that spans a cluster is neither local, remote nor compile-only");
  }
  if (options->coordination && chosen->runner != &mr_pjrt_backend) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "only a plugin takes a coordination client; CPUs span hosts under MPI");
  }
  mr_cluster *automatic = NULL;
  if (may_span && !options->cluster) MR_TRY(mr_cluster_get_default(&automatic));
  if (automatic) options->cluster = automatic;
  mr_status status = mr_client_open(chosen->runner, mr_client_compiler_for(chosen->compiler),
                                    argument, options, out_client);
  mr_cluster_release(automatic);
  return status;
}

mr_status mr_client_create(const mr_client_options *options, mr_client **out_client) {
  mr_client_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  const char *name = whole.backend ? whole.backend : "cpu";
  size_t length = strcspn(name, ":");
  const char *argument = name[length] ? name + length + 1 : "";
  for (const backend *known = backends; known < backends + MR_COUNT_OF(backends); known++) {
    if (strlen(known->runner->name) != length || memcmp(known->runner->name, name, length) != 0) {
      continue;
    }
    return open_client(known, argument, &whole, out_client);
  }
  return refuse(name);
}
