#include "compiler/passes/sequences/fft_plan.h"

#include <math.h>

#include "base/list.h"

bool mr_fft_has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= MR_FFT_LARGEST_RADIX; factor++) {
    while (length > 1 && length % factor == 0) length /= factor;
  }
  return length == 1;
}

double complex mr_unit_root(int64_t power, int64_t order) {
  // The angle is reduced exactly, to within an eighth of a turn of an axis.
  power = (power % order + order) % order;
  int64_t quarters = (8 * power + order) / (2 * order);
  double angle = M_PI_2 * ((double)(4 * power - quarters * order) / (double)order);
  double cosine = cos(angle);
  double sine = sin(angle);
  switch (quarters % 4) {
    case 0:
      return __builtin_complex(cosine, -sine);
    case 1:
      return __builtin_complex(-sine, -cosine);
    case 2:
      return __builtin_complex(-cosine, sine);
    default:
      return __builtin_complex(sine, cosine);
  }
}

const mr_attribute *mr_complex_table(mr_arena *arena, int64_t real_size,
                                     const double complex *values, int64_t count) {
  const mr_type *type =
      mr_tensor_type(arena, real_size == 4 ? MR_C64 : MR_C128, MR_INTEGERS(count));
  if (real_size == 8) {
    return mr_dense_attribute(arena, type, mr_arena_copy(arena, values, count * sizeof *values));
  }
  float complex *narrow = MR_NEW_ARRAY(arena, float complex, count);
  for (int64_t i = 0; i < count; i++) narrow[i] = (float complex)values[i];
  return mr_dense_attribute(arena, type, narrow);
}

static void add_stage(mr_fft_parameters *pass, int radix, int64_t *span) {
  *span /= radix;
  pass->stages[pass->stage_count++] = (mr_fft_stage){.radix = radix, .span = (int32_t)*span};
}

// The last stage needs no twiddles, so it is the one with the most.
static void choose_stages(mr_fft_parameters *pass) {
  int64_t span = pass->length;
  int twos = __builtin_ctzll((uint64_t)span);
  if (twos == 1) add_stage(pass, 2, &span);
  for (; twos >= 2 && twos % 3; twos -= 2) add_stage(pass, 4, &span);
  for (int radix = 3; radix <= MR_FFT_LARGEST_RADIX; radix += 2) {
    while (radix > 8 && span % 8 == 0) add_stage(pass, 8, &span);
    while (span % radix == 0) add_stage(pass, radix, &span);
  }
}

typedef struct root_list {
  mr_arena *arena;
  MR_LIST(double complex) roots;
} root_list;

// Adds the roots to the powers first * step, (first + 1) * step, ... below end * step.
static void add_powers(root_list *list, int64_t order, int64_t step, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; i++) {
    MR_PUSH(list->arena, &list->roots, mr_unit_root(i * step, order));
  }
}

static void add_stage_roots(root_list *list, mr_fft_stage *stage) {
  stage->first_root = list->roots.count;
  add_powers(list, stage->radix, 1, 0, stage->radix);
  for (int64_t j = 1; j < stage->span; j++) {
    add_powers(list, (int64_t)stage->radix * stage->span, j, 1, stage->radix);
  }
}

// The stages leave each result at its index with the digits reversed.
static int64_t place_of_result(const mr_fft_parameters *pass, int64_t k) {
  int64_t place = 0;
  for (int i = 0; i < pass->stage_count; i++) {
    place += k % pass->stages[i].radix * pass->stages[i].span;
    k /= pass->stages[i].radix;
  }
  return place;
}

static void add_column_roots(root_list *list, const mr_fft_parameters *pass, bool is_inverse) {
  int64_t length = pass->length;
  int64_t order = length * pass->inner;
  int64_t *powers = MR_NEW_ARRAY(list->arena, int64_t, length);
  // Point k of the stages is point length - k of an inverse, whose roots turn the other way.
  for (int64_t k = 1; k < length; k++)
    powers[place_of_result(pass, k)] = is_inverse ? k - length : k;
  for (int64_t i = 0; i < length; i++) add_powers(list, order, powers[i], 0, MR_FFT_COLUMN_GROUP);
  for (int64_t column = 0; column < pass->inner; column += MR_FFT_COLUMN_GROUP) {
    for (int64_t i = 0; i < length; i++) {
      MR_PUSH(list->arena, &list->roots, mr_unit_root(column * powers[i], order));
    }
  }
}

static void add_form_roots(root_list *list, mr_fft_parameters *pass, bool is_inverse) {
  pass->first_form_root = list->roots.count;
  if (pass->form == MR_FFT_FIRST_HALF) add_column_roots(list, pass, is_inverse);
  if (pass->form == MR_FFT_FROM_EVEN_REALS || pass->form == MR_FFT_TO_EVEN_REALS) {
    add_powers(list, 2 * pass->length, 1, 0, pass->length / 2 + 1);
  }
  if (list->roots.count == 0) add_powers(list, 1, 0, 0, 1);  // No operand is empty.
}

static const mr_attribute *make_slots(mr_arena *arena, const mr_fft_parameters *pass,
                                      bool is_inverse) {
  int64_t length = pass->length;
  int64_t count = mr_fft_row_reals((mr_fft_form)pass->form, length, true);
  int64_t parts = pass->form == MR_FFT_TO_ODD_REALS ? 1 : 2;
  int32_t *slots = MR_NEW_ARRAY(arena, int32_t, count);
  for (int64_t k = 0; k < count / parts; k++) {
    int64_t place = k == length ? k : place_of_result(pass, is_inverse && k ? length - k : k);
    for (int64_t part = 0; part < parts; part++)
      slots[k * parts + part] = (int32_t)(2 * place + part);
  }
  return mr_dense_attribute(arena, mr_tensor_type(arena, MR_I32, MR_INTEGERS(count)), slots);
}

mr_fft_plan mr_plan_fft(mr_arena *arena, mr_fft_parameters request, bool is_inverse) {
  mr_fft_plan plan = {.parameters = request};
  mr_fft_parameters *pass = &plan.parameters;
  choose_stages(pass);
  root_list list = {.arena = mr_arena_create_child(arena)};
  for (int i = 0; i < pass->stage_count; i++) add_stage_roots(&list, &pass->stages[i]);
  add_form_roots(&list, pass, is_inverse);
  plan.roots = mr_complex_table(arena, pass->real_size, list.roots.items, list.roots.count);
  mr_arena_destroy(list.arena);
  plan.slots = make_slots(arena, pass, is_inverse);
  return plan;
}
