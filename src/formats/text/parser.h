// What the syntax of every op is made of: values, attributes, regions and a signature.
#ifndef MESHRUN_FORMATS_TEXT_PARSER_H
#define MESHRUN_FORMATS_TEXT_PARSER_H

#include "formats/text/parse_attribute.h"
#include "formats/text/parse_type.h"
#include "ir/module.h"

typedef struct mr_parser {
  mr_scanner *scanner;
  mr_module *module;
  void (*parse_op)(struct mr_parser *parser, mr_block *block);
  mr_map values;  // From a name to its mr_binding.
  struct mr_binding *last_binding;
  int scope;  // The depth of regions.
  mr_map op_kinds;
} mr_parser;

// An op as far as it has been read.
typedef struct mr_draft {
  const char *place;
  const char *name;
  mr_opcode opcode;
  const mr_location *location;
  MR_LIST(mr_value *) operands;
  mr_type_list results;
  mr_field_list fields;
  MR_LIST(mr_block *) regions;
} mr_draft;

typedef struct mr_argument {
  mr_word name;
  const mr_type *type;
  const mr_attribute *attributes;
  const mr_location *location;
} mr_argument;

typedef MR_LIST(mr_argument) mr_argument_list;

// Until the end of the current region, `name` stands for these values.
void mr_bind_values(mr_parser *parser, mr_word name, int count, mr_value *const *values);

mr_value *mr_parse_value(mr_parser *parser);

// Any number of operands. It says whether a comma followed the last, which it has then taken.
bool mr_parse_operands(mr_parser *parser, mr_draft *draft);
void mr_parse_operands_in_parentheses(mr_parser *parser, mr_draft *draft);

void mr_draft_set(mr_parser *parser, mr_draft *draft, const char *name, const mr_attribute *value);

// {...} and `attributes {...}`, if there.
void mr_parse_draft_fields(mr_parser *parser, mr_draft *draft);
void mr_parse_keyword_fields(mr_parser *parser, mr_draft *draft);

// Fails unless the operands have these types.
void mr_check_operand_types(mr_parser *parser, const mr_draft *draft, int count,
                            const mr_type *const *types);

// : (operand types) -> result types
void mr_parse_function_signature(mr_parser *parser, mr_draft *draft);

// Appends (%name: type {attributes} loc(...), ...). A declaration's arguments have no names.
void mr_parse_arguments(mr_parser *parser, mr_argument_list *arguments);

// Adds a region. Without `arguments`, it may declare its own in a ^label(...):.
void mr_parse_region(mr_parser *parser, mr_draft *draft, const mr_argument_list *arguments);

// ({...}, {...}), if there.
void mr_parse_optional_regions(mr_parser *parser, mr_draft *draft);

#endif
