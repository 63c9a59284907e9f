// The attributes of Shardy's sdy dialect, decoded to the text that MLIR prints for them.
#include <inttypes.h>

#include "formats/bytecode/decode.h"
#include "formats/common/quote.h"

static const char *short_text_at(const mr_stream *stream, uint64_t index) {
  const char *text = mr_attribute_entry(stream, index)->short_text;
  if (!text) mr_stream_fail(stream, "expected a Shardy attribute");
  return text;
}

static void copy_items(mr_stream *stream, mr_writer *out, int count) {
  for (int i = 0; i < count; i++) {
    if (i) mr_write_text(out, ", ");
    mr_write_text(out, short_text_at(stream, mr_take_unsigned(stream)));
  }
}

static void copy_list(mr_stream *stream, mr_writer *out, const char *opener, const char *closer) {
  mr_write_text(out, opener);
  copy_items(stream, out, mr_take_count(stream));
  mr_write_text(out, closer);
}

static void copy_square_list(mr_stream *stream, mr_writer *out) {
  copy_list(stream, out, "[", "]");
}

static void copy_curly_list(mr_stream *stream, mr_writer *out) {
  copy_list(stream, out, "{", "}");
}

static void copy_name(mr_stream *stream, mr_writer *out) {
  mr_bytes name = mr_take_string(stream);
  mr_write_quoted(out, name.data, name.size);
}

static void copy_integer(mr_stream *stream, mr_writer *out, const char *prefix) {
  mr_write_format(out, "%s%" PRId64, prefix, mr_take_signed(stream));
}

static void copy_manual_axes(mr_stream *stream, mr_writer *out) {
  mr_write_text(out, "{");
  for (int i = 0, count = mr_take_count(stream); i < count; i++) {
    const mr_attribute *name = mr_take_attribute(stream);
    if (name->kind != MR_ATTRIBUTE_STRING) mr_stream_fail(stream, "expected the name of an axis");
    if (i) mr_write_text(out, ", ");
    mr_write_quoted(out, name->text, name->size);
  }
  mr_write_text(out, "}");
}

static void copy_mesh_axis(mr_stream *stream, mr_writer *out) {
  copy_name(stream, out);
  copy_integer(stream, out, "=");
}

static void copy_mesh(mr_stream *stream, mr_writer *out) {
  copy_list(stream, out, "<[", "]");
  int count = mr_take_count(stream);
  for (int i = 0; i < count; i++) copy_integer(stream, out, i ? ", " : ", device_ids=[");
  mr_write_text(out, count ? "]>" : ">");
}

static void copy_sub_axis(mr_stream *stream, mr_writer *out) {
  copy_integer(stream, out, "(");
  copy_integer(stream, out, ")");
}

static void copy_axis_reference(mr_stream *stream, mr_writer *out) {
  copy_name(stream, out);
  bool has_sub_axis = false;
  uint64_t index = mr_take_flagged(stream, &has_sub_axis);
  if (has_sub_axis) mr_write_format(out, ":%s", short_text_at(stream, index));
}

static void copy_dimension_sharding(mr_stream *stream, mr_writer *out) {
  int count = mr_take_count(stream);
  mr_write_text(out, "{");
  copy_items(stream, out, count);
  bool is_closed = mr_take_byte(stream);
  if (!is_closed) mr_write_text(out, count ? ", ?" : "?");
  mr_write_text(out, "}");
  bool has_priority = false;
  uint64_t priority = mr_take_flagged(stream, &has_priority);
  if (has_priority) mr_write_format(out, "p%" PRIu64, priority);
}

// Each later version of a sharding adds a field.
static void copy_sharding(mr_stream *stream, mr_writer *out, int version) {
  static const char *const reductions[] = {"", "max", "min"};
  const mr_entry *mesh = mr_attribute_entry(stream, mr_take_unsigned(stream));
  mr_write_text(out, "<");
  if (mesh->short_text) {
    mr_write_format(out, "mesh%s", mesh->short_text);
  } else if (mesh->attribute && mesh->attribute->kind == MR_ATTRIBUTE_SYMBOL) {
    mr_write_symbol(out, mesh->attribute->text);
  } else {
    mr_stream_fail(stream, "expected a mesh or its name");
  }
  copy_list(stream, out, ", [", "]");
  mr_writer replicated = {.arena = out->arena};
  mr_writer unreduced = {.arena = out->arena};
  copy_items(stream, &replicated, mr_take_count(stream));
  if (version >= 2) copy_items(stream, &unreduced, mr_take_count(stream));
  uint64_t code = version >= 3 ? (uint64_t)mr_take_signed(stream) : 0;
  const char *reduction = reductions[mr_checked_index(stream, code, 3, "reduction")];
  if (replicated.size) mr_write_format(out, ", replicated={%s}", replicated.data);
  if (unreduced.size) mr_write_format(out, ", unreduced=%s{%s}", reduction, unreduced.data);
  mr_write_text(out, ">");
}

static void copy_sharding_1(mr_stream *stream, mr_writer *out) {
  copy_sharding(stream, out, 1);
}

static void copy_sharding_2(mr_stream *stream, mr_writer *out) {
  copy_sharding(stream, out, 2);
}

static void copy_sharding_3(mr_stream *stream, mr_writer *out) {
  copy_sharding(stream, out, 3);
}

// Factors are called i to z, and then z_1, z_2 and so on.
static void write_factor(mr_writer *out, int64_t factor) {
  if (factor >= 0 && factor <= 'z' - 'i') {
    mr_write_format(out, "%c", (char)('i' + factor));
  } else {
    mr_write_format(out, "z_%" PRIu64, (uint64_t)factor - ('z' - 'i'));
  }
}

static void copy_dimension_mapping(mr_stream *stream, mr_writer *out) {
  for (int count = mr_take_count(stream); count > 0; count--) {
    write_factor(out, mr_take_signed(stream));
  }
}

static void copy_sharding_rule(mr_stream *stream, mr_writer *out) {
  static const char *const groups[] = {"reduction", "need_replication", "permutation",
                                       "blocked_propagation"};
  mr_integers sizes = mr_take_integers(stream);
  copy_list(stream, out, "<(", ")");
  copy_list(stream, out, "->(", ")");
  for (int i = 0; i < sizes.count; i++) {
    mr_write_text(out, i ? ", " : " {");
    write_factor(out, i);
    mr_write_format(out, "=%" PRId64, sizes.items[i]);
  }
  if (sizes.count) mr_write_text(out, "}");
  for (size_t group = 0; group < MR_COUNT_OF(groups); group++) {
    mr_integers factors = mr_take_integers(stream);
    if (!factors.count) continue;
    mr_write_format(out, " %s={", groups[group]);
    for (int i = 0; i < factors.count; i++) {
      if (i) mr_write_text(out, ", ");
      write_factor(out, factors.items[i]);
    }
    mr_write_text(out, "}");
  }
  mr_write_text(out, mr_take_byte(stream) ? ", custom>" : ">");
}

static void copy_all_to_all_parameter(mr_stream *stream, mr_writer *out) {
  copy_curly_list(stream, out);
  copy_integer(stream, out, ": ");
  copy_integer(stream, out, "->");
}

typedef struct shardy_attribute {
  void (*copy)(mr_stream *stream, mr_writer *out);
  const char *prefix;  // With the suffix, what makes the short text a whole attribute.
  const char *suffix;
} shardy_attribute;

// By code.
static const shardy_attribute attributes[] = {
    {copy_manual_axes, "#sdy<manual_axes", ">"},
    {copy_mesh_axis, "#sdy<mesh_axis", ">"},
    {copy_mesh, "#sdy.mesh", ""},
    {copy_sub_axis, "#sdy<sub_axis_info", ">"},
    {copy_axis_reference, "#sdy<axis_ref", ">"},
    {copy_dimension_sharding, "#sdy<dimension_sharding", ">"},
    {copy_sharding_1, "#sdy.sharding", ""},
    {copy_square_list, "#sdy.sharding_per_value<", ">"},
    {copy_dimension_mapping, "#sdy<dim_mapping ", ">"},
    {copy_square_list, "#sdy<tensor_mapping", ">"},
    {copy_sharding_rule, "#sdy.op_sharding_rule", ""},
    {copy_curly_list, "#sdy<axis_ref_list", ">"},
    {copy_square_list, "#sdy<list_of_axis_ref_lists", ">"},
    {copy_all_to_all_parameter, "#sdy<all_to_all_param", ">"},
    {copy_square_list, "#sdy<all_to_all_param_list", ">"},
    {copy_sharding_2, "#sdy.sharding", ""},
    {copy_square_list, "#sdy.sharding_per_value<", ">"},
    {copy_sharding_3, "#sdy.sharding", ""},
};

void mr_decode_shardy_attribute(mr_stream *stream, mr_entry *entry) {
  uint64_t code = mr_take_unsigned(stream);
  if (code >= MR_COUNT_OF(attributes)) mr_stream_unknown(stream, "Shardy attribute", code);
  const shardy_attribute *kind = &attributes[code];
  mr_writer out = {.arena = stream->file->scratch};
  kind->copy(stream, &out);
  entry->short_text = mr_writer_text(&out);
  const char *text =
      mr_arena_format(out.arena, "%s%s%s", kind->prefix, entry->short_text, kind->suffix);
  entry->attribute = mr_opaque_attribute(stream->file->arena, text);
}
