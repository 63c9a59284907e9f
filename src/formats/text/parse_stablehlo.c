// The irregular pretty forms of StableHLO, CHLO, func and the checks.
#include <string.h>

#include "formats/common/assemble.h"
#include "formats/common/dense.h"
#include "formats/common/structs.h"
#include "formats/text/parse_dense.h"
#include "formats/text/parse_forms.h"

typedef MR_LIST(int64_t) integer_list;

static void set_integer(mr_parser *parser, mr_draft *draft, const char *name,
                        mr_element_type element, int64_t value) {
  if (element == MR_I32 && value != (int32_t)value) {
    mr_scan_fail(parser->scanner, draft->place, "the %s of %s is too large", name, draft->name);
  }
  mr_draft_set(parser, draft, name, mr_integer_attribute(parser->module->arena, element, value));
}

static void set_string(mr_parser *parser, mr_draft *draft, const char *name, const char *text) {
  mr_draft_set(parser, draft, name, mr_string_attribute(parser->module->arena, text));
}

static void parse_module(mr_parser *parser, mr_draft *draft) {
  if (mr_scan_peek(parser->scanner) == '@') {
    set_string(parser, draft, "sym_name", mr_parse_symbol(parser->scanner));
  }
  mr_parse_keyword_fields(parser, draft);
  mr_parse_region(parser, draft, NULL);
}

static void set_dictionaries(mr_parser *parser, mr_draft *draft, const char *name,
                             const mr_argument_list *list) {
  mr_arena *arena = parser->module->arena;
  const mr_attribute *empty = mr_dictionary_attribute(arena, 0, NULL);
  const mr_attribute **items =
      MR_NEW_ARRAY(parser->scanner->scratch, const mr_attribute *, list->count);
  for (int i = 0; i < list->count; i++) {
    items[i] = list->items[i].attributes ? list->items[i].attributes : empty;
  }
  mr_draft_set(parser, draft, name, mr_array_attribute(arena, list->count, items));
}

static void parse_function(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  if (mr_scan_sees(scanner, "public") || mr_scan_sees(scanner, "private") ||
      mr_scan_sees(scanner, "nested")) {
    set_string(parser, draft, "sym_visibility", mr_scan_key(scanner));
  }
  set_string(parser, draft, "sym_name", mr_parse_symbol(scanner));
  mr_argument_list arguments = {0};
  mr_argument_list results = {0};
  mr_parse_arguments(parser, &arguments);
  if (mr_scan_accept(scanner, "->")) {
    if (mr_scan_sees(scanner, "(")) {
      mr_parse_arguments(parser, &results);
    } else {
      MR_PUSH(scanner->scratch, &results, (mr_argument){.type = mr_parse_type(scanner)});
    }
  }
  mr_type_list types = {0};
  for (int i = 0; i < arguments.count; i++)
    MR_PUSH(scanner->scratch, &types, arguments.items[i].type);
  for (int i = 0; i < results.count; i++) MR_PUSH(scanner->scratch, &types, results.items[i].type);
  const mr_type *type = mr_function_type(scanner->arena, arguments.count, types.count, types.items);
  mr_draft_set(parser, draft, "function_type", mr_type_attribute(scanner->arena, type));
  set_dictionaries(parser, draft, "arg_attrs", &arguments);
  set_dictionaries(parser, draft, "res_attrs", &results);
  mr_parse_keyword_fields(parser, draft);
  if (mr_scan_sees(scanner, "{") && !mr_scan_sees(scanner, "{-#")) {
    mr_parse_region(parser, draft, &arguments);
  } else {
    MR_PUSH(scanner->scratch, &draft->regions, mr_block_create(parser->module));
  }
}

static const mr_type *parse_value_field(mr_parser *parser, mr_draft *draft) {
  const char *start = mr_scan_here(parser->scanner);
  const mr_attribute *value = mr_parse_attribute(parser->scanner);
  if (value->kind != MR_ATTRIBUTE_DENSE)
    mr_scan_fail(parser->scanner, start, "expected dense<...>");
  mr_draft_set(parser, draft, "value", value);
  return value->type;
}

static void parse_constant(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  if (mr_scan_sees(scanner, "(")) {  // As quantized constants are printed.
    mr_parse_operands_in_parentheses(parser, draft);
    if (mr_scan_accept(scanner, "<")) {
      mr_parse_draft_fields(parser, draft);
      mr_scan_expect(scanner, ">");
    }
    mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
    return;
  }
  mr_parse_draft_fields(parser, draft);
  MR_PUSH(scanner->scratch, &draft->results, parse_value_field(parser, draft));
}

static void parse_constant_check(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands(parser, draft);
  parse_value_field(parser, draft);
  if (mr_scan_accept(parser->scanner, ",")) {
    mr_expect_clause(parser->scanner, "tolerance");
    mr_draft_set(parser, draft, "tolerance", mr_parse_attribute(parser->scanner));
  }
  mr_parse_draft_fields(parser, draft);
}

static void parse_compare(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_draft_set(parser, draft, "comparison_direction",
               mr_parse_enum_case(scanner, "stablehlo.comparison_direction"));
  mr_scan_expect(scanner, ",");
  if (mr_parse_operands(parser, draft)) {
    mr_draft_set(parser, draft, "compare_type",
                 mr_parse_enum_case(scanner, "stablehlo.comparison_type"));
  }
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_slice(mr_parser *parser, mr_draft *draft) {
  static const char *const names[] = {"start_indices", "limit_indices", "strides"};
  mr_scanner *scanner = parser->scanner;
  integer_list lists[3] = {0};
  mr_parse_operands(parser, draft);
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    MR_PUSH(scanner->scratch, &lists[0], mr_scan_integer(scanner));
    mr_scan_expect(scanner, ":");
    MR_PUSH(scanner->scratch, &lists[1], mr_scan_integer(scanner));
    int64_t stride = mr_scan_accept(scanner, ":") ? mr_scan_integer(scanner) : 1;
    MR_PUSH(scanner->scratch, &lists[2], stride);
  }
  for (int i = 0; i < 3; i++) {
    mr_integers values = {lists[i].items, lists[i].count};
    mr_draft_set(parser, draft, names[i], mr_integers_attribute(scanner->arena, values));
  }
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_get_tuple_element(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands(parser, draft);
  mr_scan_expect(parser->scanner, "[");
  set_integer(parser, draft, "index", MR_I32, mr_scan_integer(parser->scanner));
  mr_scan_expect(parser->scanner, "]");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

// format = e5m10
static void parse_reduce_precision(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_parse_operands(parser, draft);
  mr_expect_clause(scanner, "format");
  for (const char *letter = "em"; *letter; letter++) {
    if (mr_scan_peek(scanner) != *letter) mr_scan_expected(scanner, "a format such as e5m10");
    scanner->cursor++;
    const char *name = *letter == 'e' ? "exponent_bits" : "mantissa_bits";
    set_integer(parser, draft, name, MR_I32, mr_scan_digits(scanner));
  }
  mr_parse_form_end(parser, draft, MR_SIGNATURE_SAME);
}

static void parse_custom_call(mr_parser *parser, mr_draft *draft) {
  set_string(parser, draft, "call_target_name", mr_parse_symbol(parser->scanner));
  mr_parse_operands_in_parentheses(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_composite(mr_parser *parser, mr_draft *draft) {
  set_string(parser, draft, "name", mr_scan_string(parser->scanner).data);
  mr_parse_operands(parser, draft);
  mr_parse_optional_regions(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

// [0] x [1]
static void parse_axis_pair(mr_scanner *scanner, const mr_attribute **out_values) {
  out_values[0] = mr_parse_integer_list(scanner);
  mr_scan_expect(scanner, "x");
  out_values[1] = mr_parse_integer_list(scanner);
  mr_scan_accept(scanner, ",");
}

static void parse_dot_general(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  const mr_attribute *values[4] = {0};
  mr_parse_operands(parser, draft);
  if (mr_accept_clause(scanner, "batching_dims")) parse_axis_pair(scanner, values);
  mr_expect_clause(scanner, "contracting_dims");
  parse_axis_pair(scanner, values + 2);
  const mr_attribute *numbers =
      mr_struct_from_values(scanner->arena, mr_struct_schema_find("stablehlo.dot"), values);
  if (!numbers) mr_scan_fail(scanner, draft->place, "expected lists of dimensions");
  mr_draft_set(parser, draft, "dot_dimension_numbers", numbers);
  mr_parse_form(parser, draft, mr_form_find(draft->opcode, draft->name));
}

static const mr_attribute *parse_padding(mr_scanner *scanner) {
  integer_list values = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    mr_scan_expect(scanner, "[");
    MR_PUSH(scanner->scratch, &values, mr_scan_integer(scanner));
    mr_scan_expect(scanner, ",");
    MR_PUSH(scanner->scratch, &values, mr_scan_integer(scanner));
    mr_scan_expect(scanner, "]");
  }
  mr_integers shape = MR_INTEGERS(values.count / 2, 2);
  return mr_dense_from_integers(scanner->arena, MR_I64, shape, values.items);
}

static const mr_attribute *parse_flags(mr_scanner *scanner) {
  integer_list values = {0};
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") {
    MR_PUSH(scanner->scratch, &values, (int64_t)mr_parse_element_bits(scanner, MR_BOOL));
  }
  mr_integers flags = {values.items, values.count};
  return mr_typed_integers_attribute(scanner->arena, MR_BOOL, flags);
}

static void parse_window_entry(mr_parser *parser, mr_draft *draft) {
  static const struct {
    const char *keyword;
    const char *attribute;
    const mr_attribute *(*parse)(mr_scanner *scanner);
  } entries[] = {
      {"stride", "window_strides", mr_parse_integer_list},
      {"pad", "padding", parse_padding},
      {"lhs_dilate", "lhs_dilation", mr_parse_integer_list},
      {"rhs_dilate", "rhs_dilation", mr_parse_integer_list},
      {"reverse", "window_reversal", parse_flags},
  };
  for (size_t i = 0; i < MR_COUNT_OF(entries); i++) {
    if (!mr_accept_clause(parser->scanner, entries[i].keyword)) continue;
    mr_draft_set(parser, draft, entries[i].attribute, entries[i].parse(parser->scanner));
    return;
  }
  mr_scan_expected(parser->scanner, "stride, pad, lhs_dilate, rhs_dilate or reverse");
}

static void parse_convolution(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_parse_operands_in_parentheses(parser, draft);
  mr_expect_clause(scanner, "dim_numbers");
  mr_draft_set(parser, draft, "dimension_numbers", mr_parse_convolution_layout(scanner));
  mr_scan_expect(scanner, ",");
  mr_expect_clause(scanner, "window");
  mr_scan_expect(scanner, "{");
  MR_SCAN_LIST(scanner, "}") {
    if (!mr_scan_sees(scanner, "}")) parse_window_entry(parser, draft);
  }
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

// The region that `applies NAME` stands for.
static void add_applied_region(mr_parser *parser, mr_draft *draft, mr_word name) {
  mr_module *module = parser->module;
  mr_opcode opcode = mr_opcode_find(name.text, (size_t)name.length);
  if (!mr_opcode_has_trait(opcode, MR_ELEMENTWISE) || draft->operands.count != 2) {
    mr_scan_fail(parser->scanner, name.text, "expected a binary op to apply to one input");
  }
  const mr_type *type = draft->operands.items[1]->type;
  mr_block *block = mr_block_create(module);
  mr_block_add_argument(module, block, type);
  mr_block_add_argument(module, block, type);
  mr_op *applied = mr_op_create(module, opcode, 2, block->arguments.items, 1, &type);
  mr_op *terminator = mr_op_create(module, MR_OP_RETURN, 1, applied->results, 0, NULL);
  applied->location = draft->location;
  terminator->location = draft->location;
  mr_block_insert(block, NULL, applied);
  mr_block_insert(block, NULL, terminator);
  MR_PUSH(parser->scanner->scratch, &draft->regions, block);
}

// The text pairs each input's two arguments, but the block has all the first ones first.
static void parse_reducer(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_argument_list pairs = {0};
  mr_scan_expect(scanner, "reducer");
  while (mr_scan_sees(scanner, "(")) {
    const char *start = scanner->cursor;
    int before = pairs.count;
    mr_parse_arguments(parser, &pairs);
    if (pairs.count != before + 2) mr_scan_fail(scanner, start, "expected a pair of arguments");
  }
  mr_argument_list arguments = {0};
  for (int side = 0; side < 2; side++) {
    for (int i = side; i < pairs.count; i += 2)
      MR_PUSH(scanner->scratch, &arguments, pairs.items[i]);
  }
  mr_parse_region(parser, draft, &arguments);
}

static void parse_reduce(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  MR_LIST(mr_value *) initial = {0};
  while (mr_scan_accept(scanner, "(")) {
    MR_PUSH(scanner->scratch, &draft->operands, mr_parse_value(parser));
    mr_scan_expect(scanner, "init");
    mr_scan_expect(scanner, ":");
    MR_PUSH(scanner->scratch, &initial, mr_parse_value(parser));
    mr_scan_expect(scanner, ")");
    mr_scan_accept(scanner, ",");
  }
  for (int i = 0; i < initial.count; i++)
    MR_PUSH(scanner->scratch, &draft->operands, initial.items[i]);
  if (mr_scan_accept(scanner, "applies")) add_applied_region(parser, draft, mr_scan_word(scanner));
  mr_scan_expect(scanner, "across");
  mr_expect_clause(scanner, "dimensions");
  mr_draft_set(parser, draft, "dimensions", mr_parse_integer_list(scanner));
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
  if (!draft->regions.count) parse_reducer(parser, draft);
}

static void parse_while(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_argument_list arguments = {0};
  mr_scan_expect(scanner, "(");
  MR_SCAN_LIST(scanner, ")") {
    mr_word name = mr_scan_prefixed(scanner, '%');
    mr_scan_expect(scanner, "=");
    mr_value *initial = mr_parse_value(parser);
    MR_PUSH(scanner->scratch, &draft->operands, initial);
    MR_PUSH(scanner->scratch, &arguments, (mr_argument){name, initial->type});
  }
  if (mr_scan_accept(scanner, ":")) mr_parse_types(scanner, &draft->results);
  mr_check_operand_types(parser, draft, draft->results.count, draft->results.items);
  mr_parse_keyword_fields(parser, draft);
  mr_scan_expect(scanner, "cond");
  mr_parse_region(parser, draft, &arguments);
  mr_scan_expect(scanner, "do");
  mr_parse_region(parser, draft, &arguments);
}

static void parse_top_k(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_scan_expect(scanner, "(");
  mr_parse_operands(parser, draft);
  mr_expect_clause(scanner, "k");
  set_integer(parser, draft, "k", MR_I64, mr_scan_integer(scanner));
  if (mr_scan_accept(scanner, ",")) {
    mr_expect_clause(scanner, "is_stable");
    mr_draft_set(parser, draft, "is_stable", mr_parse_attribute(scanner));
  }
  mr_scan_expect(scanner, ")");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_ARROW);
}

static void parse_scan(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  mr_parse_operands_in_parentheses(parser, draft);
  int input_count = draft->operands.count;
  mr_scan_expect(scanner, "inits");
  mr_parse_operands_in_parentheses(parser, draft);
  int carry_count = draft->operands.count - input_count;
  mr_expect_clause(scanner, "dimension");
  set_integer(parser, draft, "dimension", MR_I64, mr_scan_integer(scanner));
  mr_parse_keyword_fields(parser, draft);
  mr_parse_region(parser, draft, NULL);
  mr_parse_function_signature(parser, draft);
  mr_integers operands = MR_INTEGERS(input_count, carry_count);
  mr_integers results = MR_INTEGERS(draft->results.count - carry_count, carry_count);
  mr_draft_set(parser, draft, "operandSegmentSizes",
               mr_typed_integers_attribute(scanner->arena, MR_I32, operands));
  mr_draft_set(parser, draft, "resultSegmentSizes",
               mr_typed_integers_attribute(scanner->arena, MR_I32, results));
}

const mr_syntax mr_stablehlo_syntax[] = {
    {"builtin.module", parse_module},
    {"func.func", parse_function},
    {"func.call", mr_parse_call},
    {"stablehlo.compare", parse_compare},
    {"stablehlo.composite", parse_composite},
    {"stablehlo.constant", parse_constant},
    {"stablehlo.convolution", parse_convolution},
    {"stablehlo.custom_call", parse_custom_call},
    {"stablehlo.dot_general", parse_dot_general},
    {"stablehlo.get_tuple_element", parse_get_tuple_element},
    {"stablehlo.reduce", parse_reduce},
    {"stablehlo.reduce_precision", parse_reduce_precision},
    {"stablehlo.slice", parse_slice},
    {"stablehlo.while", parse_while},
    {"chlo.scan", parse_scan},
    {"chlo.top_k", parse_top_k},
    {"check.expect_almost_eq_const", parse_constant_check},
    {"check.expect_eq_const", parse_constant_check},
    {NULL},
};
