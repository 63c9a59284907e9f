// The irregular pretty forms of Shardy's sdy and mpmd dialects. They leave out the names of
// attributes, which are put back here so that each has the spelling of the generic form.
#include <string.h>

#include "formats/text/aliases.h"
#include "formats/text/parse_forms.h"

// The brackets that are next, between `prefix` and `suffix`.
static void parse_stripped(mr_parser *parser, mr_draft *draft, const char *name, const char *prefix,
                           const char *suffix) {
  mr_scanner *scanner = parser->scanner;
  if (mr_scan_peek(scanner) == '#') {
    mr_draft_set(parser, draft, name, mr_parse_attribute(scanner));
    return;
  }
  mr_writer writer = {.arena = scanner->scratch};
  mr_write_text(&writer, prefix);
  mr_copy_bracketed(scanner, &writer);
  mr_write_text(&writer, suffix);
  mr_draft_set(parser, draft, name, mr_opaque_attribute(scanner->arena, writer.data));
}

static void parse_sharding(mr_parser *parser, mr_draft *draft, const char *name) {
  parse_stripped(parser, draft, name, "#sdy.sharding", "");
}

static void parse_optional_shardings(mr_parser *parser, mr_draft *draft) {
  static const char *const names[] = {"in_shardings", "out_shardings"};
  for (size_t i = 0; i < MR_COUNT_OF(names); i++) {
    if (!mr_accept_clause(parser->scanner, names[i])) continue;
    parse_stripped(parser, draft, names[i], "#sdy.sharding_per_value<", ">");
    mr_scan_accept(parser->scanner, ",");
  }
}

static void parse_string(mr_parser *parser, mr_draft *draft, const char *name) {
  if (mr_scan_peek(parser->scanner) != '"') mr_scan_expected(parser->scanner, "a string");
  mr_draft_set(parser, draft, name, mr_parse_attribute(parser->scanner));
}

static void parse_integer(mr_parser *parser, mr_draft *draft, const char *name) {
  int64_t value = mr_scan_integer(parser->scanner);
  mr_draft_set(parser, draft, name, mr_integer_attribute(parser->module->arena, MR_I64, value));
}

// One of `cases`, which the generic form gives by its number.
static bool accept_case(mr_parser *parser, mr_draft *draft, const char *name,
                        const char *const *cases) {
  for (int i = 0; cases[i]; i++) {
    if (!mr_scan_accept(parser->scanner, cases[i])) continue;
    mr_draft_set(parser, draft, name, mr_integer_attribute(parser->module->arena, MR_I32, i));
    return true;
  }
  return false;
}

// (arguments) { ops }
static void parse_body(mr_parser *parser, mr_draft *draft) {
  mr_argument_list arguments = {0};
  mr_parse_arguments(parser, &arguments);
  mr_parse_region(parser, draft, &arguments);
}

static void parse_mesh(mr_parser *parser, mr_draft *draft) {
  const char *name = mr_parse_symbol(parser->scanner);
  mr_draft_set(parser, draft, "sym_name", mr_string_attribute(parser->module->arena, name));
  mr_scan_expect(parser->scanner, "=");
  parse_stripped(parser, draft, "mesh", "#sdy.mesh", "");
  mr_parse_draft_fields(parser, draft);
}

static void parse_constraint(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands(parser, draft);
  parse_sharding(parser, draft, "sharding");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_SAME);
}

static void parse_data_flow_edge(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands(parser, draft);
  if (mr_accept_clause(parser->scanner, "sharding")) parse_sharding(parser, draft, "sharding");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_SAME);
}

static void parse_sharding_group(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands(parser, draft);
  mr_expect_clause(parser->scanner, "group_id");
  parse_integer(parser, draft, "group_id");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_NO_RESULTS);
}

static void parse_barrier(mr_parser *parser, mr_draft *draft) {
  static const char *const directions[] = {"NONE", "FORWARD", "BACKWARD", "BOTH", NULL};
  mr_parse_operands(parser, draft);
  mr_expect_clause(parser->scanner, "allowed_direction");
  if (!accept_case(parser, draft, "allowed_direction", directions)) {
    mr_scan_expected(parser->scanner, "NONE, FORWARD or BACKWARD");
  }
  mr_parse_form_end(parser, draft, MR_SIGNATURE_SAME);
}

static void parse_manual_computation(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands_in_parentheses(parser, draft);
  parse_optional_shardings(parser, draft);
  mr_expect_clause(parser->scanner, "manual_axes");
  parse_stripped(parser, draft, "manual_axes", "#sdy<manual_axes", ">");
  parse_body(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_named_computation(mr_parser *parser, mr_draft *draft) {
  mr_scan_expect(parser->scanner, "<");
  parse_string(parser, draft, "name");
  mr_scan_expect(parser->scanner, ">");
  mr_parse_operands_in_parentheses(parser, draft);
  parse_optional_shardings(parser, draft);
  parse_body(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_FUNCTION);
}

static void parse_collective(mr_parser *parser, mr_draft *draft) {
  static const char *const reductions[] = {"sum", "max", "min", NULL};
  static const struct {
    const char *op;
    const char *attribute;
    const char *prefix;
  } axes[] = {
      {"sdy.all_gather", "gathering_axes", "#sdy<list_of_axis_ref_lists"},
      {"sdy.all_reduce", "reduction_axes", "#sdy<axis_ref_list"},
      {"sdy.all_slice", "slicing_axes", "#sdy<list_of_axis_ref_lists"},
      {"sdy.all_to_all", "params", "#sdy<all_to_all_param_list"},
      {"sdy.reduce_scatter", "reduce_scatter_axes", "#sdy<list_of_axis_ref_lists"},
      {"sdy.replicated_to_unreduced", "axes", "#sdy<axis_ref_list"},
      {"sdy.sharded_to_unreduced", "axes", "#sdy<list_of_axis_ref_lists"},
  };
  accept_case(parser, draft, "reduction_op", reductions);
  for (size_t i = 0; i < MR_COUNT_OF(axes); i++) {
    if (strcmp(axes[i].op, draft->name) != 0) continue;
    parse_stripped(parser, draft, axes[i].attribute, axes[i].prefix, ">");
  }
  mr_parse_operands(parser, draft);
  mr_expect_clause(parser->scanner, "out_sharding");
  parse_sharding(parser, draft, "out_sharding");
  mr_parse_form_end(parser, draft, MR_SIGNATURE_SAME);
}

// "name" or "name"(transpose count)
static const mr_attribute *parse_origin(mr_scanner *scanner) {
  if (mr_scan_peek(scanner) != '"') mr_scan_expected(scanner, "a string");
  mr_writer writer = {.arena = scanner->scratch};
  const char *start = scanner->cursor;
  scanner->cursor = mr_scan_past_string(scanner, start);
  mr_write_text(&writer, "#mpmd.user_origin<");
  mr_write(&writer, start, (size_t)(scanner->cursor - start));
  if (mr_scan_sees(scanner, "(")) mr_copy_bracketed(scanner, &writer);
  mr_write_text(&writer, ">");
  return mr_opaque_attribute(scanner->arena, writer.data);
}

static void parse_stage(mr_parser *parser, mr_draft *draft) {
  mr_scan_expect(parser->scanner, "<");
  mr_draft_set(parser, draft, "origin", parse_origin(parser->scanner));
  mr_scan_expect(parser->scanner, ">");
  mr_parse_operands_in_parentheses(parser, draft);
  mr_parse_draft_fields(parser, draft);
  parse_body(parser, draft);
  mr_parse_function_signature(parser, draft);
}

// <mesh="m", origin=["f", "g"(1)], stage=0, in_shardings=[...], out_shardings=[...]>
static void parse_fragment_header(mr_parser *parser, mr_draft *draft) {
  mr_scanner *scanner = parser->scanner;
  MR_LIST(const mr_attribute *) origins = {0};
  mr_scan_expect(scanner, "<");
  mr_expect_clause(scanner, "mesh");
  parse_string(parser, draft, "mesh_name");
  mr_scan_expect(scanner, ",");
  mr_expect_clause(scanner, "origin");
  mr_scan_expect(scanner, "[");
  MR_SCAN_LIST(scanner, "]") MR_PUSH(scanner->scratch, &origins, parse_origin(scanner));
  mr_draft_set(parser, draft, "origin",
               mr_array_attribute(scanner->arena, origins.count, origins.items));
  mr_scan_accept(scanner, ",");
  if (mr_accept_clause(scanner, "stage")) parse_integer(parser, draft, "stage_id");
  mr_scan_accept(scanner, ",");
  parse_optional_shardings(parser, draft);
  mr_scan_expect(scanner, ">");
}

static void parse_fragment(mr_parser *parser, mr_draft *draft) {
  parse_fragment_header(parser, draft);
  mr_parse_operands_in_parentheses(parser, draft);
  mr_parse_draft_fields(parser, draft);
  parse_body(parser, draft);
  mr_parse_function_signature(parser, draft);
}

static void parse_fragment_call(mr_parser *parser, mr_draft *draft) {
  parse_fragment_header(parser, draft);
  mr_parse_call(parser, draft);
}

static void parse_for(mr_parser *parser, mr_draft *draft) {
  mr_parse_operands_in_parentheses(parser, draft);
  mr_parse_draft_fields(parser, draft);
  parse_body(parser, draft);
  mr_parse_form_end(parser, draft, MR_SIGNATURE_PAIRWISE);
}

static void parse_reduce(mr_parser *parser, mr_draft *draft) {
  static const mr_form rest = {.signature = MR_SIGNATURE_FUNCTION};
  parse_stripped(parser, draft, "reduction", "#mpmd.reduction", "");
  mr_parse_form(parser, draft, &rest);
}

const mr_syntax mr_shardy_syntax[] = {
    {"sdy.all_gather", parse_collective},
    {"sdy.all_reduce", parse_collective},
    {"sdy.all_slice", parse_collective},
    {"sdy.all_to_all", parse_collective},
    {"sdy.collective_permute", parse_collective},
    {"sdy.data_flow_edge", parse_data_flow_edge},
    {"sdy.manual_computation", parse_manual_computation},
    {"sdy.mesh", parse_mesh},
    {"sdy.named_computation", parse_named_computation},
    {"sdy.propagation_barrier", parse_barrier},
    {"sdy.reduce_scatter", parse_collective},
    {"sdy.replicated_to_unreduced", parse_collective},
    {"sdy.reshard", parse_constraint},
    {"sdy.sharded_to_unreduced", parse_collective},
    {"sdy.sharding_constraint", parse_constraint},
    {"sdy.sharding_group", parse_sharding_group},
    {"mpmd.call", mr_parse_call},
    {"mpmd.for", parse_for},
    {"mpmd.fragment", parse_fragment},
    {"mpmd.fragment_call", parse_fragment_call},
    {"mpmd.named_computation", parse_stage},
    {"mpmd.reduce", parse_reduce},
    {NULL},
};
