// Between shardings over meshes and tilings over the grid of digits.
#ifndef MESHRUN_COMPILER_SPMD_GRID_H
#define MESHRUN_COMPILER_SPMD_GRID_H

#include "compiler/spmd/tiling.h"

// Every mesh here holds each of the grid's devices once.
void mr_grid_set_mesh(mr_grid *grid, const mr_mesh *mesh);

// The digits that count as `parts` do when the devices stand in `order`. False if there are none.
bool mr_find_split(const mr_grid *grid, mr_device_order order, const mr_mesh *mesh,
                   mr_axis_parts parts, mr_split *out_split);

// The same for a whole sharding, which also gives the digits that must stay replicated.
bool mr_find_tiling(const mr_grid *grid, mr_device_order order, const mr_sharding *sharding,
                    int rank, mr_tiling *out_tiling, mr_digit_set *out_replicated);

// An order in which both of those succeed for `sharding`.
mr_device_order mr_order_for(mr_arena *arena, mr_grid *grid, const mr_sharding *sharding);

// For a tiling in the grid's own order.
mr_sharding mr_spell_tiling(mr_arena *arena, const mr_grid *grid, const mr_tiling *tiling);

#endif
