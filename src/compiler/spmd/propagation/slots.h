// What is known about the tiling of each value of a prepared module's entry function.
#ifndef MESHRUN_COMPILER_SPMD_PROPAGATION_SLOTS_H
#define MESHRUN_COMPILER_SPMD_PROPAGATION_SLOTS_H

#include "compiler/spmd/factors.h"
#include "compiler/spmd/spmd.h"

// Values that must be tiled alike, such as the three faces of a loop's carry, share a slot.
typedef struct mr_tiling_slot {
  mr_tiling tiling;
  mr_integers shape;
  const mr_sharding *stated;  // Or NULL.
  uint32_t closed_axes;
  mr_digit_set replicated;
  mr_digit_set manual;  // Along these, devices hold different values.
  bool must_divide;
  MR_LIST(int) links;  // Those of propagation's links that it is part of.
} mr_tiling_slot;

// Where values enter and leave a manual region: a slot for each, as it is tiled outside.
typedef struct mr_manual_boundary {
  mr_digit_set digits;  // Those that become manual here.
  mr_device_order order;
  mr_tiling_slot **inputs;
  mr_tiling_slot **outputs;
} mr_manual_boundary;

typedef struct mr_tiling_slots {
  mr_arena *arena;
  const mr_function *entry;
  mr_grid grid;
  mr_tiling_slot **of_value;  // By id.
  mr_tiling_slot **results;
  mr_map boundaries;             // By op.
  const mr_factor_rule **rules;  // By op id, once propagation has made them.
  MR_LIST(int) priorities;       // Each that is stated, once.
} mr_tiling_slots;

// Gives each value a slot that holds what the module and the options state.
mr_status mr_read_slots(mr_arena *arena, const mr_module *module, mr_meshes meshes,
                        const mr_spmd_options *options, mr_tiling_slots *out_slots);

static inline mr_tiling_slot *mr_slot_of(const mr_tiling_slots *slots, const mr_value *value) {
  return slots->of_value[value->id];
}

#endif
