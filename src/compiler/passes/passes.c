#include "compiler/passes/passes.h"

#include <string.h>

#include "compiler/passes/linear_algebra/lower.h"
#include "compiler/passes/products/lower.h"
#include "compiler/passes/sequences/lower.h"
#include "compiler/passes/transforms.h"

// An unrolled loop can make the loop around it or after it constant, but seldom for long.
#define MAX_UNROLLING_ROUNDS 4

static mr_status tidy(mr_module *module) {
  MR_TRY(mr_simplify(module));
  MR_TRY(mr_merge_duplicates(module));
  return mr_simplify_carries(module);
}

static mr_status optimize(mr_module *module) {
  MR_TRY(tidy(module));
  MR_TRY(mr_use_ranges(module));
  MR_TRY(tidy(module));
  for (int round = 0; round < MAX_UNROLLING_ROUNDS; round++) {
    int ops_made = module->op_count;
    MR_TRY(mr_unroll_loops(module));
    if (module->op_count == ops_made) break;
    MR_TRY(tidy(module));
  }
  return MR_OK;
}

mr_status mr_canonicalize(mr_module *module) {
  MR_TRY(mr_inline(module));
  MR_TRY(mr_flatten_tuples(module));
  MR_TRY(mr_respell(module));
  return tidy(module);
}

// Leaves the ops of engine form, and those that the lowerings to kernels take.
static mr_status expand(mr_module *module) {
  MR_TRY(mr_drop_annotations(module));
  MR_TRY(mr_lower_collectives(module));
  MR_TRY(mr_lower_linear_algebra(module));
  MR_TRY(mr_simplify(module));
  MR_TRY(mr_lower_windows(module));
  MR_TRY(mr_lower_indexing(module));
  return mr_lower_empty(module);
}

mr_status mr_lower_for_cpu(mr_module *module) {
  MR_TRY(expand(module));
  MR_TRY(optimize(module));
  MR_TRY(mr_lower_indexing(module));  // Unrolling may have made more indices constant.
  MR_TRY(mr_hoist_invariants(module));
  MR_TRY(mr_split_reductions(module));
  MR_TRY(tidy(module));
  MR_TRY(mr_lower_sequences(module));
  MR_TRY(mr_lower_products(module));
  MR_TRY(mr_merge_duplicates(module));
  MR_TRY(mr_remove_dead_code(module));
  return mr_check_engine_form(module);
}

static const mr_pass passes[] = {
    {"canonicalize", "inline, flatten-tuples, respell and simplify", mr_canonicalize},
    {"lower-for-cpu", "all the way from canonical to the CPU engine's form", mr_lower_for_cpu},
    {"inline", "inline calls and composites", mr_inline},
    {"flatten-tuples", "replace tuples by their leaves", mr_flatten_tuples},
    {"respell", "spell rare and legacy ops in common ones", mr_respell},
    {"simplify", "fold constants and apply exact identities", mr_simplify},
    {"cse", "merge equal ops", mr_merge_duplicates},
    {"dce", "remove dead ops, carries and branch results", mr_remove_dead_code},
    {"ranges", "drop comparisons and clamps that integer bounds decide", mr_use_ranges},
    {"carries", "capture unchanged loop carries, and merge equal ones", mr_simplify_carries},
    {"unroll", "unroll short loops", mr_unroll_loops},
    {"hoist", "move invariant work out of loops", mr_hoist_invariants},
    {"drop-annotations", "drop shardings, barriers and placements", mr_drop_annotations},
    {"lower-collectives", "resolve collectives on one device", mr_lower_collectives},
    {"lower-windows", "find scans, and expand select_and_scatter", mr_lower_windows},
    {"lower-indexing", "turn single gathers and scatters into slices", mr_lower_indexing},
    {"lower-empty", "remove ops on empty tensors", mr_lower_empty},
    {"split-reductions", "split long reductions into blocks", mr_split_reductions},
    {"lower-linear-algebra", "lower factorisations and solves", mr_lower_linear_algebra},
    {"lower-sequences", "lower sorts, prefix sums and FFTs", mr_lower_sequences},
    {"lower-products", "lower matrix products and convolutions", mr_lower_products},
    {"check-engine-form", "list what the CPU engine cannot run", mr_check_engine_form},
};

const mr_pass *mr_pass_table(int *out_count) {
  *out_count = MR_COUNT_OF(passes);
  return passes;
}

static const mr_pass *find_pass(const char *name, size_t length) {
  for (size_t i = 0; i < MR_COUNT_OF(passes); i++) {
    if (strlen(passes[i].name) == length && memcmp(passes[i].name, name, length) == 0) {
      return &passes[i];
    }
  }
  return NULL;
}

static mr_status refuse_pass(mr_arena *arena, const char *name, size_t length) {
  mr_writer known = {.arena = arena};
  for (size_t i = 0; i < MR_COUNT_OF(passes); i++) {
    mr_write_format(&known, "%s%s", i ? ", " : "", passes[i].name);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown pass '%.*s'; the passes are %s",
                          (int)length, name, mr_writer_text(&known));
}

mr_status mr_run_passes(mr_module *module, const char *names) {
  for (const char *name = names + strspn(names, ", "); *name; name += strspn(name, ", ")) {
    size_t length = strcspn(name, ", ");
    const mr_pass *pass = find_pass(name, length);
    if (!pass) return refuse_pass(module->arena, name, length);
    MR_TRY(pass->run(module));
    name += length;
  }
  return MR_OK;
}
