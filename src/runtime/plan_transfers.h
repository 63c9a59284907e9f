// The steps of a plan that move values between meshes, and that free them.
//
// A slot belongs to the lane of its device, but until a transfer has defined it. Where the back
// end's memories are all one, a transfer copies nothing: the sender's buffer becomes a guest in the
// receiver's slot, and counts against each memory for as long as that memory's lane holds it.
// Otherwise a thread of the sending device copies it while the lane goes on.
#ifndef MESHRUN_RUNTIME_PLAN_TRANSFERS_H
#define MESHRUN_RUNTIME_PLAN_TRANSFERS_H

#include "base/waiter.h"
#include "runtime/launch.h"

// Reads the plan's reshardings, and refuses a pipeline that is over a device's memory limit. Needs
// a guard.
mr_status mr_prepare_transfers(mr_executable *executable);

// Each does one device's part of a step. Only the last two wait.
mr_status mr_step_send(mr_launch *launch, const mr_step *step, int position);
mr_status mr_step_offer(mr_launch *launch, const mr_step *step, int position);
mr_status mr_step_free(mr_launch *launch, const mr_step *step, int position);
mr_status mr_step_receive(mr_launch *launch, const mr_step *step, int position);
mr_status mr_step_reshard(mr_launch *launch, const mr_step *step, int position);

// Once the lanes have ended: stops counting the guests that a failure left behind.
void mr_dismiss_guests(mr_launch *launch);

// With more lanes than cores, spinning would only keep the awaited lane from its core.
static inline mr_waiter mr_launch_waiter(const mr_launch *launch) {
  bool is_crowded = launch->executable->lanes.count > launch->client->core_count;
  if (is_crowded) return (mr_waiter){.spins = MR_WAITER_SPINS};
  // Balanced stages wait for each other often and briefly, and each waking delays them all.
  return (mr_waiter){.extra_nanoseconds = 4000000};
}

// Says that a lane or a copy, which `running_lanes` counted, no longer uses the launch.
void mr_launch_leave(mr_launch *launch);

#endif
