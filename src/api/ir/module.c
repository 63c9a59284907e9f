// Whole modules: making, checking, printing and linking them.
#include "api/ir/handles.h"
#include "compiler/program.h"
#include "ir/clone.h"
#include "ir/link.h"
#include "ir/verify.h"
#include "runtime/types.h"

static mr_status refuse_null(void) {
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "a module, a program or the place for a result is NULL");
}

// A deep copy of `model`, or an empty module for NULL.
static mr_status make_module(const mr_allocator *allocator, const mr_module *model,
                             const char *name, const char *platform, mr_ir_module **out_module) {
  if (!out_module) return refuse_null();
  mr_arena *arena = mr_arena_create(allocator);
  if (!arena) return mr_status_out_of_memory();
  MR_ON_OUT_OF_MEMORY {
    mr_arena_destroy(arena);
    return mr_status_out_of_memory();
  }
  mr_ir_module made = {model ? mr_clone_module(arena, model, true) : mr_module_create_in(arena),
                       mr_copy_optional_text(arena, name), mr_copy_optional_text(arena, platform)};
  *out_module = mr_arena_copy(arena, &made, sizeof made);
  return MR_OK;
}

mr_status mr_ir_module_create(const mr_allocator *allocator, mr_ir_module **out_module) {
  return make_module(allocator, NULL, "module", NULL, out_module);
}

mr_status mr_ir_module_from_program(const mr_program *program, mr_ir_module **out_module) {
  if (!program) return refuse_null();
  return make_module(mr_arena_allocator(program->arena), program->module, program->source.name,
                     program->source.platform, out_module);
}

mr_status mr_ir_module_parse(const void *data, size_t size, const mr_program_options *options,
                             mr_ir_module **out_module) {
  if (!data && size) return refuse_null();
  mr_program *program = NULL;
  MR_TRY(mr_program_read(data ? data : "", size, options, &program));
  mr_status status = mr_ir_module_from_program(program, out_module);
  mr_program_destroy(program);
  return status;
}

void mr_ir_module_destroy(mr_ir_module *module) {
  if (!module) return;
  if (module->borrowers) {
    mr_ir_fail(module, "a pass or a visitor cannot destroy the module that it works on");
    return;
  }
  mr_status_destroy(module->error);
  mr_arena_destroy(module->inner->arena);
}

mr_status mr_ir_module_take_error(mr_ir_module *module) {
  if (!module) return refuse_null();
  mr_status error = module->error;
  module->error = MR_OK;
  return error;
}

mr_status mr_ir_module_print(mr_ir_module *module, bool with_locations, mr_blob *out_text) {
  MR_TRY(mr_ir_module_take_error(module));
  return out_text ? mr_module_to_blob(module->inner, with_locations, out_text) : refuse_null();
}

mr_status mr_ir_module_verify(mr_ir_module *module) {
  MR_TRY(mr_ir_module_take_error(module));
  MR_ON_OUT_OF_MEMORY return mr_status_out_of_memory();
  return mr_verify_module(module->inner);
}

mr_status mr_ir_module_clone(mr_ir_module *module, mr_ir_module **out_module) {
  MR_TRY(mr_ir_module_verify(module));
  return make_module(mr_arena_allocator(module->inner->arena), module->inner, module->name,
                     module->platform, out_module);
}

mr_status mr_ir_module_to_program(mr_ir_module *module, mr_program **out_program) {
  MR_TRY(mr_ir_module_verify(module));
  if (!out_program) return refuse_null();
  return mr_program_from_module(
      module->inner, (mr_source){.name = module->name, .platform = module->platform}, out_program);
}

mr_status mr_ir_module_link(mr_ir_module *module, mr_ir_module *source, const char *entry,
                            mr_ir_function *out_entry) {
  MR_TRY(mr_ir_module_take_error(module));
  MR_TRY_IN(mr_ir_module_verify(source), "the linked module");
  if (module == source)
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "a module cannot be linked into itself; link a clone");
  const mr_function *wanted =
      entry ? mr_module_find_function(source->inner, entry) : mr_module_entry(source->inner);
  if (!wanted && (entry || out_entry)) {
    return mr_status_create(MR_NOT_FOUND, "%s has no function @%s", source->name,
                            entry ? entry : "main");
  }
  MR_ON_OUT_OF_MEMORY return mr_status_out_of_memory();
  mr_function *imported = NULL;
  MR_TRY(mr_link_module(module->inner, source->inner, wanted, &imported));
  if (out_entry) *out_entry = (mr_ir_function){module, imported};
  return MR_OK;
}
