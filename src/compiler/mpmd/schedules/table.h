// What a schedule is made of. To add one, write a function and give it a row in table.c.
#ifndef MESHRUN_COMPILER_MPMD_SCHEDULES_TABLE_H
#define MESHRUN_COMPILER_MPMD_SCHEDULES_TABLE_H

#include "compiler/mpmd/schedules/schedule.h"

// Where a fragment stands in the pipeline.
typedef struct mr_schedule_place {
  int64_t mesh;
  int64_t mesh_count;
  int64_t mesh_number;  // The number in its name, or else its position.
  int64_t chunk;        // Which of its mesh's stages it belongs to.
  int64_t chunk_count;
  int64_t microbatch;
  mr_schedule_pass pass;
} mr_schedule_place;

// Compared part by part. The least runs first.
typedef struct mr_schedule_key {
  int64_t parts[3];
} mr_schedule_key;

// The list of one mesh that holds two stages, for schedules that are easier told step by step.
typedef struct mr_schedule_script {
  int mesh;
  int mesh_count;
  int microbatch_count;  // At least twice the meshes: fewer are padded with ones that do not exist.
  int length;
  int done[2][MR_SCHEDULE_PASS_COUNT];    // By chunk and pass, the microbatches listed so far.
  int *times[2][MR_SCHEDULE_PASS_COUNT];  // And the place in the list of each.
} mr_schedule_script;

// It has a `key`, a `script`, or neither.
struct mr_schedule {
  const char *name;
  mr_schedule_key (*key)(const mr_schedule_place *place);
  void (*script)(mr_schedule_script *script);
  bool wants_split;
};

extern const mr_schedule mr_schedule_table[];
extern const int mr_schedule_count;

#endif
