// How the reverse of a loop gets the values of each step: from tapes of all the steps, or from
// tapes of one stretch of steps at a time, which is run again from a checkpoint.
#ifndef MESHRUN_COMPILER_AUTODIFF_TAPES_H
#define MESHRUN_COMPILER_AUTODIFF_TAPES_H

#include "compiler/autodiff/grow.h"
#include "compiler/autodiff/residuals.h"

// A loop, and a loop that goes back over a stretch of its steps. Numbers of steps are i64 scalars.
typedef struct mr_loop_pair {
  mr_module *module;
  mr_op *forward;
  int64_t known_count;  // How many steps it takes, or -1.
  mr_value *count;      // The same, when it runs.
  mr_op *reverse;       // Its first carry is its counter, and the others are cotangents.
  mr_value *start;      // Placeholders for where the stretch starts, and how long it is.
  mr_value *length;
  mr_value *row;     // In the reverse body: the step that it undoes, counted from the start.
  mr_builder reads;  // Inserts after that, and before the body's work.
  mr_residuals residuals;
} mr_loop_pair;

// Gives the kept values their stand-ins, and fills in the placeholders. The last cotangents are
// then the last results of `*out_loop`. `memory` is in bytes.
mr_status mr_supply_tapes(mr_loop_pair *pair, double memory, mr_op **out_loop);

#endif
