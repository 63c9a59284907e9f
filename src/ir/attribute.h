// Constant data on ops, functions and modules. Attributes are immutable.
//
// Every reader gives an op the attributes of its generic form in the newest StableHLO, with the
// same names and kinds, so `window_strides` is always MR_ATTRIBUTE_INTEGERS, `padding` always
// MR_ATTRIBUTE_DENSE, and a convolution's `dimension_numbers` always has its nine named fields.
// What has its default value may be left out.
#ifndef MESHRUN_IR_ATTRIBUTE_H
#define MESHRUN_IR_ATTRIBUTE_H

#include "ir/type.h"

typedef enum mr_attribute_kind {
  MR_ATTRIBUTE_UNIT,
  MR_ATTRIBUTE_INTEGER,     // `integer`, and a scalar `type`. Booleans have type i1.
  MR_ATTRIBUTE_FLOAT,       // `real`, and a scalar `type`.
  MR_ATTRIBUTE_STRING,      // `text` of `size` bytes.
  MR_ATTRIBUTE_SYMBOL,      // `text`, without the @.
  MR_ATTRIBUTE_TYPE,        // `type`.
  MR_ATTRIBUTE_INTEGERS,    // array<i64: ...> or array<i1: ...>: `integers`, and a scalar `type`.
  MR_ATTRIBUTE_DENSE,       // A tensor `type`, and `size` bytes of `data`, laid out as arrays are.
  MR_ATTRIBUTE_ARRAY,       // `count` `fields` without names.
  MR_ATTRIBUTE_DICTIONARY,  // `count` `fields`, sorted by name.
  MR_ATTRIBUTE_ENUM,    // #stablehlo<precision HIGH>: `name` "stablehlo.precision", `text` "HIGH".
  MR_ATTRIBUTE_STRUCT,  // #stablehlo.dot<...>: `name` "stablehlo.dot", and sorted `fields`.
  MR_ATTRIBUTE_OPAQUE,  // Any other attribute, Shardy's among them: `text` is its spelling.
} mr_attribute_kind;

typedef struct mr_attribute mr_attribute;

typedef struct mr_field {
  const char *name;
  const mr_attribute *value;
} mr_field;

struct mr_attribute {
  mr_attribute_kind kind;
  bool is_splat;  // Dense: `data` holds one element, which stands for all.
  const mr_type *type;
  const char *name;
  int64_t integer;
  double real;
  union {
    const char *text;  // A zero follows it.
    const void *data;
  };
  size_t size;
  mr_integers integers;
  const mr_field *fields;
  int count;
};

// These copy their lists and `text`. Names, types and nested attributes must outlive the arena.
const mr_attribute *mr_unit_attribute(void);
const mr_attribute *mr_bool_attribute(bool value);
const mr_attribute *mr_integer_attribute(mr_arena *arena, mr_element_type type, int64_t value);
const mr_attribute *mr_float_attribute(mr_arena *arena, mr_element_type type, double value);
const mr_attribute *mr_string_attribute(mr_arena *arena, const char *text);
const mr_attribute *mr_bytes_attribute(mr_arena *arena, const void *data, size_t size);
const mr_attribute *mr_symbol_attribute(mr_arena *arena, const char *text);
const mr_attribute *mr_opaque_attribute(mr_arena *arena, const char *text);
const mr_attribute *mr_type_attribute(mr_arena *arena, const mr_type *type);
const mr_attribute *mr_integers_attribute(mr_arena *arena, mr_integers values);
const mr_attribute *mr_enum_attribute(mr_arena *arena, const char *name, const char *text);
const mr_attribute *mr_array_attribute(mr_arena *arena, int count,
                                       const mr_attribute *const *items);
const mr_attribute *mr_dictionary_attribute(mr_arena *arena, int count, const mr_field *fields);
const mr_attribute *mr_struct_attribute(mr_arena *arena, const char *name, int count,
                                        const mr_field *fields);

// Neither copies `data`. The first finds out by itself whether all the elements are equal.
const mr_attribute *mr_dense_attribute(mr_arena *arena, const mr_type *type, const void *data);
const mr_attribute *mr_splat_attribute(mr_arena *arena, const mr_type *type, const void *element);

// Whether it is MLIR's #complex.number, which is kept as a splat whose type is a scalar.
static inline bool mr_is_complex_number(const mr_attribute *attribute) {
  return attribute->kind == MR_ATTRIBUTE_DENSE && attribute->type->kind == MR_TYPE_SCALAR &&
         mr_is_complex(attribute->type->element);
}

// The element at a flat index of a dense attribute, splat or not.
const void *mr_dense_element(const mr_attribute *dense, int64_t index);

// Writes all the elements of a dense attribute.
void mr_dense_expand(const mr_attribute *dense, void *out_data);

// A copy of a dictionary or struct with one field set, or removed if `value` is NULL.
// A NULL `owner` is an empty dictionary, here and below.
const mr_attribute *mr_attribute_with(mr_arena *arena, const mr_attribute *owner, const char *name,
                                      const mr_attribute *value);

// Fields of a dictionary or struct. Where one is absent or of another kind, these give NULL, the
// fallback or an empty list.
const mr_attribute *mr_get(const mr_attribute *owner, const char *name);
int64_t mr_get_integer(const mr_attribute *owner, const char *name, int64_t fallback);
double mr_get_real(const mr_attribute *owner, const char *name, double fallback);
mr_integers mr_get_integers(const mr_attribute *owner, const char *name);
const char *mr_get_text(const mr_attribute *owner, const char *name, const char *fallback);
bool mr_get_text_is(const mr_attribute *owner, const char *name, const char *expected);

// An element of a dense integer field such as `padding`, or 0 where the field is absent.
int64_t mr_get_dense_integer(const mr_attribute *owner, const char *name, int64_t index);

// A deep copy, for moving an attribute to another module.
const mr_attribute *mr_attribute_clone(mr_arena *arena, const mr_attribute *attribute);

bool mr_attribute_equal(const mr_attribute *a, const mr_attribute *b);
uint64_t mr_attribute_hash(const mr_attribute *attribute);

#endif
