// Each save writes to a subfolder of its own, so none touches the files of the last complete one.
#ifndef MESHRUN_CHECKPOINT_GENERATIONS_H
#define MESHRUN_CHECKPOINT_GENERATIONS_H

#include "base/arena.h"

// Makes `folder` too, if need be. Needs a guard.
mr_status mr_create_generation(mr_arena *arena, const char *folder, const char **out_generation);

// Makes the names in a folder outlast a crash, where the file system can.
void mr_sync_folder(const char *path);

// Removes what earlier saves left, complete or not. Files that no save wrote stay.
void mr_remove_other_generations(const char *folder, const char *kept);

#endif
