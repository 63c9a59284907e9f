#include "backends/cpu/code.h"

#include "base/trace.h"
#include "runtime/archive.h"

static void probe_fields(mr_archive *archive, mr_trace_label *probe) {
  mr_archive_int(archive, (int *)&probe->category);
  mr_archive_text(archive, &probe->name);
  mr_archive_text(archive, &probe->source);
  mr_archive_text(archive, &probe->scope);
  mr_archive_text(archive, &probe->type);
  mr_archive_integer(archive, &probe->flops);
  mr_archive_integer(archive, &probe->bytes);
  mr_archive_integer(archive, &probe->live_bytes);
}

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
  MR_ARCHIVE_LIST(archive, native->probes, native->probe_count);
  for (int i = 0; i < native->probe_count; i++) {
    probe_fields(archive, (mr_trace_label *)&native->probes[i]);
  }
  mr_archive_call_sites(archive, &code->call_sites);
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
