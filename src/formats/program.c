#include "formats/program.h"

#include <string.h>

#include "formats/bytecode.h"
#include "formats/common/limits.h"
#include "formats/jax/export.h"
#include "formats/text.h"

typedef struct foreign_format {
  const char *start;
  const char *advice;
} foreign_format;

#define EXPORT_ADVICE "save jax.export.export(jax.jit(f))(*args).serialize() instead"

static const foreign_format foreign_formats[] = {
    {"HloModule", "this is HLO text, not StableHLO; " EXPORT_ADVICE
                  ", or the text of jax.jit(f).lower(*args).as_text()"},
    {"ENTRY ", "this is HLO text, not StableHLO; " EXPORT_ADVICE},
    {"{ lambda ", "this is a jaxpr, not StableHLO; " EXPORT_ADVICE},
    {"version https://git-lfs",
     "this is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'"},
    {"\x80\x02", "this is a Python pickle, not a program; " EXPORT_ADVICE},
    {"\x80\x03", "this is a Python pickle, not a program; " EXPORT_ADVICE},
    {"\x80\x04", "this is a Python pickle, not a program; " EXPORT_ADVICE},
    {"\x80\x05", "this is a Python pickle, not a program; " EXPORT_ADVICE},
    {"\x93NUMPY", "this is a NumPy array, not a program; the program comes before its inputs"},
    {"PK\x03\x04",
     "this is a zip archive (such as .npz or .pt), not a program; the program comes before its "
     "inputs"},
    {"\x1f\x8b\x08", "this file is compressed; unpack it with gunzip"},
    {"\x28\xb5\x2f\xfd", "this file is compressed; unpack it with unzstd"},
    {"\x7f"
     "ELF",
     "this is native code, not a program that meshrun reads; " EXPORT_ADVICE},
    {"\x89HDF", "this is an HDF5 file, not a program; " EXPORT_ADVICE},
    {"\xff\xfe", "this text is in UTF-16; save it as UTF-8"},
    {"\xfe\xff", "this text is in UTF-16; save it as UTF-8"},
    {"<!DOCTYPE", "this is a web page, not a program; download the raw file"},
    {"```", "this is Markdown; remove the lines of backquotes around the program"},
    {"/*", "StableHLO has no such comments; start each of their lines with //"},
    {"<html", "this is a web page, not a program; download the raw file"},
    {"bytearray(b", "this is Python's spelling of bytes; write them to a file opened with 'wb'"},
    {"b'", "this is Python's spelling of bytes; write them to a file opened with 'wb'"},
    {"import ", "this is Python source, not a program that meshrun reads; " EXPORT_ADVICE},
    {"from ", "this is Python source, not a program that meshrun reads; " EXPORT_ADVICE},
};

static bool has_at(mr_bytes contents, size_t offset, const char *text) {
  size_t length = strlen(text);
  return contents.size >= offset + length &&
         memcmp((const char *)contents.data + offset, text, length) == 0;
}

static size_t skip_blanks_and_comments(mr_bytes contents) {
  const char *text = contents.data;
  size_t start = has_at(contents, 0, "\xEF\xBB\xBF") ? 3 : 0;
  for (bool is_comment = false; start < contents.size && text[start]; start++) {
    is_comment = !strchr("\r\n", text[start]) && (is_comment || has_at(contents, start, "//"));
    if (!is_comment && !strchr(" \t\r\n", text[start])) break;
  }
  return start;
}

static const char *foreign_advice(mr_bytes contents) {
  const char *text = contents.data;
  size_t start = skip_blanks_and_comments(contents);
  if (start == contents.size) return start && memchr(text, '/', start) ? NULL : "the file is empty";
  for (size_t i = 0; i < MR_COUNT_OF(foreign_formats); i++) {
    if (has_at(contents, start, foreign_formats[i].start)) return foreign_formats[i].advice;
  }
  if (has_at(contents, 8, "{\"") && !text[7]) {
    return "this is a safetensors file, not a program; the program comes before its inputs";
  }
  if (has_at(contents, 4, "TFL3")) return "this is a TensorFlow Lite model; " EXPORT_ADVICE;
  return NULL;
}

static bool is_binary(mr_bytes contents) {
  enum { EXAMINED_BYTES = 64 };
  const unsigned char *bytes = contents.data;
  for (size_t i = 0; i < contents.size && i < EXAMINED_BYTES; i++) {
    if (bytes[i] < '\t') return true;
  }
  return false;
}

static mr_status read_any_format(mr_arena *arena, mr_bytes contents, mr_read_options options,
                                 mr_module **out_module) {
  const char *name = options.file_name ? options.file_name : "<program>";
  *out_module = NULL;
  if (contents.size > MR_MAX_PROGRAM_BYTES) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "%s: a program may have at most 16 GiB; pass its weights as arguments",
                            name);
  }
  if (mr_is_bytecode(contents)) {
    return mr_status_add_context(mr_read_bytecode(arena, contents, out_module), "%s", name);
  }
  if (mr_is_jax_export(contents)) {
    const char *platform = options.platform ? options.platform : "cpu";
    return mr_status_add_context(mr_read_jax_export(arena, contents, platform, out_module), "%s",
                                 name);
  }
  const char *advice = foreign_advice(contents);
  if (!advice && is_binary(contents)) {
    advice =
        "this is not StableHLO text, StableHLO bytecode or a JAX export, or it is cut short; "
        "if it is an HLO or ONNX protocol buffer, " EXPORT_ADVICE;
  }
  if (advice) return mr_status_create(MR_INVALID_ARGUMENT, "%s: %s", name, advice);
  return mr_parse_text(arena, contents, name, out_module);
}

// For symbolic shapes or several platforms, JAX wraps the function in a `main` that names nothing.
static void inherit_argument_names(const mr_module *module) {
  static const char wrapped_name[] = "_wrapped_jax_export_main";
  const mr_function *entry = mr_module_entry(module);
  const mr_function *wrapped = mr_module_find_function(module, wrapped_name);
  for (int i = 0; entry && wrapped && i < entry->body->arguments.count; i++) {
    mr_value *argument = entry->body->arguments.items[i];
    MR_FOR_EACH_USE (use, argument) {
      bool is_passed = use->op->opcode == MR_OP_CALL &&
                       mr_get_text_is(use->op->attributes, "callee", wrapped_name) &&
                       use->operand < wrapped->body->arguments.count;
      if (!is_passed || mr_argument_name(entry, i)) continue;
      const mr_location *location = wrapped->body->arguments.items[use->operand]->location;
      if (location) argument->location = location;
    }
  }
}

mr_status mr_read_program(mr_arena *arena, mr_bytes contents, mr_read_options options,
                          mr_module **out_module) {
  MR_TRY(read_any_format(arena, contents, options, out_module));
  inherit_argument_names(*out_module);
  return MR_OK;
}

const char *mr_argument_name(const mr_function *function, int index) {
  const mr_attribute *attributes = function->argument_attributes.items[index];
  const char *name = mr_get_text(attributes, "jax.arg_info", NULL);
  if (!name) name = mr_get_text(attributes, "jax.global_constant", NULL);
  if (name) return name;
  const mr_location *location = function->body->arguments.items[index]->location;
  return location && location->kind == MR_LOCATION_NAME ? location->text : NULL;
}
