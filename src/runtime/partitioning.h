// What the partitioner did to a device's program, kept for people to read.
#ifndef MESHRUN_RUNTIME_PARTITIONING_H
#define MESHRUN_RUNTIME_PARTITIONING_H

#include "meshrun/executable.h"
#include "runtime/archive.h"

typedef struct mr_partitioning {
  mr_collective_summary *collectives;
  int collective_count;
  mr_gathered_op *gathered_ops;
  int gathered_op_count;
} mr_partitioning;

void mr_partitioning_fields(mr_archive *archive, void *object);

#endif
