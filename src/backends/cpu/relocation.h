// The parts of linking that depend on this machine's architecture.
#ifndef MESHRUN_BACKENDS_CPU_RELOCATION_H
#define MESHRUN_BACKENDS_CPU_RELOCATION_H

#include <stdbool.h>
#include <stdint.h>

// Functions outside the mapping may be too far for a relative call, so they are reached through a
// stub: a jump through the address in its second half.
#define MR_STUB_BYTES 16

// ELF's number for the architecture.
int mr_elf_machine(void);

void mr_write_stub(char *stub, uintptr_t target);

// The bytes that a relocation changes, or 0 for a type that is not known.
int mr_relocation_size(uint32_t type);

// Patches `place` to refer to `target`. `stub` is the symbol's, for references through a table.
void mr_relocate(uint32_t type, char *place, uintptr_t target, const char *stub, int64_t addend);

// If the relocation at `offset` in `section` is that of a plain call, makes the call a no-op.
bool mr_erase_call(uint32_t type, char *section, uint64_t offset);

#endif
