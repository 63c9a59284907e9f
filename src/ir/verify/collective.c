// Rules for the ops that talk to other devices or to the host.
#include "ir/verify/checker.h"

static int64_t table_entry(const mr_attribute *table, int64_t index) {
  return mr_load_integer(MR_I64, mr_dense_element(table, index), 0);
}

static int64_t channel_field(const mr_checker *check, const char *name) {
  return mr_get_integer(mr_get(check->op->attributes, "channel_handle"), name, 0);
}

// Notes that `id` has been met, and says whether that is news.
static bool is_first_sight(const mr_checker *check, mr_map *seen, int64_t id) {
  void **slot = mr_map_slot(check->arena, seen, &id, sizeof id);
  bool is_first = !*slot;
  *slot = seen;
  return is_first;
}

typedef enum group_form { UNEVEN_GROUPS, EVEN_GROUPS, PARTIAL_GROUPS } group_form;

// Gives the size of a group, or MR_DYNAMIC where the groups are left to the mesh or uneven.
static mr_status verify_groups(const mr_checker *check, group_form form, int64_t *out_size) {
  const mr_attribute *groups = mr_get(check->op->attributes, "replica_groups");
  bool has_global_ids = mr_get(check->op->attributes, "use_global_device_ids");
  *out_size = MR_DYNAMIC;
  MR_REQUIRE(!has_global_ids || channel_field(check, "handle") > 0,
             "expected a positive channel with use_global_device_ids, but found %" PRId64,
             channel_field(check, "handle"));
  MR_REQUIRE(groups, "expected the attribute replica_groups, but found none");
  if (groups->kind == MR_ATTRIBUTE_OPAQUE || groups->kind == MR_ATTRIBUTE_STRUCT) return MR_OK;
  MR_REQUIRE(groups->kind == MR_ATTRIBUTE_DENSE && groups->type->element == MR_I64 &&
                 groups->type->shape.count == 2,
             "expected replica_groups to be a matrix of i64, or axes of a mesh");
  int64_t count = mr_type_element_count(groups->type);
  MR_REQUIRE(count > 0 || !has_global_ids, "expected replica_groups with use_global_device_ids");
  MR_REQUIRE(count <= 1 || !groups->is_splat, "expected no repeats in replica_groups");
  mr_map seen = {0};
  int64_t member_count = 0;
  int64_t greatest = -1;
  for (int64_t i = 0; i < count; i++) {
    int64_t id = table_entry(groups, i);
    if (id == -1 && form != EVEN_GROUPS) continue;
    MR_REQUIRE(id >= 0 && is_first_sight(check, &seen, id),
               "expected replica_groups to hold distinct ids from 0 up, but found %" PRId64, id);
    member_count++;
    greatest = mr_max(greatest, id);
  }
  MR_REQUIRE(form == PARTIAL_GROUPS || greatest == member_count - 1,
             "expected replica_groups to hold every id up to %" PRId64 ", but found only %" PRId64,
             greatest, member_count);
  if (count > 0 && member_count == count) *out_size = groups->type->shape.items[1];
  return MR_OK;
}

// Each result is its operand with one axis divided among `parts` and another multiplied by them.
// An attribute's name may be NULL.
static mr_status expect_redistributed(const mr_checker *check, const char *split,
                                      const char *joined, int64_t parts) {
  MR_TRY(mr_expect_count(check, "results", check->op->result_count, check->op->operand_count));
  for (int i = 0; i < check->op->operand_count; i++) {
    mr_sizes shape = mr_sizes_of(check->in[i]->shape);
    if (split) {
      MR_TRY(mr_expect_axis(check, split, mr_checked_integer(check, split), shape.count));
      int64_t *size = &shape.items[mr_checked_integer(check, split)];
      bool is_known = *size != MR_DYNAMIC && parts != MR_DYNAMIC;
      MR_REQUIRE(!is_known || *size % parts == 0,
                 "expected the size of %s to be a multiple of %" PRId64 ", but found %" PRId64,
                 split, parts, *size);
      *size = is_known ? *size / parts : MR_DYNAMIC;
    }
    if (joined) {
      MR_TRY(mr_expect_axis(check, joined, mr_checked_integer(check, joined), shape.count));
      int64_t *size = &shape.items[mr_checked_integer(check, joined)];
      bool is_known = *size != MR_DYNAMIC && parts != MR_DYNAMIC;
      if (!is_known) *size = MR_DYNAMIC;
      MR_REQUIRE(!is_known || !__builtin_mul_overflow(*size, parts, size), "%s grows too large",
                 joined);
    }
    MR_TRY(mr_expect_shape(check, "the result", check->out[i], mr_sizes_list(&shape)));
    if (check->op->region_count) continue;
    MR_TRY(mr_expect_element(check, "the result", check->out[i], check->in[i]));
  }
  return MR_OK;
}

// A group that is named by replicas on a channel spans every partition, whose number is not stated.
static int64_t known_group_size(const mr_checker *check, int64_t listed) {
  bool spans_partitions =
      channel_field(check, "handle") > 0 && !mr_get(check->op->attributes, "use_global_device_ids");
  return spans_partitions ? MR_DYNAMIC : listed;
}

// Whatever the size of a group, the long side is a whole number of short ones.
static mr_status expect_whole_parts(const mr_checker *check, const char *name, const mr_type *whole,
                                    const mr_type *part) {
  int64_t whole_size = whole->shape.items[mr_checked_integer(check, name)];
  int64_t part_size = part->shape.items[mr_checked_integer(check, name)];
  if (whole_size == MR_DYNAMIC || part_size == MR_DYNAMIC) return MR_OK;
  MR_REQUIRE(part_size ? whole_size >= part_size && whole_size % part_size == 0 : whole_size == 0,
             "expected the size of %s to be a multiple of %" PRId64 ", but found %" PRId64, name,
             part_size, whole_size);
  return MR_OK;
}

static mr_status verify_all_gather(const mr_checker *check) {
  MR_TRY(verify_groups(check, EVEN_GROUPS, &(int64_t){0}));
  // Published programs list groups that do not match their shapes, so whoever forms the groups
  // must compare their size with the result's.
  MR_TRY(expect_redistributed(check, NULL, "all_gather_dim", MR_DYNAMIC));
  for (int i = 0; i < check->op->operand_count; i++) {
    MR_TRY(expect_whole_parts(check, "all_gather_dim", check->out[i], check->in[i]));
  }
  return MR_OK;
}

static mr_status verify_reduce_scatter(const mr_checker *check) {
  int64_t size = 0;
  MR_TRY(verify_groups(check, EVEN_GROUPS, &size));
  MR_TRY(expect_redistributed(check, "scatter_dimension", NULL, known_group_size(check, size)));
  MR_TRY(expect_whole_parts(check, "scatter_dimension", check->in[0], check->out[0]));
  return mr_expect_combiner(check, check->op->regions[0], 1, check->in);
}

static mr_status verify_all_to_all(const mr_checker *check) {
  int64_t size = 0;
  int64_t parts = mr_checked_integer(check, "split_count");
  MR_TRY(verify_groups(check, EVEN_GROUPS, &size));
  MR_REQUIRE(parts > 0 && mr_sizes_compatible(parts, size),
             "expected split_count to be the size of a group, but found %" PRId64, parts);
  return expect_redistributed(check, "split_dimension", "concat_dimension", parts);
}

// For the collectives that keep shapes. With a dynamic root, the last operand lists the roots.
static mr_status verify_shared_values(const mr_checker *check) {
  const mr_op *op = check->op;
  bool has_roots = mr_get(op->attributes, "has_dynamic_root");
  int count = op->operand_count - has_roots;
  MR_TRY(verify_groups(check, op->opcode == MR_OP_ALL_REDUCE ? UNEVEN_GROUPS : PARTIAL_GROUPS,
                       &(int64_t){0}));
  MR_TRY(mr_expect_count(check, "results", op->result_count, count));
  if (has_roots) {
    mr_type roots = {MR_TYPE_TENSOR, MR_I32, MR_INTEGERS(count)};
    MR_TRY(mr_expect_type(check, "the roots", check->in[count], &roots));
  }
  for (int i = 0; i < count; i++) {
    mr_checker one = *check;
    one.out += i;
    MR_TRY(mr_expect_shape(check, "the result", check->out[i], check->in[i]->shape));
    MR_TRY(op->region_count ? mr_expect_combiner(&one, op->regions[0], 1, check->in + i)
                            : mr_expect_element(check, "the result", check->out[i], check->in[i]));
  }
  return MR_OK;
}

static mr_status verify_pairs(const mr_checker *check) {
  const mr_attribute *pairs = mr_get(check->op->attributes, "source_target_pairs");
  if (!pairs || mr_type_element_count(pairs->type) == 0) return MR_OK;
  MR_TRY(mr_expect_shape(check, "source_target_pairs", pairs->type, MR_INTEGERS(MR_DYNAMIC, 2)));
  mr_map seen[2] = {0};
  for (int64_t i = 0; i < mr_type_element_count(pairs->type); i++) {
    int64_t id = table_entry(pairs, i);
    MR_REQUIRE(id >= 0 && is_first_sight(check, &seen[i % 2], id),
               "expected distinct %s from 0 up, but found %" PRId64, i % 2 ? "targets" : "sources",
               id);
  }
  return MR_OK;
}

static mr_status verify_collective_permute(const mr_checker *check) {
  MR_TRY(verify_pairs(check));
  return mr_expect_type(check, "the result", check->out[0], check->in[0]);
}

static mr_status verify_transfer(const mr_checker *check) {
  enum { DEVICE_TO_DEVICE = 1, DEVICE_TO_HOST, HOST_TO_DEVICE };
  int host_type = check->op->opcode == MR_OP_SEND ? DEVICE_TO_HOST : HOST_TO_DEVICE;
  int expected = mr_checked_integer(check, "is_host_transfer") ? host_type : DEVICE_TO_DEVICE;
  MR_REQUIRE(channel_field(check, "type") == expected,
             "expected a channel of type %d, but found %" PRId64, expected,
             channel_field(check, "type"));
  return verify_pairs(check);
}

static mr_status verify_infeed(const mr_checker *check) {
  const mr_attribute *layouts = mr_get(check->op->attributes, "layout");
  if (!layouts) return MR_OK;
  MR_TRY(mr_expect_count(check, "layouts", layouts->count, check->op->result_count - 1));
  for (int i = 0; i < layouts->count; i++) {
    const mr_attribute *layout = layouts->fields[i].value;
    bool is_sound = layout->kind == MR_ATTRIBUTE_ARRAY;
    for (int k = 0; k < layout->count; k++)
      is_sound &= layout->fields[k].value->kind == MR_ATTRIBUTE_INTEGER;
    MR_REQUIRE(is_sound, "expected layout %d to be a list of integers", i);
  }
  return MR_OK;
}

// The IR keeps the type of a future as its spelling.
static mr_status expect_future(const mr_checker *check, const mr_type *found, int count,
                               mr_value *const *values) {
  mr_writer expected = {.arena = check->arena};
  mr_write_text(&expected, "!stablehlo.future<");
  for (int i = 0; i < count; i++) {
    if (i > 0) mr_write_text(&expected, ", ");
    mr_type_print(&expected, values[i]->type);
  }
  mr_write_text(&expected, ">");
  return mr_expect_type(check, "the future", found,
                        &(mr_type){MR_TYPE_OPAQUE, .spelling = expected.data});
}

static mr_status verify_async_done(const mr_checker *check) {
  return expect_future(check, check->in[0], check->op->result_count, check->op->results);
}

static mr_status verify_device_id(const mr_checker *check) {
  return mr_expect_scalar(check, "the result", check->out[0], MR_U32);
}

static mr_status verify_async_start(const mr_checker *check) {
  const mr_block *body = check->op->regions[0];
  const mr_op *inner = body->first;
  bool is_allowed = mr_opcode_has_trait(inner->opcode, MR_COLLECTIVE) ||
                    inner->opcode == MR_OP_SLICE || inner->opcode == MR_OP_DYNAMIC_SLICE ||
                    inner->opcode == MR_OP_DYNAMIC_UPDATE_SLICE;
  MR_REQUIRE(is_allowed && inner->next == body->last,
             "expected the region to hold one collective or slice, but found %s", inner->name);
  MR_TRY(expect_future(check, check->out[0], body->last->operand_count, body->last->operands));
  return mr_expect_values(check, "region's arguments", body->arguments.count, body->arguments.items,
                          check->op->operand_count, check->in);
}

#define GROUP_ATTRIBUTES "channel_handle? use_global_device_ids?"

const mr_op_rule mr_collective_rules[] = {
    {MR_OP_ALL_GATHER, "tt*", "t*", verify_all_gather, "all_gather_dim " GROUP_ATTRIBUTES},
    {MR_OP_ALL_REDUCE, "tt*", "t*", verify_shared_values, GROUP_ATTRIBUTES, 1},
    {MR_OP_ALL_TO_ALL, "tt*", "t*", verify_all_to_all,
     "split_dimension concat_dimension split_count channel_handle?"},
    {MR_OP_ASYNC_DONE, "a", "p*", verify_async_done},
    {MR_OP_ASYNC_START, "a*", "a", verify_async_start, NULL, 1},
    {MR_OP_COLLECTIVE_BROADCAST, "tt*", "t*", verify_shared_values,
     "channel_handle? has_dynamic_root?"},
    {MR_OP_COLLECTIVE_PERMUTE, "t", "t", verify_collective_permute,
     "source_target_pairs channel_handle?"},
    {MR_OP_COLLECTIVE_REDUCE, "tt*", "t*", verify_shared_values,
     GROUP_ATTRIBUTES " has_dynamic_root?", 1},
    {MR_OP_CROSS_REPLICA_SUM, "t", "t", verify_shared_values},
    {MR_OP_INFEED, "k", "p*k", verify_infeed, "infeed_config? layout?"},
    {MR_OP_OUTFEED, "p*k", "k", NULL, "outfeed_config?"},
    {MR_OP_PARTITION_ID, "", "i", verify_device_id},
    {MR_OP_RECV, "k", "p*k", verify_transfer,
     "channel_handle is_host_transfer? source_target_pairs?"},
    {MR_OP_REDUCE_SCATTER, "t", "t", verify_reduce_scatter, "scatter_dimension " GROUP_ATTRIBUTES,
     1},
    {MR_OP_REPLICA_ID, "", "i", verify_device_id},
    {MR_OP_SEND, "p*k", "k", verify_transfer,
     "channel_handle is_host_transfer? source_target_pairs?"},
    {0},
};
