// Training programs made of a chain of small stages, for the tests of pipelines.
#ifndef MESHRUN_TESTS_SUPPORT_STAGES_H
#define MESHRUN_TESTS_SUPPORT_STAGES_H

#include "support/api.h"

enum { MOST_STAGES = 8, MOST_MICROBATCHES = 8 };
enum { MOST_STAGE_ARRAYS = 2 * MOST_STAGES + MOST_MICROBATCHES };

// The program takes each stage's weights, each stage's sum of gradients and the microbatches, all
// vectors of f32. It donates the sums, and returns them with the microbatches' gradients added.
typedef struct stage_chain {
  int mesh_count;
  int stage_count;
  int microbatch_count;
  int width;
  const char *schedule;
  bool is_v;  // Otherwise the stages go round the meshes.
  bool rematerialises;
  int skips[MOST_STAGES];  // How many stages further back a second input comes from, or 0.
} stage_chain;

// With `is_marked` it is in Shardy's mpmd dialect, and its stages are called s0, s1 and so on.
const char *stage_chain_text(const stage_chain *chain, bool is_marked);

// Its meshes are called m0, m1 and so on, and have one device each.
mr_pipeline_config *stage_chain_config(const stage_chain *chain);

// Calls any executable on f32 arrays with the values of `seed`, each made where it is expected.
// `out_values` gets the results one after another.
mr_status call_with_seed(mr_executable *executable, uint64_t seed, float **out_values);

// Both must give the same for the same seed.
void assert_same_results(mr_executable *actual, mr_executable *expected);

#endif
