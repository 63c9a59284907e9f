#include "backends/cpu/relocation.h"

#include <elf.h>
#include <string.h>

enum { STUB_ADDRESS_OFFSET = MR_STUB_BYTES / 2 };

// A whole address needs no stub, and may be that of data.
static void write_address(char *place, uintptr_t target, const char *stub, int64_t addend) {
  if (stub) memcpy(&target, stub + STUB_ADDRESS_OFFSET, sizeof target);
  target += (uintptr_t)addend;
  memcpy(place, &target, sizeof target);
}

#if defined(__x86_64__)

int mr_elf_machine(void) {
  return EM_X86_64;
}

void mr_write_stub(char *stub, uintptr_t target) {
  static const unsigned char jump[] = {0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc};  // jmp *2(%rip)
  memcpy(stub, jump, sizeof jump);
  memcpy(stub + STUB_ADDRESS_OFFSET, &target, sizeof target);
}

static bool is_through_table(uint32_t type) {
  return type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX;
}

int mr_relocation_size(uint32_t type) {
  if (type == R_X86_64_64) return 8;
  return type == R_X86_64_PC32 || type == R_X86_64_PLT32 || is_through_table(type) ? 4 : 0;
}

void mr_relocate(uint32_t type, char *place, uintptr_t target, const char *stub, int64_t addend) {
  if (type == R_X86_64_64) {
    write_address(place, target, stub, addend);
    return;
  }
  uint64_t value =
      (is_through_table(type) ? (uintptr_t)stub + STUB_ADDRESS_OFFSET : target) + (uint64_t)addend;
  value -= (uintptr_t)place;
  memcpy(place, &value, (size_t)mr_relocation_size(type));
}

bool mr_erase_call(uint32_t type, char *section, uint64_t offset) {
  static const unsigned char call = 0xe8;
  static const unsigned char no_op[] = {0x0f, 0x1f, 0x44, 0, 0};
  if (type != R_X86_64_PLT32 || !offset || (unsigned char)section[offset - 1] != call) return false;
  memcpy(section + offset - 1, no_op, sizeof no_op);
  return true;
}

#elif defined(__aarch64__)

int mr_elf_machine(void) {
  return EM_AARCH64;
}

void mr_write_stub(char *stub, uintptr_t target) {
  static const uint32_t jump[] = {0x58000050, 0xd61f0200};  // ldr x16, .+8; br x16
  memcpy(stub, jump, sizeof jump);
  memcpy(stub + STUB_ADDRESS_OFFSET, &target, sizeof target);
}

// For the relocations that give the low 12 bits of an address: log2 of their unit. Otherwise -1.
static int page_offset_shift(uint32_t type) {
  switch (type) {
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
      return 0;
    case R_AARCH64_LDST16_ABS_LO12_NC:
      return 1;
    case R_AARCH64_LDST32_ABS_LO12_NC:
      return 2;
    case R_AARCH64_LDST64_ABS_LO12_NC:
    case R_AARCH64_LD64_GOT_LO12_NC:
      return 3;
    case R_AARCH64_LDST128_ABS_LO12_NC:
      return 4;
    default:
      return -1;
  }
}

static bool is_branch(uint32_t type) {
  return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
}

static bool is_page(uint32_t type) {
  return type == R_AARCH64_ADR_PREL_PG_HI21 || type == R_AARCH64_ADR_GOT_PAGE;
}

int mr_relocation_size(uint32_t type) {
  if (type == R_AARCH64_ABS64) return 8;
  return is_branch(type) || is_page(type) || page_offset_shift(type) >= 0 ||
                 type == R_AARCH64_PREL32
             ? 4
             : 0;
}

void mr_relocate(uint32_t type, char *place, uintptr_t target, const char *stub, int64_t addend) {
  if (type == R_AARCH64_ABS64) {
    write_address(place, target, stub, addend);
    return;
  }
  bool is_through_table = type == R_AARCH64_ADR_GOT_PAGE || type == R_AARCH64_LD64_GOT_LO12_NC;
  uint64_t address =
      (is_through_table ? (uintptr_t)stub + STUB_ADDRESS_OFFSET : target) + (uint64_t)addend;
  uint32_t word = 0;
  memcpy(&word, place, sizeof word);
  if (is_branch(type)) {
    word |= (uint32_t)((address - (uintptr_t)place) >> 2) & 0x3ffffff;
  } else if (is_page(type)) {
    uint64_t pages = (address >> 12) - ((uintptr_t)place >> 12);
    word |= (uint32_t)((pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5);
  } else if (type == R_AARCH64_PREL32) {
    word = (uint32_t)(address - (uintptr_t)place);
  } else {
    word |= (uint32_t)((address & 0xfff) >> page_offset_shift(type)) << 10;
  }
  memcpy(place, &word, sizeof word);
}

bool mr_erase_call(uint32_t type, char *section, uint64_t offset) {
  static const uint32_t no_op = 0xd503201f;
  if (type != R_AARCH64_CALL26) return false;
  memcpy(section + offset, &no_op, sizeof no_op);
  return true;
}

#else
#error "meshrun runs on x86-64 and AArch64"
#endif
