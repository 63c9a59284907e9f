#include "compiler/progress.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/trace.h"
#include "formats/text.h"

enum { LARGEST_PRINTED_CONSTANT = 1024 };

static mr_status dump(mr_compilation *compilation, const char *name, const mr_module *module) {
  const char *directory = compilation->image->options.dump_directory;
  mr_arena *arena = mr_arena_create_child(compilation->scratch);
  MR_TRY(mr_make_directories(arena, directory, 0777));
  mr_writer text = {.arena = arena};
  mr_print_module(&text, module, (mr_print_options){0});
  const char *path =
      mr_arena_format(arena, "%s/%02d-%s.mlir", directory, compilation->stage_count++, name);
  mr_status status = mr_file_write(mr_arena_allocator(arena), path, text.data, text.size);
  mr_arena_destroy(arena);
  return status;
}

mr_status mr_end_stage(mr_compilation *compilation, const char *name, const mr_module *module) {
  mr_log(&compilation->client->logger, MR_LOG_COMPILER, MR_LOG_DEBUG, "%s: %.2f ms", name,
         (double)(mr_clock_now() - compilation->stage_start) * 1e-6);
  if (mr_is_traced(MR_TRACE_COMPILE)) {
    mr_trace_on_host(compilation->stage_start, MR_TRACE_COMPILE,
                     mr_arena_format(compilation->scratch, "stage: %s", name));
  }
  if (module && compilation->image->options.dump_directory) MR_TRY(dump(compilation, name, module));
  compilation->stage_start = mr_clock_now();
  return MR_OK;
}

typedef struct elision {
  mr_op *op;
  const mr_attribute *attributes;
} elision;

typedef MR_LIST(elision) elision_list;

static void elide_constants(mr_arena *scratch, mr_block *block, elision_list *elisions) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) elide_constants(scratch, op->regions[i], elisions);
    const mr_attribute *value =
        op->opcode == MR_OP_CONSTANT ? mr_get(op->attributes, "value") : NULL;
    if (!value || value->kind != MR_ATTRIBUTE_DENSE || value->size <= LARGEST_PRINTED_CONSTANT) {
      continue;
    }
    MR_PUSH(scratch, elisions, (elision){op, op->attributes});
    const char *stand_in = mr_arena_format(scratch, "dense_resource<__elided__> : %s",
                                           mr_type_text(scratch, value->type));
    op->attributes =
        mr_attribute_with(scratch, op->attributes, "value", mr_opaque_attribute(scratch, stand_in));
  }
}

const char *mr_summarize_module(mr_arena *arena, mr_module *module) {
  mr_arena *scratch = mr_arena_create_child(module->arena);
  elision_list elisions = {0};
  for (int i = 0; i < module->functions.count; i++) {
    elide_constants(scratch, module->functions.items[i]->body, &elisions);
  }
  mr_writer text = {.arena = scratch};
  mr_print_module(&text, module, (mr_print_options){0});
  for (int i = 0; i < elisions.count; i++) {
    elisions.items[i].op->attributes = elisions.items[i].attributes;
  }
  const char *summary = mr_arena_copy_text(arena, mr_writer_text(&text), text.size);
  mr_arena_destroy(scratch);
  return summary;
}
