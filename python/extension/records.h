// The library's structs as dicts, by tables of their fields.
#ifndef MESHRUN_PYTHON_RECORDS_H
#define MESHRUN_PYTHON_RECORDS_H

#include "support.h"

enum { MAX_RANK = 64 };  // As in NumPy.

typedef enum field_kind {
  FIELD_BOOL,
  FIELD_INT,
  FIELD_INT64,
  FIELD_SIZE,
  FIELD_REAL,
  FIELD_TEXT,    // None is NULL.
  FIELD_TYPE,    // An mr_array_type is (element, shape), with None for a symbolic dimension.
  FIELD_OPTION,  // An mr_option is (name, value).
  FIELD_HANDLE,
  FIELD_RECORD,
  FIELD_POINTER,  // To a record, or NULL for None.
} field_kind;

// A table of fields ends with one that has no name.
typedef struct field {
  const char *name;
  field_kind kind;
  size_t offset;
  // For a list, which is a pointer and a count.
  size_t item_size;
  size_t count_offset;
  size_t count_size;
  const struct field *fields;          // Of a record.
  int (*convert)(PyObject *, void *);  // Of a handle.
  size_t record_size;                  // Of what a pointer points to.
} field;

#define FIELD(type, member, field_kind, ...) \
  { #member, FIELD_##field_kind, offsetof(type, member), __VA_ARGS__ }
#define LIST_FIELD(type, member, field_kind, count, ...)                               \
  FIELD(type, member, field_kind, sizeof(*((type *)0)->member), offsetof(type, count), \
        sizeof(((type *)0)->count), __VA_ARGS__)
#define POINTER_FIELD(type, member, member_fields) \
  FIELD(type, member, POINTER, .fields = member_fields, .record_size = sizeof(*((type *)0)->member))

// Sets the fields that the dict names, but for None. What they point to is kept in the list `keep`.
bool read_record(const field *fields, PyObject *dictionary, PyObject *keep, void *out_record);

// Zeroed memory that lives as long as `keep`.
void *allocate_kept(PyObject *keep, size_t size);

// None for a NULL record.
PyObject *write_record(const field *fields, const void *record);

// An array's type with room for its dimensions.
typedef struct owned_type {
  mr_array_type type;
  int64_t dimensions[MAX_RANK];
} owned_type;

// Converts to an owned_type, for the "O&" of PyArg_ParseTuple.
int as_type(PyObject *object, void *out_type);

PyObject *write_type(mr_array_type type);
PyObject *write_option(const mr_option *option);
PyObject *write_text(const char *text);

#endif
