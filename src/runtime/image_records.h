// The lists and records that several parts of an image hold.
#ifndef MESHRUN_RUNTIME_IMAGE_RECORDS_H
#define MESHRUN_RUNTIME_IMAGE_RECORDS_H

#include "runtime/archive.h"

void mr_archive_ints(mr_archive *archive, const int **items, int *count);
void mr_archive_options(mr_archive *archive, const mr_option **items, size_t *count);

// For mr_archive_record.
void mr_cost_fields(mr_archive *archive, void *object);
void mr_memory_statistics_fields(mr_archive *archive, void *object);

#endif
