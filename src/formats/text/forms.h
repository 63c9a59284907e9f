// The regular pretty forms, which the parser and the printer share:
//   name operands, keyword = value, ... {attributes} : signature
#ifndef MESHRUN_FORMATS_TEXT_FORMS_H
#define MESHRUN_FORMATS_TEXT_FORMS_H

#include "ir/opcode.h"

typedef enum mr_clause_kind {
  MR_CLAUSE_ATTRIBUTE,  // Any attribute, spelled in full.
  MR_CLAUSE_INTEGER,
  MR_CLAUSE_UNSIGNED,
  MR_CLAUSE_REAL,
  MR_CLAUSE_LIST,
  MR_CLAUSE_ENUM,
  MR_CLAUSE_PRECISIONS,
  MR_CLAUSE_STRUCT,
} mr_clause_kind;

typedef struct mr_clause {
  const char *keyword;
  const char *attribute;
  mr_clause_kind kind;
  const char *type_name;  // Of an enum or a struct.
} mr_clause;

// What a signature means when it is a plain list of types. Any form also takes a function type.
typedef enum mr_signature {
  MR_SIGNATURE_FUNCTION,    // Nothing else.
  MR_SIGNATURE_SAME,        // One type, for all the operands and the result.
  MR_SIGNATURE_ARROW,       // operand types -> result types
  MR_SIGNATURE_NO_RESULTS,  // The type of each operand, or one for all.
  MR_SIGNATURE_PAIRWISE,    // The type of each operand, and of a result for each.
  MR_SIGNATURE_SELECT,      // The condition's type, then that of the rest.
  MR_SIGNATURE_RESULT,      // The result's type alone.
} mr_signature;

#define MR_MAX_CLAUSES 3

typedef struct mr_form {
  const char *name;
  mr_signature signature;
  mr_clause clauses[MR_MAX_CLAUSES + 1];
} mr_form;

// NULL if the op has no regular form.
const mr_form *mr_form_find(mr_opcode opcode, const char *name);

#endif
