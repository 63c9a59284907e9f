// The operands of the kernels' benchmarks.
#ifndef MESHRUN_BENCH_KERNELS_MEMORY_H
#define MESHRUN_BENCH_KERNELS_MEMORY_H

#include <string.h>
#include <sys/mman.h>

// Far more than the last cache holds.
enum { COLD_BYTES = 320 << 20 };

// Bytes that are ordinary numbers in any type, on huge pages like the large arrays of meshrun and
// of NumPy. They last as long as the process. NULL if there is no room.
static inline char *map_filled(size_t size) {
  char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return NULL;
  madvise(memory, size, MADV_HUGEPAGE);
  return memset(memory, 0x3F, size);
}

#endif
