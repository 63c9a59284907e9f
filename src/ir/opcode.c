#include "ir/opcode.h"

#include <string.h>

typedef struct op_info {
  const char *name;
  size_t name_length;
  unsigned traits;
} op_info;

#define AS_INFO(id, name, traits) [MR_OP_##id] = {name, sizeof(name) - 1, traits},
static const op_info op_table[MR_OP_COUNT] = {[MR_OP_UNKNOWN] = {"unknown", 0, 0}, MR_OPS(AS_INFO)};

const char *mr_opcode_name(mr_opcode opcode) {
  return op_table[opcode].name;
}

bool mr_opcode_has_trait(mr_opcode opcode, mr_op_trait trait) {
  return (op_table[opcode].traits & trait) != 0;
}

mr_opcode mr_opcode_find(const char *name, size_t length) {
  for (mr_opcode opcode = MR_OP_UNKNOWN + 1; opcode < MR_OP_COUNT; opcode++) {
    const op_info *info = &op_table[opcode];
    if (info->name_length == length && memcmp(info->name, name, length) == 0) return opcode;
  }
  return MR_OP_UNKNOWN;
}
