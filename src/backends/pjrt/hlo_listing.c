// PJRT gives an optimised program only as XLA's HloModuleProto. This lists one in the manner of
// HLO's text, with the common attributes. A message that is malformed ends early.
#include "backends/pjrt/hlo_listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/protobuf.h"

// The numbers of the fields, from XLA's hlo.proto and xla_data.proto.
enum { CONFIGURED_MODULE = 1 };
enum { MODULE_NAME = 1, MODULE_COMPUTATIONS = 3, MODULE_ENTRY_ID = 6 };
enum { COMPUTATION_NAME = 1, COMPUTATION_INSTRUCTIONS = 2, COMPUTATION_ID = 5, ROOT_ID = 6 };
enum { NAME = 1, OPCODE = 2, SHAPE = 3, LITERAL = 8, PARAMETER = 9, ID = 35 };
enum { OPERAND_IDS = 36, CALLED_IDS = 38 };
enum { SHAPE_ELEMENT = 2, SHAPE_DIMENSIONS = 3, SHAPE_MEMBERS = 4, SHAPE_LAYOUT = 5 };
enum { LAYOUT_ORDER = 1, TUPLE_ELEMENT = 13, DEEPEST_TUPLE = 64 };
enum { LITERAL_PRED = 2, LITERAL_U64 = 7, LITERAL_F32 = 8, LITERAL_F64 = 9 };

static const char *const element_names[] = {
    "invalid",    "pred",       "s8",   "s16",    "s32",      "s64",    "u8",     "u16",
    "u32",        "u64",        "f16",  "f32",    "f64",      "tuple",  "opaque", "c64",
    "bf16",       "token",      "c128", "f8e5m2", "f8e4m3fn", "s4",     "u4",     "f8e4m3b11fnuz",
    "f8e5m2fnuz", "f8e4m3fnuz", "s2",   "u2",     "f8e4m3",   "f8e3m4", "s1",     "u1",
    "f4e2m1fn",   "f8e8m0fnu"};

typedef enum attribute_form { AS_TEXT, AS_NUMBERS } attribute_form;

// An attribute is a field of the instruction, or a field `inner` of that.
static const struct {
  const char *name;
  attribute_form form;
  unsigned field;
  unsigned inner;
} attributes[] = {
    {"kind", AS_TEXT, 11},
    {"index", AS_NUMBERS, 13},
    {"dimensions", AS_NUMBERS, 14},
    {"dynamic_slice_sizes", AS_NUMBERS, 20},
    {"custom_call_target", AS_TEXT, 28},
    {"lhs_contracting_dims", AS_NUMBERS, 30, 1},
    {"rhs_contracting_dims", AS_NUMBERS, 30, 2},
    {"lhs_batch_dims", AS_NUMBERS, 30, 3},
    {"rhs_batch_dims", AS_NUMBERS, 30, 4},
    {"slice_sizes", AS_NUMBERS, 34},
    {"backend_config", AS_TEXT, 43},
    {"direction", AS_TEXT, 63},
    {"op_name", AS_TEXT, 7, 2},
};

typedef struct lister {
  mr_arena *scratch;
  mr_writer text;
  mr_map computations;  // From an id to a name.
  mr_map instructions;
} lister;

// Takes fields from `*rest` up to the next of this number.
static bool next_field(mr_bytes *rest, unsigned number, mr_proto_field *out_field) {
  while (mr_proto_read_field(rest, out_field)) {
    if (out_field->number == number) return true;
  }
  return false;
}

// Zero or empty if it is absent.
static mr_proto_field get(mr_bytes message, unsigned number) {
  mr_proto_field field;
  return next_field(&message, number, &field) ? field : (mr_proto_field){0};
}

static void write_printable(mr_writer *text, mr_bytes bytes) {
  for (size_t i = 0; i < bytes.size; i++) {
    const char *character = (const char *)bytes.data + i;
    mr_write(text, isprint((unsigned char)*character) ? character : "?", 1);
  }
}

// Newer versions put a computation's id above an instruction's, but not in its uses.
static void **name_slot(lister *lister, mr_map *names, uint64_t id) {
  uint32_t key = (uint32_t)id;
  return mr_map_slot(lister->scratch, names, &key, sizeof key);
}

// Lists a repeated field: its numbers, or with `names` what they stand for.
static void list_numbers(lister *lister, mr_bytes message, unsigned number, mr_map *names) {
  const char *separator = "";
  for (mr_proto_field field; next_field(&message, number, &field);) {
    for (uint64_t value = 0; mr_proto_read_varint(&field.bytes, &value);) {
      const mr_bytes *name = names ? *name_slot(lister, names, value) : NULL;
      mr_write_text(&lister->text, separator);
      if (name) {
        mr_write_text(&lister->text, "%");
        write_printable(&lister->text, *name);
      } else {
        mr_write_format(&lister->text, "%" PRId64, (int64_t)value);
      }
      separator = names ? ", " : ",";
    }
  }
}

static void list_shape(lister *lister, mr_bytes shape, int depth) {
  uint64_t element = get(shape, SHAPE_ELEMENT).value;
  if (element == TUPLE_ELEMENT && depth < DEEPEST_TUPLE) {
    mr_write_text(&lister->text, "(");
    mr_proto_field member;
    for (int i = 0; next_field(&shape, SHAPE_MEMBERS, &member); i++) {
      if (i) mr_write_text(&lister->text, ", ");
      list_shape(lister, member.bytes, depth + 1);
    }
    mr_write_text(&lister->text, ")");
    return;
  }
  mr_write_format(&lister->text, "%s[",
                  element < MR_COUNT_OF(element_names) ? element_names[element] : "unknown");
  list_numbers(lister, shape, SHAPE_DIMENSIONS, NULL);
  mr_write_text(&lister->text, "]");
  mr_bytes layout = get(shape, SHAPE_LAYOUT).bytes;
  if (!get(layout, LAYOUT_ORDER).number) return;
  mr_write_text(&lister->text, "{");
  list_numbers(lister, layout, LAYOUT_ORDER, NULL);
  mr_write_text(&lister->text, "}");
}

// Only scalars of the common types are shown.
static void list_literal(lister *lister, mr_bytes literal, mr_bytes shape) {
  mr_proto_field values = {0};
  for (unsigned kind = LITERAL_PRED; kind <= LITERAL_F64 && !values.number; kind++) {
    values = get(literal, kind);
  }
  union {
    float single;
    double wide;
  } real;
  bool is_single = values.number == LITERAL_F32 && values.bytes.size == sizeof(float);
  bool is_wide = values.number == LITERAL_F64 && values.bytes.size == sizeof(double);
  bool is_scalar = !get(shape, SHAPE_DIMENSIONS).number;
  if (is_scalar && (is_single || is_wide)) {
    memcpy(&real, values.bytes.data, values.bytes.size);
    mr_write_format(&lister->text, "%.9g", is_single ? real.single : real.wide);
  } else if (is_scalar && values.number && values.number <= LITERAL_U64) {
    list_numbers(lister, literal, (unsigned)values.number, NULL);
  } else {
    mr_write_text(&lister->text, "{...}");
  }
}

static void list_attributes(lister *lister, mr_bytes instruction) {
  if (get(instruction, CALLED_IDS).number) {
    mr_write_text(&lister->text, ", calls={");
    list_numbers(lister, instruction, CALLED_IDS, &lister->computations);
    mr_write_text(&lister->text, "}");
  }
  for (size_t i = 0; i < MR_COUNT_OF(attributes); i++) {
    mr_bytes owner =
        attributes[i].inner ? get(instruction, attributes[i].field).bytes : instruction;
    unsigned number = attributes[i].inner ? attributes[i].inner : attributes[i].field;
    mr_proto_field field = get(owner, number);
    if (!field.number) continue;
    mr_write_format(&lister->text, ", %s=", attributes[i].name);
    if (attributes[i].form == AS_TEXT) {
      write_printable(&lister->text, field.bytes);
      continue;
    }
    mr_write_text(&lister->text, "{");
    list_numbers(lister, owner, number, NULL);
    mr_write_text(&lister->text, "}");
  }
}

static void define_name(lister *lister, mr_map *names, uint64_t id, mr_bytes name) {
  *name_slot(lister, names, id) = mr_arena_copy(lister->scratch, &name, sizeof name);
  mr_write_text(&lister->text, "%");
  write_printable(&lister->text, name);
}

static bool is_text(mr_bytes bytes, const char *text) {
  return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static void list_instruction(lister *lister, mr_bytes instruction, uint64_t root_id) {
  uint64_t id = get(instruction, ID).value;
  mr_bytes opcode = get(instruction, OPCODE).bytes;
  mr_bytes shape = get(instruction, SHAPE).bytes;
  mr_write_text(&lister->text, (uint32_t)id == (uint32_t)root_id ? "  ROOT " : "  ");
  define_name(lister, &lister->instructions, id, get(instruction, NAME).bytes);
  mr_write_text(&lister->text, " = ");
  list_shape(lister, shape, 0);
  mr_write_text(&lister->text, " ");
  write_printable(&lister->text, opcode);
  mr_write_text(&lister->text, "(");
  if (is_text(opcode, "parameter")) {
    mr_write_format(&lister->text, "%" PRIu64, get(instruction, PARAMETER).value);
  } else if (is_text(opcode, "constant")) {
    list_literal(lister, get(instruction, LITERAL).bytes, shape);
  }
  list_numbers(lister, instruction, OPERAND_IDS, &lister->instructions);
  mr_write_text(&lister->text, ")");
  list_attributes(lister, instruction);
  mr_write_text(&lister->text, "\n");
}

// Callees come before their callers, and operands before their users.
static void list_module(lister *lister, mr_bytes module) {
  uint64_t entry_id = get(module, MODULE_ENTRY_ID).value;
  mr_write_text(&lister->text, "HloModule ");
  write_printable(&lister->text, get(module, MODULE_NAME).bytes);
  mr_write_text(&lister->text, "\n");
  for (mr_proto_field computation; next_field(&module, MODULE_COMPUTATIONS, &computation);) {
    mr_bytes rest = computation.bytes;
    uint64_t id = get(rest, COMPUTATION_ID).value;
    uint64_t root_id = get(rest, ROOT_ID).value;
    mr_write_text(&lister->text, id == entry_id ? "\nENTRY " : "\n");
    define_name(lister, &lister->computations, id, get(rest, COMPUTATION_NAME).bytes);
    mr_write_text(&lister->text, " {\n");
    for (mr_proto_field instruction; next_field(&rest, COMPUTATION_INSTRUCTIONS, &instruction);) {
      list_instruction(lister, instruction.bytes, root_id);
    }
    mr_write_text(&lister->text, "}\n");
  }
}

// Empty if the plugin gives none.
static mr_bytes fetch_module(mr_arena *scratch, const PJRT_Api *api, PJRT_Executable *executable) {
  PJRT_Program program = {.struct_size = PJRT_Program_STRUCT_SIZE};
  PJRT_Executable_OptimizedProgram_Args request =
      MR_PJRT_ARGUMENTS(Executable_OptimizedProgram, .executable = executable, .program = &program);
  mr_status status = MR_PJRT_CALL(api, Executable_OptimizedProgram, &request);
  if (!status) {
    program.code = MR_NEW_ARRAY(scratch, char, program.code_size + 1);
    status = MR_PJRT_CALL(api, Executable_OptimizedProgram, &request);
  }
  mr_bytes format = {program.format, status ? 0 : program.format_size};
  mr_bytes code = {program.code, program.code_size};
  mr_status_destroy(status);
  if (is_text(format, "hlo_with_config")) return get(code, CONFIGURED_MODULE).bytes;
  return is_text(format, "hlo") ? code : (mr_bytes){0};
}

const char *mr_pjrt_list_optimized(mr_arena *arena, const PJRT_Api *api,
                                   PJRT_Executable *executable) {
  mr_arena *scratch = mr_arena_create_child(arena);
  lister lister = {scratch, {.arena = scratch}};
  mr_bytes module = fetch_module(scratch, api, executable);
  const char *text = NULL;
  if (module.size) {
    list_module(&lister, module);
    text = mr_arena_copy_text(arena, lister.text.data, lister.text.size);
  }
  mr_arena_destroy(scratch);
  return text;
}
