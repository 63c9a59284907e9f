#include "runtime/partitioning.h"

static void collective_fields(mr_archive *archive, void *object) {
  mr_collective_summary *collective = object;
  if (archive->arena) collective->size = sizeof *collective;
  mr_archive_text(archive, &collective->op);
  mr_archive_int(archive, &collective->group_size);
  mr_archive_bool(archive, &collective->is_in_loop);
  mr_archive_integer(archive, &collective->bytes);
  mr_archive_text(archive, &collective->types);
  mr_archive_text(archive, &collective->source);
}

static void gathered_op_fields(mr_archive *archive, void *object) {
  mr_gathered_op *op = object;
  if (archive->arena) op->size = sizeof *op;
  mr_archive_text(archive, &op->op);
  mr_archive_text(archive, &op->source);
}

void mr_partitioning_fields(mr_archive *archive, void *object) {
  mr_partitioning *report = object;
  MR_ARCHIVE_LIST(archive, report->collectives, report->collective_count);
  for (int i = 0; i < report->collective_count; i++) {
    mr_archive_record(archive, collective_fields, &report->collectives[i]);
  }
  MR_ARCHIVE_LIST(archive, report->gathered_ops, report->gathered_op_count);
  for (int i = 0; i < report->gathered_op_count; i++) {
    mr_archive_record(archive, gathered_op_fields, &report->gathered_ops[i]);
  }
}
