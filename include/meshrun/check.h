// Running self-checking StableHLO files, as in StableHLO's own tests. It is not in libmeshrun_rt.
#ifndef MESHRUN_CHECK_H
#define MESHRUN_CHECK_H

#include "meshrun/compile.h"

typedef enum mr_verdict {
  MR_VERDICT_PASSED,
  MR_VERDICT_PASSED_BY_SECOND_RULE,  // Only within 16 ULP of the result's largest magnitude.
  MR_VERDICT_SKIPPED,
  MR_VERDICT_FAILED,
  MR_VERDICT_MALFORMED  // It does not parse or verify.
} mr_verdict;

// `detail` gives the reason for any verdict but a plain pass. The texts live until it returns.
typedef void (*mr_verdict_sink)(void *state, const char *name, mr_verdict verdict,
                                const char *detail);

// Compiles and runs each case of a text file, and reports it. A case that runs for longer than
// `timeout_seconds` fails, unless that is 0. The status tells only whether the file could be read.
MR_API mr_status mr_check_file(mr_client *client, const char *path,
                               const mr_compile_options *options, double timeout_seconds,
                               mr_verdict_sink sink, void *state);

#endif
