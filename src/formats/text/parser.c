#include "formats/text/parser.h"

#include "formats/common/limits.h"
#include "formats/text/parse_location.h"

typedef struct mr_binding {
  mr_word name;
  int count;
  int scope;
  mr_value *const *values;
  struct mr_binding *shadowed;
  struct mr_binding *previous;
} mr_binding;

static void **binding_slot(mr_parser *parser, mr_word name) {
  return mr_map_slot(parser->scanner->scratch, &parser->values, name.text, (size_t)name.length);
}

void mr_bind_values(mr_parser *parser, mr_word name, int count, mr_value *const *values) {
  void **slot = binding_slot(parser, name);
  mr_binding binding = {name, count, parser->scope, values, *slot, parser->last_binding};
  if (binding.shadowed && binding.shadowed->scope == parser->scope) {
    mr_scan_fail(parser->scanner, name.text, "%.*s is defined twice", name.length, name.text);
  }
  parser->last_binding = mr_arena_copy(parser->scanner->scratch, &binding, sizeof binding);
  *slot = parser->last_binding;
}

static void leave_scope(mr_parser *parser) {
  while (parser->last_binding && parser->last_binding->scope == parser->scope) {
    *binding_slot(parser, parser->last_binding->name) = parser->last_binding->shadowed;
    parser->last_binding = parser->last_binding->previous;
  }
  parser->scope--;
}

mr_value *mr_parse_value(mr_parser *parser) {
  mr_scanner *scanner = parser->scanner;
  mr_word name = mr_scan_prefixed(scanner, '%');
  const mr_binding *binding = mr_map_find(&parser->values, name.text, (size_t)name.length);
  if (!binding) mr_scan_fail(scanner, name.text, "%.*s is not defined", name.length, name.text);
  int64_t index = 0;
  if (scanner->cursor < scanner->end && *scanner->cursor == '#') {
    scanner->cursor++;
    index = mr_scan_digits(scanner);
  }
  if (index >= binding->count) {
    mr_scan_fail(scanner, name.text, "%.*s has only %d values", name.length, name.text,
                 binding->count);
  }
  return binding->values[index];
}

bool mr_parse_operands(mr_parser *parser, mr_draft *draft) {
  bool has_comma = false;
  while (mr_scan_peek(parser->scanner) == '%') {
    MR_PUSH(parser->scanner->scratch, &draft->operands, mr_parse_value(parser));
    has_comma = mr_scan_accept(parser->scanner, ",");
    if (!has_comma) break;
  }
  return has_comma;
}

void mr_parse_operands_in_parentheses(mr_parser *parser, mr_draft *draft) {
  mr_scan_expect(parser->scanner, "(");
  MR_SCAN_LIST(parser->scanner, ")") {
    MR_PUSH(parser->scanner->scratch, &draft->operands, mr_parse_value(parser));
  }
}

void mr_draft_set(mr_parser *parser, mr_draft *draft, const char *name, const mr_attribute *value) {
  MR_PUSH(parser->scanner->scratch, &draft->fields, (mr_field){name, value});
}

void mr_parse_draft_fields(mr_parser *parser, mr_draft *draft) {
  mr_parse_optional_fields(parser->scanner, &draft->fields);
}

void mr_parse_keyword_fields(mr_parser *parser, mr_draft *draft) {
  if (mr_scan_accept(parser->scanner, "attributes")) mr_parse_draft_fields(parser, draft);
}

void mr_check_operand_types(mr_parser *parser, const mr_draft *draft, int count,
                            const mr_type *const *types) {
  mr_scanner *scanner = parser->scanner;
  if (count != draft->operands.count) {
    mr_scan_fail(scanner, draft->place, "%s has %d operands, but %d operand types", draft->name,
                 draft->operands.count, count);
  }
  for (int i = 0; i < count; i++) {
    const mr_type *actual = draft->operands.items[i]->type;
    if (mr_type_equal(actual, types[i])) continue;
    mr_scan_fail(scanner, draft->place, "operand %d of %s is a %s, but is used as a %s", i,
                 draft->name, mr_type_text(scanner->scratch, actual),
                 mr_type_text(scanner->scratch, types[i]));
  }
}

void mr_parse_function_signature(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_type_list operand_types = {0};
  mr_scan_expect(scanner, ":");
  if (!mr_scan_sees(scanner, "(")) mr_scan_expected(scanner, "'(' and the operand types");
  mr_parse_result_types(scanner, &operand_types);
  mr_scan_expect(scanner, "->");
  mr_parse_result_types(scanner, &draft->results);
  mr_check_operand_types(parser, draft, operand_types.count, operand_types.items);
}

void mr_parse_arguments(mr_parser *parser, mr_argument_list *arguments) {
  mr_scanner *scanner = parser->scanner;
  mr_scan_expect(scanner, "(");
  MR_SCAN_LIST(scanner, ")") {
    mr_argument argument = {0};
    if (mr_scan_peek(scanner) == '%') {
      argument.name = mr_scan_prefixed(scanner, '%');
      mr_scan_expect(scanner, ":");
    }
    argument.type = mr_parse_type(scanner);
    if (mr_scan_sees(scanner, "{")) argument.attributes = mr_parse_attribute(scanner);
    argument.location = mr_parse_optional_location(scanner, NULL);
    MR_PUSH(scanner->scratch, arguments, argument);
  }
}

static void add_arguments(mr_parser *parser, mr_block *block, const mr_argument_list *arguments) {
  mr_value **values = MR_NEW_ARRAY(parser->scanner->scratch, mr_value *, arguments->count);
  for (int i = 0; i < arguments->count; i++) {
    const mr_argument *argument = &arguments->items[i];
    values[i] = mr_block_add_argument(parser->module, block, argument->type);
    values[i]->location = argument->location;
    if (argument->name.length) mr_bind_values(parser, argument->name, 1, &values[i]);
  }
}

void mr_parse_region(mr_parser *parser, mr_draft *draft, const mr_argument_list *arguments) {
  mr_scanner *scanner = parser->scanner;
  mr_scan_expect(scanner, "{");
  mr_scan_enter(scanner, MR_MAX_NESTING);
  parser->scope++;
  mr_argument_list declared = {0};
  if (mr_scan_peek(scanner) == '^') {
    mr_scan_prefixed(scanner, '^');
    if (!arguments && mr_scan_sees(scanner, "(")) mr_parse_arguments(parser, &declared);
    mr_scan_expect(scanner, ":");
  }
  mr_block *block = mr_block_create(parser->module);
  add_arguments(parser, block, arguments ? arguments : &declared);
  while (!mr_scan_accept(scanner, "}")) {
    if (mr_scan_peek(scanner) == '^') {
      mr_scan_fail(scanner, scanner->cursor, "a StableHLO region has only one block");
    }
    parser->parse_op(parser, block);
  }
  leave_scope(parser);
  mr_scan_leave(scanner);
  MR_PUSH(scanner->scratch, &draft->regions, block);
}

void mr_parse_optional_regions(mr_parser *parser, mr_draft *draft) {
  if (!mr_scan_accept(parser->scanner, "(")) return;
  MR_SCAN_LIST(parser->scanner, ")") mr_parse_region(parser, draft, NULL);
}
