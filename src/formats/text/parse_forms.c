#include "formats/text/parse_forms.h"

#include "formats/text/parse_dense.h"

bool mr_accept_clause(mr_scanner *scanner, const char *keyword) {
  if (!mr_scan_accept(scanner, keyword)) return false;
  mr_scan_expect(scanner, "=");
  return true;
}

void mr_expect_clause(mr_scanner *scanner, const char *keyword) {
  mr_scan_expect(scanner, keyword);
  mr_scan_expect(scanner, "=");
}

static const mr_attribute *parse_precisions(mr_scanner *scanner, const char *enum_name) {
  MR_LIST(const mr_attribute *) items = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    MR_PUSH(scanner->scratch, &items, mr_parse_enum_case(scanner, enum_name));
  }
  return mr_array_attribute(scanner->arena, items.count, items.items);
}

static const mr_attribute *parse_clause_value(mr_scanner *scanner, const mr_clause *clause) {
  switch (clause->kind) {
    case MR_CLAUSE_INTEGER:
      return mr_integer_attribute(scanner->arena, MR_I64, mr_scan_integer(scanner));
    case MR_CLAUSE_UNSIGNED:
      return mr_integer_attribute(scanner->arena, MR_U64,
                                  (int64_t)mr_parse_element_bits(scanner, MR_U64));
    case MR_CLAUSE_REAL:
      return mr_float_attribute(scanner->arena, MR_F64,
                                mr_float_decode(MR_F64, mr_parse_element_bits(scanner, MR_F64)));
    case MR_CLAUSE_LIST:
      return mr_parse_integer_list(scanner);
    case MR_CLAUSE_ENUM:
      return mr_parse_enum_case(scanner, clause->type_name);
    case MR_CLAUSE_PRECISIONS:
      return parse_precisions(scanner, clause->type_name);
    case MR_CLAUSE_STRUCT:
      return mr_parse_struct(scanner, clause->type_name);
    default:
      return mr_parse_attribute(scanner);
  }
}

// Repeats the last type until each operand has one.
static void check_repeating(mr_parser *parser, const mr_draft *draft, mr_type_list types) {
  if (!draft->operands.count) return;
  while (types.count < draft->operands.count) {
    MR_PUSH(parser->scanner->scratch, &types, types.items[types.count - 1]);
  }
  mr_check_operand_types(parser, draft, types.count, types.items);
}

static void parse_plain_signature(mr_parser *parser, mr_draft *draft, mr_signature signature) {
  mr_scanner *scanner = parser->scanner;
  mr_type_list types = {0};
  mr_parse_types(scanner, &types);
  if (signature != MR_SIGNATURE_RESULT) check_repeating(parser, draft, types);
  if (signature == MR_SIGNATURE_ARROW) {
    mr_scan_expect(scanner, "->");
    mr_parse_result_types(scanner, &draft->results);
  } else if (signature == MR_SIGNATURE_PAIRWISE) {
    draft->results = types;
  } else if (signature != MR_SIGNATURE_NO_RESULTS) {
    MR_PUSH(scanner->scratch, &draft->results, types.items[types.count - 1]);
  }
}

void mr_parse_form_end(mr_parser *parser, mr_draft *draft, mr_signature signature) {
  mr_scanner *scanner = parser->scanner;
  mr_parse_draft_fields(parser, draft);
  if (!draft->operands.count && signature == MR_SIGNATURE_NO_RESULTS) return;
  if (!draft->operands.count && signature == MR_SIGNATURE_PAIRWISE) {
    if (mr_scan_accept(scanner, "(")) mr_scan_expect(scanner, ")");
    return;
  }
  const char *colon = mr_scan_here(scanner);
  mr_scan_expect(scanner, ":");
  if (signature == MR_SIGNATURE_FUNCTION || mr_scan_sees(scanner, "(")) {
    scanner->cursor = colon;
    mr_parse_function_signature(parser, draft);
  } else {
    parse_plain_signature(parser, draft, signature);
  }
}

void mr_parse_form(mr_parser *parser, mr_draft *draft, const mr_form *form) {
  mr_scanner *scanner = parser->scanner;
  mr_parse_draft_fields(parser, draft);  // Some forms have them first.
  mr_parse_operands(parser, draft);
  for (const mr_clause *clause = form->clauses; clause->keyword;) {
    if (!mr_accept_clause(scanner, clause->keyword)) {
      clause++;
      continue;
    }
    mr_draft_set(parser, draft, clause->attribute, parse_clause_value(scanner, clause));
    mr_scan_accept(scanner, ",");
    clause = form->clauses;
  }
  mr_parse_form_end(parser, draft, form->signature);
  if (form->signature == MR_SIGNATURE_NO_RESULTS) mr_parse_draft_fields(parser, draft);
}

void mr_parse_call(mr_parser *parser, mr_draft *draft) {
  const char *callee = mr_parse_symbol(parser->scanner);
  mr_draft_set(parser, draft, "callee", mr_symbol_attribute(parser->scanner->arena, callee));
  mr_parse_operands_in_parentheses(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}
