#include "compiler/spmd/propagation/stated.h"

#include "sharding/reader.h"
#include "sharding/xla.h"

#define FRONTEND "mhlo.frontend_attributes"

mr_status mr_blame_op(const mr_op *op, mr_status status) {
  if (!status) return MR_OK;
  mr_status blamed = mr_op_error(op, mr_status_get_code(status), "%s", mr_status_message(status));
  mr_status_destroy(status);
  return blamed;
}

const char *mr_spelling_of(const mr_attribute *owner, const char *name) {
  const mr_attribute *found = mr_get(owner, name);
  bool is_text =
      found && (found->kind == MR_ATTRIBUTE_OPAQUE || found->kind == MR_ATTRIBUTE_STRING);
  return is_text ? found->text : NULL;
}

const char *mr_frontend_spelling_of(const mr_attribute *owner, const char *name) {
  return mr_spelling_of(mr_get(owner, FRONTEND), name);
}

typedef MR_LIST(const mr_mesh *) mesh_list;

// {a = #sdy.mesh<[...]>, b = #sdy.mesh<[...]>}
static mr_status read_mesh_dictionary(mr_arena *arena, const char *text, mesh_list *meshes) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  mr_spelling_expect(&reader, "{");
  for (int i = 0; mr_spelling_next(&reader, i, "}"); i++) {
    const char *name = mr_spelling_name(&reader);
    mr_spelling_expect(&reader, "=");
    if (reader.status) break;
    const char *end = strstr(reader.cursor, "]>");
    size_t length = end ? (size_t)(end + 2 - reader.cursor) : strlen(reader.cursor);
    const mr_mesh *mesh = NULL;
    MR_TRY(mr_mesh_parse(arena, name, mr_arena_copy_text(arena, reader.cursor, length), &mesh));
    MR_PUSH(arena, meshes, mesh);
    reader.cursor += length;
  }
  return mr_spelling_finish(&reader);
}

mr_status mr_read_meshes(mr_arena *arena, const mr_module *module, mr_meshes *out_meshes) {
  mesh_list meshes = {0};
  MR_FOR_EACH_OP (op, module->globals) {
    const char *text = mr_spelling_of(op->attributes, "mesh");
    if (!mr_op_is_named(op, "sdy.mesh") || !text) continue;
    const char *name = mr_get_text(op->attributes, "sym_name", "");
    const mr_mesh *mesh = NULL;
    MR_TRY_IN(mr_mesh_parse(arena, name, text, &mesh), "the mesh @%s", name);
    MR_PUSH(arena, &meshes, mesh);
  }
  const char *dictionary = mr_frontend_spelling_of(module->attributes, "xla.sdy.meshes");
  if (dictionary) MR_TRY(read_mesh_dictionary(arena, dictionary, &meshes));
  *out_meshes = (mr_meshes){meshes.items, meshes.count};
  return MR_OK;
}

typedef MR_LIST(const mr_sharding *) sharding_list;

static void add_leaves(mr_arena *arena, const mr_xla_sharding *xla, sharding_list *leaves) {
  for (int i = 0; i < xla->element_count; i++) add_leaves(arena, xla->elements[i], leaves);
  if (xla->kind == MR_XLA_TUPLE) return;
  MR_PUSH(arena, leaves, xla->kind == MR_XLA_UNKNOWN ? NULL : mr_xla_on_own_mesh(arena, xla));
}

// A call of @Sharding lists its open dimensions in its configuration.
static mr_status open_unspecified(mr_arena *arena, const mr_attribute *attributes,
                                  const mr_sharding **sharding) {
  const char *configuration = mr_spelling_of(attributes, "backend_config");
  mr_spelling_reader reader = mr_spelling_start(arena, configuration ? configuration : "");
  if (!mr_spelling_accept(&reader, "unspecified_dims=[")) return MR_OK;
  mr_sharding opened = **sharding;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, opened.rank);
  for (int i = 0; i < opened.rank; i++) dimensions[i] = opened.dimensions[i];
  for (int i = 0; mr_spelling_next(&reader, i, "]"); i++) {
    int dimension = mr_spelling_number(&reader);
    if (dimension < opened.rank) dimensions[dimension].is_open = true;
  }
  opened.dimensions = dimensions;
  *sharding = mr_arena_copy(arena, &opened, sizeof opened);
  return mr_spelling_finish(&reader);
}

mr_status mr_read_stated_shardings(mr_arena *arena, mr_meshes meshes,
                                   const mr_attribute *attributes, mr_shardings *out_shardings) {
  *out_shardings = (mr_shardings){0};
  const char *text = mr_spelling_of(attributes, "sdy.sharding");
  if (!text) text = mr_frontend_spelling_of(attributes, "xla.sdy.sharding");
  if (text) return mr_shardings_parse(arena, meshes, text, out_shardings);
  text = mr_spelling_of(attributes, "mhlo.sharding");
  if (!text || !*text) return MR_OK;
  const mr_xla_sharding *xla = NULL;
  MR_TRY(mr_xla_parse(arena, text, &xla));
  sharding_list leaves = {0};
  add_leaves(arena, xla, &leaves);
  if (leaves.count == 1 && leaves.items[0]) {
    MR_TRY(open_unspecified(arena, attributes, &leaves.items[0]));
  }
  *out_shardings = (mr_shardings){leaves.items, leaves.count};
  return MR_OK;
}

const mr_attribute *mr_without_shardings(mr_arena *arena, const mr_attribute *attributes) {
  static const char *const names[] = {"sdy.sharding", "mhlo.sharding"};
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    if (mr_get(attributes, names[i]))
      attributes = mr_attribute_with(arena, attributes, names[i], NULL);
  }
  if (!mr_frontend_spelling_of(attributes, "xla.sdy.sharding")) return attributes;
  const mr_attribute *rest =
      mr_attribute_with(arena, mr_get(attributes, FRONTEND), "xla.sdy.sharding", NULL);
  return mr_attribute_with(arena, attributes, FRONTEND, rest && rest->count ? rest : NULL);
}

static int small_integer(const mr_attribute *owner, const char *name) {
  return (int)mr_max(0, mr_min(mr_get_integer(owner, name, 0), INT32_MAX));
}

// #stablehlo.mesh<axes = [...], device_ids = dense<...>>
static mr_status read_inline_mesh(mr_arena *arena, const mr_attribute *attribute, mr_mesh *mesh) {
  const mr_attribute *list = mr_get(attribute, "axes");
  mesh->axis_count = list ? list->count : 0;
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, mesh->axis_count);
  for (int i = 0; i < mesh->axis_count; i++) {
    const mr_attribute *axis = list->fields[i].value;
    axes[i] = (mr_mesh_axis){mr_get_text(axis, "name", ""), small_integer(axis, "size")};
  }
  mesh->axes = axes;
  MR_TRY(mr_mesh_check(mesh));
  const mr_attribute *table = mr_get(attribute, "device_ids");
  if (!table || table->kind != MR_ATTRIBUTE_DENSE || table->size == 0) return MR_OK;
  if (mr_type_element_count(table->type) != mr_mesh_size(mesh)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the mesh needs an id for each device");
  }
  int *ids = MR_NEW_ARRAY(arena, int, mr_mesh_size(mesh));
  for (int i = 0; i < mr_mesh_size(mesh); i++) {
    ids[i] = (int)mr_get_dense_integer(attribute, "device_ids", i);
  }
  mesh->device_ids = ids;
  return MR_OK;
}

static mr_status find_group_mesh(mr_arena *arena, mr_meshes meshes, const mr_attribute *groups,
                                 mr_mesh *out_mesh) {
  const mr_attribute *mesh = mr_get(groups, "mesh");
  if (mesh && mesh->kind == MR_ATTRIBUTE_STRUCT) return read_inline_mesh(arena, mesh, out_mesh);
  const char *name = mr_get_text(groups, "mesh", "");
  for (int i = 0; i < meshes.count; i++) {
    if (strcmp(meshes.items[i]->name, name) != 0) continue;
    *out_mesh = *meshes.items[i];
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "there is no mesh @%s", name);
}

static mr_status read_group_axes(mr_arena *arena, const mr_mesh *mesh, const mr_attribute *list,
                                 mr_axis_parts *out_parts) {
  int count = list ? list->count : 0;
  mr_axis_part *parts = MR_NEW_ARRAY(arena, mr_axis_part, count);
  for (int i = 0; i < count; i++) {
    const char *name = mr_get_text(list->fields[i].value, "name", "");
    int axis = mr_mesh_find_axis(mesh, name);
    if (axis < 0) return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has no axis \"%s\"", name);
    const mr_attribute *part = mr_get(list->fields[i].value, "sub_axis_info");
    parts[i] = mr_whole_axis(mesh, axis);
    if (!part) continue;
    parts[i] = (mr_axis_part){axis, small_integer(part, "pre_size"), small_integer(part, "size")};
  }
  *out_parts = (mr_axis_parts){parts, count};
  return mr_sharding_check(&(mr_sharding){.mesh = mesh, .manual = *out_parts}, MR_NO_INTEGERS);
}

mr_status mr_list_replica_groups(mr_module *module, mr_meshes meshes, mr_op *op) {
  const mr_attribute *groups = mr_get(op->attributes, "replica_groups");
  if (!groups || groups->kind != MR_ATTRIBUTE_STRUCT) return MR_OK;
  mr_arena *arena = module->arena;
  mr_mesh mesh = {0};
  mr_axis_parts parts = {0};
  MR_TRY(find_group_mesh(arena, meshes, groups, &mesh));
  MR_TRY(read_group_axes(arena, &mesh, mr_get(groups, "axes"), &parts));

  // Positions with the same index along the parts come up in the order of their groups.
  int size = mr_axis_parts_size(parts);
  int64_t *ids = MR_NEW_ARRAY(arena, int64_t, mr_mesh_size(&mesh));
  int *groups_met = MR_NEW_ARRAY(arena, int, size);
  for (int position = 0; position < mr_mesh_size(&mesh); position++) {
    int member = mr_axis_parts_index(&mesh, parts, position);
    ids[groups_met[member]++ * size + member] = mr_mesh_device_id(&mesh, position);
  }
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(groups_met[0], size));
  mr_op_set_attribute(module, op, "replica_groups", mr_dense_attribute(arena, type, ids));
  return MR_OK;
}
