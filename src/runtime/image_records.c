// The order of the fields here is the file format. New ones go at the end of their record.
#include "runtime/image_records.h"

#include "meshrun/client.h"
#include "meshrun/executable.h"

void mr_archive_ints(mr_archive *archive, const int **items, int *count) {
  MR_ARCHIVE_LIST(archive, *items, *count);
  for (int i = 0; i < *count; i++) mr_archive_int(archive, (int *)&(*items)[i]);
}

// A list whose length is known from elsewhere.
static void archive_reals(mr_archive *archive, const double **items, int expected_count) {
  int count = expected_count;
  MR_ARCHIVE_LIST(archive, *items, count);
  for (int i = 0; i < count; i++) mr_archive_real(archive, (double *)&(*items)[i]);
  archive->is_malformed |= count != expected_count;
}

static void option_fields(mr_archive *archive, void *object) {
  mr_option *option = object;
  mr_archive_text(archive, &option->name);
  mr_archive_int(archive, (int *)&option->kind);
  mr_archive_optional_text(archive, &option->text);
  mr_archive_integer(archive, &option->integer);
  mr_archive_real(archive, &option->real);
}

void mr_archive_options(mr_archive *archive, const mr_option **items, size_t *count) {
  int length = (int)*count;
  MR_ARCHIVE_LIST(archive, *items, length);
  if (archive->arena) *count = (size_t)length;
  for (int i = 0; i < length; i++) mr_archive_record(archive, option_fields, (void *)&(*items)[i]);
}

void mr_cost_fields(mr_archive *archive, void *object) {
  mr_cost *cost = object;
  if (archive->arena) cost->size = sizeof *cost;
  mr_archive_real(archive, &cost->flops);
  mr_archive_real(archive, &cost->transcendentals);
  mr_archive_real(archive, &cost->bytes_accessed);
  mr_archive_int(archive, &cost->argument_count);
  mr_archive_int(archive, &cost->result_count);
  archive_reals(archive, &cost->argument_bytes, cost->argument_count);
  archive_reals(archive, &cost->argument_utilization, cost->argument_count);
  archive_reals(archive, &cost->result_bytes, cost->result_count);
  mr_archive_real(archive, &cost->optimal_seconds);
}

void mr_memory_statistics_fields(mr_archive *archive, void *object) {
  mr_memory_statistics *memory = object;
  if (archive->arena) memory->size = sizeof *memory;
  mr_archive_integer(archive, &memory->code_bytes);
  mr_archive_integer(archive, &memory->constant_bytes);
  mr_archive_integer(archive, &memory->argument_bytes);
  mr_archive_integer(archive, &memory->result_bytes);
  mr_archive_integer(archive, &memory->aliased_bytes);
  mr_archive_integer(archive, &memory->temporary_bytes);
  mr_archive_integer(archive, &memory->peak_bytes);
}
