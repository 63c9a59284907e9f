#include "compiler/spmd/stated_rule.h"

#include "sharding/reader.h"

#define MAX_FACTORS 4096

typedef struct mention {
  int tensor;
  int axis;
  int factor;
} mention;

typedef struct rule_reader {
  mr_spelling_reader text;
  const mr_op *op;
  mr_factor_rule *rule;
  MR_LIST(mention) mentions;
} rule_reader;

static bool sees_factor(mr_spelling_reader *text) {
  return mr_spelling_sees(text, "") && *text->cursor >= 'i' && *text->cursor <= 'z';
}

// Factors are called i to z, and then z_1, z_2 and so on.
static int read_factor(rule_reader *reader) {
  mr_spelling_reader *text = &reader->text;
  int factor = 0;
  if (!sees_factor(text)) {
    mr_spelling_fail(text, "expected a factor");
  } else if (mr_spelling_accept(text, "z_")) {
    factor = 'z' - 'i' + (int)mr_min(mr_spelling_number(text), MAX_FACTORS);
  } else {
    factor = *text->cursor++ - 'i';
  }
  if (factor >= MAX_FACTORS) mr_spelling_fail(text, "too many factors");
  // Nothing is known of how the op treats padding, so it gets none.
  while (reader->rule->factors.count <= factor) mr_add_factor(reader->rule, 1, MR_FACTOR_EXACT);
  return factor;
}

static void read_tensors(rule_reader *reader, int first, int count) {
  mr_spelling_reader *text = &reader->text;
  int found = 0;
  mr_spelling_expect(text, "(");
  for (; mr_spelling_next(text, found, ")"); found++) {
    int axis = 0;
    mr_spelling_expect(text, "[");
    for (; mr_spelling_next(text, axis, "]"); axis++) {
      if (mr_spelling_accept(text, "*")) continue;
      do {
        MR_PUSH(text->arena, &reader->mentions,
                (mention){first + found, axis, read_factor(reader)});
      } while (sees_factor(text));
    }
    if (found < count && axis != mr_rank(mr_op_tensor(reader->op, first + found))) {
      mr_spelling_fail(text, "the list does not have the rank of its tensor");
    }
  }
  if (found != count) mr_spelling_fail(text, "expected %d lists, but found %d", count, found);
}

static void read_sizes(rule_reader *reader) {
  mr_spelling_reader *text = &reader->text;
  if (!mr_spelling_accept(text, "{")) return;
  for (int i = 0; mr_spelling_next(text, i, "}"); i++) {
    int factor = read_factor(reader);
    mr_spelling_expect(text, "=");
    // A size that was symbolic when the rule was written is negative.
    bool is_known = !mr_spelling_sees(text, "-");
    if (!is_known) mr_spelling_name(text);
    reader->rule->factors.items[factor].size = is_known ? mr_spelling_number(text) : 0;
  }
}

static void read_traits(rule_reader *reader) {
  static const struct {
    const char *name;
    mr_factor_trait trait;
  } groups[] = {{"reduction", MR_FACTOR_REDUCED},
                {"need_replication", MR_FACTOR_WHOLE},
                {"permutation", MR_FACTOR_WHOLE},
                {"blocked_propagation", MR_FACTOR_BLOCKED}};
  mr_spelling_reader *text = &reader->text;
  for (size_t group = 0; group < MR_COUNT_OF(groups); group++) {
    if (!mr_spelling_accept(text, groups[group].name)) continue;
    mr_spelling_expect(text, "=");
    mr_spelling_expect(text, "{");
    for (int i = 0; mr_spelling_next(text, i, "}"); i++) {
      int factor = read_factor(reader);
      reader->rule->factors.items[factor].traits |= groups[group].trait;
    }
  }
}

static bool has_factor(const mr_factor_rule *rule, int tensor, int factor) {
  for (int i = 0; i < rule->tensors[tensor].count; i++) {
    if (rule->tensors[tensor].items[i].factor == factor) return true;
  }
  return false;
}

// Places the factors of one axis. If they do not multiply to its size, they stay whole.
static void place_axis(rule_reader *reader, const mention *mentions, int count) {
  mr_factor_rule *rule = reader->rule;
  int64_t size = mr_dimension(mr_op_tensor(reader->op, mentions->tensor), mentions->axis);
  mr_factor *factors = rule->factors.items;
  if (count == 1 && factors[mentions->factor].size == 0) factors[mentions->factor].size = size;
  double product = 1;
  for (int i = 0; i < count; i++) product *= (double)factors[mentions[i].factor].size;
  bool fits = product == (double)size;
  for (int i = 0; i < count; i++) {
    int factor = mentions[i].factor;
    if (!fits || has_factor(rule, mentions->tensor, factor))
      factors[factor].traits |= MR_FACTOR_WHOLE;
    if (fits) mr_place_factor(rule, factor, mentions->tensor, mentions->axis);
  }
}

static void place_factors(rule_reader *reader) {
  const mention *mentions = reader->mentions.items;
  for (int first = 0, limit = 0; first < reader->mentions.count; first = limit) {
    while (limit < reader->mentions.count && mentions[limit].tensor == mentions[first].tensor &&
           mentions[limit].axis == mentions[first].axis) {
      limit++;
    }
    place_axis(reader, &mentions[first], limit - first);
  }
}

// The op does not know where its shard lies, so a factor can only be split if an operand has it.
// Every result must have it too, or none if it is reduced.
static void keep_unsafe_factors_whole(const mr_op *op, mr_factor_rule *rule) {
  for (int factor = 0; factor < rule->factors.count; factor++) {
    unsigned *traits = &rule->factors.items[factor].traits;
    bool is_read = false;
    for (int i = 0; i < op->operand_count; i++) is_read = is_read || has_factor(rule, i, factor);
    if (!is_read) *traits |= MR_FACTOR_WHOLE;
    for (int tensor = op->operand_count; tensor < rule->tensor_count; tensor++) {
      bool is_reduced = *traits & MR_FACTOR_REDUCED;
      if (has_factor(rule, tensor, factor) == is_reduced) *traits |= MR_FACTOR_WHOLE;
    }
  }
}

mr_status mr_read_stated_rule(const mr_op *op, const char *text, mr_factor_rule *rule) {
  rule_reader reader = {mr_spelling_start(rule->arena, text), op, rule};
  mr_spelling_expect(&reader.text, "#sdy.op_sharding_rule");
  mr_spelling_expect(&reader.text, "<");
  read_tensors(&reader, 0, op->operand_count);
  mr_spelling_expect(&reader.text, "->");
  read_tensors(&reader, op->operand_count, op->result_count);
  read_sizes(&reader);
  read_traits(&reader);
  if (mr_spelling_accept(&reader.text, ",")) mr_spelling_expect(&reader.text, "custom");
  mr_spelling_expect(&reader.text, ">");
  MR_TRY(mr_spelling_finish(&reader.text));
  place_factors(&reader);
  keep_unsafe_factors_whole(op, rule);
  rule->combiner = MR_OP_ADD;
  return MR_OK;
}
