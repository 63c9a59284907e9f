#include "compiler/passes/collectives/reduce.h"

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"

mr_collective_part mr_rows_from(const mr_type *type, int axis) {
  mr_integers row = {type->shape.items + axis, type->shape.count - axis};
  return (mr_collective_part){mr_integers_product((mr_integers){type->shape.items, axis}),
                              mr_integers_product(row) * mr_traits(type->element)->size};
}

static const mr_type *stacked_type(mr_arena *arena, const mr_type *type, int count) {
  mr_axes shape = {{count}, 1};
  for (int i = 0; i < type->shape.count; i++) mr_axes_add(&shape, type->shape.items[i]);
  return mr_type_with_shape(arena, type, mr_axes_list(&shape));
}

mr_value *mr_build_exchange(const mr_collective_site *site, mr_value *operand, int axis) {
  mr_arena *arena = site->builder->module->arena;
  mr_axes shape = mr_axes_from(mr_shape(operand));
  shape.items[axis] /= site->groups.largest;
  const mr_type *piece = mr_type_with_shape(arena, operand->type, mr_axes_list(&shape));
  const mr_type *type = stacked_type(arena, piece, site->groups.largest);
  mr_collective_part part = mr_rows_from(piece, axis);
  return mr_build_collective(site, MR_COLLECTIVE_ALL_TO_ALL, 1, &part, &operand, &type)[0];
}

// The type in which the transport sums these, or MR_INVALID_ELEMENT if it cannot do the op.
static mr_element_type summed_type(const mr_op *op, const mr_type *type) {
  bool is_sum = op->region_count == 0 || mr_match_combiner(op->regions[0]) == MR_OP_ADD;
  if (!is_sum || type->quantization || type->element == MR_BOOL) return MR_INVALID_ELEMENT;
  const mr_element_traits *traits = mr_traits(type->element);
  return traits->bits >= 32 ? type->element : mr_element_type_of(traits->kind, 32);
}

static mr_reduction sum_of(mr_element_type element) {
  bool is_wide = mr_traits(mr_real_type(element))->bits == 64;
  if (mr_is_integer(element)) return is_wide ? MR_REDUCE_SUM_64 : MR_REDUCE_SUM_32;
  return is_wide ? MR_REDUCE_SUM_F64 : MR_REDUCE_SUM_F32;
}

// A combiner may work on a wider type than the operand's.
static mr_value *promoted_operand(const mr_collective_site *site, int index) {
  mr_value *operand = site->op->operands[index];
  const mr_type *type = site->op->results[index]->type;
  return type->quantization ? operand : mr_build_convert(site->builder, operand, type->element);
}

static mr_value *term_at(const mr_builder *builder, mr_value *terms, int rank) {
  mr_integers shape = {mr_shape(terms).items + 1, mr_rank(terms) - 1};
  return mr_build_reshape(builder, mr_build_slice_axis(builder, terms, 0, rank, rank + 1), shape);
}

static mr_value *combine(const mr_collective_site *site, mr_value *left, mr_value *right) {
  const mr_builder *builder = site->builder;
  if (site->op->region_count == 0) return mr_build_binary(builder, MR_OP_ADD, left, right);
  const mr_block *region = site->op->regions[0];
  mr_value *operands[] = {left, right};
  if (mr_region_is_elementwise(region)) {
    mr_value *result = NULL;
    mr_build_mapped(builder, region, mr_shape(left), operands, &result);
    return result;
  }
  mr_op *map = mr_build_op(builder, MR_OP_MAP, 2, operands, 1, &left->type);
  mr_axes axes = mr_other_axes(mr_rank(left), MR_NO_INTEGERS, MR_NO_INTEGERS);
  mr_set_integers(builder, map, "dimensions", mr_axes_list(&axes));
  mr_copy_region(builder, map, region);
  return map->results[0];
}

// The size of the running device's group, or NULL if all the groups have the same.
static mr_value *uneven_group_size(const mr_collective_site *site) {
  const mr_module *module = site->builder->module;
  int *sizes = MR_NEW_ARRAY(module->arena, int, mr_module_device_grid(module).device_count);
  int full_count = 0;
  for (int g = 0; g < site->groups.list.count; g++) {
    mr_device_group group = site->groups.list.items[g];
    for (int i = 0; i < group.count; i++) sizes[group.items[i]] = group.count;
    if (group.count == site->groups.largest) full_count += group.count;
  }
  bool is_even = full_count == mr_module_device_grid(module).device_count;
  return is_even ? NULL : mr_build_device_entry(site->builder, sizes);
}

static mr_value *fold(const mr_collective_site *site, mr_value *terms) {
  const mr_builder *builder = site->builder;
  mr_value *group_size = uneven_group_size(site);
  mr_value *total = term_at(builder, terms, 0);
  for (int rank = 1; rank < site->groups.largest; rank++) {
    mr_value *next = combine(site, total, term_at(builder, terms, rank));
    if (group_size) {
      mr_value *has_term =
          mr_build_compare(builder, "GT", group_size, mr_build_like(builder, group_size, rank));
      next =
          mr_build_select(builder, mr_build_filled(builder, has_term, mr_shape(next)), next, total);
    }
    total = next;
  }
  return total;
}

static mr_value *gather_and_fold(const mr_collective_site *site, mr_value *operand) {
  const mr_type *type =
      stacked_type(site->builder->module->arena, operand->type, site->groups.largest);
  mr_collective_part part = mr_rows_from(operand->type, 0);
  return fold(site,
              mr_build_collective(site, MR_COLLECTIVE_ALL_GATHER, 1, &part, &operand, &type)[0]);
}

mr_value **mr_expand_all_reduce(const mr_collective_site *site) {
  const mr_op *op = site->op;
  mr_arena *arena = site->builder->module->arena;
  mr_value **results = MR_NEW_ARRAY(arena, mr_value *, op->result_count);
  mr_value **operands = MR_NEW_ARRAY(arena, mr_value *, op->result_count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, op->result_count);
  mr_collective_part *parts = MR_NEW_ARRAY(arena, mr_collective_part, op->result_count);
  int count = 0;
  for (int i = 0; i < op->result_count; i++) {
    mr_value *operand = promoted_operand(site, i);
    mr_element_type summed = summed_type(op, operand->type);
    if (summed == MR_INVALID_ELEMENT) {
      results[i] = gather_and_fold(site, operand);
      continue;
    }
    operands[count] = mr_build_convert(site->builder, operand, summed);
    types[count] = operands[count]->type;
    parts[count] = (mr_collective_part){1, mr_type_byte_size(types[count]), sum_of(summed)};
    count++;
  }
  if (count == 0) return results;
  mr_value **sums =
      mr_build_collective(site, MR_COLLECTIVE_ALL_REDUCE, count, parts, operands, types);
  for (int i = 0; i < op->result_count; i++) {
    if (results[i]) continue;
    results[i] = mr_build_convert(site->builder, *sums++, op->results[i]->type->element);
  }
  return results;
}

mr_value *mr_expand_reduce_scatter(const mr_collective_site *site) {
  const mr_op *op = site->op;
  int axis = (int)mr_get_integer(op->attributes, "scatter_dimension", 0);
  mr_value *operand = promoted_operand(site, 0);
  mr_element_type summed = summed_type(op, operand->type);
  if (summed == MR_INVALID_ELEMENT) return fold(site, mr_build_exchange(site, operand, axis));

  operand = mr_build_convert(site->builder, operand, summed);
  const mr_type *type =
      mr_type_with_element(site->builder->module->arena, op->results[0]->type, summed);
  mr_collective_part part = mr_rows_from(type, axis);
  part.reduction = sum_of(summed);
  mr_value *sum =
      mr_build_collective(site, MR_COLLECTIVE_REDUCE_SCATTER, 1, &part, &operand, &type)[0];
  return mr_build_convert(site->builder, sum, op->results[0]->type->element);
}
