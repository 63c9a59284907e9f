// Tells AddressSanitizer which parts of our own pools are in use. Without it, this does nothing.
#ifndef MESHRUN_BASE_POISON_H
#define MESHRUN_BASE_POISON_H

#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1  // As GCC spells it.
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define MR_RED_ZONE_BYTES 16
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define MR_RED_ZONE_BYTES 0
#endif

#endif
