#include "compiler/mpmd/graph/dialect.h"

#include <string.h>

#include "formats/common/quote.h"
#include "formats/text.h"
#include "sharding/reader.h"

bool mr_op_is_named(const mr_op *op, const char *name) {
  return op->opcode == MR_OP_UNKNOWN && strcmp(op->name, name) == 0;
}

bool mr_op_is_mpmd(const mr_op *op) {
  return op->opcode == MR_OP_UNKNOWN && strncmp(op->name, "mpmd.", 5) == 0;
}

static bool block_uses_mpmd(const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (mr_op_is_mpmd(op)) return true;
    for (int i = 0; i < op->region_count; i++) {
      if (block_uses_mpmd(op->regions[i])) return true;
    }
  }
  return false;
}

bool mr_module_uses_mpmd(const mr_module *module) {
  for (int i = 0; i < module->functions.count; i++) {
    const mr_function *function = module->functions.items[i];
    if (mr_get(function->attributes, "topology") || block_uses_mpmd(function->body)) return true;
  }
  return false;
}

const char *mr_phase_name(mr_pipeline_phase phase) {
  static const char *const names[] = {"none", "imported", "optimized", "partitioned"};
  return names[phase];
}

mr_pipeline_phase mr_read_phase(const mr_module *module) {
  for (mr_pipeline_phase phase = MR_PHASE_IMPORTED; phase <= MR_PHASE_PARTITIONED; phase++) {
    if (mr_get_text_is(module->attributes, MR_PHASE_ATTRIBUTE, mr_phase_name(phase))) return phase;
  }
  return MR_PHASE_NONE;
}

// The text from here to the end of the next pair of angle brackets.
static const char *read_bracketed(mr_spelling_reader *reader) {
  if (reader->status) return "";
  const char *start = reader->cursor + strspn(reader->cursor, " \t\r\n");
  int depth = 0;
  bool is_quoted = false;
  for (const char *next = start; *next; next++) {
    if (*next == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (*next == '<') depth++;
    if (*next != '>' || --depth > 0) continue;
    reader->cursor = next + 1;
    return mr_arena_copy_text(reader->arena, start, (size_t)(reader->cursor - start));
  }
  mr_spelling_fail(reader, "expected something in angle brackets");
  return "";
}

static mr_status read_type(mr_arena *arena, const char *spelling, const mr_type **out_type) {
  const char *text = mr_arena_format(arena, "func.func private @f(%s)", spelling);
  mr_module *module = NULL;
  MR_TRY(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, spelling, &module));
  const mr_block *body = module->functions.items[0]->body;
  *out_type = body->arguments.items[0]->type;
  if (body->arguments.count == 1 && (*out_type)->kind == MR_TYPE_TENSOR) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "expected a tensor type, but found %s", spelling);
}

static mr_status parse_mesh_tensor(mr_arena *arena, const char *text, mr_mesh_tensor *tensor) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  mr_spelling_expect(&reader, "!mpmd.mesh_tensor");
  mr_spelling_expect(&reader, "<");
  tensor->mesh = mr_spelling_name(&reader);
  mr_spelling_expect(&reader, ",");
  const char *type = read_bracketed(&reader);
  while (mr_spelling_next(&reader, 1, ">")) {
    bool is_sharding = mr_spelling_accept(&reader, "sharding");
    if (!is_sharding) mr_spelling_expect(&reader, "memory_kind");
    mr_spelling_expect(&reader, "=");
    if (is_sharding) {
      tensor->sharding = read_bracketed(&reader);
    } else {
      tensor->memory_kind = mr_spelling_name(&reader);
    }
  }
  MR_TRY(mr_spelling_finish(&reader));
  return read_type(arena, type, &tensor->type);
}

mr_status mr_read_mesh_tensor(mr_arena *arena, mr_map *cache, const mr_type *type,
                              const mr_mesh_tensor **out_tensor) {
  bool is_plain = type->kind != MR_TYPE_OPAQUE || strncmp(type->spelling, "!mpmd.", 6) != 0;
  *out_tensor = is_plain ? NULL : mr_map_find(cache, type->spelling, strlen(type->spelling));
  if (*out_tensor) return MR_OK;
  mr_mesh_tensor *tensor = MR_NEW(arena, mr_mesh_tensor);
  tensor->type = type;
  *out_tensor = tensor;
  if (is_plain) return MR_OK;
  MR_TRY(parse_mesh_tensor(arena, type->spelling, tensor));
  *mr_map_slot(arena, cache, type->spelling, strlen(type->spelling)) = tensor;
  return MR_OK;
}

mr_status mr_read_origin(mr_arena *arena, const mr_attribute *attribute, mr_origin *out_origin) {
  if (!attribute || attribute->kind != MR_ATTRIBUTE_OPAQUE) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected an origin, such as \"stage0\"(1)");
  }
  mr_spelling_reader reader = mr_spelling_start(arena, attribute->text);
  mr_spelling_expect(&reader, "#mpmd.user_origin");
  mr_spelling_expect(&reader, "<");
  *out_origin = (mr_origin){.name = mr_spelling_name(&reader)};
  if (mr_spelling_accept(&reader, "(")) {
    out_origin->transpose_count = mr_spelling_number(&reader);
    mr_spelling_expect(&reader, ")");
  }
  mr_spelling_expect(&reader, ">");
  return mr_spelling_finish(&reader);
}

const mr_attribute *mr_origin_attribute(mr_arena *arena, mr_origin origin) {
  mr_writer text = {.arena = arena};
  mr_write_text(&text, "#mpmd.user_origin<");
  mr_write_quoted(&text, origin.name, strlen(origin.name));
  if (origin.transpose_count) mr_write_format(&text, "(%d)", origin.transpose_count);
  mr_write_text(&text, ">");
  return mr_opaque_attribute(arena, mr_writer_text(&text));
}

static mr_status read_named_mesh(mr_arena *arena, const char *name, const char *text,
                                 mr_pipeline_mesh *out_mesh) {
  const mr_mesh *mesh = NULL;
  const char *prefix = text[0] == '<' ? "#sdy.mesh" : "";
  MR_TRY(mr_mesh_parse(arena, name, mr_arena_format(arena, "%s%s", prefix, text), &mesh));
  mr_pipeline_axis *axes = MR_NEW_ARRAY(arena, mr_pipeline_axis, mesh->axis_count);
  for (int i = 0; i < mesh->axis_count; i++) {
    axes[i] = (mr_pipeline_axis){mesh->axes[i].name, mesh->axes[i].size};
  }
  *out_mesh =
      (mr_pipeline_mesh){name, axes, mesh->axis_count, mesh->device_ids, mr_mesh_size(mesh)};
  return MR_OK;
}

// The ids of all the meshes stand in one list, mesh after mesh.
static mr_status deal_devices(mr_arena *arena, mr_integers ids, mr_pipeline_mesh *meshes,
                              int count) {
  int used = 0;
  for (int m = 0; ids.count && m < count; m++) {
    if (meshes[m].device_count > ids.count - used) {
      return mr_status_create(MR_INVALID_ARGUMENT, "%s lists too few", MR_DEVICES_ATTRIBUTE);
    }
    int *own = MR_NEW_ARRAY(arena, int, meshes[m].device_count);
    for (int i = 0; i < meshes[m].device_count; i++) {
      own[i] = (int)mr_max(-1, mr_min(ids.items[used++], MR_MAX_MESH_DEVICES));
    }
    meshes[m].device_ids = own;
  }
  return MR_OK;
}

mr_status mr_read_topology(mr_arena *arena, const mr_function *entry,
                           mr_pipeline_config *out_config) {
  *out_config = (mr_pipeline_config){0};
  const mr_attribute *topology = mr_get(entry->attributes, "topology");
  if (!topology || topology->kind != MR_ATTRIBUTE_OPAQUE) return MR_OK;
  MR_LIST(mr_pipeline_mesh) meshes = {0};
  mr_spelling_reader reader = mr_spelling_start(arena, topology->text);
  mr_spelling_expect(&reader, "#mpmd.topology");
  mr_spelling_expect(&reader, "<");
  for (int i = 0; mr_spelling_next(&reader, i, ">"); i++) {
    mr_spelling_expect(&reader, "<");
    const char *name = mr_spelling_name(&reader);
    mr_spelling_expect(&reader, ":");
    const char *text = read_bracketed(&reader);
    mr_spelling_expect(&reader, ">");
    if (reader.status || strchr(name, '#')) continue;  // Another memory of a mesh.
    mr_pipeline_mesh mesh = {0};
    MR_TRY_IN(read_named_mesh(arena, name, text, &mesh), "the topology");
    MR_PUSH(arena, &meshes, mesh);
  }
  MR_TRY_IN(mr_spelling_finish(&reader), "the topology");
  *out_config = (mr_pipeline_config){.meshes = meshes.items, .mesh_count = meshes.count};
  mr_integers ids = mr_get_integers(entry->attributes, MR_DEVICES_ATTRIBUTE);
  return deal_devices(arena, ids, meshes.items, meshes.count);
}

static const mr_mesh *renamed(mr_arena *arena, const mr_mesh *mesh, const char *name) {
  mr_mesh *copy = mr_arena_copy(arena, mesh, sizeof *mesh);
  copy->name = name;
  return copy;
}

mr_status mr_read_sharding_meshes(mr_arena *arena, const mr_module *module,
                                  const mr_pipeline_settings *settings, mr_meshes *out_meshes) {
  MR_LIST(const mr_mesh *) meshes = {0};
  MR_FOR_EACH_OP (op, module->globals) {
    const mr_attribute *text = mr_get(op->attributes, "mesh");
    if (!mr_op_is_named(op, "sdy.mesh") || !text || text->kind != MR_ATTRIBUTE_OPAQUE) continue;
    const mr_mesh *mesh = NULL;
    MR_TRY(mr_mesh_parse(arena, mr_get_text(op->attributes, "sym_name", ""), text->text, &mesh));
    MR_PUSH(arena, &meshes, mesh);
  }
  for (int i = 0; i < settings->meshes.count; i++) {
    const mr_mpmd_mesh *mesh = &settings->meshes.items[i];
    MR_PUSH(arena, &meshes, renamed(arena, mesh->shape, mesh->name));
  }
  // Shardy calls the shape that all meshes share @mesh, and need not define it.
  MR_PUSH(arena, &meshes, renamed(arena, settings->meshes.items[0].shape, "mesh"));
  *out_meshes = (mr_meshes){meshes.items, meshes.count};
  return MR_OK;
}

// Whether the meshes have one shape, and no axis name in common.
static bool goes_by_position(const mr_mesh *from, const mr_mesh *to) {
  if (from->axis_count != to->axis_count) return false;
  for (int i = 0; i < from->axis_count; i++) {
    if (from->axes[i].size != to->axes[i].size) return false;
    if (mr_mesh_find_axis(to, from->axes[i].name) >= 0) return false;
  }
  return true;
}

static mr_axis_parts move_parts(mr_arena *arena, mr_axis_parts parts, const mr_mesh *from,
                                const mr_mesh *to) {
  mr_axis_part *moved = MR_NEW_ARRAY(arena, mr_axis_part, parts.count);
  int count = 0;
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    const mr_mesh_axis *source = &from->axes[part.axis];
    if (!goes_by_position(from, to)) part.axis = mr_mesh_find_axis(to, source->name);
    if (part.axis < 0 || to->axes[part.axis].size == 1) continue;
    if (part.size == source->size) {
      moved[count++] = mr_whole_axis(to, part.axis);
    } else if (to->axes[part.axis].size == source->size) {
      moved[count++] = part;
    }
  }
  return (mr_axis_parts){moved, count};
}

const mr_sharding *mr_sharding_on_mesh(mr_arena *arena, const mr_sharding *sharding,
                                       const mr_mesh *mesh, int rank) {
  if (mr_mesh_is_empty(sharding->mesh)) return NULL;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, rank);
  mr_axis_parts unreduced = move_parts(arena, sharding->unreduced, sharding->mesh, mesh);
  bool says_something = !sharding->rank || unreduced.count;
  for (int i = 0; i < sharding->rank && i < rank; i++) {
    dimensions[i].axes = move_parts(arena, sharding->dimensions[i].axes, sharding->mesh, mesh);
    says_something |= dimensions[i].axes.count || !sharding->dimensions[i].is_open;
  }
  if (!says_something) return NULL;
  mr_sharding moved = {.mesh = mesh,
                       .dimensions = dimensions,
                       .rank = rank,
                       .unreduced = unreduced,
                       .reduction = unreduced.count ? sharding->reduction : MR_PENDING_SUM};
  return mr_arena_copy(arena, &moved, sizeof moved);
}
