#include "compiler/spmd/propagation/slots.h"

#include "compiler/passes/match.h"
#include "compiler/spmd/grid.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"
#include "sharding/reader.h"

#define ALL_AXES UINT32_MAX

typedef struct slot_reader {
  mr_tiling_slots *slots;
  mr_arena *arena;
  mr_meshes meshes;
  mr_device_order order;                 // Of the manual computation that is being read,
  mr_digit_set manual;                   // and its digits.
  MR_LIST(const mr_op *) shape_changes;  // The ends of manual regions in the older form.
  MR_LIST(const mr_value *) varying;     // Values of such regions whose users are yet to be marked.
} slot_reader;

static mr_tiling_slot *create_slot(const slot_reader *reader, const mr_type *type) {
  mr_tiling_slot *slot = MR_NEW(reader->arena, mr_tiling_slot);
  slot->tiling = mr_whole_tiling(type->shape.count, reader->order);
  slot->shape = type->shape;
  slot->manual = reader->manual;
  return slot;
}

static const char *text_of(const slot_reader *reader, const mr_sharding *sharding) {
  return mr_sharding_text(reader->arena, sharding, MR_MESH_INLINE);
}

static bool spans_devices(const slot_reader *reader, const mr_mesh *mesh) {
  return !mr_mesh_is_empty(mesh) && mr_mesh_size(mesh) == reader->slots->grid.device_count;
}

static mr_status check_fit(slot_reader *reader, const mr_sharding *sharding, mr_integers shape) {
  MR_TRY(mr_sharding_check(sharding, shape));
  mr_grid *grid = &reader->slots->grid;
  const mr_mesh *mesh = sharding->mesh;
  bool fits = mr_mesh_size(mesh) == 1 || spans_devices(reader, mesh);
  for (int position = 0; fits && position < mr_mesh_size(mesh); position++) {
    fits = mr_mesh_device_id(mesh, position) < grid->device_count;
  }
  if (!fits) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the mesh of %s does not match the %d devices that the program runs on",
                            text_of(reader, sharding), grid->device_count);
  }
  bool names_axes = !mr_sharding_is_replicated(sharding) || sharding->replicated.count;
  if (!grid->mesh && names_axes && spans_devices(reader, mesh)) mr_grid_set_mesh(grid, mesh);
  return MR_OK;
}

static void note_priority(slot_reader *reader, int priority) {
  mr_tiling_slots *slots = reader->slots;
  for (int i = 0; i < slots->priorities.count; i++) {
    if (slots->priorities.items[i] == priority) return;
  }
  MR_PUSH(reader->arena, &slots->priorities, priority);
}

// A sharding whose mesh does not fit the order at hand gets an order of its own.
static mr_status state(slot_reader *reader, mr_tiling_slot *slot, const mr_sharding *sharding) {
  MR_TRY(check_fit(reader, sharding, slot->shape));
  mr_grid *grid = &reader->slots->grid;
  int rank = slot->shape.count;
  slot->stated = sharding;
  slot->closed_axes = ALL_AXES;
  for (int axis = 0; axis < sharding->rank; axis++) {
    if (sharding->dimensions[axis].is_open) slot->closed_axes &= ~(1U << axis);
    note_priority(reader, sharding->dimensions[axis].priority);
  }
  if (mr_find_tiling(grid, reader->order, sharding, rank, &slot->tiling, &slot->replicated)) {
    return MR_OK;
  }
  mr_device_order order = mr_order_for(reader->arena, grid, sharding);
  slot->closed_axes = ALL_AXES;
  if (mr_find_tiling(grid, order, sharding, rank, &slot->tiling, &slot->replicated)) return MR_OK;
  return mr_status_create(MR_INTERNAL, "no device order fits %s", text_of(reader, sharding));
}

static void drop_digits(mr_tiling *tiling, mr_digit_set digits) {
  tiling->unreduced &= ~digits;
  for (int axis = 0; axis < tiling->rank; axis++) {
    mr_split kept = {0};
    for (int i = 0; i < tiling->axes[axis].count; i++) {
      int digit = tiling->axes[axis].digits[i];
      if (!(digits & mr_digit_bit(digit))) mr_split_add(&kept, digit);
    }
    tiling->axes[axis] = kept;
  }
}

static void mark_varying(slot_reader *reader, const mr_value *value) {
  mr_tiling_slot *slot = mr_slot_of(reader->slots, value);
  if (slot) MR_PUSH(reader->arena, &reader->varying, value);
}

static bool has_manual_axes(const mr_sharding *sharding) {
  return sharding && mr_axis_parts_size(sharding->manual) > 1;
}

// Which device holds which tile shows only at the edges of the program, so within it the order of
// a constraint's mesh does not count.
static mr_status read_constraint(slot_reader *reader, const mr_op *op) {
  const char *text = mr_spelling_of(op->attributes, "sharding");
  const mr_sharding *sharding = NULL;
  MR_TRY(mr_sharding_parse(reader->arena, reader->meshes, text ? text : "", &sharding));
  mr_tiling_slot *slot = mr_slot_of(reader->slots, op->results[0]);
  MR_TRY(state(reader, slot, sharding));
  slot->tiling.order = reader->order;
  drop_digits(&slot->tiling, reader->manual);
  if (has_manual_axes(sharding)) mark_varying(reader, op->results[0]);

  // With no other user to disagree, it says how the operand itself is tiled.
  const mr_value *operand = op->operands[0];
  mr_tiling_slot *source = mr_slot_of(reader->slots, operand);
  bool is_sole_voice = mr_value_has_one_use(operand) || !op->results[0]->uses;
  if (operand->producer && is_sole_voice && !source->stated && source->manual == slot->manual) {
    *source = *slot;
  }
  return MR_OK;
}

static mr_status read_boundary_side(slot_reader *reader, const mr_op *op, const char *name,
                                    int count, mr_shardings *out_shardings) {
  const char *text = mr_spelling_of(op->attributes, name);
  *out_shardings = (mr_shardings){0};
  if (text) MR_TRY(mr_shardings_parse(reader->arena, reader->meshes, text, out_shardings));
  if (out_shardings->count == count) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "expected %d %s, but found %d", count, name,
                          out_shardings->count);
}

// Finds the digits of the manual axes, in the order at hand or else in one that suits their mesh.
static mr_status read_manual_axes(slot_reader *reader, const mr_op *op, const mr_mesh *mesh,
                                  mr_manual_boundary *boundary) {
  const char *spelling = mr_spelling_of(op->attributes, "manual_axes");
  mr_spelling_reader text = mr_spelling_start(reader->arena, spelling ? spelling : "");
  mr_spelling_expect(&text, "#sdy<manual_axes");
  mr_sharding axes = {.mesh = mesh, .manual = mr_spelling_axes(&text, mesh, NULL)};
  mr_spelling_expect(&text, ">");
  MR_TRY(mr_spelling_finish(&text));
  MR_TRY(check_fit(reader, &axes, MR_NO_INTEGERS));
  mr_grid *grid = &reader->slots->grid;
  mr_split split = {0};
  if (!mr_find_split(grid, boundary->order, mesh, axes.manual, &split) && !reader->manual) {
    boundary->order = mr_order_for(reader->arena, grid, &axes);
  }
  if (!mr_find_split(grid, boundary->order, mesh, axes.manual, &split) ||
      (mr_split_set(split) & reader->manual)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "its manual axes clash with those of the computation around it");
  }
  boundary->digits = mr_split_set(split);
  return MR_OK;
}

// How many of the parts cut `size` down to `local_size`, or -1.
static int count_major_parts(mr_axis_parts parts, int64_t size, int64_t local_size) {
  for (int count = parts.count; count >= 0; count--) {
    if (mr_axis_parts_size((mr_axis_parts){parts.items, count}) * local_size == size) return count;
  }
  return -1;
}

// The sharding with only the axes that take `outer` to `inner`.
static mr_status keep_manual_axes(slot_reader *reader, const mr_sharding *sharding,
                                  const mr_type *outer, const mr_type *inner,
                                  const mr_sharding **out_sharding) {
  MR_TRY(check_fit(reader, sharding, outer->shape));
  bool fits = outer->shape.count == inner->shape.count && outer->element == inner->element;
  int rank = outer->shape.count;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(reader->arena, mr_dimension_sharding, rank);
  for (int axis = 0; fits && axis < rank; axis++) {
    mr_axis_parts parts = sharding->rank ? sharding->dimensions[axis].axes : (mr_axis_parts){0};
    parts.count = count_major_parts(parts, outer->shape.items[axis], inner->shape.items[axis]);
    dimensions[axis].axes = parts;
    fits = parts.count >= 0;
  }
  if (!fits) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s with %s has no shards of type %s",
                            mr_type_text(reader->arena, outer), text_of(reader, sharding),
                            mr_type_text(reader->arena, inner));
  }
  mr_sharding kept = {sharding->mesh, dimensions, rank, .unreduced = sharding->unreduced,
                      .reduction = sharding->reduction};
  *out_sharding = mr_arena_copy(reader->arena, &kept, sizeof kept);
  return MR_OK;
}

static bool has_manual_digits_first(const mr_grid *grid, const mr_tiling_slot *slot,
                                    mr_digit_set digits, const mr_type *inner) {
  for (int axis = 0; axis < slot->shape.count; axis++) {
    mr_split split = slot->tiling.axes[axis];
    mr_split manual = mr_split_avoiding(split, ~digits);
    if (mr_split_set(manual) != (mr_split_set(split) & digits)) return false;
    if (mr_tile_count(grid, manual) * inner->shape.items[axis] != slot->shape.items[axis])
      return false;
  }
  return true;
}

// The reader's order is that of the boundary, and its manual digits those from further out.
static mr_status read_crossing(slot_reader *reader, const mr_manual_boundary *boundary,
                               const mr_sharding *sharding, const mr_type *outer,
                               const mr_type *inner, mr_tiling_slot **out_slot) {
  const mr_sharding *manual_only = NULL;
  MR_TRY(keep_manual_axes(reader, sharding, outer, inner, &manual_only));
  mr_tiling_slot *slot = create_slot(reader, outer);
  MR_TRY(state(reader, slot, sharding));
  if (slot->tiling.order != boundary->order) MR_TRY(state(reader, slot, manual_only));
  drop_digits(&slot->tiling, reader->manual);
  if (slot->tiling.order != boundary->order ||
      !has_manual_digits_first(&reader->slots->grid, slot, boundary->digits, inner)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the manual axes of %s must come first, and take %s to %s",
                            text_of(reader, sharding), mr_type_text(reader->arena, outer),
                            mr_type_text(reader->arena, inner));
  }
  slot->replicated |= boundary->digits;
  slot->must_divide = true;
  *out_slot = slot;
  return MR_OK;
}

static mr_status read_block(slot_reader *reader, const mr_block *block);

static mr_status read_crossings(slot_reader *reader, const mr_op *op, mr_manual_boundary *boundary,
                                mr_shardings inputs, mr_shardings outputs) {
  const mr_block *body = op->regions[0];
  boundary->inputs = MR_NEW_ARRAY(reader->arena, mr_tiling_slot *, inputs.count);
  boundary->outputs = MR_NEW_ARRAY(reader->arena, mr_tiling_slot *, outputs.count);
  for (int i = 0; i < inputs.count; i++) {
    MR_TRY_IN(read_crossing(reader, boundary, inputs.items[i], op->operands[i]->type,
                            body->arguments.items[i]->type, &boundary->inputs[i]),
              "operand %d", i);
  }
  for (int i = 0; i < outputs.count; i++) {
    MR_TRY_IN(read_crossing(reader, boundary, outputs.items[i], op->results[i]->type,
                            body->last->operands[i]->type, &boundary->outputs[i]),
              "result %d", i);
  }
  return MR_OK;
}

static const mr_mesh *find_mesh(const slot_reader *reader, mr_shardings inputs,
                                mr_shardings outputs) {
  const mr_mesh *mesh = NULL;
  for (int i = 0; i < inputs.count + outputs.count; i++) {
    mesh = i < inputs.count ? inputs.items[i]->mesh : outputs.items[i - inputs.count]->mesh;
    if (spans_devices(reader, mesh)) break;
  }
  return mesh;
}

// Leaves the reader inside the computation.
static mr_status enter_manual_computation(slot_reader *reader, const mr_op *op) {
  const mr_block *body = op->region_count == 1 ? op->regions[0] : NULL;
  if (!body || !body->last || body->arguments.count != op->operand_count ||
      body->last->operand_count != op->result_count) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "expected a body that takes the operands and returns the results");
  }
  mr_shardings inputs;
  mr_shardings outputs;
  MR_TRY(read_boundary_side(reader, op, "in_shardings", op->operand_count, &inputs));
  MR_TRY(read_boundary_side(reader, op, "out_shardings", op->result_count, &outputs));
  mr_manual_boundary *boundary = MR_NEW(reader->arena, mr_manual_boundary);
  mr_map_put(reader->arena, &reader->slots->boundaries, op, boundary);
  boundary->order = reader->order;
  boundary->digits = ~reader->manual;
  const mr_mesh *mesh = find_mesh(reader, inputs, outputs);
  if (mesh) MR_TRY(read_manual_axes(reader, op, mesh, boundary));
  reader->order = boundary->order;
  MR_TRY(read_crossings(reader, op, boundary, inputs, outputs));
  reader->manual |= boundary->digits;
  return MR_OK;
}

static mr_status read_regions(slot_reader *reader, const mr_op *op) {
  mr_device_order order = reader->order;
  mr_digit_set manual = reader->manual;
  bool is_manual = mr_op_is_named(op, MR_MANUAL_COMPUTATION);
  if (is_manual) MR_TRY(mr_blame_op(op, enter_manual_computation(reader, op)));
  for (int i = 0; (is_manual || mr_op_is_control_flow(op)) && i < op->region_count; i++) {
    const mr_block *region = op->regions[i];
    for (int k = 0; k < region->arguments.count; k++) {
      const mr_value *argument = region->arguments.items[k];
      reader->slots->of_value[argument->id] = is_manual ? create_slot(reader, argument->type)
                                                        : mr_slot_of(reader->slots, op->results[k]);
    }
    MR_TRY(read_block(reader, region));
  }
  reader->order = order;
  reader->manual = manual;
  return MR_OK;
}

static mr_status read_block(slot_reader *reader, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    bool is_entry = mr_op_is_custom_call(op, MR_FULL_TO_SHARD);
    bool differs =
        op->opcode == MR_OP_PARTITION_ID || mr_opcode_has_trait(op->opcode, MR_COLLECTIVE);
    for (int i = 0; i < op->result_count; i++) {
      reader->slots->of_value[op->results[i]->id] = create_slot(reader, op->results[i]->type);
      if (is_entry || (differs && !reader->manual)) mark_varying(reader, op->results[i]);
    }
    if (is_entry || mr_op_is_custom_call(op, MR_SHARD_TO_FULL)) {
      MR_PUSH(reader->arena, &reader->shape_changes, op);
    }
    if (mr_op_is_named(op, MR_SHARDING_CONSTRAINT)) {
      MR_TRY(mr_blame_op(op, read_constraint(reader, op)));
    }
    MR_TRY(read_regions(reader, op));
  }
  return MR_OK;
}

static void mark_users(slot_reader *reader, const mr_use *use) {
  const mr_op *user = use->op;
  bool is_yield = user == user->block->last;
  const mr_op *op = is_yield ? user->block->parent : user;
  if (!op || mr_op_is_custom_call(op, MR_SHARD_TO_FULL)) return;
  if (mr_op_is_named(op, MR_MANUAL_COMPUTATION)) return;
  bool is_condition = is_yield && op->opcode == MR_OP_WHILE && user->block == op->regions[0];
  bool is_pairwise =
      !is_condition && mr_op_is_control_flow(op) && (is_yield || op->opcode == MR_OP_WHILE);
  int first = is_pairwise ? use->operand : 0;
  for (int i = first; i < (is_pairwise ? first + 1 : op->result_count); i++) {
    mark_varying(reader, op->results[i]);
    for (int k = 0; op->opcode == MR_OP_WHILE && k < op->region_count; k++) {
      mark_varying(reader, op->regions[k]->arguments.items[i]);
    }
  }
}

// The older manual regions have no edges in the IR. Whatever depends on a shard is each device's
// own, along every digit, until it becomes a full array again.
static void spread_variation(slot_reader *reader, int value_count) {
  bool *is_marked = MR_NEW_ARRAY(reader->arena, bool, value_count);
  while (reader->varying.count) {
    const mr_value *value = reader->varying.items[--reader->varying.count];
    if (is_marked[value->id]) continue;
    is_marked[value->id] = true;
    mr_tiling_slot *slot = mr_slot_of(reader->slots, value);
    slot->manual = MR_ALL_DIGITS;
    bool is_argument = value->block == reader->slots->entry->body;
    if (!is_argument) drop_digits(&slot->tiling, MR_ALL_DIGITS);
    MR_FOR_EACH_USE (use, value) mark_users(reader, use);
  }
}

static mr_status read_shape_change(slot_reader *reader, const mr_op *op) {
  if (op->operand_count != 1 || op->result_count != 1) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected one operand and one result");
  }
  bool is_entry = mr_op_is_custom_call(op, MR_FULL_TO_SHARD);
  const mr_value *full = is_entry ? op->operands[0] : op->results[0];
  const mr_value *shard = is_entry ? op->results[0] : op->operands[0];
  const mr_tiling_slot *outside = mr_slot_of(reader->slots, full);
  static const mr_mesh no_mesh = {0};
  static const mr_sharding whole = {&no_mesh};
  const mr_sharding *sharding = outside && outside->stated ? outside->stated : &whole;
  MR_TRY(keep_manual_axes(reader, sharding, full->type, shard->type, &sharding));
  mr_tiling_slot *slot = create_slot(reader, full->type);
  MR_TRY(state(reader, slot, sharding));
  if (slot->tiling.order && outside && outside->manual) {
    return mr_status_create(MR_UNIMPLEMENTED, "nested manual regions need one order of devices");
  }
  mr_manual_boundary *boundary = MR_NEW(reader->arena, mr_manual_boundary);
  boundary->inputs = boundary->outputs = mr_arena_copy(reader->arena, &slot, sizeof slot);
  mr_map_put(reader->arena, &reader->slots->boundaries, op, boundary);
  return MR_OK;
}

static mr_status read_parameter(slot_reader *reader, const mr_type *type,
                                const mr_attribute *attributes, const mr_sharding *given,
                                bool is_replicated_by_default, mr_tiling_slot **out_slot) {
  mr_tiling_slot *slot = create_slot(reader, type);
  *out_slot = slot;
  slot->must_divide = true;
  if (is_replicated_by_default) slot->closed_axes = ALL_AXES;
  mr_shardings stated = {&given, 1};
  if (!given) MR_TRY(mr_read_stated_shardings(reader->arena, reader->meshes, attributes, &stated));
  return stated.count && stated.items[0] ? state(reader, slot, stated.items[0]) : MR_OK;
}

static mr_status read_signature(slot_reader *reader, const mr_spmd_options *options) {
  mr_tiling_slots *slots = reader->slots;
  const mr_function *entry = slots->entry;
  for (int i = 0; i < entry->body->arguments.count; i++) {
    const mr_value *argument = entry->body->arguments.items[i];
    const mr_sharding *given = options->argument_shardings ? options->argument_shardings[i] : NULL;
    MR_TRY_IN(read_parameter(reader, argument->type, entry->argument_attributes.items[i], given,
                             options->replicates_arguments, &slots->of_value[argument->id]),
              "argument %d", i);
    if (has_manual_axes(mr_slot_of(slots, argument)->stated)) mark_varying(reader, argument);
  }
  for (int i = 0; i < entry->results.count; i++) {
    mr_function_result result = entry->results.items[i];
    const mr_sharding *given = options->result_shardings ? options->result_shardings[i] : NULL;
    MR_TRY_IN(read_parameter(reader, result.type, result.attributes, given,
                             options->replicates_results, &slots->results[i]),
              "result %d", i);
  }
  return MR_OK;
}

// For a program that splits nothing.
static const mr_mesh *any_mesh(const slot_reader *reader) {
  for (int i = 0; i < reader->meshes.count; i++) {
    const mr_sharding whole = {reader->meshes.items[i]};
    if (spans_devices(reader, whole.mesh) && !whole.mesh->device_ids) return whole.mesh;
  }
  mr_mesh_axis axis = {"devices", reader->slots->grid.device_count};
  return mr_mesh_clone(reader->arena, &(mr_mesh){.axes = &axis, .axis_count = 1});
}

static mr_status take_mesh(slot_reader *reader, const mr_mesh *mesh) {
  MR_TRY(check_fit(reader, &(mr_sharding){mesh}, MR_NO_INTEGERS));
  if (spans_devices(reader, mesh)) mr_grid_set_mesh(&reader->slots->grid, mesh);
  return MR_OK;
}

mr_status mr_read_slots(mr_arena *arena, const mr_module *module, mr_meshes meshes,
                        const mr_spmd_options *options, mr_tiling_slots *out_slots) {
  const mr_function *entry = mr_module_entry(module);
  *out_slots =
      (mr_tiling_slots){.arena = arena,
                        .entry = entry,
                        .grid = {.device_count = options->partition_count},
                        .of_value = MR_NEW_ARRAY(arena, mr_tiling_slot *, module->value_count),
                        .results = MR_NEW_ARRAY(arena, mr_tiling_slot *, entry->results.count),
                        .rules = MR_NEW_ARRAY(arena, const mr_factor_rule *, module->op_count)};
  slot_reader reader = {out_slots, arena, meshes};
  note_priority(&reader, 0);
  if (options->mesh) MR_TRY(take_mesh(&reader, options->mesh));
  MR_TRY(read_signature(&reader, options));
  MR_TRY(read_block(&reader, entry->body));
  if (!out_slots->grid.mesh) mr_grid_set_mesh(&out_slots->grid, any_mesh(&reader));
  spread_variation(&reader, module->value_count);
  for (int i = 0; i < reader.shape_changes.count; i++) {
    const mr_op *op = reader.shape_changes.items[i];
    MR_TRY(mr_blame_op(op, read_shape_change(&reader, op)));
  }
  return MR_OK;
}
