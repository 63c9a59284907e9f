#include "backends/cpu/loader.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/cpu/relocation.h"
#include "backends/cpu/symbols.h"
#include "base/map.h"

enum { LARGEST_ALIGNMENT = 4096, LARGEST_MAPPING = 1 << 27 };  // The reach of AArch64's calls.

typedef struct object {
  const char *data;  // A copy, aligned for ELF's structures.
  const Elf64_Shdr *sections;
  size_t section_count;
  const Elf64_Sym *symbols;
  size_t symbol_count;
  const char *names;
  size_t names_size;
  size_t *offsets;  // Of each loaded section in the mapping.
  size_t stubs;     // The offset of a stub for each global symbol.
  size_t first_global;
  bool is_imported;  // It is the user's code, and may call whatever the process has.
} object;

typedef struct linker {
  mr_arena *arena;
  const mr_bytes *inputs;
  object *objects;
  int count;
  const mr_loaded_code *plain;  // NULL unless this mapping keeps the probes.
  mr_map functions;
  mr_map plain_functions;
  mr_loaded_code code;
} linker;

static mr_status malformed(const char *what) {
  return mr_status_create(MR_DATA_LOSS, "the native code is malformed: %s", what);
}

static bool fits(uint64_t offset, uint64_t size, uint64_t total) {
  return offset <= total && size <= total - offset;
}

static bool is_loaded(const Elf64_Shdr *section) {
  return (section->sh_flags & SHF_ALLOC) &&
         (section->sh_type == SHT_PROGBITS || section->sh_type == SHT_NOBITS);
}

static mr_status read_symbols(object *o, const Elf64_Shdr *table) {
  if (table->sh_link >= o->section_count || table->sh_offset % 8)
    return malformed("bad symbol table");
  const Elf64_Shdr *names = &o->sections[table->sh_link];
  o->symbols = (const Elf64_Sym *)(o->data + table->sh_offset);
  o->symbol_count = table->sh_size / sizeof(Elf64_Sym);
  o->first_global = table->sh_info;
  o->names = o->data + names->sh_offset;
  o->names_size = names->sh_size;
  if (names->sh_type != SHT_STRTAB || !o->names_size || o->names[o->names_size - 1] ||
      o->first_global > o->symbol_count)
    return malformed("bad symbol table");
  for (const Elf64_Sym *symbol = o->symbols; symbol < o->symbols + o->symbol_count; symbol++) {
    if (symbol->st_name >= o->names_size) return malformed("bad symbol name");
    o->is_imported |=
        symbol->st_shndx != SHN_UNDEF &&
        strncmp(o->names + symbol->st_name, MR_IMPORT_PREFIX, strlen(MR_IMPORT_PREFIX)) == 0;
  }
  return MR_OK;
}

static mr_status read_object(mr_arena *arena, mr_bytes bytes, object *o) {
  o->data = mr_arena_copy(arena, bytes.data, bytes.size);
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)o->data;
  if (bytes.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
    return malformed("not ELF");
  if (header->e_machine != mr_elf_machine()) {
    return mr_status_create(MR_FAILED_PRECONDITION, "the native code is for another architecture");
  }
  o->section_count = header->e_shnum;
  if (header->e_shoff % 8 ||
      !fits(header->e_shoff, o->section_count * sizeof(Elf64_Shdr), bytes.size)) {
    return malformed("bad section table");
  }
  o->sections = (const Elf64_Shdr *)(o->data + header->e_shoff);
  const Elf64_Shdr *end = o->sections + o->section_count;
  for (const Elf64_Shdr *section = o->sections; section < end; section++) {
    bool is_in_range = section->sh_type == SHT_NOBITS
                           ? section->sh_size <= LARGEST_MAPPING
                           : fits(section->sh_offset, section->sh_size, bytes.size);
    if (!is_in_range || section->sh_addralign > LARGEST_ALIGNMENT) {
      return malformed("bad section");
    }
  }
  for (const Elf64_Shdr *section = o->sections; section < end; section++) {
    if (section->sh_type == SHT_SYMTAB) return read_symbols(o, section);
  }
  return malformed("no symbols");
}

static size_t place_sections(const object *o, bool are_writable, size_t size) {
  for (size_t i = 0; i < o->section_count; i++) {
    bool is_writable = o->sections[i].sh_flags & SHF_WRITE;
    if (!is_loaded(&o->sections[i]) || is_writable != are_writable) continue;
    o->offsets[i] =
        (size_t)mr_round_up((int64_t)size, mr_max((int64_t)o->sections[i].sh_addralign, 64));
    size = o->offsets[i] + o->sections[i].sh_size;
  }
  return size;
}

// Code and its constants are only read, so they share pages.
static size_t lay_out(mr_arena *arena, object *o, size_t size) {
  o->offsets = MR_NEW_ARRAY(arena, size_t, o->section_count);
  o->stubs = (size_t)mr_round_up((int64_t)place_sections(o, false, size), MR_STUB_BYTES);
  return o->stubs + (o->symbol_count - o->first_global) * MR_STUB_BYTES;
}

// NULL unless the symbol lies in a loaded section of its own object.
static char *definition_of(const linker *l, const object *o, const Elf64_Sym *symbol) {
  if (symbol->st_shndx >= o->section_count) return NULL;
  const Elf64_Shdr *section = &o->sections[symbol->st_shndx];
  if (!is_loaded(section) || symbol->st_value > section->sh_size) return NULL;
  return (char *)l->code.mapping + o->offsets[symbol->st_shndx] + symbol->st_value;
}

static void copy_in(linker *l, const object *o) {
  for (size_t i = 0; i < o->section_count; i++) {
    const Elf64_Shdr *section = &o->sections[i];
    if (is_loaded(section) && section->sh_type == SHT_PROGBITS)
      memcpy((char *)l->code.mapping + o->offsets[i], o->data + section->sh_offset,
             section->sh_size);
  }
  for (size_t i = o->first_global; i < o->symbol_count; i++) {
    const char *name = o->names + o->symbols[i].st_name;
    char *definition = definition_of(l, o, &o->symbols[i]);
    if (!definition) continue;
    bool is_shared = l->plain && o->is_imported;
    if (is_shared) definition = (char *)l->plain->mapping + (definition - (char *)l->code.mapping);
    mr_map *functions = is_shared ? &l->plain_functions : &l->functions;
    *mr_map_slot(l->arena, functions, name, strlen(name)) = definition;
  }
}

static char *stub_of(const linker *l, const object *o, size_t symbol) {
  if (symbol < o->first_global) return NULL;
  return (char *)l->code.mapping + o->stubs + (symbol - o->first_global) * MR_STUB_BYTES;
}

// For each symbol, the address inside the mapping that references to it lead to.
static mr_status resolve_symbols(const linker *l, const object *o, char **targets) {
  for (size_t i = 0; i < o->symbol_count; i++) {
    targets[i] = definition_of(l, o, &o->symbols[i]);
    if (i < o->first_global) continue;
    const char *name = o->names + o->symbols[i].st_name;
    if (!targets[i]) targets[i] = mr_map_find(&l->functions, name, strlen(name));
    uintptr_t address = (uintptr_t)targets[i];
    if (!address) address = (uintptr_t)mr_map_find(&l->plain_functions, name, strlen(name));
    if (!address) address = mr_find_native_symbol(name);
    if (!address && o->is_imported) address = mr_find_process_symbol(name);
    if (!address)
      return mr_status_create(MR_UNIMPLEMENTED,
                              "the native code calls '%s', which this runtime lacks", name);
    mr_write_stub(stub_of(l, o, i), address);
    if (!targets[i]) targets[i] = stub_of(l, o, i);
  }
  return MR_OK;
}

static bool is_unwanted_probe(const linker *l, const object *o, size_t symbol) {
  static const char prefix[] = "mr_probe_";
  const char *name = o->names + o->symbols[symbol].st_name;
  return !l->plain && strncmp(name, prefix, sizeof prefix - 1) == 0;
}

static mr_status relocate_section(const linker *l, const object *o, const Elf64_Shdr *table,
                                  char *const *targets) {
  if (table->sh_info >= o->section_count || table->sh_offset % 8)
    return malformed("bad relocations");
  const Elf64_Shdr *section = &o->sections[table->sh_info];
  if (!is_loaded(section)) return MR_OK;
  const Elf64_Rela *entries = (const Elf64_Rela *)(o->data + table->sh_offset);
  for (const Elf64_Rela *entry = entries; entry < entries + table->sh_size / sizeof *entry;
       entry++) {
    uint32_t type = ELF64_R_TYPE(entry->r_info);
    size_t symbol = ELF64_R_SYM(entry->r_info);
    int size = mr_relocation_size(type);
    if (!size)
      return mr_status_create(MR_UNIMPLEMENTED, "the native code has a relocation of type %u",
                              type);
    if (symbol >= o->symbol_count || !targets[symbol] ||
        !fits(entry->r_offset, (uint64_t)size, section->sh_size)) {
      return malformed("bad relocation");
    }
    char *start = (char *)l->code.mapping + o->offsets[table->sh_info];
    if (is_unwanted_probe(l, o, symbol) && mr_erase_call(type, start, entry->r_offset)) continue;
    char *place = start + entry->r_offset;
    mr_relocate(type, place, (uintptr_t)targets[symbol], stub_of(l, o, symbol), entry->r_addend);
  }
  return MR_OK;
}

static mr_status link_object(const linker *l, const object *o) {
  char **targets = MR_NEW_ARRAY(l->arena, char *, o->symbol_count);
  MR_TRY(resolve_symbols(l, o, targets));
  for (size_t i = 0; i < o->section_count; i++) {
    if (o->sections[i].sh_type == SHT_RELA)
      MR_TRY(relocate_section(l, o, &o->sections[i], targets));
  }
  return MR_OK;
}

// With MESHRUN_PERF_MAP set, `perf` finds the functions' names in the file where it looks for them.
static void announce_functions(const linker *l) {
  if (!getenv("MESHRUN_PERF_MAP")) return;
  FILE *map = fopen(mr_arena_format(l->arena, "/tmp/perf-%d.map", (int)getpid()), "ae");
  if (!map) return;
  for (const object *o = l->objects; o < l->objects + l->count; o++) {
    for (const Elf64_Sym *symbol = o->symbols + o->first_global;
         symbol < o->symbols + o->symbol_count; symbol++) {
      const char *definition = definition_of(l, o, symbol);
      if (definition)
        fprintf(map, "%lx %lx %s\n", (uintptr_t)definition, symbol->st_size,
                o->names + symbol->st_name);
    }
  }
  fclose(map);
}

static mr_status link_all(void *state) {
  linker *l = state;
  l->objects = MR_NEW_ARRAY(l->arena, object, l->count);
  size_t size = 0;
  for (int i = 0; i < l->count; i++) {
    MR_TRY(read_object(l->arena, l->inputs[i], &l->objects[i]));
    size = lay_out(l->arena, &l->objects[i], size);
  }
  size_t code_size = (size_t)mr_round_up((int64_t)size, sysconf(_SC_PAGESIZE));
  size = code_size;  // The variables of imported code follow.
  for (int i = 0; i < l->count; i++) size = place_sections(&l->objects[i], true, size);
  if (size > LARGEST_MAPPING)
    return mr_status_create(MR_RESOURCE_EXHAUSTED, "the native code is over 128 MB");
  if (!size) return malformed("it is empty");
  char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return mr_status_out_of_memory();
  l->code = (mr_loaded_code){.mapping = mapping, .mapping_size = size};
  for (int i = 0; i < l->count; i++) copy_in(l, &l->objects[i]);
  for (int i = 0; i < l->count; i++) MR_TRY(link_object(l, &l->objects[i]));
  l->code.entry = (mr_native_entry)mr_map_find(&l->functions, MR_NATIVE_ENTRY_SYMBOL,
                                               strlen(MR_NATIVE_ENTRY_SYMBOL));
  if (!l->code.entry) return malformed("no entry point");
  if (mprotect(mapping, code_size, PROT_READ | PROT_EXEC) != 0) {
    return mr_status_create(MR_PERMISSION_DENIED, "this process may not run generated code: %s",
                            strerror(errno));
  }
  __builtin___clear_cache(mapping, mapping + code_size);
  announce_functions(l);
  return MR_OK;
}

static mr_status load(const mr_allocator *allocator, linker l, mr_loaded_code *out_code) {
  l.arena = mr_arena_create(allocator);
  mr_status status = l.arena ? mr_guard(link_all, &l) : mr_status_out_of_memory();
  mr_arena_destroy(l.arena);
  if (status) mr_unload_code(&l.code);
  *out_code = l.code;
  return status;
}

mr_status mr_load_code(const mr_allocator *allocator, const mr_bytes *objects, int object_count,
                       mr_loaded_code *out_code) {
  return load(allocator, (linker){.inputs = objects, .count = object_count}, out_code);
}

mr_status mr_load_probed_code(const mr_allocator *allocator, const mr_bytes *objects,
                              int object_count, const mr_loaded_code *plain,
                              mr_loaded_code *out_code) {
  return load(allocator, (linker){.inputs = objects, .count = object_count, .plain = plain},
              out_code);
}

void mr_unload_code(mr_loaded_code *code) {
  if (code->mapping) munmap(code->mapping, code->mapping_size);
  *code = (mr_loaded_code){0};
}
