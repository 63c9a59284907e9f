#include "formats/bytecode/tables.h"

#include <string.h>

#include "base/hash.h"
#include "formats/bytecode/encoding.h"

void mr_put_byte(mr_writer *out, unsigned byte) {
  mr_write(out, &(uint8_t){(uint8_t)byte}, 1);
}

void mr_put_unsigned(mr_writer *out, uint64_t value) {
  int size = 1;
  while (size <= 8 && value >> (7 * size)) size++;
  if (size > 8) {
    mr_put_byte(out, 0);
    size = 8;
  } else {
    value = (value << 1 | 1) << (size - 1);
  }
  for (int i = 0; i < size; i++) mr_put_byte(out, value >> (8 * i) & 0xFF);
}

void mr_put_signed(mr_writer *out, int64_t value) {
  mr_put_unsigned(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

// The map's keys are hashes, so that large constants are not copied again.
static uint64_t add_row(mr_arena *arena, mr_table *table, mr_table_row row) {
  uint64_t key = mr_hash_bytes(row.bytes.data, row.bytes.size);
  for (;; key++) {
    void **slot = mr_map_slot(arena, &table->indices, &key, sizeof key);
    if (!*slot) {
      *slot = mr_arena_copy(arena, &table->rows.count, sizeof table->rows.count);
      MR_PUSH(arena, &table->rows, row);
    }
    int index = *(const int *)*slot;
    const mr_table_row *held = &table->rows.items[index];
    if (held->dialect == row.dialect && held->is_binary == row.is_binary &&
        held->bytes.size == row.bytes.size &&
        memcmp(held->bytes.data, row.bytes.data, row.bytes.size) == 0) {
      return (uint64_t)index;
    }
  }
}

uint64_t mr_add_string(mr_tables *tables, mr_bytes text) {
  return add_row(tables->arena, &tables->strings, (mr_table_row){.bytes = text});
}

// A row that is the index of a string.
static uint64_t add_name(mr_tables *tables, mr_table *table, int dialect, mr_bytes name) {
  mr_writer index = {.arena = tables->arena};
  mr_put_unsigned(&index, mr_add_string(tables, name));
  return add_row(tables->arena, table, (mr_table_row){dialect, true, {index.data, index.size}});
}

static int add_dialect(mr_tables *tables, const char *name) {
  return (int)add_name(tables, &tables->dialects, 0, (mr_bytes){name, strcspn(name, ".")});
}

uint64_t mr_add_op_name(mr_tables *tables, const char *name) {
  const char *rest = strchr(name, '.') + 1;
  int dialect = add_dialect(tables, name);
  return add_name(tables, &tables->op_names, dialect, (mr_bytes){rest, strlen(rest)});
}

uint64_t mr_add_entry(mr_tables *tables, mr_table *table, const char *dialect, bool is_binary,
                      const mr_writer *bytes) {
  mr_bytes stored = {mr_writer_text(bytes), bytes->size + !is_binary};
  return add_row(tables->arena, table,
                 (mr_table_row){add_dialect(tables, dialect), is_binary, stored});
}

static void write_section(mr_writer *out, unsigned id, const mr_writer *contents) {
  mr_put_byte(out, id);
  mr_put_unsigned(out, contents->size);
  mr_write(out, mr_writer_text(contents), contents->size);
}

static void put_row(mr_writer *out, const mr_table_row *row) {
  mr_write(out, row->bytes.data, row->bytes.size);
}

// Rows come in groups of one dialect. Here each is a group of its own.
static void put_group_header(mr_writer *out, const mr_table_row *row) {
  mr_put_unsigned(out, (uint64_t)row->dialect);
  mr_put_unsigned(out, 1);
}

static void write_strings(mr_writer *out, const mr_tables *tables) {
  mr_writer section = {.arena = tables->arena};
  const mr_table_row *rows = tables->strings.rows.items;
  int count = tables->strings.rows.count;
  mr_put_unsigned(&section, (uint64_t)count);
  for (int i = count - 1; i >= 0; i--) mr_put_unsigned(&section, rows[i].bytes.size + 1);
  for (int i = 0; i < count; i++) {
    put_row(&section, &rows[i]);
    mr_put_byte(&section, 0);
  }
  write_section(out, MR_SECTION_STRINGS, &section);
}

static void write_dialects(mr_writer *out, const mr_tables *tables) {
  mr_writer section = {.arena = tables->arena};
  mr_put_unsigned(&section, (uint64_t)tables->dialects.rows.count);
  for (int i = 0; i < tables->dialects.rows.count; i++) {
    put_row(&section, &tables->dialects.rows.items[i]);
  }
  for (int i = 0; i < tables->op_names.rows.count; i++) {
    put_group_header(&section, &tables->op_names.rows.items[i]);
    put_row(&section, &tables->op_names.rows.items[i]);
  }
  write_section(out, MR_SECTION_DIALECTS, &section);
}

static void write_entries(mr_writer *out, const mr_tables *tables) {
  const mr_table *both[] = {&tables->attributes, &tables->types};
  mr_writer sizes = {.arena = tables->arena};
  uint64_t total = 0;
  for (int i = 0; i < 2; i++) mr_put_unsigned(&sizes, (uint64_t)both[i]->rows.count);
  for (int i = 0; i < 2; i++) {
    for (int j = 0; j < both[i]->rows.count; j++) {
      const mr_table_row *row = &both[i]->rows.items[j];
      put_group_header(&sizes, row);
      mr_put_unsigned(&sizes, row->bytes.size << 1 | row->is_binary);
      total += row->bytes.size;
    }
  }
  write_section(out, MR_SECTION_ENTRY_SIZES, &sizes);
  mr_put_byte(out, MR_SECTION_ENTRIES);
  mr_put_unsigned(out, total);
  for (int i = 0; i < 2; i++) {
    for (int j = 0; j < both[i]->rows.count; j++) put_row(out, &both[i]->rows.items[j]);
  }
}

void mr_write_container(mr_writer *out, const mr_tables *tables, const char *producer,
                        const mr_writer *ops) {
  mr_write_text(out, MR_BYTECODE_MAGIC);
  mr_put_unsigned(out, 0);
  mr_write(out, producer, strlen(producer) + 1);
  write_dialects(out, tables);
  write_entries(out, tables);
  write_section(out, MR_SECTION_IR, ops);
  write_strings(out, tables);
}
