// The pretty forms of ops.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_FORMS_H
#define MESHRUN_FORMATS_TEXT_PARSE_FORMS_H

#include "formats/text/forms.h"
#include "formats/text/parser.h"

// Reads all that follows the op's name.
typedef void (*mr_syntax_function)(mr_parser *parser, mr_draft *draft);

typedef struct mr_syntax {
  const char *name;
  mr_syntax_function parse;
} mr_syntax;

// The irregular forms. Each table ends with a row that has no name.
extern const mr_syntax mr_stablehlo_syntax[];  // With CHLO, func and the checks.
extern const mr_syntax mr_shardy_syntax[];

// A regular form, or what is left of it.
void mr_parse_form(mr_parser *parser, mr_draft *draft, const mr_form *form);

// {attributes} : signature
void mr_parse_form_end(mr_parser *parser, mr_draft *draft, mr_signature signature);

// @callee(operands) {attributes} : signature
void mr_parse_call(mr_parser *parser, mr_draft *draft);

// Takes `keyword =` if it is next.
bool mr_accept_clause(mr_scanner *scanner, const char *keyword);
void mr_expect_clause(mr_scanner *scanner, const char *keyword);

#endif
