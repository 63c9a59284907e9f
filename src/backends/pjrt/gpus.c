#include "backends/pjrt/gpus.h"

#include <strings.h>

#include "base/bytes.h"

// The maker's published figures. The sizes and rates only steer the compiler's cost model.
typedef struct gpu {
  const char *name;
  const char *product;
  int major;  // Of the compute capability.
  int minor;
  int core_count;
  int lanes_per_core;
  int threads_per_core;
  int shared_kib_per_core;
  int shared_kib_per_block;
  int cache_mib;
  int memory_gib;
  int gigabytes_per_second;
  int clock_mhz;
} gpu;

static const gpu gpus[] = {
    {"t4", "Tesla T4", 7, 5, 40, 64, 1024, 64, 64, 4, 15, 320, 1590},
    {"a100", "NVIDIA A100-SXM4-80GB", 8, 0, 108, 64, 2048, 164, 163, 40, 79, 2039, 1410},
    {"l4", "NVIDIA L4", 8, 9, 58, 128, 1536, 100, 99, 48, 22, 300, 2040},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 8, 9, 128, 128, 1536, 100, 99, 72, 23, 1008, 2520},
    {"h100", "NVIDIA H100 80GB HBM3", 9, 0, 132, 128, 2048, 228, 227, 50, 79, 3352, 1980},
    {"b200", "NVIDIA B200", 10, 0, 148, 128, 2048, 228, 227, 126, 178, 7672, 1965},
};

static const char *describe(mr_arena *arena, const gpu *model) {
  mr_writer text = {.arena = arena};
  mr_write_format(&text, "platform_name: \"CUDA\" device_description_str: \"%s\"\n",
                  model->product);
  mr_write_text(&text,
                "dnn_version_info { major: 9 minor: 12 } runtime_version { major: 13 }\n"
                "gpu_device_info {\n"
                "  threads_per_warp: 32 threads_per_block_limit: 1024\n"
                "  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535\n"
                "  block_dim_limit_z: 65535 shared_memory_per_block: 49152\n"
                "  registers_per_core_limit: 65536 registers_per_block_limit: 65536\n");
  mr_write_format(&text, "  cuda_compute_capability { major: %d minor: %d }\n", model->major,
                  model->minor);
  mr_write_format(&text, "  core_count: %d fpus_per_core: %d threads_per_core_limit: %d\n",
                  model->core_count, model->lanes_per_core, model->threads_per_core);
  mr_write_format(&text, "  shared_memory_per_core: %d shared_memory_per_block_optin: %d\n",
                  model->shared_kib_per_core << 10, model->shared_kib_per_block << 10);
  mr_write_format(&text, "  l2_cache_size: %d device_memory_size: %lld\n", model->cache_mib << 20,
                  (long long)model->memory_gib << 30);
  mr_write_format(&text, "  memory_bandwidth: %d000000000 clock_rate_ghz: %de-3\n}\n",
                  model->gigabytes_per_second, model->clock_mhz);
  return mr_writer_text(&text);
}

const char *mr_pjrt_describe_gpu(mr_arena *arena, const char *name) {
  for (size_t i = 0; i < MR_COUNT_OF(gpus); i++) {
    if (strcasecmp(gpus[i].name, name) == 0) return describe(arena, &gpus[i]);
  }
  return NULL;
}

const char *mr_pjrt_gpu_names(mr_arena *arena) {
  mr_writer names = {.arena = arena};
  for (size_t i = 0; i < MR_COUNT_OF(gpus); i++) {
    mr_write_format(&names, "%s%s", i ? ", " : "", gpus[i].name);
  }
  return mr_writer_text(&names);
}
