// The public functions that read and write the spellings of a sharding.
#include <string.h>

#include "base/allocator.h"
#include "sharding/handle.h"
#include "sharding/reader.h"
#include "sharding/xla.h"

// One of these is given.
typedef struct spelling {
  const char *text;
  mr_bytes proto;
  const mr_xla_sharding *xla;
  const mr_sharding *sharding;
  const mr_mesh_description *mesh;  // May accompany the others.
} spelling;

static mr_status read_xla(mr_arena *arena, const spelling *given, const mr_xla_sharding **out_xla) {
  if (given->text) return mr_xla_parse(arena, given->text, out_xla);
  if (given->proto.data) return mr_xla_decode(arena, given->proto, out_xla);
  if (!given->sharding) return mr_xla_complete(arena, given->xla, out_xla);
  *out_xla = mr_xla_from_sharding(arena, given->sharding);
  return MR_OK;
}

static mr_status refuse_xla(mr_arena *arena, const mr_xla_sharding *xla, const char *cause) {
  mr_writer text = {.arena = arena};
  mr_xla_print(&text, xla);
  return mr_status_create(MR_INVALID_ARGUMENT, "%.300s %s", mr_writer_text(&text), cause);
}

static mr_status build_from_xla(mr_arena *arena, const void *state,
                                const mr_sharding **out_sharding) {
  const spelling *given = state;
  const mr_mesh *mesh = NULL;
  const mr_xla_sharding *xla = NULL;
  MR_TRY(mr_mesh_from_description(arena, given->mesh, &mesh));
  MR_TRY(read_xla(arena, given, &xla));
  if (xla->kind == MR_XLA_TUPLE) return refuse_xla(arena, xla, "is a tuple of shardings");
  if (xla->kind == MR_XLA_UNKNOWN) return refuse_xla(arena, xla, "states no layout");
  if (!mesh && !xla->device_count) return refuse_xla(arena, xla, "lists no devices; give a mesh");
  *out_sharding = mesh ? mr_xla_on_mesh(arena, xla, mesh) : mr_xla_on_own_mesh(arena, xla);
  if (*out_sharding) return MR_OK;
  return refuse_xla(arena, xla,
                    mr_arena_format(arena, "does not fit %s", mr_mesh_text(arena, mesh)));
}

// The caller's mesh takes whatever name the text refers to.
static mr_status build_from_shardy(mr_arena *arena, const void *state,
                                   const mr_sharding **out_sharding) {
  const spelling *given = state;
  const mr_mesh *mesh = NULL;
  MR_TRY(mr_mesh_from_description(arena, given->mesh, &mesh));
  const char *reference = strchr(given->text, '@');
  if (!mesh || !reference)
    return mr_sharding_parse(arena, (mr_meshes){0}, given->text, out_sharding);
  mr_spelling_reader reader = mr_spelling_start(arena, reference + 1);
  mr_mesh *named = mr_arena_copy(arena, mesh, sizeof *mesh);
  named->name = mr_spelling_name(&reader);
  MR_TRY(reader.status);
  mesh = named;
  return mr_sharding_parse(arena, (mr_meshes){&mesh, 1}, given->text, out_sharding);
}

static mr_status refuse_null(void) {
  return mr_status_create(MR_INVALID_ARGUMENT, "the spelling of a sharding is NULL");
}

mr_status mr_sharding_from_text(const mr_allocator *allocator, const char *text,
                                const mr_mesh_description *mesh, mr_sharding **out_sharding) {
  if (!text) return refuse_null();
  bool is_xla = text[strspn(text, " \t\r\n")] == '{';
  return mr_sharding_build(allocator, is_xla ? build_from_xla : build_from_shardy,
                           &(spelling){.text = text, .mesh = mesh}, out_sharding);
}

mr_status mr_sharding_from_xla(const mr_allocator *allocator, const mr_xla_sharding *sharding,
                               const mr_mesh_description *mesh, mr_sharding **out_sharding) {
  return mr_sharding_build(allocator, build_from_xla, &(spelling){.xla = sharding, .mesh = mesh},
                           out_sharding);
}

typedef struct owned_xla {
  mr_xla_sharding sharding;
  mr_arena *arena;
} owned_xla;

typedef struct conversion {
  mr_arena *arena;
  spelling given;
  void (*write)(mr_writer *writer, const mr_xla_sharding *sharding);  // Or NULL.
  owned_xla *made;
  mr_writer output;
} conversion;

static mr_status convert_guarded(void *state) {
  conversion *work = state;
  const mr_xla_sharding *xla = NULL;
  MR_TRY(read_xla(work->arena, &work->given, &xla));
  work->made = mr_arena_copy(work->arena, &(owned_xla){*xla, work->arena}, sizeof(owned_xla));
  work->output.arena = work->arena;
  if (work->write) work->write(&work->output, xla);
  return MR_OK;
}

// On success the caller owns the arena.
static mr_status convert(const mr_allocator *allocator, conversion *work) {
  work->arena = mr_arena_create(allocator);
  mr_status status = work->arena ? mr_guard(convert_guarded, work) : mr_status_out_of_memory();
  if (status) mr_arena_destroy(work->arena);
  return status;
}

static mr_status make_xla(const mr_allocator *allocator, spelling given,
                          mr_xla_sharding **out_sharding) {
  conversion work = {.given = given};
  MR_TRY(convert(allocator, &work));
  *out_sharding = &work.made->sharding;
  return MR_OK;
}

mr_status mr_xla_sharding_from_text(const mr_allocator *allocator, const char *text,
                                    mr_xla_sharding **out_sharding) {
  return text ? make_xla(allocator, (spelling){.text = text}, out_sharding) : refuse_null();
}

// A replicated sharding has no bytes at all.
mr_status mr_xla_sharding_from_proto(const mr_allocator *allocator, const void *data, size_t size,
                                     mr_xla_sharding **out_sharding) {
  if (size && !data) return refuse_null();
  return make_xla(allocator, (spelling){.proto = {size ? data : "", size}}, out_sharding);
}

mr_status mr_sharding_to_xla(const mr_sharding *sharding, mr_xla_sharding **out_sharding) {
  if (mr_axis_parts_size(sharding->unreduced) > 1 && sharding->reduction != MR_PENDING_SUM) {
    return mr_status_create(MR_UNIMPLEMENTED, "XLA's form leaves only sums unreduced, unlike %s",
                            mr_sharding_to_text(sharding));
  }
  return make_xla(mr_sharding_allocator(sharding), (spelling){.sharding = sharding}, out_sharding);
}

void mr_xla_sharding_destroy(mr_xla_sharding *sharding) {
  if (sharding) mr_arena_destroy(((owned_xla *)sharding)->arena);
}

static mr_status write_xla(const mr_allocator *allocator, conversion work, mr_blob *out_blob) {
  MR_TRY(convert(allocator, &work));
  char *data = mr_allocate(allocator, work.output.size + 1);
  if (data) {
    memcpy(data, mr_writer_text(&work.output), work.output.size);
    *out_blob = (mr_blob){data, work.output.size, allocator};
  }
  mr_arena_destroy(work.arena);
  return data ? MR_OK : mr_status_out_of_memory();
}

mr_status mr_xla_sharding_to_text(const mr_allocator *allocator, const mr_xla_sharding *sharding,
                                  mr_blob *out_text) {
  return write_xla(allocator, (conversion){.given.xla = sharding, .write = mr_xla_print}, out_text);
}

mr_status mr_xla_sharding_to_proto(const mr_allocator *allocator, const mr_xla_sharding *sharding,
                                   mr_blob *out_bytes) {
  return write_xla(allocator, (conversion){.given.xla = sharding, .write = mr_xla_encode},
                   out_bytes);
}
