#include "backends/cpu/host.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/spelling.h"

#define X86_V2 "+cx16,+sahf,+popcnt,+sse3,+ssse3,+sse4.1,+sse4.2"
#define X86_V3 X86_V2 ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
#define X86_V4 X86_V3 ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"

// LLVM's C API neither tells the features of a named CPU nor refuses an unknown name, so beside a
// machine's own CPU only the standard levels are offered. They go from each baseline up.
static const mr_cpu_target targets[] = {
    {MR_X86_64_TRIPLE, "x86-64", ""},        {MR_X86_64_TRIPLE, "x86-64-v2", X86_V2},
    {MR_X86_64_TRIPLE, "x86-64-v3", X86_V3}, {MR_X86_64_TRIPLE, "x86-64-v4", X86_V4},
    {MR_AARCH64_TRIPLE, "generic", ""},
};

// A feature that generated code may use, as a bit of one of the words that describe the machine.
typedef struct feature {
  const char *name;
  int word;
  int bit;
} feature;

#if defined(__x86_64__)
#include <cpuid.h>

#define HOST_TRIPLE MR_X86_64_TRIPLE
enum { LEVEL_COUNT = 4 };
enum {
  MODEL,
  BASIC_C,
  SEVENTH_B,
  SEVENTH_C,
  SEVENTH_D,
  SEVENTH_1_A,
  EXTENDED_C,
  STATE,
  WORD_COUNT
};

static const feature features[] = {
    {"sse3", BASIC_C, 0},
    {"ssse3", BASIC_C, 9},
    {"fma", BASIC_C, 12},
    {"cx16", BASIC_C, 13},
    {"sse4.1", BASIC_C, 19},
    {"sse4.2", BASIC_C, 20},
    {"movbe", BASIC_C, 22},
    {"popcnt", BASIC_C, 23},
    {"avx", BASIC_C, 28},
    {"f16c", BASIC_C, 29},
    {"bmi", SEVENTH_B, 3},
    {"avx2", SEVENTH_B, 5},
    {"bmi2", SEVENTH_B, 8},
    {"avx512f", SEVENTH_B, 16},
    {"avx512dq", SEVENTH_B, 17},
    {"adx", SEVENTH_B, 19},
    {"avx512ifma", SEVENTH_B, 21},
    {"avx512cd", SEVENTH_B, 28},
    {"avx512bw", SEVENTH_B, 30},
    {"avx512vl", SEVENTH_B, 31},
    {"avx512vbmi", SEVENTH_C, 1},
    {"avx512vbmi2", SEVENTH_C, 6},
    {"gfni", SEVENTH_C, 8},
    {"avx512vnni", SEVENTH_C, 11},
    {"avx512bitalg", SEVENTH_C, 12},
    {"avx512vpopcntdq", SEVENTH_C, 14},
    {"avx512fp16", SEVENTH_D, 23},
    {"avxvnni", SEVENTH_1_A, 4},
    {"avx512bf16", SEVENTH_1_A, 5},
    {"avxifma", SEVENTH_1_A, 23},
    {"sahf", EXTENDED_C, 0},
    {"lzcnt", EXTENDED_C, 5},
    {"sse4a", EXTENDED_C, 6},
    {"xop", EXTENDED_C, 11},
    {"fma4", EXTENDED_C, 16},
    {"tbm", EXTENDED_C, 21},
};

static void describe_host(uint64_t *words) {
  enum { SAVES_STATE = 1 << 27, HAS_AVX = 1 << 28, HAS_AVX512 = 1 << 16 };
  enum { AVX_STATE = 0x6, AVX512_STATE = 0xe6 };
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid(1, &a, &b, &c, &d);
  words[MODEL] = a;
  words[BASIC_C] = c;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    words[SEVENTH_B] = b;
    words[SEVENTH_C] = c;
    words[SEVENTH_D] = d;
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d)) words[SEVENTH_1_A] = a;
  }
  if (__get_cpuid(0x80000001, &a, &b, &c, &d)) words[EXTENDED_C] = c;
  if (words[BASIC_C] & SAVES_STATE) {
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    words[STATE] = a;
  }
  // Wide registers are usable only if the system saves them.
  if ((words[STATE] & AVX_STATE) != AVX_STATE) words[BASIC_C] &= ~(uint64_t)HAS_AVX;
  if ((words[STATE] & AVX512_STATE) != AVX512_STATE) words[SEVENTH_B] &= ~(uint64_t)HAS_AVX512;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

#define HOST_TRIPLE MR_AARCH64_TRIPLE
enum { LEVEL_COUNT = 1 };
enum { FIRST, SECOND, WORD_COUNT };

static const feature features[] = {
    {"crc", FIRST, 7},      {"lse", FIRST, 8},   {"fullfp16", FIRST, 10}, {"rdm", FIRST, 12},
    {"rcpc", FIRST, 15},    {"sha3", FIRST, 17}, {"dotprod", FIRST, 20},  {"sve", FIRST, 22},
    {"fp16fml", FIRST, 23}, {"sve2", SECOND, 1}, {"i8mm", SECOND, 13},    {"bf16", SECOND, 14},
};

static void describe_host(uint64_t *words) {
  words[FIRST] = getauxval(AT_HWCAP);
  words[SECOND] = getauxval(AT_HWCAP2);
}

#endif

// CPUID traps in a virtual machine, at tens of microseconds a time, so it is asked once.
static uint64_t host_words[WORD_COUNT];

static void describe_host_once(void) {
  describe_host(host_words);
}

static const uint64_t *get_host_words(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe_host_once);
  return host_words;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// NULL unless it is one of ours: 64 bits, little-endian, and Linux if it names a system.
static const char *standard_triple(const char *triple) {
  if (strchr(triple, '-') && strcmp(triple, "x86-64") != 0 && !strstr(triple, "-linux"))
    return NULL;
  if (strstr(triple, "x32") || strstr(triple, "ilp32") || strstr(triple, "_be")) return NULL;
  if (starts_with(triple, "x86_64") || starts_with(triple, "x86-64")) return MR_X86_64_TRIPLE;
  if (starts_with(triple, "amd64")) return MR_X86_64_TRIPLE;
  if (starts_with(triple, "aarch64") || starts_with(triple, "arm64")) return MR_AARCH64_TRIPLE;
  return NULL;
}

static void append_name(char *list, size_t capacity, const char *name) {
  size_t length = strlen(list);
  snprintf(list + length, capacity - length, "%s%s", length ? ", " : "", name);
}

mr_status mr_find_cpu_target(const char *triple, const char *cpu,
                             const mr_cpu_target **out_target) {
  const char *standard = triple ? standard_triple(triple) : HOST_TRIPLE;
  if (!standard) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "cannot compile for the target '%s'; there are x86_64-linux-gnu and "
                            "aarch64-linux-gnu",
                            triple);
  }
  char names[512] = "";
  for (const mr_cpu_target *target = targets; target < targets + MR_COUNT_OF(targets); target++) {
    if (strcmp(target->triple, standard) != 0) continue;
    if (!cpu || strcmp(cpu, target->cpu) == 0) {
      *out_target = target;
      return MR_OK;
    }
    append_name(names, sizeof names, target->cpu);
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "unknown CPU '%s' for %s%s; there are %s", cpu,
                          standard, mr_suggest(cpu, names).text, names);
}

static bool is_enabled(const char *list, const char *name) {
  size_t length = strlen(name);
  for (const char *item = strchr(list, '+'); item; item = strchr(item + 1, '+')) {
    if (strncmp(item + 1, name, length) != 0) continue;
    if (item[length + 1] == ',' || item[length + 1] == 0) return true;
  }
  return false;
}

static void add_missing(const char *list, char *missing, size_t capacity) {
  const uint64_t *words = get_host_words();
  for (const feature *known = features; known < features + MR_COUNT_OF(features); known++) {
    bool is_present = words[known->word] >> known->bit & 1;
    if (!is_present && is_enabled(list, known->name)) append_name(missing, capacity, known->name);
  }
}

const mr_cpu_target *mr_host_level(void) {
  const mr_cpu_target *baseline = targets;
  while (strcmp(baseline->triple, HOST_TRIPLE) != 0) baseline++;
  const mr_cpu_target *level = baseline + LEVEL_COUNT - 1;
  for (; level > baseline; level--) {
    char missing[16] = "";
    add_missing(level->features, missing, sizeof missing);
    if (!*missing) break;
  }
  return level;
}

mr_status mr_host_check(const mr_cpu_target *target) {
  const char *standard = standard_triple(target->triple);
  if (!standard || strcmp(standard, HOST_TRIPLE) != 0) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable is for %s, but this machine is " HOST_TRIPLE
                            "; compile it again for this one",
                            target->triple);
  }
  char missing[512] = "";
  add_missing(target->features, missing, sizeof missing);
  if (!*missing) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the executable is for the CPU %s, and this one lacks %s; compile it "
                          "again with --cpu %s",
                          target->cpu, missing, mr_host_level()->cpu);
}

uint64_t mr_host_identity(void) {
  return mr_hash_bytes(get_host_words(), sizeof host_words);
}
