#include "inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "literal.h"

static bool is_positional(const mr_host_tensor *tensor) {
  const char *name = tensor->name;
  if (!*name) return true;
  return strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")];
}

static int compare_positions(const void *left, const void *right) {
  double a = strtod((*(const mr_host_tensor *const *)left)->name + 4, NULL);
  double b = strtod((*(const mr_host_tensor *const *)right)->name + 4, NULL);
  return (a > b) - (a < b);
}

const mr_host_tensor **positional_tensors(const mr_tensor_file *file, size_t *out_count) {
  size_t total = mr_tensor_file_count(file);
  const mr_host_tensor **tensors = (const mr_host_tensor **)allocate(total, sizeof *tensors);
  size_t count = 0;
  for (size_t i = 0; i < total; i++) {
    const mr_host_tensor *tensor = mr_tensor_file_get(file, i);
    if (is_positional(tensor) && (*tensor->name || total == 1)) tensors[count++] = tensor;
  }
  qsort((void *)tensors, count, sizeof *tensors, compare_positions);
  *out_count = count;
  return tensors;
}

mr_array_type tensor_type(const mr_host_tensor *tensor, mr_element_type wanted) {
  bool adapts =
      tensor->is_untyped && mr_element_type_size(wanted) == mr_element_type_size(tensor->type);
  return (mr_array_type){adapts ? wanted : tensor->type, tensor->rank, tensor->dimensions};
}

// `item` has the file's path, and a name if the command line gave one.
static mr_status add_file(inputs *set, input item) {
  mr_tensor_file *file = NULL;
  TRY(mr_tensor_file_open(NULL, item.word, &file));
  set->files[set->file_count++] = file;
  size_t total = mr_tensor_file_count(file);
  set->items = reallocate(set->items, set->count + total, sizeof item);
  item.is_mapped_weight = mr_tensor_file_format(file) == MR_TENSOR_FORMAT_SAFETENSORS;
  if (item.name) {
    if (total != 1) {
      return BAD_INPUT("%s: it holds %zu arrays, so it cannot be the argument '%.*s'", item.word,
                       total, (int)item.name_length, item.name);
    }
    item.tensor = mr_tensor_file_get(file, 0);
    set->items[set->count++] = item;
    return MR_OK;
  }
  size_t count = 0;
  const mr_host_tensor **tensors = positional_tensors(file, &count);
  for (size_t i = 0; i < count; i++) {
    item.tensor = tensors[i];
    set->items[set->count++] = item;
  }
  free((void *)tensors);
  for (size_t i = 0; i < total; i++) {
    item.tensor = mr_tensor_file_get(file, i);
    item.name = item.tensor->name;
    item.name_length = strlen(item.name);
    if (!is_positional(item.tensor)) set->items[set->count++] = item;
  }
  return MR_OK;
}

static mr_status add_operand(inputs *set, const char *word) {
  input item = {.word = word};
  const char *equals = strchr(word, '=');
  if (equals && equals != word && access(word, F_OK) != 0) {
    item = (input){.word = equals + 1, .name = word, .name_length = (size_t)(equals - word)};
  }
  if (!is_literal(item.word)) return add_file(set, item);
  set->items = reallocate(set->items, set->count + 1, sizeof item);
  set->items[set->count++] = item;
  return MR_OK;
}

// Spells params['w'][0] and params/w/0 alike, as ".params.w.0". The caller frees it.
static char *plain_path(const char *name) {
  char *path = allocate(strlen(name) + 2, 1);
  size_t length = 0;
  path[length++] = '.';
  for (; *name; name++) {
    if (strchr("]'\"", *name)) continue;
    char letter = strchr("[/", *name) ? '.' : *name;
    if (letter != '.' || path[length - 1] != '.') path[length++] = letter;
  }
  return path;
}

static bool ends_with(const char *text, const char *ending) {
  size_t length = strlen(text);
  return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

// By the exact name, or else the whole path, or else the end of one path alone. -1 if there is no
// such argument, and -2 if there are several.
static int find_argument(const mr_signature *signature, char *const *paths, const char *name) {
  char unnamed[32];
  for (int i = 0; i < signature->argument_count; i++) {
    const char *own = signature->arguments[i]->name;
    if (!*own) snprintf(unnamed, sizeof unnamed, "arg%d", i);
    if (strcmp(*own ? own : unnamed, name) == 0) return i;
  }
  char *path = plain_path(name);
  int found = -1;
  for (int i = 0; i < signature->argument_count; i++) {
    if (!ends_with(paths[i], path)) continue;
    bool is_whole = strcmp(paths[i], path) == 0;
    found = is_whole || found == -1 ? i : -2;
    if (is_whole) break;
  }
  free(path);
  return found;
}

static mr_status refuse_name(const mr_signature *signature, const input *item, const char *name) {
  suggestion search = {.word = name};
  for (int i = 0; i < signature->argument_count; i++)
    consider(&search, signature->arguments[i]->name);
  return BAD_INPUT("%s: the program has no argument '%s'%s", item->word, name,
                   search.best ? suggestion_text(&search)
                               : "; `meshrun inspect` lists them, and --ignore-extra skips this");
}

static mr_status bind_by_name(inputs *set, const mr_signature *signature, char *const *paths,
                              const input *item, bool ignores_extra) {
  char *name = memcpy(allocate(item->name_length + 1, 1), item->name, item->name_length);
  int index = find_argument(signature, paths, name);
  mr_status status = MR_OK;
  if (index == -2) {
    status = BAD_INPUT("%s: '%s' fits several arguments; give its whole name", item->word, name);
  } else if (index == -1) {
    if (!ignores_extra) status = refuse_name(signature, item, name);
  } else if (set->bound[index]) {
    status = BAD_INPUT("the argument '%s' is given twice, by %s and by %s", name,
                       set->bound[index]->word, item->word);
  } else {
    set->bound[index] = item;
  }
  free(name);
  return status;
}

static mr_status bind_named(inputs *set, const mr_signature *signature, bool ignores_extra) {
  char **paths = (char **)allocate((size_t)set->argument_count, sizeof *paths);
  for (int i = 0; i < set->argument_count; i++)
    paths[i] = plain_path(signature->arguments[i]->name);
  mr_status status = MR_OK;
  for (const input *item = set->items; !status && item < set->items + set->count; item++) {
    if (item->name) status = bind_by_name(set, signature, paths, item, ignores_extra);
  }
  for (int i = 0; i < set->argument_count; i++) free(paths[i]);
  free((void *)paths);
  return status;
}

static mr_status name_argument(mr_status status, const mr_signature *signature, int index) {
  const char *name = signature->arguments[index]->name;
  return *name ? mr_status_add_context(status, "argument %d ('%s')", index, name)
               : mr_status_add_context(status, "argument %d", index);
}

static mr_status bind_positional(inputs *set, const mr_signature *signature) {
  size_t wanted = 0;
  size_t given = 0;
  size_t next = 0;
  int first_missing = -1;
  for (int i = 0; i < set->argument_count; i++) {
    if (signature->arguments[i]->type.element == MR_TOKEN) continue;
    while (next < set->count && set->items[next].name) next++;
    if (!set->bound[i] && next < set->count) set->bound[i] = &set->items[next++];
    if (!set->bound[i] && first_missing < 0) first_missing = i;
    wanted++;
    given += set->bound[i] != NULL;
  }
  for (; next < set->count; next++) given += !set->items[next].name;
  if (given == wanted) return MR_OK;
  const char *plural = wanted == 1 ? "" : "s";
  if (first_missing < 0) return BAD_INPUT("expected %zu input%s, got %zu", wanted, plural, given);
  if (given + 1 == wanted && strcmp(signature->arguments[0]->name, "_platform_index") == 0) {
    return BAD_INPUT(
        "this is the module of an export for several platforms, so its first input is the place "
        "of 'cpu' among them, counting from 0; give that too, or save the export's serialize()");
  }
  const mr_parameter *missing = signature->arguments[first_missing];
  return BAD_INPUT("expected %zu input%s, got %zu; the first one missing is argument %d, %s%s%s",
                   wanted, plural, given, first_missing, missing->name, *missing->name ? ": " : "",
                   missing->type_text);
}

mr_status bind_inputs(inputs *set, const command_line *line, const mr_signature *signature,
                      bool allows_none) {
  set->argument_count = signature->argument_count;
  set->files = (mr_tensor_file **)allocate((size_t)line->operand_count, sizeof *set->files);
  set->items = allocate(1, sizeof *set->items);
  set->bound = (const input **)allocate((size_t)set->argument_count, sizeof *set->bound);
  set->arrays = (mr_array **)allocate((size_t)set->argument_count, sizeof *set->arrays);
  if (line->operand_count == 1 && allows_none) return MR_OK;
  for (int i = 1; i < line->operand_count; i++) TRY(add_operand(set, line->operands[i]));
  TRY(bind_named(set, signature, line->ignores_extra));
  return mr_status_add_context(bind_positional(set, signature), "%s", line->operands[0]);
}

// Inputs for several devices wait on the host, since together they may not fit on one.
static mr_status choose_memory(const mr_device *device, const char *kind, mr_memory **out_memory) {
  if (mr_client_device_count(mr_device_client(device)) > 1) {
    mr_status status = mr_device_find_memory(device, "unpinned_host", out_memory);
    if (!status) return MR_OK;
    mr_status_destroy(status);
  }
  return mr_device_find_memory(device, kind, out_memory);
}

static mr_status upload(const input *item, const mr_parameter *argument, int index,
                        mr_device *device, bool borrows, mr_array **out_array) {
  mr_memory *memory = NULL;
  TRY(choose_memory(device, argument->memory_kind, &memory));
  if (argument->type.element == MR_TOKEN) return mr_array_create(memory, argument->type, out_array);
  if (!item || !item->tensor) {
    TRY(make_literal(item ? item->word : "random", argument, (uint64_t)index + 1, memory,
                     out_array));
  } else {
    mr_array_type type = tensor_type(item->tensor, argument->type.element);
    TRY(borrows && item->is_mapped_weight
            ? mr_array_borrow(memory, type, item->tensor->data, NULL, NULL, out_array)
            : mr_array_from_host(memory, type, item->tensor->data, out_array));
  }
  return mr_parameter_check_type(argument, mr_array_get_type(*out_array));
}

mr_status upload_inputs(inputs *set, const mr_signature *signature, mr_device *device,
                        bool borrows) {
  for (int i = 0; i < set->argument_count; i++) {
    const input *item = set->bound[i];
    mr_status status = upload(item, signature->arguments[i], i, device, borrows, &set->arrays[i]);
    if (!status) continue;
    status = name_argument(status, signature, i);
    if (item && item->tensor && *item->tensor->name) {
      status = mr_status_add_context(status, "%s", item->tensor->name);
    }
    return item ? mr_status_add_context(status, "%s", item->word) : status;
  }
  return MR_OK;
}

mr_array_type *input_types(const inputs *set) {
  mr_array_type *types = allocate((size_t)set->argument_count, sizeof *types);
  for (int i = 0; i < set->argument_count; i++) types[i] = mr_array_get_type(set->arrays[i]);
  return types;
}

void destroy_inputs(inputs *set) {
  for (int i = 0; i < set->argument_count; i++) mr_array_destroy(set->arrays[i]);
  for (int i = 0; i < set->file_count; i++) mr_tensor_file_destroy(set->files[i]);
  free((void *)set->arrays);
  free((void *)set->bound);
  free(set->items);
  free((void *)set->files);
}
