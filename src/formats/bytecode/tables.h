// The tables of a bytecode file being written, and the file around them. It is in the container's
// first version, which every reader takes.
#ifndef MESHRUN_FORMATS_BYTECODE_TABLES_H
#define MESHRUN_FORMATS_BYTECODE_TABLES_H

#include <stdbool.h>

#include "base/bytes.h"
#include "base/list.h"
#include "base/map.h"

typedef struct mr_table_row {
  int dialect;
  bool is_binary;
  mr_bytes bytes;
} mr_table_row;

// Each row is there once.
typedef struct mr_table {
  MR_LIST(mr_table_row) rows;
  mr_map indices;
} mr_table;

typedef struct mr_tables {
  mr_arena *arena;
  mr_table strings;
  mr_table dialects;
  mr_table op_names;
  mr_table attributes;
  mr_table types;
} mr_tables;

void mr_put_byte(mr_writer *out, unsigned byte);
void mr_put_unsigned(mr_writer *out, uint64_t value);
void mr_put_signed(mr_writer *out, int64_t value);

// These give an index. The bytes must live as long as the tables.
uint64_t mr_add_string(mr_tables *tables, mr_bytes text);
uint64_t mr_add_op_name(mr_tables *tables, const char *name);

// `dialect` ends at a dot or a zero. Text is without its final zero, which must follow it.
uint64_t mr_add_entry(mr_tables *tables, mr_table *table, const char *dialect, bool is_binary,
                      const mr_writer *bytes);

void mr_write_container(mr_writer *out, const mr_tables *tables, const char *producer,
                        const mr_writer *ops);

#endif
