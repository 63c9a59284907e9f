#include "backends/pjrt/backend.h"

#include "backends/pjrt/buffer.h"
#include "backends/pjrt/code.h"
#include "backends/pjrt/program.h"

const mr_backend_vtable mr_pjrt_backend = {
    .name = "pjrt",
    .code_version = MR_PJRT_CODE_VERSION,
    .runs_whole_meshes = true,
    .open = mr_pjrt_open,
    .upload = mr_pjrt_upload,
    .copy = mr_pjrt_copy,
    .borrow = mr_pjrt_borrow,
    .download = mr_pjrt_download,
    .free = mr_pjrt_free,
    .address = mr_pjrt_address,
    .get_statistics = mr_pjrt_get_statistics,
    .check = mr_pjrt_check,
    .load = mr_pjrt_load,
    .unload = mr_pjrt_unload,
    .run = mr_pjrt_run,
};
