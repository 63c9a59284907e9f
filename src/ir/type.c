#include "ir/type.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"

static mr_integers copy_shape(mr_arena *arena, mr_integers shape) {
  size_t size = (size_t)shape.count * sizeof *shape.items;
  return (mr_integers){mr_arena_copy(arena, shape.items, size), shape.count};
}

const mr_type *mr_tensor_type(mr_arena *arena, mr_element_type element, mr_integers shape) {
  mr_type type = {.kind = MR_TYPE_TENSOR, .element = element, .shape = copy_shape(arena, shape)};
  return mr_arena_copy(arena, &type, sizeof type);
}

const mr_type *mr_scalar_type(mr_arena *arena, mr_element_type element) {
  mr_type type = {.kind = MR_TYPE_SCALAR, .element = element};
  return mr_arena_copy(arena, &type, sizeof type);
}

const mr_type *mr_token_type(void) {
  static const mr_type token = {.kind = MR_TYPE_TOKEN, .element = MR_TOKEN};
  return &token;
}

const mr_type *mr_tuple_type(mr_arena *arena, int count, const mr_type *const *members) {
  mr_type type = {.kind = MR_TYPE_TUPLE, .member_count = count};
  type.members = mr_arena_copy(arena, members, (size_t)count * sizeof(mr_type *));
  return mr_arena_copy(arena, &type, sizeof type);
}

const mr_type *mr_type_with_shape(mr_arena *arena, const mr_type *type, mr_integers shape) {
  mr_type changed = *type;
  changed.shape = copy_shape(arena, shape);
  changed.encoding = NULL;
  return mr_arena_copy(arena, &changed, sizeof changed);
}

const mr_type *mr_type_with_element(mr_arena *arena, const mr_type *type, mr_element_type element) {
  mr_type changed = *type;
  changed.element = element;
  changed.quantization = NULL;
  changed.spelling = NULL;
  return mr_arena_copy(arena, &changed, sizeof changed);
}

static const char *clone_text(mr_arena *arena, const char *text) {
  return text ? mr_arena_copy_text(arena, text, strlen(text)) : NULL;
}

static const mr_quantization *clone_quantization(mr_arena *arena, const mr_quantization *source) {
  if (!source) return NULL;
  mr_quantization copy = *source;
  copy.scales = mr_arena_copy(arena, source->scales, (size_t)source->count * sizeof(double));
  copy.zero_points = copy_shape(arena, (mr_integers){source->zero_points, source->count}).items;
  return mr_arena_copy(arena, &copy, sizeof copy);
}

const mr_type *mr_type_clone(mr_arena *arena, const mr_type *type) {
  if (!type) return NULL;
  mr_type copy = *type;
  copy.shape = copy_shape(arena, type->shape);
  copy.quantization = clone_quantization(arena, type->quantization);
  copy.spelling = clone_text(arena, type->spelling);
  copy.encoding = clone_text(arena, type->encoding);
  if (type->member_count) {
    const mr_type **members = MR_NEW_ARRAY(arena, const mr_type *, type->member_count);
    for (int i = 0; i < type->member_count; i++)
      members[i] = mr_type_clone(arena, type->members[i]);
    copy.members = members;
  }
  return mr_arena_copy(arena, &copy, sizeof copy);
}

static bool texts_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool quantizations_equal(const mr_quantization *a, const mr_quantization *b) {
  if (!a || !b) return a == b;
  if (a->expressed != b->expressed || a->dimension != b->dimension) return false;
  if (a->storage_min != b->storage_min || a->storage_max != b->storage_max) return false;
  if (a->count != b->count) return false;
  for (int i = 0; i < a->count; i++) {
    if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i]) return false;
  }
  return true;
}

bool mr_type_equal(const mr_type *a, const mr_type *b) {
  if (a == b) return true;
  if (!a || !b || a->kind != b->kind || a->element != b->element) return false;
  if (!mr_integers_equal(a->shape, b->shape)) return false;
  if (!quantizations_equal(a->quantization, b->quantization)) return false;
  if (!texts_equal(a->spelling, b->spelling) || !texts_equal(a->encoding, b->encoding))
    return false;
  if (a->member_count != b->member_count || a->argument_count != b->argument_count) return false;
  for (int i = 0; i < a->member_count; i++) {
    if (!mr_type_equal(a->members[i], b->members[i])) return false;
  }
  return true;
}

uint64_t mr_type_hash(const mr_type *type) {
  if (!type) return 0;
  uint64_t hash = mr_hash_combine(type->kind, type->element);
  for (int i = 0; i < type->shape.count; i++) {
    hash = mr_hash_combine(hash, (uint64_t)type->shape.items[i]);
  }
  for (int i = 0; i < type->member_count; i++) {
    hash = mr_hash_combine(hash, mr_type_hash(type->members[i]));
  }
  return hash;
}

bool mr_type_is_static(const mr_type *type) {
  for (int i = 0; i < type->member_count; i++) {
    if (!mr_type_is_static(type->members[i])) return false;
  }
  return !mr_integers_contain(type->shape, MR_DYNAMIC);
}

int64_t mr_type_element_count(const mr_type *type) {
  return mr_integers_product(type->shape);
}

int64_t mr_type_byte_size(const mr_type *type) {
  return mr_type_element_count(type) * mr_traits(type->element)->size;
}

static void print_quantized(mr_writer *writer, mr_element_type storage, const mr_quantization *q) {
  int bits = mr_traits(storage)->bits;
  bool is_signed = mr_is_signed(storage);
  mr_write_format(writer, "!quant.uniform<%c%d", is_signed ? 'i' : 'u', bits);
  int64_t greatest = (int64_t)(UINT64_MAX >> (64 - bits + is_signed));
  int64_t least = is_signed ? -greatest - 1 : 0;
  if (q->storage_min != least || q->storage_max != greatest) {
    mr_write_format(writer, "<%" PRId64 ":%" PRId64 ">", q->storage_min, q->storage_max);
  }
  mr_write_format(writer, ":%s", mr_element_type_name(q->expressed));
  if (q->dimension >= 0) mr_write_format(writer, ":%d", q->dimension);
  mr_write_text(writer, q->dimension >= 0 ? ", {" : ", ");
  for (int i = 0; i < q->count; i++) {
    mr_write_format(writer, "%s%.16e", i ? "," : "", q->scales[i]);
    if (q->zero_points[i]) mr_write_format(writer, ":%" PRId64, q->zero_points[i]);
  }
  mr_write_text(writer, q->dimension >= 0 ? "}>" : ">");
}

static void print_element(mr_writer *writer, const mr_type *type) {
  if (type->quantization) {
    print_quantized(writer, type->element, type->quantization);
  } else {
    mr_write_text(writer, type->spelling ? type->spelling : mr_element_type_name(type->element));
  }
}

static void print_tensor(mr_writer *writer, const mr_type *type) {
  mr_write_text(writer, "tensor<");
  for (int i = 0; i < type->shape.count; i++) {
    if (type->shape.items[i] == MR_DYNAMIC) {
      mr_write_text(writer, "?x");
    } else {
      mr_write_format(writer, "%" PRId64 "x", type->shape.items[i]);
    }
  }
  print_element(writer, type);
  if (type->encoding) mr_write_format(writer, ", %s", type->encoding);
  mr_write_text(writer, ">");
}

static void print_members(mr_writer *writer, const mr_type *type, int begin, int end) {
  for (int i = begin; i < end; i++) {
    if (i > begin) mr_write_text(writer, ", ");
    mr_type_print(writer, type->members[i]);
  }
}

static void print_function(mr_writer *writer, const mr_type *type) {
  bool is_bare = type->member_count == type->argument_count + 1 &&
                 type->members[type->argument_count]->kind != MR_TYPE_FUNCTION;
  mr_write_text(writer, "(");
  print_members(writer, type, 0, type->argument_count);
  mr_write_text(writer, is_bare ? ") -> " : ") -> (");
  print_members(writer, type, type->argument_count, type->member_count);
  if (!is_bare) mr_write_text(writer, ")");
}

void mr_type_print(mr_writer *writer, const mr_type *type) {
  switch (type->kind) {
    case MR_TYPE_TENSOR:
      print_tensor(writer, type);
      break;
    case MR_TYPE_TOKEN:
      mr_write_text(writer, "!stablehlo.token");
      break;
    case MR_TYPE_TUPLE:
      mr_write_text(writer, "tuple<");
      print_members(writer, type, 0, type->member_count);
      mr_write_text(writer, ">");
      break;
    case MR_TYPE_FUNCTION:
      print_function(writer, type);
      break;
    case MR_TYPE_SCALAR:
    case MR_TYPE_OPAQUE:
      print_element(writer, type);
      break;
  }
}

const char *mr_type_text(mr_arena *arena, const mr_type *type) {
  mr_writer writer = {.arena = arena};
  mr_type_print(&writer, type);
  return mr_writer_text(&writer);
}
