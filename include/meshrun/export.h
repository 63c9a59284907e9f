// Linkage of the public API. The libraries hide every symbol that is not marked MR_API.
#ifndef MESHRUN_EXPORT_H
#define MESHRUN_EXPORT_H

#ifdef __cplusplus
#define MR_API extern "C" __attribute__((visibility("default")))
#else
#define MR_API extern __attribute__((visibility("default")))
#endif

#endif
