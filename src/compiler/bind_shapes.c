// A dimension is written as JAX prints it: sums, products and powers of numbers, names and the
// functions floordiv, mod, min and max.
#include "compiler/bind_shapes.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "runtime/executable.h"
#include "runtime/types.h"

enum { DEEPEST_NESTING = 64 };

typedef struct binding {
  const char *name;
  int64_t value;
  bool is_used;
} binding;

typedef struct evaluator {
  mr_arena *arena;
  MR_LIST(binding) bindings;
  const char *cursor;
  int depth;
} evaluator;

static bool accept(evaluator *state, char expected) {
  state->cursor += strspn(state->cursor, " ");
  if (*state->cursor != expected) return false;
  state->cursor++;
  return true;
}

// Empty if there is none.
static const char *read_name(evaluator *state) {
  state->cursor += strspn(state->cursor, " ");
  const char *start = state->cursor;
  if (isdigit((unsigned char)*start)) return "";
  while (isalnum((unsigned char)*state->cursor) || *state->cursor == '_') state->cursor++;
  return mr_arena_copy_text(state->arena, start, (size_t)(state->cursor - start));
}

static bool read_number(evaluator *state, int64_t *out_value) {
  state->cursor += strspn(state->cursor, " ");
  if (!isdigit((unsigned char)*state->cursor)) return false;
  char *end = NULL;
  errno = 0;
  *out_value = strtoll(state->cursor, &end, 10);
  state->cursor = end;
  return errno == 0;
}

static binding *find_binding(const evaluator *state, const char *name) {
  for (int i = 0; i < state->bindings.count; i++) {
    if (strcmp(state->bindings.items[i].name, name) == 0) return &state->bindings.items[i];
  }
  return NULL;
}

static mr_status read_bindings(evaluator *state, const char *text) {
  state->cursor = text;
  do {
    binding item = {.name = read_name(state)};
    if (!*item.name || !accept(state, '=') || !read_number(state, &item.value)) break;
    if (find_binding(state, item.name)) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the shapes give '%s' twice", item.name);
    }
    MR_PUSH(state->arena, &state->bindings, item);
    if (accept(state, 0)) return MR_OK;
  } while (accept(state, ','));
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "cannot read the shapes '%s'; write them as in b=8,n=3", text);
}

static mr_status unreadable(void) {
  return mr_status_create(MR_INVALID_ARGUMENT, "a dimension is unreadable or out of range");
}

static mr_status apply(const char *function, int64_t left, int64_t right, int64_t *out_value) {
  if (strcmp(function, "min") == 0 || strcmp(function, "max") == 0) {
    *out_value = strcmp(function, "min") == 0 ? mr_min(left, right) : mr_max(left, right);
    return MR_OK;
  }
  bool is_quotient = strcmp(function, "floordiv") == 0;
  if ((!is_quotient && strcmp(function, "mod") != 0) || right == 0 || left == INT64_MIN) {
    return unreadable();
  }
  int64_t quotient = left / right;
  int64_t remainder = left % right;
  bool rounds_down = remainder != 0 && (remainder < 0) != (right < 0);
  *out_value = is_quotient ? quotient - rounds_down : remainder + (rounds_down ? right : 0);
  return MR_OK;
}

static mr_status read_sum(evaluator *state, int64_t *out_value);

static mr_status read_atom(evaluator *state, int64_t *out_value) {
  if (read_number(state, out_value)) return MR_OK;
  if (accept(state, '?')) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the program gives its dimension no name; bind it by example inputs");
  }
  const char *name = read_name(state);
  if (accept(state, '(')) {
    MR_TRY(read_sum(state, out_value));
    if (*name) {
      int64_t right = 0;
      MR_TRY(accept(state, ',') ? read_sum(state, &right) : unreadable());
      MR_TRY(apply(name, *out_value, right, out_value));
    }
    return accept(state, ')') ? MR_OK : unreadable();
  }
  if (!*name) return unreadable();
  binding *found = find_binding(state, name);
  if (!found)
    return mr_status_create(MR_INVALID_ARGUMENT, "the shapes give no size for '%s'", name);
  found->is_used = true;
  *out_value = found->value;
  return MR_OK;
}

static mr_status read_product(evaluator *state, int64_t *out_value) {
  *out_value = 1;
  do {
    int64_t factor = 0;
    int64_t power = 1;
    MR_TRY(read_atom(state, &factor));
    if (accept(state, '^') && (!read_number(state, &power) || power > 64)) return unreadable();
    for (int64_t i = 0; i < power; i++) {
      if (__builtin_mul_overflow(*out_value, factor, out_value)) return unreadable();
    }
  } while (accept(state, '*'));
  return MR_OK;
}

static mr_status read_sum(evaluator *state, int64_t *out_value) {
  if (++state->depth > DEEPEST_NESTING) return unreadable();
  *out_value = 0;
  bool is_negative = accept(state, '-');
  do {
    int64_t term = 0;
    MR_TRY(read_product(state, &term));
    bool overflows = is_negative ? __builtin_sub_overflow(*out_value, term, out_value)
                                 : __builtin_add_overflow(*out_value, term, out_value);
    if (overflows) return unreadable();
    is_negative = accept(state, '-');
  } while (is_negative || accept(state, '+'));
  state->depth--;
  return MR_OK;
}

static mr_status bind_type(evaluator *state, const mr_parameter *argument,
                           mr_array_type *out_type) {
  int64_t *dimensions = MR_NEW_ARRAY(state->arena, int64_t, argument->type.rank);
  state->cursor = strchr(argument->type_text, '[') + 1;
  for (int i = 0; i < argument->type.rank; i++) {
    MR_TRY(read_sum(state, &dimensions[i]));
    if (!accept(state, i + 1 < argument->type.rank ? ',' : ']')) return unreadable();
  }
  *out_type = (mr_array_type){argument->type.element, argument->type.rank, dimensions};
  return mr_array_type_check(*out_type);
}

mr_status mr_bind_shapes(mr_arena *arena, const mr_signature *signature, const char *bindings,
                         const mr_array_type **out_types) {
  evaluator state = {.arena = arena};
  MR_TRY(read_bindings(&state, bindings));
  mr_array_type *types = MR_NEW_ARRAY(arena, mr_array_type, signature->argument_count);
  for (int i = 0; i < signature->argument_count; i++) {
    const mr_parameter *argument = signature->arguments[i];
    mr_status status = bind_type(&state, argument, &types[i]);
    if (!status) continue;
    return mr_name_argument(mr_status_add_context(status, "%s", argument->type_text), signature, i);
  }
  for (int i = 0; i < state.bindings.count; i++) {
    if (state.bindings.items[i].is_used) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "no argument has a dimension called '%s'",
                            state.bindings.items[i].name);
  }
  *out_types = types;
  return MR_OK;
}
