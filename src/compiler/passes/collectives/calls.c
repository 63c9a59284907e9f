#include "compiler/passes/collectives/calls.h"

#include "compiler/passes/build.h"

static int device_count_of(const mr_builder *builder) {
  return mr_module_device_grid(builder->module).device_count;
}

// The call stands first in its function, outside every loop and scalar region.
mr_value *mr_build_position(const mr_builder *builder) {
  mr_block *body = builder->block;
  while (body->parent) body = body->parent->block;
  mr_builder start = {builder->module, body, body->first, builder->location};
  const mr_type *type = mr_tensor_type(builder->module->arena, MR_U32, MR_NO_INTEGERS);
  return mr_build_kernel_call(&start, "mr_device_position", (mr_bytes){"", 0}, 0, NULL, 1, &type)
      ->results[0];
}

mr_value *mr_build_device_entry(const mr_builder *builder, const int *table) {
  mr_arena *arena = builder->module->arena;
  const mr_type *type = mr_tensor_type(arena, MR_I32, MR_INTEGERS(device_count_of(builder)));
  mr_value *entries = mr_build_constant(builder, mr_dense_attribute(arena, type, table));
  return mr_build_slice_at(builder, entries, 0, mr_build_position(builder));
}

static mr_op *call_in_order(const mr_builder *builder, const char *kernel,
                            const mr_writer *parameters, int operand_count,
                            mr_value *const *operands, int result_count,
                            const mr_type *const *result_types) {
  mr_op *call =
      mr_build_kernel_call(builder, kernel, (mr_bytes){parameters->data, parameters->size},
                           operand_count, operands, result_count, result_types);
  mr_op_set_attribute(builder->module, call, "has_side_effect", mr_bool_attribute(true));
  return call;
}

static mr_writer start_parameters(const mr_collective_site *site, mr_collective_kind kind,
                                  int count, const mr_collective_part *parts) {
  mr_collective_parameters header = {kind, mr_op_channel(site->op), device_count_of(site->builder),
                                     count};
  mr_writer parameters = {.arena = site->builder->module->arena};
  mr_write(&parameters, &header, sizeof header);
  mr_write(&parameters, parts, (size_t)count * sizeof *parts);
  return parameters;
}

static void write_groups(mr_writer *parameters, const mr_device_groups *groups, int device_count) {
  mr_group_place *places = MR_NEW_ARRAY(parameters->arena, mr_group_place, device_count);
  int32_t *members = MR_NEW_ARRAY(parameters->arena, int32_t, device_count);
  int next = 0;
  for (int g = 0; g < groups->list.count; g++) {
    mr_device_group group = groups->list.items[g];
    for (int rank = 0; rank < group.count; rank++) {
      places[group.items[rank]] = (mr_group_place){next, group.count, rank};
      members[next + rank] = group.items[rank];
    }
    next += group.count;
  }
  for (int position = 0; position < device_count; position++) {
    if (places[position].count) continue;
    places[position] = (mr_group_place){next, 1, 0};
    members[next++] = position;
  }
  mr_write(parameters, places, (size_t)device_count * sizeof *places);
  mr_write(parameters, members, (size_t)device_count * sizeof *members);
}

mr_value **mr_build_collective(const mr_collective_site *site, mr_collective_kind kind, int count,
                               const mr_collective_part *parts, mr_value *const *operands,
                               const mr_type *const *result_types) {
  mr_writer parameters = start_parameters(site, kind, count, parts);
  write_groups(&parameters, &site->groups, device_count_of(site->builder));
  mr_op *call = call_in_order(site->builder, "mr_device_collective", &parameters, count, operands,
                              count, result_types);
  if (kind != MR_COLLECTIVE_ALL_REDUCE) return call->results;

  // An operand that the program has just computed is summed where it lies.
  int64_t *aliases = MR_NEW_ARRAY(parameters.arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    int use_count = 0;
    MR_FOR_EACH_USE (use, operands[i]) use_count += use->op != site->op;
    aliases[i] = operands[i]->producer && use_count == 1 ? i : -1;
  }
  mr_set_integers(site->builder, call, "aliases", (mr_integers){aliases, count});
  return call->results;
}

mr_value **mr_build_permute_call(const mr_collective_site *site, const int *sources, int count,
                                 mr_value *const *operands) {
  mr_arena *arena = site->builder->module->arena;
  mr_collective_part *parts = MR_NEW_ARRAY(arena, mr_collective_part, count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  for (int i = 0; i < count; i++) {
    types[i] = operands[i]->type;
    parts[i] = (mr_collective_part){1, mr_type_byte_size(types[i])};
  }
  int device_count = device_count_of(site->builder);
  mr_writer parameters = start_parameters(site, MR_COLLECTIVE_PERMUTE, count, parts);
  for (int position = 0; position < device_count; position++) {
    mr_write(&parameters, &(mr_group_place){0, device_count, position}, sizeof(mr_group_place));
  }
  mr_write(&parameters, sources, (size_t)device_count * sizeof *sources);
  return call_in_order(site->builder, "mr_device_collective", &parameters, count, operands, count,
                       types)
      ->results;
}

static mr_writer message_parameters(const mr_collective_site *site, const int *peers,
                                    const mr_type *type) {
  mr_message_parameters header = {mr_op_channel(site->op), mr_type_byte_size(type),
                                  device_count_of(site->builder)};
  mr_writer parameters = {.arena = site->builder->module->arena};
  mr_write(&parameters, &header, sizeof header);
  for (int i = 0; i < header.device_count; i++) {
    mr_write(&parameters, &(int64_t){peers[i]}, sizeof(int64_t));
  }
  return parameters;
}

void mr_build_send(const mr_collective_site *site, const int *peers, mr_value *operand) {
  mr_writer parameters = message_parameters(site, peers, operand->type);
  call_in_order(site->builder, "mr_device_send", &parameters, 1, &operand, 0, NULL);
}

mr_value *mr_build_receive(const mr_collective_site *site, const int *peers, const mr_type *type) {
  mr_writer parameters = message_parameters(site, peers, type);
  return call_in_order(site->builder, "mr_device_receive", &parameters, 0, NULL, 1, &type)
      ->results[0];
}
