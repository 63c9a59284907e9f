#include "program_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

// Ends an endless stream before it takes all the machine's memory.
#define LARGEST_STREAM ((size_t)1 << 31)

// A file that is not a program, or is too large, is then refused without being read.
static bool try_mapping(FILE *stream, program_file *file) {
  struct stat about;
  if (fstat(fileno(stream), &about) != 0 || !S_ISREG(about.st_mode) || ftell(stream) != 0) {
    return false;
  }
  void *data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  if (data == MAP_FAILED) return false;
  *file = (program_file){file->name, data, (size_t)about.st_size, true};
  return true;
}

static mr_status read_to_end(FILE *stream, program_file *file) {
  for (size_t capacity = 1 << 16; capacity <= LARGEST_STREAM; capacity *= 2) {
    file->data = reallocate(file->data, capacity, 1);
    file->size += fread(file->data + file->size, 1, capacity - file->size, stream);
    if (ferror(stream)) return BAD_INPUT("%s: cannot read it: %s", file->name, strerror(errno));
    if (file->size < capacity) return MR_OK;
  }
  return BAD_INPUT("%s: a stream must be shorter than 2 GiB; save it to a file first", file->name);
}

mr_status open_program_file(const char *path, program_file *out_file) {
  bool is_standard = strcmp(path, "-") == 0;
  *out_file = (program_file){.name = is_standard ? "standard input" : path};
  FILE *stream = is_standard ? stdin : fopen(path, "rb");
  if (!stream) return BAD_INPUT("%s: cannot open it: %s", path, strerror(errno));
  mr_status status = try_mapping(stream, out_file) ? MR_OK : read_to_end(stream, out_file);
  if (!is_standard) fclose(stream);
  return status;
}

void close_program_file(program_file *file) {
  if (file->is_mapped) {
    munmap(file->data, file->size);
  } else {
    free(file->data);
  }
}
