// What is worked out once about an op that unrolling meets many times. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_SITE_H
#define MESHRUN_COMPILER_MPMD_IMPORT_SITE_H

#include "compiler/mpmd/import/outline.h"

typedef enum mr_site_kind {
  MR_SITE_UNSEEN,
  MR_SITE_UNNAMED,
  MR_SITE_NAMED,     // It becomes one vertex, with all that is in it.
  MR_SITE_FRAGMENT,  // The same, for one of a module that is already partitioned.
  MR_SITE_CALL,
  MR_SITE_MICROBATCH,
  MR_SITE_FOR,
  MR_SITE_WHILE,
  MR_SITE_BRANCH,
  MR_SITE_PIN,
  MR_SITE_BROADCAST,
  MR_SITE_REDUCE,
  MR_SITE_IDENTITY,
} mr_site_kind;

// An op, as one path of calls reaches it.
typedef struct mr_site {
  mr_site_kind kind;
  mr_jax_scope jax;
  const mr_function *callee;
  mr_mark_summary inside;  // Of a loop or branch.
  mr_outline outline;
  mr_fragment_info info;
  mr_mesh_place place;
  mr_wire *results;  // What a fragment or pin states about them.

  // These belong to the walk.
  struct mr_frame **frames;  // For each region, or for the callee.
  mr_vertex *last;
  int *first_inputs;  // The constant that every vertex has had for each input, or a negative state.
  int iteration_count;
} mr_site;

mr_status mr_site_prepare(mr_marks *marks, const mr_op *op, mr_site *site);

// Makes a loop or branch whose stages are all on one mesh a named site. Fails if they are not.
mr_status mr_site_keep_whole(mr_marks *marks, const mr_op *op, mr_site *site);

#endif
