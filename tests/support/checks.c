#include "support/checks.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "eval/eval.h"
#include "support/test.h"

mr_status mr_test_run_evaluator(void *state, mr_arena *arena, mr_module *module,
                                const mr_attribute *const *arguments,
                                const mr_attribute **out_results) {
  (void)state;
  return mr_evaluate_function(arena, module, mr_module_entry(module), arguments, out_results);
}

mr_check_totals mr_test_check_files(mr_arena *arena, const char *pattern, mr_check_runner run) {
  glob_t paths;
  assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
  mr_check_cases cases = {0};
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    mr_file file;
    assert_ok(mr_file_read(NULL, paths.gl_pathv[i], &file));
    mr_check_text(arena, (mr_bytes){file.data, file.size}, paths.gl_pathv[i], 0, run, NULL, &cases);
    mr_file_close(&file);
  }
  globfree(&paths);
  mr_check_totals totals = {0};
  for (int i = 0; i < cases.count; i++) {
    const mr_check_case *verdict = &cases.items[i];
    totals.counts[verdict->outcome]++;
    if (verdict->outcome >= MR_CHECK_FAILED)
      print_error("%s: %s\n", verdict->name, verdict->detail);
  }
  return totals;
}

const char *mr_test_stablehlo_path(mr_arena *arena, const char *relative_path) {
  const char *corpus = getenv("MESHRUN_CORPUS");
  const char *folder = mr_arena_format(arena, "%s/stablehlo", corpus ? corpus : "../shared");
  if (access(folder, R_OK) != 0) {
    print_message("skipped: there is no %s (set MESHRUN_CORPUS)\n", folder);
    mr_arena_destroy(arena);  // Skipping never returns to the arena's owner.
    skip();
  }
  return mr_arena_format(arena, "%s/%s", folder, relative_path);
}
