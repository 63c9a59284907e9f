// The single passes that passes.c puts in order. Each is in the file of its name.
#ifndef MESHRUN_COMPILER_PASSES_TRANSFORMS_H
#define MESHRUN_COMPILER_PASSES_TRANSFORMS_H

#include "ir/module.h"

// For any back end.
mr_status mr_clip_scatters(mr_module *module);
mr_status mr_inline(mr_module *module);
mr_status mr_flatten_tuples(mr_module *module);
mr_status mr_respell(mr_module *module);
mr_status mr_simplify(mr_module *module);
mr_status mr_merge_duplicates(mr_module *module);
mr_status mr_remove_dead_code(mr_module *module);
mr_status mr_use_ranges(mr_module *module);
mr_status mr_simplify_carries(mr_module *module);
mr_status mr_unroll_loops(mr_module *module);
mr_status mr_hoist_invariants(mr_module *module);
mr_status mr_hoist_projections(mr_module *module);

// For the CPU engine.
mr_status mr_resolve_shapes(mr_module *module);  // In refine_shapes.c.
mr_status mr_drop_annotations(mr_module *module);
mr_status mr_lower_collectives(mr_module *module);
mr_status mr_lower_custom_calls(mr_module *module);
mr_status mr_lower_quantized(mr_module *module);
mr_status mr_lower_to_loops(mr_module *module);
mr_status mr_lower_random(mr_module *module);
mr_status mr_lower_batch_norm(mr_module *module);
mr_status mr_lower_bitcasts(mr_module *module);
mr_status mr_lower_einsum(mr_module *module);
mr_status mr_lower_dot_forms(mr_module *module);
mr_status mr_lower_regions(mr_module *module);
mr_status mr_lower_windows(mr_module *module);
mr_status mr_lower_indexing(mr_module *module);
mr_status mr_lower_empty(mr_module *module);
mr_status mr_narrow_results(mr_module *module);
mr_status mr_multiply_tables(mr_module *module);
mr_status mr_tile_loops(mr_module *module);
mr_status mr_tile_all_loops(mr_module *module);  // In tile_loops.c.
mr_status mr_tile_chains(mr_module *module);
mr_status mr_tile_all_chains(mr_module *module);  // In tile_chains.c.
mr_status mr_pack_weights(mr_module *module);
mr_status mr_rotate_carries(mr_module *module);
mr_status mr_defer_products(mr_module *module);
mr_status mr_batch_steps(mr_module *module);
mr_status mr_chain_scatters(mr_module *module);
mr_status mr_split_scatters(mr_module *module);
mr_status mr_split_concatenations(mr_module *module);
mr_status mr_split_reductions(mr_module *module);
mr_status mr_load_constants(mr_module *module);
mr_status mr_check_engine_form(mr_module *module);

#endif
