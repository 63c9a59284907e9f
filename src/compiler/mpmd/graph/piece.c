#include "compiler/mpmd/graph/piece.h"

#include <string.h>

#include "ir/clone.h"

enum { DEEPEST_CHEAP_CONSTANT = 8 };

int *mr_number_slot(mr_arena *arena, mr_map *map, const void *key, size_t key_size) {
  void **slot = mr_map_slot(arena, map, key, key_size);
  if (!*slot) *slot = mr_arena_copy(arena, &(int){-1}, sizeof(int));
  return *slot;
}

bool mr_opcode_spreads_constants(mr_opcode opcode) {
  return opcode == MR_OP_CONSTANT || opcode == MR_OP_IOTA || opcode == MR_OP_BROADCAST_IN_DIM ||
         opcode == MR_OP_RESHAPE || opcode == MR_OP_CONVERT;
}

bool mr_value_is_cheap_constant(const mr_value *value) {
  for (int depth = 0; depth < DEEPEST_CHEAP_CONSTANT; depth++) {
    const mr_op *op = value->producer;
    if (!op || !mr_opcode_spreads_constants(op->opcode)) return false;
    if (!op->operand_count) return true;
    value = op->operands[0];
  }
  return false;
}

// Shardy's ops are unknown to the IR, but only a sharding group matters without being used.
static bool has_effect(const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (has_effect(inner)) return true;
    }
  }
  if (op->opcode == MR_OP_UNKNOWN) return strncmp(op->name, "sdy.", 4) != 0;
  return op->opcode == MR_OP_CALL || mr_opcode_has_trait(op->opcode, MR_SIDE_EFFECT) ||
         mr_get_integer(op->attributes, "has_side_effect", false);
}

// Spelling a block's structure, without its locations.

typedef struct speller {
  mr_piece_library *library;
  mr_writer text;
  mr_map numbers;
  int value_count;
} speller;

// The first attribute that was equal to this one.
static const mr_attribute *unique_attribute(mr_piece_library *library,
                                            const mr_attribute *attribute) {
  if (!attribute || !attribute->count) return NULL;
  for (uint64_t key = mr_attribute_hash(attribute);; key++) {
    void **slot = mr_map_slot(library->arena, &library->attributes, &key, sizeof key);
    if (!*slot) *slot = (void *)attribute;
    if (mr_attribute_equal(*slot, attribute)) return *slot;
  }
}

static int *number_of(speller *speller, const mr_value *value) {
  return mr_number_slot(speller->text.arena, &speller->numbers, &value->id, sizeof value->id);
}

static void spell_definitions(speller *speller, int count, mr_value *const *values) {
  mr_write(&speller->text, &count, sizeof count);
  for (int i = 0; i < count; i++) {
    *number_of(speller, values[i]) = speller->value_count++;
    mr_type_print(&speller->text, values[i]->type);
    mr_write(&speller->text, "", 1);
  }
}

static void spell_block(speller *speller, const mr_block *block) {
  mr_writer *text = &speller->text;
  spell_definitions(speller, block->arguments.count, block->arguments.items);
  MR_FOR_EACH_OP (op, block) {
    mr_write(text, op->name, strlen(op->name) + 1);
    uintptr_t counts[] = {(uintptr_t)unique_attribute(speller->library, op->attributes),
                          (uintptr_t)op->operand_count, (uintptr_t)op->region_count};
    mr_write(text, counts, sizeof counts);
    for (int i = 0; i < op->operand_count; i++) {
      mr_write(text, number_of(speller, op->operands[i]), sizeof(int));
    }
    for (int i = 0; i < op->region_count; i++) spell_block(speller, op->regions[i]);
    spell_definitions(speller, op->result_count, op->results);
  }
  mr_write(text, "", 1);
}

static const mr_piece *add_piece(mr_piece_library *library, const mr_block *body,
                                 mr_arena *scratch) {
  const mr_op *end = body->last;
  int *echoes = MR_NEW_ARRAY(library->arena, int, end->operand_count);
  int *firsts = MR_NEW_ARRAY(library->arena, int, end->operand_count);
  mr_map returned = {0};
  for (int i = 0; i < end->operand_count; i++) {
    const mr_value *value = end->operands[i];
    echoes[i] = value->producer ? -1 : value->index;
    int *first = mr_number_slot(scratch, &returned, &value->id, sizeof value->id);
    if (*first < 0) *first = i;
    firsts[i] = *first;
  }
  mr_piece *piece = MR_NEW(library->arena, mr_piece);
  *piece = (mr_piece){.id = library->pieces.count,
                      .body = body,
                      .argument_count = body->arguments.count,
                      .result_count = end->operand_count,
                      .echoed_arguments = echoes,
                      .first_results = firsts};
  MR_FOR_EACH_OP (op, body) piece->has_effect |= has_effect(op);
  MR_PUSH(library->arena, &library->pieces, piece);
  return piece;
}

mr_builder mr_piece_start(mr_piece_library *library, const mr_location *location) {
  return (mr_builder){library->module, mr_block_create(library->module), NULL, location};
}

const mr_piece *mr_piece_finish(mr_piece_library *library, const mr_builder *builder, int count,
                                mr_value *const *results) {
  mr_build_op(builder, MR_OP_FUNCTION_RETURN, count, results, 0, NULL);
  mr_arena *scratch = mr_arena_create_child(library->arena);
  speller speller = {.library = library, .text.arena = scratch};
  spell_block(&speller, builder->block);
  void **slot =
      mr_map_slot(library->arena, &library->by_structure, speller.text.data, speller.text.size);
  if (!*slot) *slot = (void *)add_piece(library, builder->block, scratch);
  mr_arena_destroy(scratch);
  return *slot;
}

// Composing.

static const mr_piece *build_composition(mr_piece_library *library, const mr_int_list *recipe,
                                         mr_arena *scratch) {
  const int *next = recipe->items;
  int argument_count = *next++;
  int part_count = *next++;
  mr_builder builder = mr_piece_start(library, NULL);
  MR_LIST(mr_value *) values = {0};
  for (int i = 0; i < argument_count; i++) MR_PUSH(scratch, &values, NULL);
  for (int part = 0; part < part_count; part++) {
    const mr_piece *piece = library->pieces.items[*next++];
    mr_cloner cloner = {.target = library->module, .scratch = scratch};
    for (int i = 0; i < piece->argument_count; i++) {
      const mr_value *parameter = piece->body->arguments.items[i];
      mr_value **operand = &values.items[*next++];
      if (!*operand) {
        *operand = mr_block_add_argument(library->module, builder.block, parameter->type);
      }
      mr_cloner_map(&cloner, parameter, *operand);
    }
    for (const mr_op *op = piece->body->first; op->next; op = op->next) {
      mr_block_insert(builder.block, NULL, mr_clone_op(&cloner, op));
    }
    for (int i = 0; i < piece->result_count; i++) {
      MR_PUSH(scratch, &values, mr_cloner_lookup(&cloner, piece->body->last->operands[i]));
    }
  }
  int result_count = (int)(recipe->items + recipe->count - next);
  mr_value **results = MR_NEW_ARRAY(scratch, mr_value *, result_count);
  for (int i = 0; i < result_count; i++) results[i] = values.items[next[i]];
  return mr_piece_finish(library, &builder, result_count, results);
}

const mr_piece *mr_piece_compose(mr_piece_library *library, const mr_int_list *recipe) {
  void **slot = mr_map_slot(library->arena, &library->compositions, recipe->items,
                            (size_t)recipe->count * sizeof(int));
  if (!*slot) {
    mr_arena *scratch = mr_arena_create_child(library->arena);
    *slot = (void *)build_composition(library, recipe, scratch);
    mr_arena_destroy(scratch);
  }
  return *slot;
}

// Slicing and splitting.

// The ops and values of a piece that something depends on.
typedef struct need {
  mr_arena *scratch;
  mr_map set;
} need;

static void add_need(need *need, const void *thing) {
  mr_map_put(need->scratch, &need->set, thing, thing);
}

static bool is_needed(const need *need, const void *thing) {
  return mr_map_get(&need->set, thing) != NULL;
}

static void need_operands(need *need, const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) add_need(need, op->operands[i]);
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) need_operands(need, inner);
  }
}

static need find_needs(mr_arena *scratch, const mr_piece *piece, const bool *is_wanted) {
  need need = {.scratch = scratch};
  const mr_op *end = piece->body->last;
  for (int i = 0; i < piece->result_count; i++) {
    if (is_wanted[i]) add_need(&need, end->operands[i]);
  }
  for (const mr_op *op = end->previous; op; op = op->previous) {
    bool is_live = has_effect(op);
    for (int i = 0; i < op->result_count; i++) is_live |= is_needed(&need, op->results[i]);
    if (!op->result_count && op->operand_count) is_live = true;  // A sharding group.
    if (!is_live) continue;
    add_need(&need, op);
    need_operands(&need, op);
  }
  return need;
}

static void **slot_for_flags(mr_piece_library *library, mr_map *map, const mr_piece *piece,
                             const bool *flags) {
  mr_int_list *key = &library->key;
  key->count = 0;
  MR_PUSH(library->arena, key, piece->id);
  for (int i = 0; i < piece->result_count; i++) {
    if (flags[i]) MR_PUSH(library->arena, key, i);
  }
  return mr_map_slot(library->arena, map, key->items, (size_t)key->count * sizeof(int));
}

static void add_parameter(mr_cloner *cloner, const mr_builder *builder, const mr_value *value) {
  mr_cloner_map(cloner, value, mr_block_add_argument(builder->module, builder->block, value->type));
}

static mr_piece_slice build_slice(mr_piece_library *library, const mr_piece *piece,
                                  const bool *is_wanted, mr_arena *scratch) {
  need need = find_needs(scratch, piece, is_wanted);
  mr_builder builder = mr_piece_start(library, NULL);
  mr_cloner cloner = {.target = library->module, .scratch = scratch};
  int *arguments = MR_NEW_ARRAY(library->arena, int, piece->argument_count);
  for (int i = 0; i < piece->argument_count; i++) {
    if (!is_needed(&need, piece->body->arguments.items[i])) continue;
    arguments[builder.block->arguments.count] = i;
    add_parameter(&cloner, &builder, piece->body->arguments.items[i]);
  }
  MR_FOR_EACH_OP (op, piece->body) {
    if (is_needed(&need, op)) mr_block_insert(builder.block, NULL, mr_clone_op(&cloner, op));
  }
  mr_value **results = MR_NEW_ARRAY(scratch, mr_value *, piece->result_count);
  int count = 0;
  for (int i = 0; i < piece->result_count; i++) {
    if (is_wanted[i]) results[count++] = mr_cloner_lookup(&cloner, piece->body->last->operands[i]);
  }
  return (mr_piece_slice){mr_piece_finish(library, &builder, count, results), arguments};
}

mr_piece_slice mr_piece_keep(mr_piece_library *library, const mr_piece *piece,
                             const bool *is_wanted) {
  void **slot = slot_for_flags(library, &library->slices, piece, is_wanted);
  if (!*slot) {
    mr_arena *scratch = mr_arena_create_child(library->arena);
    mr_piece_slice slice = build_slice(library, piece, is_wanted, scratch);
    *slot = mr_arena_copy(library->arena, &slice, sizeof slice);
    mr_arena_destroy(scratch);
  }
  return *(const mr_piece_slice *)*slot;
}

// What the urgent ops make for the others. Constants are made again instead.
static mr_residual_list find_residuals(const mr_piece *piece, const need *urgent) {
  need later = {.scratch = urgent->scratch};
  for (const mr_op *op = piece->body->first; op->next; op = op->next) {
    if (!is_needed(urgent, op)) need_operands(&later, op);
  }
  mr_residual_list residuals = {0};
  MR_FOR_EACH_OP (op, piece->body) {
    for (int i = 0; is_needed(urgent, op) && i < op->result_count; i++) {
      mr_value *value = op->results[i];
      if (!is_needed(&later, value) || mr_value_is_cheap_constant(value)) continue;
      MR_PUSH(urgent->scratch, &residuals, value);
    }
  }
  return residuals;
}

static const mr_piece *build_half(mr_piece_library *library, const mr_piece *piece,
                                  mr_residual_list residuals, bool is_first, mr_arena *scratch) {
  mr_builder builder = mr_piece_start(library, NULL);
  mr_cloner cloner = {.target = library->module, .scratch = scratch};
  for (int i = 0; i < piece->argument_count; i++) {
    add_parameter(&cloner, &builder, piece->body->arguments.items[i]);
  }
  for (const mr_op *op = piece->body->first; op->next; op = op->next) {
    mr_block_insert(builder.block, NULL, mr_clone_op(&cloner, op));
  }
  for (int i = 0; !is_first && i < residuals.count; i++) {
    mr_value *copy = mr_cloner_lookup(&cloner, residuals.items[i]);
    add_parameter(&cloner, &builder, residuals.items[i]);
    mr_value_replace_uses(copy, mr_cloner_lookup(&cloner, residuals.items[i]));
  }
  MR_LIST(mr_value *) results = {0};
  for (int i = 0; i < piece->result_count; i++) {
    MR_PUSH(scratch, &results, mr_cloner_lookup(&cloner, piece->body->last->operands[i]));
  }
  for (int i = 0; is_first && i < residuals.count; i++) {
    MR_PUSH(scratch, &results, mr_cloner_lookup(&cloner, residuals.items[i]));
  }
  return mr_piece_finish(library, &builder, results.count, results.items);
}

mr_piece_halves mr_piece_split_at(mr_piece_library *library, const mr_piece *piece,
                                  mr_residual_list residuals) {
  mr_arena *scratch = mr_arena_create_child(library->arena);
  mr_piece_halves halves = {build_half(library, piece, residuals, true, scratch),
                            build_half(library, piece, residuals, false, scratch)};
  mr_arena_destroy(scratch);
  return halves;
}

static mr_piece_halves build_halves(mr_piece_library *library, const mr_piece *piece,
                                    const bool *is_urgent, mr_arena *scratch) {
  need urgent = find_needs(scratch, piece, is_urgent);
  bool *is_from_first = MR_NEW_ARRAY(library->arena, bool, piece->result_count);
  int first_count = 0;
  for (int i = 0; i < piece->result_count; i++) {
    const mr_op *producer = piece->body->last->operands[i]->producer;
    is_from_first[i] = !producer || is_needed(&urgent, producer);
    first_count += is_from_first[i];
  }
  if (!first_count || first_count == piece->result_count) return (mr_piece_halves){0};
  mr_piece_halves halves = mr_piece_split_at(library, piece, find_residuals(piece, &urgent));
  halves.is_from_first = is_from_first;
  return halves;
}

const mr_piece_halves *mr_piece_split(mr_piece_library *library, const mr_piece *piece,
                                      const bool *is_urgent) {
  if (piece->has_effect) return NULL;
  void **slot = slot_for_flags(library, &library->splits, piece, is_urgent);
  if (!*slot) {
    mr_arena *scratch = mr_arena_create_child(library->arena);
    mr_piece_halves halves = build_halves(library, piece, is_urgent, scratch);
    *slot = mr_arena_copy(library->arena, &halves, sizeof halves);
    mr_arena_destroy(scratch);
  }
  const mr_piece_halves *halves = *slot;
  return halves->first ? halves : NULL;
}
