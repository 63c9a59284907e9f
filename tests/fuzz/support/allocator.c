// The fuzzers' allocator, which caps memory and fences buffers.
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/allocator.h"
#include "fuzz/support/fuzzer.h"

enum { MOST_BYTES = 256 << 20, MOST_FENCES = 4096 };

typedef struct fence {
  void *data;
  char *mapping;
  size_t size;
} fence;

static atomic_size_t bytes_in_use;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static fence fences[MOST_FENCES];
static int fence_count;

static void *allocate_fenced(size_t size, size_t alignment) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t aligned = (size_t)mr_round_up((int64_t)size, (int64_t)alignment);
  size_t padded = (size_t)mr_round_up((int64_t)size, (int64_t)page);
  fence added = {.size = padded + 2 * page};
  if (fence_count == MOST_FENCES) return NULL;
  added.mapping = mmap(NULL, added.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (added.mapping == MAP_FAILED) return NULL;
  mprotect(added.mapping + page, padded, PROT_READ | PROT_WRITE);
  added.data = added.mapping + page + padded - aligned;
  fences[fence_count++] = added;
  bytes_in_use += added.size;
  return added.data;
}

static bool free_fenced(const void *data) {
  for (int i = fence_count - 1; i >= 0; i--) {
    if (fences[i].data != data) continue;
    munmap(fences[i].mapping, fences[i].size);
    bytes_in_use -= fences[i].size;
    fences[i] = fences[--fence_count];
    return true;
  }
  return false;
}

static void *allocate(void *state, size_t size, size_t alignment) {
  (void)state;
  if (size > MOST_BYTES || size + bytes_in_use > MOST_BYTES) return NULL;
  void *data = NULL;
  if (alignment >= MR_BUFFER_ALIGNMENT) {
    pthread_mutex_lock(&mutex);
    data = allocate_fenced(size, alignment);
    pthread_mutex_unlock(&mutex);
  } else {
    data = malloc(size);
    bytes_in_use += malloc_usable_size(data);
  }
  return data;
}

static void deallocate(void *state, void *data) {
  (void)state;
  pthread_mutex_lock(&mutex);
  bool was_fenced = free_fenced(data);
  pthread_mutex_unlock(&mutex);
  if (was_fenced) return;
  bytes_in_use -= malloc_usable_size(data);
  free(data);
}

const mr_allocator mr_fuzz_allocator = {NULL, allocate, deallocate};
