// mr_client_create for libmeshrun_rt, which has the CPU back end and no compiler.
#include "runtime/client.h"

#include <string.h>

#include "backends/cpu/backend.h"
#include "runtime/types.h"

mr_status mr_client_create(const mr_client_options *options, mr_client **out_client) {
  mr_client_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  if (whole.backend && strcmp(whole.backend, mr_cpu_backend.name) != 0) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "libmeshrun_rt has only the cpu back end; link libmeshrun for '%s'",
                            whole.backend);
  }
  return mr_client_open(&mr_cpu_backend, (mr_client_compiler){0}, "", &whole, out_client);
}
