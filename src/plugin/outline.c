#include "plugin/outline.h"

#include "ir/type.h"

static void release_sharding(void *sharding) {
  mr_sharding_release(sharding);
}

// NULL for a parameter that states none.
static mr_status read_sharding(mr_arena *arena, const mr_parameter *parameter,
                               mr_sharding **out_sharding) {
  *out_sharding = NULL;
  if (!parameter->sharding[0]) return MR_OK;
  MR_TRY(mr_sharding_from_text(NULL, parameter->sharding, NULL, out_sharding));
  mr_arena_defer(arena, release_sharding, *out_sharding);
  return MR_OK;
}

mr_status mr_plugin_shard_type(mr_arena *arena, const mr_signature *signature,
                               const mr_parameter *parameter, mr_array_type *out_type) {
  mr_sharding *sharding = NULL;
  if (signature->partition_count > 1) MR_TRY(read_sharding(arena, parameter, &sharding));
  *out_type = parameter->type;
  if (!sharding) return MR_OK;
  int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, out_type->rank);
  out_type->dimensions = dimensions;
  return mr_sharding_shard_shape(sharding, parameter->type, dimensions);
}

static mr_status write_sharding(mr_writer *writer, const mr_parameter *parameter) {
  mr_sharding *sharding = NULL;
  MR_TRY(read_sharding(writer->arena, parameter, &sharding));
  if (!sharding || mr_sharding_is_replicated(sharding)) {
    mr_write_text(writer, "{replicated}");
    return MR_OK;
  }
  mr_xla_sharding *converted = NULL;
  MR_TRY(mr_sharding_to_xla(sharding, &converted));
  mr_arena_defer(writer->arena, (void (*)(void *))mr_xla_sharding_destroy, converted);
  mr_blob *text = MR_NEW(writer->arena, mr_blob);
  mr_arena_defer(writer->arena, (void (*)(void *))mr_blob_destroy, text);
  MR_TRY(mr_xla_sharding_to_text(NULL, converted, text));
  mr_write_text(writer, text->data);
  return MR_OK;
}

static mr_status write_shardings(mr_writer *writer, const mr_signature *signature) {
  mr_write_text(writer, ", mhlo.spmd_parameters_shardings = [");
  for (int i = 0; i < signature->argument_count; i++) {
    mr_write_text(writer, i ? ", \"" : "\"");
    MR_TRY(write_sharding(writer, signature->arguments[i]));
    mr_write_text(writer, "\"");
  }
  bool is_tuple = signature->result_count != 1;
  mr_write_format(writer, "], mhlo.spmd_output_sharding = \"%s", is_tuple ? "{" : "");
  for (int i = 0; i < signature->result_count; i++) {
    if (i) mr_write_text(writer, ", ");
    MR_TRY(write_sharding(writer, signature->results[i]));
  }
  mr_write_text(writer, is_tuple ? "}\"" : "\"");
  return MR_OK;
}

// Writes the values as `name` with their numbers, if there is a name, and their types, if wanted.
static mr_status write_values(mr_writer *writer, const mr_signature *signature, bool of_results,
                              const char *name, bool with_types) {
  int count = of_results ? signature->result_count : signature->argument_count;
  const mr_parameter *const *parameters = of_results ? signature->results : signature->arguments;
  for (int i = 0; i < count; i++) {
    mr_write_text(writer, i ? ", " : "");
    if (name) mr_write_format(writer, "%%%s%d%s", name, i, with_types ? ": " : "");
    if (!with_types) continue;
    mr_array_type shard;
    MR_TRY(mr_plugin_shard_type(writer->arena, signature, parameters[i], &shard));
    const mr_type *tensor =
        mr_tensor_type(writer->arena, shard.element, (mr_integers){shard.dimensions, shard.rank});
    mr_type_print(writer, shard.element == MR_TOKEN ? mr_token_type() : tensor);
  }
  return MR_OK;
}

static mr_status write_function(mr_writer *writer, const mr_signature *signature) {
  enum { ARGUMENTS, ARGUMENT_NAMES, ARGUMENT_TYPES, RESULT_NAMES, RESULT_TYPES, LIST_COUNT };
  static const char *const names[LIST_COUNT] = {"argument", "argument", NULL, "result", NULL};
  const char *lists[LIST_COUNT];
  for (int list = 0; list < LIST_COUNT; list++) {
    mr_writer values = {.arena = writer->arena};
    bool with_types = list == ARGUMENTS || !names[list];
    MR_TRY(write_values(&values, signature, list >= RESULT_NAMES, names[list], with_types));
    lists[list] = mr_writer_text(&values);
  }
  mr_write_format(writer, "  func.func @main(%s) -> (%s) {\n", lists[ARGUMENTS],
                  lists[RESULT_TYPES]);
  if (signature->result_count) {
    mr_write_format(
        writer, "    %s = stablehlo.custom_call @meshrun_native_code(%s) : (%s) -> (%s)\n",
        lists[RESULT_NAMES], lists[ARGUMENT_NAMES], lists[ARGUMENT_TYPES], lists[RESULT_TYPES]);
  }
  mr_write_format(writer, "    \"func.return\"(%s) : (%s) -> ()\n  }\n", lists[RESULT_NAMES],
                  lists[RESULT_TYPES]);
  return MR_OK;
}

mr_status mr_plugin_outline(mr_arena *arena, const mr_signature *signature, const char **out_text) {
  mr_writer writer = {.arena = arena};
  mr_write_format(
      &writer,
      "module @main attributes {mhlo.num_partitions = %d : i32, mhlo.num_replicas = %d : i32",
      signature->partition_count, signature->replica_count);
  if (signature->partition_count > 1) MR_TRY(write_shardings(&writer, signature));
  mr_write_text(&writer, "} {\n");
  MR_TRY(write_function(&writer, signature));
  mr_write_text(&writer, "}\n");
  *out_text = mr_writer_text(&writer);
  return MR_OK;
}
