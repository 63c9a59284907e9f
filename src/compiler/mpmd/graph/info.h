// Comparing and spelling what identifies a fragment. All of it needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_INFO_H
#define MESHRUN_COMPILER_MPMD_GRAPH_INFO_H

#include "base/bytes.h"
#include "meshrun/pipeline.h"

// That of unnamed ops outside any call.
static inline mr_fragment_info mr_unnamed_info(void) {
  return (mr_fragment_info){.stage = MR_UNNUMBERED, .call_counter = MR_UNNUMBERED};
}

// Adds the origins that `info` lacks, and leaves them sorted.
void mr_info_add_origins(mr_arena *arena, mr_fragment_info *info, const mr_origin *origins,
                         int count);

// The count that all the origins share, or -1.
int mr_info_transpose_count(const mr_fragment_info *info);

// For messages and listings, such as "stage1(1) call 3 keep_transferred on m1".
const char *mr_fragment_info_text(mr_arena *arena, const mr_fragment_info *info);

#endif
