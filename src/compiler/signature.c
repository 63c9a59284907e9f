#include "compiler/signature.h"

#include <inttypes.h>

#include "formats/program.h"
#include "runtime/types.h"

#if MR_DYNAMIC != MR_SYMBOLIC_DIMENSION
#error "dimensions are copied as they are"
#endif

enum { MOST_DEVICES = 1 << 16 };

bool mr_entry_has_tuples(const mr_module *module) {
  const mr_function *entry = mr_module_entry(module);
  for (int i = 0; entry && i < entry->body->arguments.count; i++) {
    if (entry->body->arguments.items[i]->type->kind == MR_TYPE_TUPLE) return true;
  }
  for (int i = 0; entry && i < entry->results.count; i++) {
    if (entry->results.items[i].type->kind == MR_TYPE_TUPLE) return true;
  }
  return false;
}

static const char *spell_type(mr_arena *arena, mr_array_type type, const mr_attribute *names) {
  bool has_names = names && names->kind == MR_ATTRIBUTE_ARRAY && names->count == type.rank;
  mr_writer text = {.arena = arena};
  mr_write_format(&text, "%s[", mr_element_type_name(type.element));
  for (int i = 0; i < type.rank; i++) {
    if (i) mr_write_text(&text, ",");
    const mr_attribute *name = has_names ? names->fields[i].value : NULL;
    if (type.dimensions[i] != MR_SYMBOLIC_DIMENSION) {
      mr_write_format(&text, "%" PRId64, type.dimensions[i]);
    } else {
      mr_write_text(&text, name && name->kind == MR_ATTRIBUTE_STRING ? name->text : "?");
    }
  }
  mr_write_text(&text, "]");
  return mr_writer_text(&text);
}

// The text of the first of two attributes that is present, or an empty one.
static const char *copy_either(mr_arena *arena, const mr_attribute *attributes, const char *first,
                               const char *second) {
  const mr_attribute *found = mr_get(attributes, first);
  if (!found) found = mr_get(attributes, second);
  bool is_text =
      found && (found->kind == MR_ATTRIBUTE_STRING || found->kind == MR_ATTRIBUTE_OPAQUE);
  return is_text ? mr_copy_optional_text(arena, found->text) : "";
}

static mr_status describe(mr_arena *arena, const char *name, const mr_type *type,
                          const mr_attribute *attributes, mr_parameter **out_parameter) {
  if (type->kind != MR_TYPE_TENSOR && type->kind != MR_TYPE_TOKEN) {
    return mr_status_create(MR_UNIMPLEMENTED, "%s is not an array", mr_type_text(arena, type));
  }
  int rank = type->shape.count;
  mr_array_type array_type = mr_array_type_copy(
      (mr_array_type){type->element, rank, type->shape.items}, MR_NEW_ARRAY(arena, int64_t, rank));
  int64_t *layout = MR_NEW_ARRAY(arena, int64_t, rank);
  for (int i = 0; i < rank; i++) layout[i] = rank - 1 - i;

  *out_parameter = MR_NEW(arena, mr_parameter);
  **out_parameter = (mr_parameter){
      .size = sizeof(mr_parameter),
      .name = name ? mr_copy_optional_text(arena, name) : "",
      .type = array_type,
      .type_text = spell_type(arena, array_type, mr_get(attributes, "jax.symbolic_shape")),
      .layout = layout,
      .sharding = copy_either(arena, attributes, "sdy.sharding", "mhlo.sharding"),
      .memory_kind = copy_either(arena, attributes, "mhlo.memory_kind", "jax.memory_kind"),
      .alias = -1,
      .is_used = true};
  return MR_OK;
}

typedef struct parameter_lists {
  mr_parameter **arguments;
  mr_parameter **results;
  int argument_count;
  int result_count;
} parameter_lists;

static bool try_alias(const parameter_lists *lists, int argument, int64_t result) {
  if (result < 0 || result >= lists->result_count) return false;
  mr_parameter *donor = lists->arguments[argument];
  mr_parameter *heir = lists->results[result];
  if (donor->alias >= 0 || heir->alias >= 0 || !mr_same_array_type(donor->type, heir->type) ||
      donor->type.element == MR_TOKEN) {
    return false;
  }
  donor->alias = (int)result;
  heir->alias = argument;
  return true;
}

static void alias_first_fit(const parameter_lists *lists, int argument) {
  for (int result = 0; result < lists->result_count; result++) {
    if (try_alias(lists, argument, result)) return;
  }
}

// A donation that no result can use is dropped, as in JAX, and its argument stays valid.
static mr_status choose_aliases(const mr_function *entry, const mr_compile_options *options,
                                const parameter_lists *lists) {
  const mr_attribute *const *attributes = entry->argument_attributes.items;
  for (int i = 0; i < lists->argument_count; i++) {
    try_alias(lists, i, mr_get_integer(attributes[i], "tf.aliasing_output", -1));
  }
  for (int i = 0; i < lists->argument_count; i++) {
    if (mr_get_integer(attributes[i], "jax.buffer_donor", 0)) alias_first_fit(lists, i);
  }
  for (int i = 0; i < options->donated_argument_count; i++) {
    int argument = options->donated_arguments[i];
    if (argument < 0 || argument >= lists->argument_count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "cannot donate argument %d: there are %d",
                              argument, lists->argument_count);
    }
    alias_first_fit(lists, argument);
  }
  return MR_OK;
}

static mr_status count_devices(const mr_module *module, const mr_compile_options *options,
                               mr_signature *signature) {
  int64_t replicas = options->replica_count;
  int64_t partitions = options->partition_count;
  if (!replicas) replicas = mr_get_integer(module->attributes, "mhlo.num_replicas", 1);
  if (!partitions) partitions = mr_get_integer(module->attributes, "mhlo.num_partitions", 1);
  if (replicas < 1 || partitions < 1 || replicas > MOST_DEVICES / partitions) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "%" PRId64 " replicas of %" PRId64
                            " partitions are not from 1 to %d devices",
                            replicas, partitions, MOST_DEVICES);
  }
  signature->replica_count = (int)replicas;
  signature->partition_count = (int)partitions;
  return MR_OK;
}

mr_status mr_describe_entry(mr_arena *arena, const mr_module *module,
                            const mr_compile_options *options, mr_signature *out_signature) {
  const mr_function *entry = mr_module_entry(module);
  if (!entry) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "of the %d functions none is `main` or the only public one; name the "
                            "entry (--entry)",
                            module->functions.count);
  }
  if (!entry->body->last) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the function @%s has no body", entry->name);
  }
  int argument_count = entry->body->arguments.count;
  int result_count = entry->results.count;
  parameter_lists lists = {MR_NEW_ARRAY(arena, mr_parameter *, argument_count),
                           MR_NEW_ARRAY(arena, mr_parameter *, result_count), argument_count,
                           result_count};
  bool is_symbolic = false;
  for (int i = 0; i < argument_count; i++) {
    const mr_value *argument = entry->body->arguments.items[i];
    MR_TRY_IN(describe(arena, mr_argument_name(entry, i), argument->type,
                       entry->argument_attributes.items[i], &lists.arguments[i]),
              "argument %d", i);
    lists.arguments[i]->is_used = argument->uses != NULL;
    is_symbolic |= !mr_type_is_static(argument->type);
  }
  for (int i = 0; i < result_count; i++) {
    const mr_function_result *result = &entry->results.items[i];
    MR_TRY_IN(describe(arena, mr_get_text(result->attributes, "jax.result_info", NULL),
                       result->type, result->attributes, &lists.results[i]),
              "result %d", i);
  }
  MR_TRY(choose_aliases(entry, options, &lists));

  const char *name = module->name ? module->name : entry->name;
  *out_signature =
      (mr_signature){.size = sizeof(mr_signature),
                     .name = mr_copy_optional_text(
                         arena, mr_get_text(module->attributes, "jax.function_name", name)),
                     .argument_count = argument_count,
                     .result_count = result_count,
                     .arguments = (const mr_parameter *const *)lists.arguments,
                     .results = (const mr_parameter *const *)lists.results,
                     .is_symbolic = is_symbolic};
  return count_devices(module, options, out_signature);
}
