// Pipeline schedules: the order in which each mesh runs its microbatches' fragments. They know
// nothing of the IR. docs/schedules.md draws them.
#ifndef MESHRUN_COMPILER_MPMD_SCHEDULES_SCHEDULE_H
#define MESHRUN_COMPILER_MPMD_SCHEDULES_SCHEDULE_H

#include <stdbool.h>

#include "base/arena.h"

typedef struct mr_schedule mr_schedule;

typedef enum mr_schedule_pass {
  MR_SCHEDULE_FORWARD,
  MR_SCHEDULE_BACKWARD,  // Whole, or the part that another mesh waits for (keep_transferred).
  MR_SCHEDULE_WEIGHTS,   // The rest of a split backward fragment (drop_transferred).
  MR_SCHEDULE_PASS_COUNT
} mr_schedule_pass;

// A fragment that a schedule orders: one with a call counter, whose origins share a direction.
typedef struct mr_schedule_unit {
  int mesh;       // In pipeline order.
  int64_t stage;  // Or -1, and the order of the program stands in for it.
  int64_t call_counter;
  mr_schedule_pass pass;
} mr_schedule_unit;

// Case, '-' and '_' do not matter, and NULL is GPipe. The error lists the names.
mr_status mr_schedule_find(const char *name, const mr_schedule **out_schedule);

const char *mr_schedule_name(const mr_schedule *schedule);

// False for "None", which leaves the program's order.
bool mr_schedule_orders(const mr_schedule *schedule);

// Whether it is made for split backward fragments. It also orders whole ones.
bool mr_schedule_wants_split(const mr_schedule *schedule);

// Sorts `units`, given in the program's order, by mesh and then by the order in which the schedule
// runs them; where it has no preference they keep their order. `out_order` gets `unit_count`
// indices. The order agrees with the data flow of a chain of stages placed as the schedule expects.
// In any other program the caller must let the data flow win. Takes n log n time.
mr_status mr_schedule_sort(mr_arena *arena, const mr_schedule *schedule,
                           const char *const *mesh_names, int mesh_count,
                           const mr_schedule_unit *units, int unit_count, int *out_order);

#endif
