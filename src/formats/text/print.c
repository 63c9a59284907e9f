// A module as text. An op takes its pretty form where that is simple and fits, else the generic.
#include <inttypes.h>
#include <string.h>

#include "formats/common/quote.h"
#include "formats/text.h"
#include "formats/text/forms.h"
#include "formats/text/print_attribute.h"

typedef struct printer {
  mr_writer *writer;
  mr_arena *scratch;
  bool with_locations;
  int indent;
  int *numbers;  // By value id, plus one. The results of an op share a number.
  int result_count;
  int argument_count;
  mr_map location_names;
  mr_map names_by_spelling;
  mr_writer location_definitions;
  const mr_form *forms[MR_OP_COUNT];
} printer;

static void print_op(printer *p, const mr_op *op);

static void put(printer *p, const char *text) {
  mr_write_text(p->writer, text);
}

static void start_line(printer *p) {
  mr_write_format(p->writer, "%*s", 2 * p->indent, "");
}

static const char *location_name(printer *p, const mr_location *location);

static void spell_location(printer *p, mr_writer *out, const mr_location *location) {
  if (location->text) mr_write_quoted(out, location->text, strlen(location->text));
  if (location->kind == MR_LOCATION_FILE) {
    mr_write_format(out, ":%d:%d", location->line, location->column);
    if (location->end_line)
      mr_write_format(out, " to %d:%d", location->end_line, location->end_column);
  }
  bool is_fused = location->kind == MR_LOCATION_FUSED;
  if (location->kind == MR_LOCATION_CALL_SITE) mr_write_text(out, "callsite");
  if (is_fused || location->child_count) mr_write_text(out, is_fused ? "fused[" : "(");
  for (int i = 0; i < location->child_count; i++) {
    if (i) mr_write_text(out, is_fused ? ", " : " at ");
    mr_write_text(out, location_name(p, location->children[i]));
  }
  if (is_fused || location->child_count) mr_write_text(out, is_fused ? "]" : ")");
}

// Equal locations share a name, so the text does not depend on how a reader shared them.
static const char *location_name(printer *p, const mr_location *location) {
  if (!location) return "unknown";
  const char *name = mr_map_get(&p->location_names, location);
  if (name) return name;
  mr_writer spelling = {.arena = p->scratch};
  spell_location(p, &spelling, location);
  void **slot = mr_map_slot(p->scratch, &p->names_by_spelling, spelling.data, spelling.size);
  if (!*slot) {
    *slot = mr_arena_format(p->scratch, "#loc%zu", p->names_by_spelling.count);
    mr_write_format(&p->location_definitions, "%s = loc(%s)\n", (char *)*slot, spelling.data);
  }
  mr_map_put(p->scratch, &p->location_names, location, *slot);
  return *slot;
}

static void print_location(printer *p, const mr_location *location) {
  if (p->with_locations) mr_write_format(p->writer, " loc(%s)", location_name(p, location));
}

static void print_value(printer *p, const mr_value *value) {
  int number = p->numbers[value->id] - 1;
  if (number < 0) {
    mr_write_format(p->writer, "%%v%d", value->id);
    return;
  }
  mr_write_format(p->writer, value->producer ? "%%%d" : "%%arg%d", number);
  if (value->producer && value->producer->result_count > 1) {
    mr_write_format(p->writer, "#%d", value->index);
  }
}

static void print_values(printer *p, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (i) put(p, ", ");
    print_value(p, values[i]);
  }
}

static void print_types(printer *p, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (i) put(p, ", ");
    mr_type_print(p->writer, values[i]->type);
  }
}

static void print_dictionary(printer *p, const char *prefix, const mr_attribute *dictionary) {
  if (!dictionary || !dictionary->count) return;
  put(p, prefix);
  mr_print_attribute(p->writer, dictionary);
}

static void print_argument(printer *p, const mr_value *argument, const mr_attribute *attributes) {
  p->numbers[argument->id] = ++p->argument_count;
  if (argument->index) put(p, ", ");
  print_value(p, argument);
  put(p, ": ");
  mr_type_print(p->writer, argument->type);
  print_dictionary(p, " ", attributes);
  print_location(p, argument->location);
}

static void print_ops_and_brace(printer *p, const mr_block *block) {
  p->indent++;
  for (const mr_op *op = block->first; op; op = op->next) print_op(p, op);
  p->indent--;
  start_line(p);
  put(p, "}");
}

static void print_region(printer *p, const mr_block *block) {
  put(p, "{\n");
  if (block->arguments.count) {
    start_line(p);
    put(p, "^bb0(");
    for (int i = 0; i < block->arguments.count; i++) {
      print_argument(p, block->arguments.items[i], NULL);
    }
    put(p, "):\n");
  }
  print_ops_and_brace(p, block);
}

static void print_function_signature(printer *p, const mr_op *op) {
  bool is_bare = op->result_count == 1 && op->results[0]->type->kind != MR_TYPE_FUNCTION;
  put(p, " : (");
  print_types(p, op->operand_count, op->operands);
  put(p, is_bare ? ") -> " : ") -> (");
  print_types(p, op->result_count, op->results);
  if (!is_bare) put(p, ")");
}

static void print_generic(printer *p, const mr_op *op) {
  mr_write_format(p->writer, "\"%s\"(", op->name);
  print_values(p, op->operand_count, op->operands);
  put(p, ")");
  for (int i = 0; i < op->region_count; i++) {
    put(p, i ? ", " : " (");
    print_region(p, op->regions[i]);
  }
  if (op->region_count) put(p, ")");
  print_dictionary(p, " ", op->attributes);
  print_function_signature(p, op);
}

static bool has_one_type(const mr_op *op) {
  if (op->result_count != 1) return false;
  for (int i = 0; i < op->operand_count; i++) {
    if (!mr_type_equal(op->operands[i]->type, op->results[0]->type)) return false;
  }
  return true;
}

static bool fits_form(const mr_op *op, const mr_form *form) {
  for (const mr_clause *clause = form->clauses; clause->keyword; clause++) {
    const mr_attribute *value = mr_get(op->attributes, clause->attribute);
    bool is_list = clause->kind == MR_CLAUSE_LIST;
    if (!value || (!is_list && clause->kind != MR_CLAUSE_INTEGER)) return false;
    if (value->kind != (is_list ? MR_ATTRIBUTE_INTEGERS : MR_ATTRIBUTE_INTEGER)) return false;
    if (value->type->element != MR_I64 || value->type->spelling) return false;
  }
  if (form->signature == MR_SIGNATURE_NO_RESULTS) {
    return !op->result_count && (!op->attributes || !op->attributes->count);
  }
  if (op->opcode == MR_OP_TUPLE || form->signature == MR_SIGNATURE_PAIRWISE) return false;
  return op->result_count == 1 && (op->operand_count || form->signature == MR_SIGNATURE_SAME);
}

static void print_form(printer *p, const mr_op *op, const mr_form *form) {
  const mr_attribute *rest = op->attributes;
  put(p, op->opcode == MR_OP_FUNCTION_RETURN && op->block->function ? "return" : op->name);
  if (op->operand_count) put(p, " ");
  print_values(p, op->operand_count, op->operands);
  for (const mr_clause *clause = form->clauses; clause->keyword; clause++) {
    const mr_attribute *value = mr_get(rest, clause->attribute);
    mr_write_format(p->writer, "%s %s = ", op->operand_count ? "," : "", clause->keyword);
    if (clause->kind == MR_CLAUSE_LIST) {
      mr_print_integer_list(p->writer, value->integers);
    } else {
      mr_write_format(p->writer, "%" PRId64, value->integer);
    }
    rest = mr_attribute_with(p->scratch, rest, clause->attribute, NULL);
  }
  print_dictionary(p, " ", rest);
  if (form->signature == MR_SIGNATURE_NO_RESULTS || form->signature == MR_SIGNATURE_ARROW) {
    if (op->operand_count) put(p, " : ");
    print_types(p, op->operand_count, op->operands);
    if (op->result_count) put(p, " -> ");
    print_types(p, op->result_count, op->results);
  } else if (form->signature == MR_SIGNATURE_SAME && has_one_type(op)) {
    put(p, " : ");
    print_types(p, 1, op->results);
  } else {
    print_function_signature(p, op);
  }
}

static bool print_constant(printer *p, const mr_op *op) {
  const mr_attribute *value = mr_get(op->attributes, "value");
  if (!value || value->kind != MR_ATTRIBUTE_DENSE || op->operand_count) return false;
  if (op->result_count != 1 || !mr_type_equal(value->type, op->results[0]->type)) return false;
  put(p, op->name);
  print_dictionary(p, " ", mr_attribute_with(p->scratch, op->attributes, "value", NULL));
  put(p, " ");
  mr_print_attribute(p->writer, value);
  return true;
}

static bool print_call(printer *p, const mr_op *op, const char *name, mr_attribute_kind kind) {
  const mr_attribute *target = mr_get(op->attributes, name);
  if (!target || target->kind != kind || !target->size || strlen(target->text) != target->size) {
    return false;
  }
  mr_write_format(p->writer, "%s ", op->name);
  mr_write_symbol(p->writer, target->text);
  put(p, "(");
  print_values(p, op->operand_count, op->operands);
  put(p, ")");
  print_dictionary(p, " ", mr_attribute_with(p->scratch, op->attributes, name, NULL));
  print_function_signature(p, op);
  return true;
}

static bool print_pretty(printer *p, const mr_op *op) {
  if (op->region_count) return false;
  if (op->opcode == MR_OP_CONSTANT) return print_constant(p, op);
  if (op->opcode == MR_OP_CALL) return print_call(p, op, "callee", MR_ATTRIBUTE_SYMBOL);
  if (op->opcode == MR_OP_CUSTOM_CALL) {
    return print_call(p, op, "call_target_name", MR_ATTRIBUTE_STRING);
  }
  const mr_form *form = p->forms[op->opcode];
  if (!form || !fits_form(op, form)) return false;
  print_form(p, op, form);
  return true;
}

static void print_op(printer *p, const mr_op *op) {
  start_line(p);
  if (op->result_count) {
    mr_write_format(p->writer, "%%%d", p->result_count++);
    if (op->result_count > 1) mr_write_format(p->writer, ":%d", op->result_count);
    put(p, " = ");
    for (int i = 0; i < op->result_count; i++) p->numbers[op->results[i]->id] = p->result_count;
  }
  if (!print_pretty(p, op)) print_generic(p, op);
  print_location(p, op->location);
  put(p, "\n");
}

static void print_function(printer *p, const mr_function *function) {
  const mr_block *body = function->body;
  p->result_count = 0;
  p->argument_count = 0;
  put(p, function->is_public ? "  func.func public " : "  func.func private ");
  mr_write_symbol(p->writer, function->name);
  put(p, "(");
  for (int i = 0; i < body->arguments.count; i++) {
    bool has_entry = i < function->argument_attributes.count;
    print_argument(p, body->arguments.items[i],
                   has_entry ? function->argument_attributes.items[i] : NULL);
  }
  for (int i = 0; i < function->results.count; i++) {
    put(p, i ? ", " : ") -> (");
    mr_type_print(p->writer, function->results.items[i].type);
    print_dictionary(p, " ", function->results.items[i].attributes);
  }
  put(p, ")");
  print_dictionary(p, " attributes ", function->attributes);
  if (body->first) {
    put(p, " {\n");
    print_ops_and_brace(p, body);
  }
  print_location(p, function->location);
  put(p, "\n");
}

// The caller destroys its scratch arena.
static printer start_printer(mr_writer *writer, const mr_module *module, mr_print_options options) {
  mr_arena *scratch = mr_arena_create_child(writer->arena);
  printer p = {writer, scratch, options.with_locations};
  p.numbers = MR_NEW_ARRAY(scratch, int, module->value_count);
  p.location_definitions.arena = scratch;
  for (mr_opcode opcode = MR_OP_UNKNOWN + 1; opcode < MR_OP_COUNT; opcode++) {
    p.forms[opcode] = mr_form_find(opcode, mr_opcode_name(opcode));
  }
  return p;
}

void mr_print_op(mr_writer *writer, const mr_module *module, const mr_op *op) {
  printer p = start_printer(writer, module, (mr_print_options){0});
  print_op(&p, op);
  mr_arena_destroy(p.scratch);
}

void mr_print_module(mr_writer *writer, const mr_module *module, mr_print_options options) {
  printer p = start_printer(writer, module, options);
  p.indent = 1;
  put(&p, module->name ? "module " : "module");
  if (module->name) mr_write_symbol(writer, module->name);
  print_dictionary(&p, " attributes ", module->attributes);
  put(&p, " {\n");
  for (const mr_op *op = module->globals->first; op; op = op->next) print_op(&p, op);
  for (int i = 0; i < module->functions.count; i++) print_function(&p, module->functions.items[i]);
  put(&p, "}");
  print_location(&p, module->location);
  put(&p, "\n");
  put(&p, mr_writer_text(&p.location_definitions));
  mr_arena_destroy(p.scratch);
}
