#include "formats/bytecode/container.h"

#include <string.h>

#include "formats/bytecode/decode.h"
#include "formats/bytecode/encoding.h"
#include "formats/text/parse.h"

static mr_bytes take_terminated(mr_stream *stream) {
  const uint8_t *start = stream->cursor;
  size_t size = 0;
  while (mr_take_byte(stream)) size++;
  return (mr_bytes){start, size};
}

static void decode_text(mr_stream *stream, mr_entry *entry) {
  const mr_attribute *parsed = NULL;
  mr_stream_check(stream,
                  mr_parse_attribute_text(stream->file->arena, take_terminated(stream), &parsed));
  if (entry->is_type && parsed->kind != MR_ATTRIBUTE_TYPE)
    mr_stream_fail(stream, "expected a type");
  entry->attribute = parsed;
  entry->type = parsed->type;
}

static void decode_entry(mr_entry *entry) {
  mr_stream stream = entry->bytes;
  bool is_vhlo = strcmp(entry->dialect, "vhlo") == 0;
  if (!entry->is_binary) {
    decode_text(&stream, entry);
  } else if (is_vhlo || strcmp(entry->dialect, "builtin") == 0) {
    if (entry->is_type) {
      entry->type = (is_vhlo ? mr_decode_vhlo_type : mr_decode_builtin_type)(&stream);
    } else {
      (is_vhlo ? mr_decode_vhlo_attribute : mr_decode_builtin_attribute)(&stream, entry);
    }
  } else if (!entry->is_type && strcmp(entry->dialect, "sdy") == 0) {
    mr_decode_shardy_attribute(&stream, entry);
  } else if (entry->is_type && strcmp(entry->dialect, "stablehlo") == 0 &&
             mr_take_unsigned(&stream) == 0) {
    entry->type = mr_token_type();  // Shardy's ops keep StableHLO's own types.
  } else {
    mr_stream_fail(&stream,
                   "the dialect '%.40s' has no stable encoding; save the program as text, or with "
                   "stablehlo.serialize_portable_artifact",
                   entry->dialect);
  }
}

// The sizes come first, from the last string's to the first's. Each counts a final zero.
static void read_strings(mr_stream stream) {
  mr_bytecode *file = stream.file;
  int count = mr_take_count(&stream);
  uint64_t *sizes = MR_NEW_ARRAY(file->scratch, uint64_t, count);
  for (int i = count - 1; i >= 0; i--) sizes[i] = mr_take_unsigned(&stream);
  for (int i = 0; i < count; i++) {
    const char *text = (const char *)mr_take_bytes(&stream, sizes[i]).cursor;
    size_t size = sizes[i] ? sizes[i] - 1 : 0;
    MR_PUSH(file->scratch, &file->strings,
            (mr_bytes){mr_arena_copy_text(file->arena, text, size), size});
  }
}

// From version `flagged_since` on, the index of the name carries a flag.
static const char *take_name(mr_stream *stream, uint64_t flagged_since, bool *out_flag) {
  enum { LONGEST_NAME = 256 };
  const mr_bytecode *file = stream->file;
  uint64_t index =
      file->version >= flagged_since ? mr_take_flagged(stream, out_flag) : mr_take_unsigned(stream);
  mr_bytes name =
      file->strings.items[mr_checked_index(stream, index, file->strings.count, "string")];
  const char *text = name.data;
  bool is_plain = name.size && name.size <= LONGEST_NAME;
  for (size_t i = 0; is_plain && i < name.size; i++) {
    is_plain = text[i] > ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\';
  }
  if (!is_plain) mr_stream_fail(stream, "expected the name of a dialect or an op");
  return text;
}

static const char *take_dialect(mr_stream *stream, const mr_container *container) {
  uint64_t index = mr_take_unsigned(stream);
  return container->dialects
      .items[mr_checked_index(stream, index, container->dialects.count, "dialect")];
}

static void read_dialects(mr_stream stream, mr_container *container) {
  mr_arena *scratch = stream.file->scratch;
  for (int count = mr_take_count(&stream); count > 0; count--) {
    bool has_version = false;
    MR_PUSH(scratch, &container->dialects,
            take_name(&stream, MR_BYTECODE_DIALECT_VERSIONS, &has_version));
    if (has_version) mr_take_section(&stream, &(int){0});
  }
  if (stream.file->version >= MR_BYTECODE_OPTIONAL_LOCATIONS) mr_take_unsigned(&stream);
  while (mr_stream_has_more(&stream)) {
    mr_stored_op_name op = {take_dialect(&stream, container)};
    for (int count = mr_take_count(&stream); count > 0; count--) {
      op.name = take_name(&stream, MR_BYTECODE_PROPERTIES, &op.is_registered);
      MR_PUSH(scratch, &container->op_names, op);
    }
  }
}

static void read_entries(mr_stream sizes, mr_stream data, const mr_container *container) {
  mr_bytecode *file = sizes.file;
  int attribute_count = mr_take_count(&sizes);
  mr_take_count(&sizes);  // The rest are types.
  while (mr_stream_has_more(&sizes)) {
    mr_entry entry = {.dialect = take_dialect(&sizes, container)};
    for (int count = mr_take_count(&sizes); count > 0; count--) {
      entry.bytes = mr_take_bytes(&data, mr_take_flagged(&sizes, &entry.is_binary));
      entry.is_type = file->attributes.count == attribute_count;
      if (entry.is_type) {
        MR_PUSH(file->scratch, &file->types, entry);
      } else {
        MR_PUSH(file->scratch, &file->attributes, entry);
      }
    }
  }
}

static void read_properties(mr_stream stream, mr_container *container) {
  if (!mr_stream_has_more(&stream)) return;
  for (int count = mr_take_count(&stream); count > 0; count--) {
    uint64_t size = mr_take_unsigned(&stream);
    MR_PUSH(stream.file->scratch, &container->properties, mr_take_bytes(&stream, size));
  }
}

mr_container mr_read_container(mr_bytecode *file) {
  mr_stream stream = {file, file->begin, file->begin + file->size};
  mr_take_bytes(&stream, strlen(MR_BYTECODE_MAGIC));
  file->version = mr_take_unsigned(&stream);
  file->producer = take_terminated(&stream).data;
  file->decode = decode_entry;
  if (file->version > MR_BYTECODE_NEWEST) {
    mr_stream_unknown(&stream, "version of MLIR bytecode,", file->version);
  }
  mr_stream sections[MR_SECTION_COUNT] = {0};
  while (mr_stream_has_more(&stream)) {
    int id = 0;
    mr_stream section = mr_take_section(&stream, &id);
    sections[mr_checked_index(&stream, (uint64_t)id, MR_SECTION_COUNT, "kind of section")] =
        section;
  }
  for (int id = 0; id <= MR_SECTION_IR; id++) {
    if (!sections[id].file) mr_stream_fail(&stream, "a section is missing; the file is cut short");
  }
  mr_container container = {.ops = sections[MR_SECTION_IR]};
  read_strings(sections[MR_SECTION_STRINGS]);
  read_dialects(sections[MR_SECTION_DIALECTS], &container);
  read_entries(sections[MR_SECTION_ENTRY_SIZES], sections[MR_SECTION_ENTRIES], &container);
  if (sections[MR_SECTION_PROPERTIES].file) {
    read_properties(sections[MR_SECTION_PROPERTIES], &container);
  }
  return container;
}
