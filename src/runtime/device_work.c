#include "runtime/device_work.h"

static void traffic_fields(mr_archive *archive, void *object) {
  mr_traffic *traffic = object;
  mr_archive_real(archive, &traffic->bytes);
  mr_archive_real(archive, &traffic->hops);
  mr_archive_integer(archive, &traffic->span);
}

void mr_device_work_fields(mr_archive *archive, void *object) {
  mr_device_work *work = object;
  mr_archive_real(archive, &work->product_flops);
  mr_archive_real(archive, &work->product_bytes);
  mr_archive_real(archive, &work->other_bytes);
  mr_archive_int(archive, &work->unknown_loop_count);
  MR_ARCHIVE_LIST(archive, work->traffic, work->traffic_count);
  for (int i = 0; i < work->traffic_count; i++) {
    mr_archive_record(archive, traffic_fields, &work->traffic[i]);
  }
}
