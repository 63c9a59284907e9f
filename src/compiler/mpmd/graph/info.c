#include "compiler/mpmd/graph/info.h"

#include <string.h>

static int compare_origins(mr_origin a, mr_origin b) {
  int order = strcmp(a.name, b.name);
  return order ? order : a.transpose_count - b.transpose_count;
}

static void add_origin(mr_arena *arena, mr_fragment_info *info, mr_origin origin) {
  int place = 0;
  while (place < info->origin_count && compare_origins(info->origins[place], origin) < 0) place++;
  if (place < info->origin_count && compare_origins(info->origins[place], origin) == 0) return;
  mr_origin *origins = MR_NEW_ARRAY(arena, mr_origin, info->origin_count + 1);
  for (int i = 0; i < info->origin_count; i++) origins[i + (i >= place)] = info->origins[i];
  origins[place] = origin;
  info->origins = origins;
  info->origin_count++;
}

void mr_info_add_origins(mr_arena *arena, mr_fragment_info *info, const mr_origin *origins,
                         int count) {
  for (int i = 0; i < count; i++) add_origin(arena, info, origins[i]);
}

int mr_info_transpose_count(const mr_fragment_info *info) {
  if (!info->origin_count) return -1;
  for (int i = 1; i < info->origin_count; i++) {
    if (info->origins[i].transpose_count != info->origins[0].transpose_count) return -1;
  }
  return info->origins[0].transpose_count;
}

const char *mr_fragment_info_text(mr_arena *arena, const mr_fragment_info *info) {
  mr_writer text = {.arena = arena};
  if (!info->origin_count) mr_write_text(&text, "(unnamed)");
  for (int i = 0; i < info->origin_count; i++) {
    const mr_origin *origin = &info->origins[i];
    mr_write_format(&text, "%s%s", i ? "+" : "", origin->name);
    if (origin->transpose_count) mr_write_format(&text, "(%d)", origin->transpose_count);
  }
  if (info->stage != MR_UNNUMBERED) mr_write_format(&text, " stage %d", info->stage);
  if (info->call_counter != MR_UNNUMBERED) mr_write_format(&text, " call %d", info->call_counter);
  if (info->split == MR_SPLIT_KEEP_TRANSFERRED) mr_write_text(&text, " keep_transferred");
  if (info->split == MR_SPLIT_DROP_TRANSFERRED) mr_write_text(&text, " drop_transferred");
  if (info->is_remat) mr_write_text(&text, " remat");
  if (info->mesh) mr_write_format(&text, " on %s", info->mesh);
  return mr_writer_text(&text);
}
