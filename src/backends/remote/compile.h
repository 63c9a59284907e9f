// Having the server compile and load. It always starts from the source.
#ifndef MESHRUN_BACKENDS_REMOTE_COMPILE_H
#define MESHRUN_BACKENDS_REMOTE_COMPILE_H

#include "compiler/backend.h"

mr_status mr_remote_prepare_compiler(mr_client *client);
uint64_t mr_remote_identify_target(const mr_client *client);
mr_status mr_remote_compile(mr_compilation *compilation, const mr_array_type *types,
                            int type_count);

mr_status mr_remote_load(const mr_executable *executable, void **out_loaded);
void mr_remote_unload(mr_client *client, void *loaded);

#endif
