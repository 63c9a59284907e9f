#include "compiler/passes/passes.h"

#include <string.h>

#include "base/spelling.h"
#include "base/trace.h"
#include "compiler/passes/collectives/lower.h"
#include "compiler/passes/linear_algebra/lower.h"
#include "compiler/passes/products/lower.h"
#include "compiler/passes/sequences/lower.h"
#include "compiler/passes/transforms.h"
#include "compiler/passes/user_calls/lower.h"

// An unrolled loop can make the loop around it or after it constant, but seldom for long.
#define MAX_UNROLLING_ROUNDS 4

static mr_status run_traced(mr_status (*pass)(mr_module *), const char *name, mr_module *module) {
  int64_t start = mr_trace_begin(MR_TRACE_COMPILE);
  mr_status status = pass(module);
  mr_trace_on_host(start, MR_TRACE_COMPILE, name);
  return status;
}

// Runs a pass, which a profile shows under its function's name.
#define RUN(pass, module) run_traced(pass, &#pass[sizeof "mr_" - 1], module)

static mr_status tidy(mr_module *module) {
  MR_TRY(RUN(mr_simplify, module));
  MR_TRY(RUN(mr_merge_duplicates, module));
  return RUN(mr_simplify_carries, module);
}

static mr_status simplify_loops(mr_module *module) {
  MR_TRY(tidy(module));
  MR_TRY(RUN(mr_use_ranges, module));
  MR_TRY(tidy(module));
  for (int round = 0; round < MAX_UNROLLING_ROUNDS; round++) {
    int ops_made = module->op_count;
    MR_TRY(RUN(mr_unroll_loops, module));
    if (module->op_count == ops_made) break;
    MR_TRY(tidy(module));
  }
  return MR_OK;
}

mr_status mr_canonicalize(mr_module *module) {
  MR_TRY(RUN(mr_inline, module));
  MR_TRY(RUN(mr_flatten_tuples, module));
  MR_TRY(RUN(mr_respell, module));
  return tidy(module);
}

// Spells in common ops what the engine has neither code nor a kernel for.
static mr_status expand(mr_module *module) {
  MR_TRY(RUN(mr_drop_annotations, module));
  MR_TRY(RUN(mr_resolve_shapes, module));
  MR_TRY(RUN(mr_lower_collectives, module));
  MR_TRY(RUN(mr_lower_collectives_to_kernels, module));
  MR_TRY(RUN(mr_lower_custom_calls, module));
  MR_TRY(RUN(mr_lower_quantized, module));
  MR_TRY(RUN(mr_lower_regions, module));
  MR_TRY(RUN(mr_lower_random, module));
  MR_TRY(RUN(mr_lower_batch_norm, module));
  MR_TRY(RUN(mr_lower_bitcasts, module));
  MR_TRY(RUN(mr_lower_einsum, module));
  MR_TRY(RUN(mr_lower_to_loops, module));
  return RUN(mr_lower_dot_forms, module);
}

static mr_status optimize(mr_module *module) {
  MR_TRY(RUN(mr_simplify, module));
  MR_TRY(RUN(mr_lower_windows, module));
  MR_TRY(RUN(mr_lower_to_loops, module));  // For what select_and_scatter has become.
  MR_TRY(RUN(mr_lower_indexing, module));
  MR_TRY(RUN(mr_lower_empty, module));
  MR_TRY(simplify_loops(module));
  MR_TRY(RUN(mr_lower_indexing, module));  // Unrolling may have made more indices constant.
  MR_TRY(RUN(mr_narrow_results, module));
  MR_TRY(RUN(mr_multiply_tables, module));
  MR_TRY(RUN(mr_chain_scatters, module));
  MR_TRY(RUN(mr_hoist_invariants, module));
  MR_TRY(RUN(mr_hoist_projections, module));
  MR_TRY(RUN(mr_batch_steps, module));
  MR_TRY(RUN(mr_defer_products, module));
  MR_TRY(RUN(mr_rotate_carries, module));
  MR_TRY(RUN(mr_tile_loops, module));
  MR_TRY(RUN(mr_tile_chains, module));
  MR_TRY(RUN(mr_pack_weights, module));
  MR_TRY(RUN(mr_split_concatenations, module));
  MR_TRY(RUN(mr_split_scatters, module));
  MR_TRY(RUN(mr_split_reductions, module));
  return tidy(module);
}

mr_status mr_lower_for_cpu(mr_module *module) {
  MR_TRY(expand(module));
  MR_TRY(RUN(mr_lower_linear_algebra, module));
  MR_TRY(RUN(mr_lower_user_calls, module));
  MR_TRY(optimize(module));
  MR_TRY(RUN(mr_lower_sequences, module));
  MR_TRY(RUN(mr_lower_products, module));
  MR_TRY(RUN(mr_merge_duplicates, module));
  MR_TRY(RUN(mr_load_constants, module));
  MR_TRY(RUN(mr_remove_dead_code, module));
  return RUN(mr_check_engine_form, module);
}

static const mr_pass passes[] = {
    {"canonicalize", "inline, flatten-tuples, respell and simplify", mr_canonicalize},
    {"lower-for-cpu", "all the way from canonical to the CPU engine's form", mr_lower_for_cpu},
    {"expand", "the first stage of lower-for-cpu: spell rare ops in common ones", expand},
    {"optimize", "the stage of lower-for-cpu that comes before the kernels", optimize},
    {"clip-scatters", "drop single elements where a window leaves the operand", mr_clip_scatters},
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
    {"hoist-projections", "do the input products of a recurrent loop as one", mr_hoist_projections},
    {"drop-annotations", "drop shardings, barriers and placements", mr_drop_annotations},
    {"resolve-shapes", "make dynamic ops static, given static arguments", mr_resolve_shapes},
    {"lower-collectives", "resolve collectives on one device", mr_lower_collectives},
    {"call-collectives", "turn those of several devices into kernel calls",
     mr_lower_collectives_to_kernels},
    {"lower-custom-calls", "expand the custom calls that need no kernel", mr_lower_custom_calls},
    {"lower-quantized", "spell quantized types in integers and floats", mr_lower_quantized},
    {"lower-regions", "expand map, chlo.scan and branches on scalars", mr_lower_regions},
    {"lower-to-loops", "run combiners that are whole programs in a loop", mr_lower_to_loops},
    {"lower-random", "expand the random generators", mr_lower_random},
    {"lower-batch-norm", "expand batch normalisation", mr_lower_batch_norm},
    {"lower-bitcasts", "expand bitcasts that change width or are complex", mr_lower_bitcasts},
    {"lower-einsum", "expand the legacy einsum ops", mr_lower_einsum},
    {"lower-dot-forms", "expand ragged products and those of mixed types", mr_lower_dot_forms},
    {"lower-windows", "find scans, and expand select_and_scatter", mr_lower_windows},
    {"lower-indexing", "turn single gathers and scatters into slices", mr_lower_indexing},
    {"lower-empty", "remove ops on empty tensors", mr_lower_empty},
    {"batch-steps", "do the work of a loop that needs no state for all steps at once",
     mr_batch_steps},
    {"narrow-results", "compute only the rows that are used", mr_narrow_results},
    {"multiply-tables", "multiply a table before its rows are gathered", mr_multiply_tables},
    {"chain-scatters", "add several scatters into one table", mr_chain_scatters},
    {"defer-products", "multiply once what a loop only sums", mr_defer_products},
    {"rotate-carries", "do two steps at once where carries change places", mr_rotate_carries},
    {"tile-loops", "run a batched loop on one tile of the batch at a time", mr_tile_loops},
    {"tile-all-loops", "the same wherever it is possible, for tests", mr_tile_all_loops},
    {"tile-chains", "run chains of ops on large tensors one tile at a time", mr_tile_chains},
    {"tile-all-chains", "the same wherever it is possible, for tests", mr_tile_all_chains},
    {"pack-weights", "copy a loop's weights into the order that reads best", mr_pack_weights},
    {"split-concatenations", "join hundreds of short pieces in groups", mr_split_concatenations},
    {"split-scatters", "sum many small updates in several tables", mr_split_scatters},
    {"split-reductions", "split long reductions into blocks", mr_split_reductions},
    {"lower-linear-algebra", "lower factorisations and solves", mr_lower_linear_algebra},
    {"lower-user-calls", "call the other custom calls, callbacks and feeds", mr_lower_user_calls},
    {"lower-sequences", "lower sorts, prefix sums and FFTs", mr_lower_sequences},
    {"lower-products", "lower matrix products and convolutions", mr_lower_products},
    {"load-constants", "read from memory what sets many loops apart", mr_load_constants},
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
  const char *word = mr_arena_copy_text(arena, name, length);
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown pass '%s'%s; the passes are %s", word,
                          mr_suggest(word, known.data).text, known.data);
}

mr_status mr_run_passes(mr_module *module, const char *names) {
  for (const char *name = names + strspn(names, ", "); *name; name += strspn(name, ", ")) {
    size_t length = strcspn(name, ", ");
    const mr_pass *pass = find_pass(name, length);
    if (!pass) return refuse_pass(module->arena, name, length);
    MR_TRY(run_traced(pass->run, pass->name, module));
    name += length;
  }
  return MR_OK;
}
