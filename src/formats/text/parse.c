// A file of text: its aliases and ops, in generic or pretty form.
#include "formats/text/parse.h"

#include <string.h>

#include "formats/common/assemble.h"
#include "formats/common/limits.h"
#include "formats/text.h"
#include "formats/text/aliases.h"
#include "formats/text/parse_forms.h"
#include "formats/text/parse_location.h"

typedef struct op_kind {
  const char *name;
  mr_opcode opcode;
  mr_syntax_function parse;
  const mr_form *form;
} op_kind;

typedef struct result_group {
  mr_word name;
  int64_t count;
} result_group;

typedef MR_LIST(result_group) result_groups;

static const char *full_name(mr_scanner *scanner, mr_word word) {
  static const char *const synonyms[][2] = {
      {"module", "builtin.module"},
      {"call", "func.call"},
      {"return", "func.return"},
      {"chlo.constant", "stablehlo.constant"},
      {"sdy.constant", "stablehlo.constant"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(synonyms); i++) {
    if (mr_word_is(word, synonyms[i][0])) return synonyms[i][1];
  }
  return mr_word_copy(scanner, word);
}

static mr_syntax_function find_syntax(const mr_syntax *table, const char *name) {
  while (table->name && strcmp(table->name, name) != 0) table++;
  return table->parse;
}

static const op_kind *find_kind(mr_parser *parser, mr_word word) {
  mr_arena *scratch = parser->scanner->scratch;
  void **slot = mr_map_slot(scratch, &parser->op_kinds, word.text, (size_t)word.length);
  if (*slot) return *slot;
  op_kind *kind = MR_NEW(scratch, op_kind);
  kind->name = full_name(parser->scanner, word);
  kind->opcode = mr_opcode_find(kind->name, strlen(kind->name));
  kind->form = mr_form_find(kind->opcode, kind->name);
  kind->parse = find_syntax(mr_stablehlo_syntax, kind->name);
  if (!kind->parse) kind->parse = find_syntax(mr_shardy_syntax, kind->name);
  *slot = kind;
  return kind;
}

static void parse_generic(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands_in_parentheses(parser, draft);
  if (mr_scan_accept(parser->scanner, "<")) {
    mr_parse_draft_fields(parser, draft);
    mr_scan_expect(parser->scanner, ">");
  }
  mr_parse_optional_regions(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_named_op(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  bool is_generic = mr_scan_peek(scanner) == '"';
  mr_word word = mr_scan_word(scanner);
  if (is_generic) {
    scanner->cursor = mr_scan_past_string(scanner, word.text);
    word = (mr_word){word.text + 1, (int)mr_min(scanner->cursor - word.text - 2, INT32_MAX)};
  }
  if (!word.length) mr_scan_expected(scanner, parser->scope ? "an op or '}'" : "an op");
  const op_kind *kind = find_kind(parser, word);
  draft->name = kind->name;
  draft->opcode = kind->opcode;
  if (is_generic) {
    parse_generic(parser, draft);
  } else if (kind->parse) {
    kind->parse(parser, draft);
  } else if (kind->form) {
    mr_parse_form(parser, draft, kind->form);
  } else if (kind->opcode != MR_OP_UNKNOWN) {
    mr_scan_fail(scanner, word.text, "%s has only the generic form, \"%s\"(...)", kind->name,
                 kind->name);
  } else {
    mr_scan_fail(scanner, word.text, "unknown op '%.80s'", kind->name);
  }
}

static result_groups parse_result_names(mr_scanner *scanner) {
  result_groups groups = {0};
  if (mr_scan_peek(scanner) != '%') return groups;
  MR_SCAN_LIST(scanner, "=") {
    result_group group = {mr_scan_prefixed(scanner, '%'), 1};
    if (mr_scan_accept(scanner, ":")) group.count = mr_min(mr_scan_digits(scanner), INT32_MAX);
    MR_PUSH(scanner->scratch, &groups, group);
  }
  return groups;
}

static void bind_results(mr_parser *parser, const mr_op *op, result_groups groups) {
  int64_t total = 0;
  for (int i = 0; i < groups.count; i++) total += groups.items[i].count;
  if (groups.count && total != op->result_count) {
    mr_scan_fail(parser->scanner, groups.items[0].name.text, "%s has %d results, not %lld",
                 op->name, op->result_count, (long long)total);
  }
  mr_value *const *results = op->results;
  for (int i = 0; i < groups.count; i++) {
    mr_bind_values(parser, groups.items[i].name, (int)groups.items[i].count, results);
    results += groups.items[i].count;
  }
}

// The ops that a short form implies are where their parent is.
static void relocate_implied_ops(const mr_op *op, const mr_location *provisional) {
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (inner->location == provisional) inner->location = op->location;
    }
  }
}

static void parse_op(mr_parser *parser, mr_block *block) {
  mr_scanner *scanner = parser->scanner;
  result_groups groups = parse_result_names(scanner);
  mr_draft draft = {.place = mr_scan_here(scanner), .location = mr_location_of_cursor(scanner)};
  if (parser->module->op_count >= MR_MAX_OPS) mr_scan_fail(scanner, draft.place, MR_TOO_MANY_OPS);
  parse_named_op(parser, &draft);

  mr_op *op = mr_op_create(parser->module, draft.opcode, draft.operands.count, draft.operands.items,
                           draft.results.count, draft.results.items);
  op->name = draft.name;
  op->attributes =
      mr_canonical_attributes(scanner->arena, op->opcode, draft.fields.count, draft.fields.items);
  const char *repeated = mr_repeated_field(op->attributes);
  if (repeated) mr_scan_fail(scanner, draft.place, "the attribute '%s' is given twice", repeated);
  for (int i = 0; i < draft.regions.count; i++) {
    mr_op_add_region(parser->module, op, draft.regions.items[i]);
  }
  op->location = mr_parse_optional_location(scanner, draft.location);
  if (op->opcode == MR_OP_REDUCE) relocate_implied_ops(op, draft.location);
  mr_block_insert(block, NULL, op);
  bind_results(parser, op, groups);
}

// A definition is read again where it is used; here it is only checked.
static void parse_alias_definition(mr_scanner *scanner) {
  char prefix = mr_scan_peek(scanner);
  mr_scan_prefixed(scanner, prefix);
  mr_scan_expect(scanner, "=");
  if (prefix == '!') {
    mr_parse_type(scanner);
  } else if (mr_scan_sees(scanner, "loc")) {
    mr_parse_optional_location(scanner, NULL);
  } else {
    mr_parse_attribute(scanner);
  }
}

static mr_status parse_file(mr_parser *parser) {
  mr_scanner *scanner = parser->scanner;
  if (setjmp(scanner->escape)) return scanner->failure;
  mr_block *top = mr_block_create(parser->module);
  while (mr_scan_here(scanner) < scanner->end) {
    if (*scanner->cursor == '#' || *scanner->cursor == '!') {
      parse_alias_definition(scanner);
    } else if (!mr_skip_metadata(scanner)) {
      parse_op(parser, top);
    }
  }
  return mr_assemble_module(parser->module, top);
}

static void release_locale(void *locale) {
  freelocale(locale);
}

// The caller destroys its scratch arena.
static mr_scanner start_scanner(mr_arena *arena, mr_bytes text, const char *file_name) {
  enum { ALIAS_GROWTH = 32, ALIAS_ALLOWANCE = 1 << 20 };
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  mr_scanner scanner = {.arena = arena, .scratch = mr_arena_create_child(arena)};
  scanner.file_name = mr_arena_copy_text(arena, file_name, strlen(file_name));
  scanner.begin = text.size ? text.data : "";
  scanner.end = scanner.begin + text.size;
  if (text.size >= 3 && memcmp(text.data, byte_order_mark, 3) == 0) scanner.begin += 3;
  scanner.cursor = scanner.begin;
  scanner.alias_budget = ALIAS_ALLOWANCE + ALIAS_GROWTH * (int64_t)text.size;
  scanner.number_locale = newlocale(LC_ALL_MASK, "C", NULL);
  if (!scanner.number_locale) mr_guard_out_of_memory();
  mr_arena_defer(scanner.scratch, release_locale, scanner.number_locale);
  return scanner;
}

mr_status mr_parse_text(mr_arena *arena, mr_bytes text, const char *file_name,
                        mr_module **out_module) {
  mr_scanner scanner = start_scanner(arena, text, file_name ? file_name : "<text>");
  mr_parser parser = {&scanner, mr_module_create_in(arena), parse_op};
  mr_status status = parse_file(&parser);
  mr_arena_destroy(scanner.scratch);
  *out_module = status ? NULL : parser.module;
  return status;
}

static mr_status parse_lone_attribute(mr_scanner *scanner, const mr_attribute **out_attribute) {
  if (setjmp(scanner->escape)) return scanner->failure;
  *out_attribute = mr_parse_attribute(scanner);
  if (mr_scan_here(scanner) < scanner->end) mr_scan_expected(scanner, "the attribute's end");
  return MR_OK;
}

mr_status mr_parse_attribute_text(mr_arena *arena, mr_bytes text,
                                  const mr_attribute **out_attribute) {
  mr_scanner scanner = start_scanner(arena, text, "<attribute>");
  mr_status status = parse_lone_attribute(&scanner, out_attribute);
  mr_arena_destroy(scanner.scratch);
  return status;
}

static void bind_arguments(mr_parser *parser, const mr_block *holder) {
  for (int i = 0; i < holder->arguments.count; i++) {
    const char *name = mr_arena_format(parser->scanner->scratch, "%%arg%d", i);
    mr_bind_values(parser, (mr_word){name, (int)strlen(name)}, 1, &holder->arguments.items[i]);
  }
}

static mr_status parse_lone_op(mr_parser *parser, mr_block *holder) {
  mr_scanner *scanner = parser->scanner;
  if (setjmp(scanner->escape)) return scanner->failure;
  bind_arguments(parser, holder);
  parse_op(parser, holder);
  if (mr_scan_here(scanner) < scanner->end) mr_scan_expected(scanner, "the op's end");
  return MR_OK;
}

// It reads with stand-ins for the values, so that a failure leaves no uses of them behind.
mr_status mr_parse_op_text(mr_module *module, mr_bytes text, int value_count,
                           mr_value *const *values, mr_op **out_op) {
  mr_block *holder = mr_block_create(module);
  for (int i = 0; i < value_count; i++) mr_block_add_argument(module, holder, values[i]->type);
  mr_scanner scanner = start_scanner(module->arena, text, "<op>");
  mr_status status = parse_lone_op(&(mr_parser){&scanner, module, parse_op}, holder);
  mr_arena_destroy(scanner.scratch);
  if (status) return status;
  for (int i = 0; i < value_count; i++)
    mr_value_replace_uses(holder->arguments.items[i], values[i]);
  *out_op = holder->first;
  return MR_OK;
}
