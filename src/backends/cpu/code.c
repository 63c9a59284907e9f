#include "backends/cpu/code.h"

#include "runtime/archive.h"

static void code_fields(mr_archive *archive, void *object) {
  mr_cpu_code *code = object;
  mr_native_program *native = &code->native;
  mr_archive_text(archive, &native->triple);
  mr_archive_text(archive, &native->cpu);
  mr_archive_text(archive, &native->features);
  MR_ARCHIVE_LIST(archive, native->objects, native->object_count);
  for (int i = 0; i < native->object_count; i++) {
    mr_archive_bytes(archive, (mr_bytes *)&native->objects[i]);
  }
  mr_archive_bytes(archive, &native->constants);
  mr_archive_integer(archive, &native->arena_size);
  MR_ARCHIVE_LIST(archive, native->sites, native->site_count);
  for (int i = 0; i < native->site_count; i++) {
    mr_archive_text(archive, (const char **)&native->sites[i]);
  }
  mr_archive_bool(archive, &code->keeps_subnormals);
}

mr_bytes mr_cpu_code_pack(mr_arena *arena, const mr_cpu_code *code) {
  return mr_archive_pack(arena, code_fields, code);
}

mr_status mr_cpu_code_unpack(mr_arena *arena, mr_bytes bytes, mr_cpu_code *out_code) {
  *out_code = (mr_cpu_code){0};
  if (mr_archive_read(arena, bytes, 0, true, code_fields, out_code) &&
      out_code->native.arena_size >= 0) {
    return MR_OK;
  }
  return mr_status_create(MR_DATA_LOSS, "the executable is corrupt: its code is malformed");
}
