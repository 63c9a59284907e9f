// Prints meshes and shardings as Shardy spells them.
#include <ctype.h>
#include <string.h>

#include "sharding/sharding.h"

static void write_quoted(mr_writer *out, const char *name) {
  mr_write_text(out, "\"");
  for (const unsigned char *letter = (const unsigned char *)name; *letter; letter++) {
    bool is_plain = *letter >= ' ' && *letter <= '~' && *letter != '"' && *letter != '\\';
    mr_write_format(out, is_plain ? "%c" : "\\%02X", *letter);
  }
  mr_write_text(out, "\"");
}

static void write_symbol(mr_writer *out, const char *name) {
  bool is_bare = isalpha((unsigned char)*name) || *name == '_';
  for (const char *letter = name; *letter; letter++) {
    is_bare = is_bare && (isalnum((unsigned char)*letter) || strchr("_$.", *letter));
  }
  mr_write_text(out, "@");
  if (is_bare) {
    mr_write_text(out, name);
  } else {
    write_quoted(out, name);
  }
}

static void write_mesh(mr_writer *out, const mr_mesh *mesh) {
  mr_write_text(out, "mesh<[");
  for (int i = 0; i < mesh->axis_count; i++) {
    if (i) mr_write_text(out, ", ");
    write_quoted(out, mesh->axes[i].name);
    mr_write_format(out, "=%d", mesh->axes[i].size);
  }
  for (int i = 0; mesh->device_ids && i < mr_mesh_size(mesh); i++) {
    mr_write_format(out, "%s%d", i ? ", " : "], device_ids=[", mesh->device_ids[i]);
  }
  mr_write_text(out, "]>");
}

static void write_axes(mr_writer *out, const mr_mesh *mesh, mr_axis_parts parts, bool is_open) {
  mr_write_text(out, "{");
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    if (i) mr_write_text(out, ", ");
    write_quoted(out, mesh->axes[part.axis].name);
    if (part.size != mesh->axes[part.axis].size) {
      mr_write_format(out, ":(%d)%d", part.pre_size, part.size);
    }
  }
  if (is_open) mr_write_text(out, parts.count ? ", ?" : "?");
  mr_write_text(out, "}");
}

static void write_clause(mr_writer *out, const mr_mesh *mesh, const char *clause,
                         const char *qualifier, mr_axis_parts parts) {
  if (!parts.count) return;
  mr_write_format(out, ", %s=%s", clause, qualifier);
  write_axes(out, mesh, parts, false);
}

static void write_sharding(mr_writer *out, const mr_sharding *sharding, mr_mesh_spelling spelling) {
  const mr_mesh *mesh = sharding->mesh;
  mr_write_text(out, "<");
  if (mesh->name && spelling == MR_MESH_BY_NAME) {
    write_symbol(out, mesh->name);
  } else {
    write_mesh(out, mesh);
  }
  mr_write_text(out, ", [");
  for (int i = 0; i < sharding->rank; i++) {
    mr_dimension_sharding dimension = sharding->dimensions[i];
    if (i) mr_write_text(out, ", ");
    write_axes(out, mesh, dimension.axes, dimension.is_open);
    if (dimension.has_priority) mr_write_format(out, "p%d", dimension.priority);
  }
  mr_write_text(out, "]");
  static const char *const reductions[] = {
      [MR_PENDING_SUM] = "", [MR_PENDING_MAX] = "max", [MR_PENDING_MIN] = "min"};
  write_clause(out, mesh, "replicated", "", sharding->replicated);
  write_clause(out, mesh, "unreduced", reductions[sharding->reduction], sharding->unreduced);
  write_clause(out, mesh, "manual", "", sharding->manual);
  if (sharding->memory_kind) {
    mr_write_text(out, ", memory_kind=");
    write_quoted(out, sharding->memory_kind);
  }
  mr_write_text(out, ">");
}

const char *mr_mesh_text(mr_arena *arena, const mr_mesh *mesh) {
  mr_writer out = {.arena = arena};
  mr_write_text(&out, "#sdy.");
  write_mesh(&out, mesh);
  return mr_writer_text(&out);
}

const char *mr_sharding_text(mr_arena *arena, const mr_sharding *sharding,
                             mr_mesh_spelling spelling) {
  mr_writer out = {.arena = arena};
  mr_write_text(&out, "#sdy.sharding");
  write_sharding(&out, sharding, spelling);
  return mr_writer_text(&out);
}

const char *mr_shardings_text(mr_arena *arena, mr_shardings shardings, mr_mesh_spelling spelling) {
  mr_writer out = {.arena = arena};
  mr_write_text(&out, "#sdy.sharding_per_value<[");
  for (int i = 0; i < shardings.count; i++) {
    if (i) mr_write_text(&out, ", ");
    write_sharding(&out, shardings.items[i], spelling);
  }
  mr_write_text(&out, "]>");
  return mr_writer_text(&out);
}
