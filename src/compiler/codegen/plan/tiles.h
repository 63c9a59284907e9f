// Loops over tiles, whose steps run on many threads at once.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_TILES_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_TILES_H

#include "compiler/codegen/plan/plan.h"

// Gives each such loop a frame, and moves its temporaries there. A loop whose steps do not write
// their outputs in place stays an ordinary one. Call it once the memory is planned.
void mr_plan_tile_frames(mr_native_plan *plan);

// The frame of the innermost such loop around the sequence's steps, or NULL.
const mr_buffer *mr_tile_frame_of(const mr_sequence *sequence);

#endif
