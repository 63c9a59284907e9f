#include "compiler/passes/collectives/mesh_groups.h"

#include "compiler/passes/match.h"
#include "sharding/sharding.h"

static const mr_attribute *find_named_mesh(const mr_module *module, const char *name) {
  for (const mr_op *op = module->globals ? module->globals->first : NULL; op; op = op->next) {
    if (!mr_get_text_is(op->attributes, "sym_name", name)) continue;
    const mr_attribute *mesh = mr_get(op->attributes, "mesh");
    return mesh ? mesh : mr_get(op->attributes, "stablehlo.mesh");
  }
  return NULL;
}

// What does not fit becomes a number that the checks refuse.
static int narrow(int64_t number) {
  return number < 0 || number > INT32_MAX ? -1 : (int)number;
}

static mr_status read_mesh_struct(mr_arena *arena, const mr_attribute *spelled,
                                  const mr_mesh **out_mesh) {
  const mr_attribute *listed = mr_get(spelled, "axes");
  mr_mesh *mesh = MR_NEW(arena, mr_mesh);
  mesh->axis_count = listed ? listed->count : 0;
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, mesh->axis_count);
  for (int i = 0; i < mesh->axis_count; i++) {
    const mr_attribute *axis = listed->fields[i].value;
    axes[i] =
        (mr_mesh_axis){mr_get_text(axis, "name", NULL), narrow(mr_get_integer(axis, "size", 0))};
  }
  mesh->axes = axes;
  MR_TRY(mr_mesh_check(mesh));
  *out_mesh = mesh;

  const mr_attribute *ids = mr_get(spelled, "device_ids");
  if (!ids || ids->kind != MR_ATTRIBUTE_DENSE || !mr_type_element_count(ids->type)) return MR_OK;
  int size = mr_mesh_size(mesh);
  if (!mr_is_integer(ids->type->element) || mr_type_element_count(ids->type) != size) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected %d device ids for the mesh", size);
  }
  int *device_ids = MR_NEW_ARRAY(arena, int, size);
  for (int i = 0; i < size; i++) device_ids[i] = narrow(mr_dense_index(ids, i));
  mesh->device_ids = device_ids;
  return mr_mesh_check(mesh);
}

static mr_status read_mesh(const mr_module *module, const mr_op *op, const mr_attribute *spelled,
                           const mr_mesh **out_mesh) {
  if (spelled && (spelled->kind == MR_ATTRIBUTE_SYMBOL || spelled->kind == MR_ATTRIBUTE_STRING)) {
    spelled = find_named_mesh(module, spelled->text);
  }
  if (spelled && spelled->kind == MR_ATTRIBUTE_OPAQUE) {
    return mr_mesh_parse(module->arena, NULL, spelled->text, out_mesh);
  }
  if (spelled && mr_get(spelled, "axes")) return read_mesh_struct(module->arena, spelled, out_mesh);
  return mr_op_error(op, MR_INVALID_ARGUMENT, "its groups name no mesh of the module");
}

static mr_status read_axes(mr_arena *arena, const mr_op *op, const mr_mesh *mesh,
                           const mr_attribute *listed, mr_axis_parts *out_parts) {
  int count = listed ? listed->count : 0;
  mr_axis_part *parts = MR_NEW_ARRAY(arena, mr_axis_part, count);
  for (int i = 0; i < count; i++) {
    const char *name = mr_get_text(listed->fields[i].value, "name", "");
    int axis = mr_mesh_find_axis(mesh, name);
    if (axis < 0) return mr_op_error(op, MR_INVALID_ARGUMENT, "the mesh has no axis \"%s\"", name);
    const mr_attribute *part = mr_get(listed->fields[i].value, "sub_axis_info");
    parts[i] = (mr_axis_part){axis, narrow(mr_get_integer(part, "pre_size", 1)),
                              narrow(mr_get_integer(part, "size", mesh->axes[axis].size))};
  }
  *out_parts = (mr_axis_parts){parts, count};
  return mr_sharding_check(&(mr_sharding){.mesh = mesh, .replicated = *out_parts}, MR_NO_INTEGERS);
}

// The position that differs from this one only by being first along each of the parts.
static int first_along(const mr_mesh *mesh, mr_axis_parts parts, int position) {
  int first = position;
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    int stride = mesh->axes[part.axis].size / (part.pre_size * part.size);
    for (int axis = part.axis + 1; axis < mesh->axis_count; axis++) stride *= mesh->axes[axis].size;
    first -= position / stride % part.size * stride;
  }
  return first;
}

mr_status mr_groups_from_mesh_axes(const mr_module *module, const mr_op *op,
                                   const mr_attribute *spelled, mr_device_groups *groups) {
  mr_arena *arena = module->arena;
  const mr_mesh *mesh = NULL;
  mr_axis_parts parts = {0};
  MR_TRY(read_mesh(module, op, mr_get(spelled, "mesh"), &mesh));
  MR_TRY(read_axes(arena, op, mesh, mr_get(spelled, "axes"), &parts));
  int group_size = mr_axis_parts_size(parts);
  int **members = MR_NEW_ARRAY(arena, int *, mr_mesh_size(mesh));
  for (int position = 0; position < mr_mesh_size(mesh); position++) {
    int first = first_along(mesh, parts, position);
    if (first == position) {
      members[first] = MR_NEW_ARRAY(arena, int, group_size);
      MR_PUSH(arena, &groups->list, (mr_device_group){members[first], group_size, group_size});
    }
    members[first][mr_axis_parts_index(mesh, parts, position)] = mr_mesh_device_id(mesh, position);
  }
  return MR_OK;
}
