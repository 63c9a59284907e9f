// The types of the builtin dialect and of VHLO.
#include "formats/bytecode/decode.h"
#include "formats/bytecode/encoding.h"
#include "formats/common/assemble.h"
#include "formats/common/limits.h"

typedef MR_LIST(const mr_type *) type_list;

static const mr_type *keep(const mr_stream *stream, mr_type type) {
  return mr_arena_copy(stream->file->arena, &type, sizeof type);
}

static const mr_type *scalar(const mr_stream *stream, mr_element_type element, const char *name) {
  return keep(stream, (mr_type){MR_TYPE_SCALAR, element, .spelling = name});
}

static const mr_type *opaque(const mr_stream *stream, const char *spelling) {
  return keep(stream, (mr_type){MR_TYPE_OPAQUE, .spelling = spelling});
}

// An opaque type that is spelled like `model`, with `prefix` for its first `skipped` characters.
static const mr_type *respelled(const mr_stream *stream, const mr_type *model, const char *prefix,
                                size_t skipped) {
  const char *text = mr_type_text(stream->file->scratch, model);
  return opaque(stream, mr_arena_format(stream->file->arena, "%s%s", prefix, text + skipped));
}

static void take_types(mr_stream *stream, type_list *types) {
  for (int count = mr_take_count(stream); count > 0; count--) {
    MR_PUSH(stream->file->scratch, types, mr_take_type(stream));
  }
}

static const mr_type *take_tuple(mr_stream *stream) {
  type_list members = {0};
  take_types(stream, &members);
  return mr_tuple_type(stream->file->arena, members.count, members.items);
}

static const mr_type *take_function(mr_stream *stream) {
  type_list members = {0};
  take_types(stream, &members);
  int argument_count = members.count;
  take_types(stream, &members);
  return mr_function_type(stream->file->arena, argument_count, members.count, members.items);
}

static const mr_type *take_complex(mr_stream *stream) {
  mr_element_type part = mr_take_type(stream)->element;
  if (part != MR_F32 && part != MR_F64) {
    mr_stream_fail(stream, "expected complex<f32> or complex<f64>");
  }
  return scalar(stream, part == MR_F32 ? MR_C64 : MR_C128, NULL);
}

static const mr_type *tensor_of(mr_stream *stream, mr_integers shape, const char *encoding) {
  mr_type tensor = *mr_take_type(stream);
  if (tensor.kind != MR_TYPE_SCALAR) mr_stream_fail(stream, "expected an element type");
  const char *problem = mr_tensor_limit_problem(tensor.element, shape);
  if (problem) mr_stream_fail(stream, "%s", problem);
  tensor.kind = MR_TYPE_TENSOR;
  tensor.shape = shape;
  tensor.encoding = encoding;
  return keep(stream, tensor);
}

static const mr_type *take_tensor(mr_stream *stream, bool has_encoding) {
  const mr_attribute *encoding = has_encoding ? mr_take_attribute(stream) : NULL;
  if (encoding && encoding->kind != MR_ATTRIBUTE_OPAQUE) {
    mr_stream_fail(stream, "expected a tensor's encoding");
  }
  return tensor_of(stream, mr_take_integers(stream), encoding ? encoding->text : NULL);
}

static const mr_type *take_unranked(mr_stream *stream) {
  const mr_type *model = tensor_of(stream, MR_NO_INTEGERS, NULL);
  return respelled(stream, model, "tensor<*x", sizeof "tensor<" - 1);
}

static double take_double(mr_stream *stream) {
  return mr_float_decode(MR_F64, (uint64_t)mr_take_signed(stream));
}

static void take_axis_scales(mr_stream *stream, mr_quantization *quantization) {
  uint64_t axis = mr_take_unsigned(stream);
  quantization->dimension = mr_checked_index(stream, axis, INT32_MAX, "axis");
  quantization->storage_min = mr_take_signed(stream);
  quantization->storage_max = mr_take_signed(stream);
  quantization->count = mr_take_count(stream);
  double *scales = MR_NEW_ARRAY(stream->file->arena, double, quantization->count);
  for (int i = 0; i < quantization->count; i++) scales[i] = take_double(stream);
  mr_integers zero_points = mr_take_integers(stream);
  if (zero_points.count != quantization->count) {
    mr_stream_fail(stream, "expected a zero point for each scale");
  }
  quantization->scales = scales;
  quantization->zero_points = zero_points.items;
}

static void take_one_scale(mr_stream *stream, mr_quantization *quantization) {
  double scale = take_double(stream);
  int64_t zero_point = mr_take_signed(stream);
  quantization->dimension = -1;
  quantization->count = 1;
  quantization->scales = mr_arena_copy(stream->file->arena, &scale, sizeof scale);
  quantization->zero_points = mr_arena_copy(stream->file->arena, &zero_point, sizeof zero_point);
  quantization->storage_min = mr_take_signed(stream);
  quantization->storage_max = mr_take_signed(stream);
}

static const mr_type *take_quantized(mr_stream *stream, bool has_axis) {
  mr_element_kind kind = mr_take_unsigned(stream) & 1 ? MR_KIND_SIGNED : MR_KIND_UNSIGNED;
  mr_element_type storage =
      mr_element_type_of(kind, mr_traits(mr_take_type(stream)->element)->bits);
  mr_quantization *quantization = MR_NEW(stream->file->arena, mr_quantization);
  quantization->expressed = mr_take_type(stream)->element;
  (has_axis ? take_axis_scales : take_one_scale)(stream, quantization);
  const char *problem = mr_quantization_problem(storage, quantization);
  if (problem) mr_stream_fail(stream, "%s", problem);
  return keep(stream, (mr_type){MR_TYPE_SCALAR, storage, .quantization = quantization});
}

const mr_type *mr_decode_vhlo_type(mr_stream *stream) {
  uint64_t code = mr_take_unsigned(stream);
  for (const mr_vhlo_scalar *row = mr_vhlo_scalars; row->element; row++) {
    if ((uint64_t)row->code == code) return scalar(stream, row->element, row->spelling);
  }
  switch (code) {
    case MR_VHLO_COMPLEX_TYPE:
      return take_complex(stream);
    case MR_VHLO_FUNCTION_TYPE:
      return take_function(stream);
    case MR_VHLO_TENSOR_TYPE:
    case MR_VHLO_ENCODED_TENSOR_TYPE:
      return take_tensor(stream, code == MR_VHLO_ENCODED_TENSOR_TYPE);
    case MR_VHLO_TOKEN_TYPE:
      return mr_token_type();
    case MR_VHLO_TUPLE_TYPE:
      return take_tuple(stream);
    case MR_VHLO_QUANTIZED_TYPE:
    case MR_VHLO_AXIS_QUANTIZED_TYPE:
      return take_quantized(stream, code == MR_VHLO_AXIS_QUANTIZED_TYPE);
    case MR_VHLO_UNRANKED_TYPE:
      return take_unranked(stream);
    case MR_VHLO_WITNESS_TYPE:
      return opaque(stream, "!shape.witness");
    case MR_VHLO_NONE_TYPE:
      return opaque(stream, "none");
    case MR_VHLO_BUFFER_TYPE:
      return respelled(stream, take_tensor(stream, false), "memref", sizeof "tensor" - 1);
    case MR_VHLO_FUTURE_TYPE:
      return respelled(stream, take_tuple(stream), "!stablehlo.future", sizeof "tuple" - 1);
    default:
      mr_stream_unknown(stream, "VHLO type", code);
  }
}

static const mr_type *take_integer(mr_stream *stream) {
  enum { SIGNLESS, SIGNED, UNSIGNED };
  uint64_t packed = mr_take_unsigned(stream);
  int bits = mr_checked_index(stream, packed >> 2, 65, "integer type of width");
  mr_element_kind kind = (packed & 3) == UNSIGNED ? MR_KIND_UNSIGNED : MR_KIND_SIGNED;
  mr_element_type element = bits == 1 ? MR_BOOL : mr_element_type_of(kind, bits);
  if (!element) mr_stream_fail(stream, "there is no integer type of width %d", bits);
  bool is_spelled = (packed & 3) == SIGNED;
  return scalar(stream, element,
                is_spelled ? mr_arena_format(stream->file->arena, "si%d", bits) : NULL);
}

const mr_type *mr_decode_builtin_type(mr_stream *stream) {
  enum { INTEGER, INDEX, FUNCTION, COMPLEX = 9, NONE = 12, TENSOR, ENCODED, TUPLE, UNRANKED = 18 };
  static const mr_element_type floats[] = {[3] = MR_BF16,        [4] = MR_F16,
                                           [5] = MR_F32,         [6] = MR_F64,
                                           [22] = MR_F8E5M2,     [23] = MR_F8E4M3,
                                           [24] = MR_F8E4M3FN,   [25] = MR_F8E5M2FNUZ,
                                           [26] = MR_F8E4M3FNUZ, [27] = MR_F8E4M3B11FNUZ,
                                           [28] = MR_F8E3M4,     [29] = MR_F4E2M1FN,
                                           [30] = MR_F6E2M3FN,   [31] = MR_F6E3M2FN,
                                           [32] = MR_F8E8M0FNU};
  uint64_t code = mr_take_unsigned(stream);
  if (code < MR_COUNT_OF(floats) && floats[code]) return scalar(stream, floats[code], NULL);
  switch (code) {
    case INTEGER:
      return take_integer(stream);
    case INDEX:
      return scalar(stream, MR_I64, "index");
    case FUNCTION:
      return take_function(stream);
    case COMPLEX:
      return take_complex(stream);
    case NONE:
      return opaque(stream, "none");
    case TENSOR:
    case ENCODED:
      return take_tensor(stream, code == ENCODED);
    case TUPLE:
      return take_tuple(stream);
    case UNRANKED:
      return take_unranked(stream);
    default:
      mr_stream_unknown(stream, "builtin type", code);
  }
}
