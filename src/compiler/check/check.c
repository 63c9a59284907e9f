#include "compiler/check/check.h"

#include <string.h>

#include "compiler/check/extract.h"
#include "compiler/check/parallel.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "ir/verify.h"

enum { SECOND_RULE_ULPS = 16 };

typedef struct session {
  mr_arena *arena;
  const char *file_name;
  int device_count;
  mr_check_runner run;
  void *state;
  mr_check_cases *cases;
} session;

// What the functions that a test reaches hold.
typedef struct survey {
  mr_arena *arena;
  const mr_module *module;
  MR_LIST(const mr_function *) reached;
  mr_map is_called;
  const char *lack;  // What the test needs and cannot have here.
  const mr_op *check;
  int device_count;
} survey;

static const char *find_lack(const mr_op *op) {
  if (strcmp(op->name, "interpreter.print") == 0) return "needs the interpreter's print";
  bool probes = strcmp(op->name, "interpreter.probe") == 0 ||
                strcmp(op->name, "check.expect_serialized_eq") == 0;
  return probes ? "needs the interpreter's probe" : NULL;
}

static void follow_symbols(survey *found, const mr_attribute *attribute) {
  if (!attribute) return;
  for (int i = 0; i < attribute->count; i++) follow_symbols(found, attribute->fields[i].value);
  if (attribute->kind != MR_ATTRIBUTE_SYMBOL) return;
  const mr_function *function = mr_module_find_function(found->module, attribute->text);
  if (!function || mr_map_get(&found->is_called, function)) return;
  mr_map_put(found->arena, &found->is_called, function, function);
  MR_PUSH(found->arena, &found->reached, function);
}

static void survey_block(survey *found, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (!found->lack) found->lack = find_lack(op);
    if (mr_is_check(op)) found->check = op;
    found->device_count = (int)mr_max(found->device_count, mr_parallel_device_count(op));
    follow_symbols(found, op->attributes);
    for (int i = 0; i < op->region_count; i++) survey_block(found, op->regions[i]);
  }
}

static survey survey_from(mr_arena *arena, const mr_module *module, const mr_function *test) {
  survey found = {arena, module};
  MR_PUSH(arena, &found.reached, test);
  for (int i = 0; i < found.reached.count; i++) survey_block(&found, found.reached.items[i]->body);
  return found;
}

static bool is_reached(const mr_function *function, void *state) {
  const survey *found = state;
  return function == found->reached.items[0] || mr_map_get(&found->is_called, function);
}

static const mr_attribute *resolve(mr_checked_value value, const mr_attribute *const *results) {
  return value.constant ? value.constant : results[value.result];
}

static void judge(mr_arena *arena, const mr_test_program *program,
                  const mr_attribute *const *results, mr_check_case *verdict) {
  for (int i = 0; i < program->expectations.count && verdict->outcome != MR_CHECK_FAILED; i++) {
    const mr_expectation *expectation = &program->expectations.items[i];
    const mr_attribute *actual = resolve(expectation->actual, results);
    const mr_attribute *expected = resolve(expectation->expected, results);
    const char *mismatch = mr_find_mismatch(arena, actual, expected, expectation->tolerance);
    if (!mismatch) continue;
    verdict->outcome = MR_CHECK_FAILED;
    if (expectation->has_second_rule) {
      mr_tolerance second = {SECOND_RULE_ULPS * mr_ulp_of_largest(expected)};
      const char *remaining = mr_find_mismatch(arena, actual, expected, second);
      if (remaining) mismatch = remaining;
      if (!remaining) verdict->outcome = MR_CHECK_PASSED_BY_SECOND_RULE;
    }
    verdict->detail = mr_arena_format(arena, "%s: %s", expectation->place, mismatch);
  }
}

static mr_status run_test(const session *file, mr_module *module, mr_function *test,
                          mr_check_case *verdict) {
  mr_arena *arena = module->arena;
  survey needs = survey_from(arena, module, test);
  const char *lack = needs.lack;
  if (!lack && needs.device_count > file->device_count) {
    lack = mr_arena_format(arena, "needs %d devices", needs.device_count);
  }
  if (test->body->arguments.count) lack = "needs the interpreter's arguments";
  if (lack) {
    *verdict = (mr_check_case){verdict->name, MR_CHECK_SKIPPED, lack};
    return MR_OK;
  }
  mr_test_program program;
  MR_TRY(mr_expand_parallel_runs(module, test));
  MR_TRY(mr_extract_test(module, test, &program));
  survey found = survey_from(arena, module, test);
  if (found.check) {
    return mr_op_error(found.check, MR_UNIMPLEMENTED, "a check inside a region cannot be run");
  }
  mr_module_filter_functions(module, is_reached, &found);
  MR_TRY(mr_verify_module(module));
  const mr_attribute **results = MR_NEW_ARRAY(arena, const mr_attribute *, test->results.count);
  MR_TRY(file->run(file->state, arena, module, program.arguments.items, results));
  judge(arena, &program, results, verdict);
  return MR_OK;
}

static void release_status(void *status) {
  mr_status_destroy(status);
}

// Takes `status`, which becomes the detail of a case that ends as `on_error`.
static void add_case(const session *file, mr_arena *scratch, mr_check_case verdict,
                     mr_status status, mr_check_outcome on_error) {
  if (status) {
    mr_arena_defer(scratch, release_status, status);
    verdict = (mr_check_case){verdict.name, on_error, mr_status_message(status)};
  }
  verdict.name = mr_arena_format(file->arena, "%s", verdict.name);
  verdict.detail = mr_arena_format(file->arena, "%s", verdict.detail ? verdict.detail : "");
  MR_PUSH(file->arena, file->cases, verdict);
}

static void check_module(const session *file, mr_module *module, int line) {
  const mr_function *entry = mr_module_find_function(module, "main");
  survey all = {module->arena, module};
  for (int i = 0; i < module->functions.count; i++) {
    survey_block(&all, module->functions.items[i]->body);
  }
  for (int i = 0; i < module->functions.count; i++) {
    const mr_function *function = module->functions.items[i];
    bool is_test = entry ? function == entry : !mr_map_get(&all.is_called, function);
    if (!is_test || !function->body->last) continue;
    mr_arena *scratch = mr_arena_create_child(module->arena);
    mr_module *copy = mr_clone_module(scratch, module, false);
    mr_check_case verdict = {
        mr_arena_format(scratch, "%s:%d: @%s", file->file_name, line, function->name)};
    mr_status status =
        run_test(file, copy, mr_module_find_function(copy, function->name), &verdict);
    add_case(file, scratch, verdict, status, MR_CHECK_FAILED);
    mr_arena_destroy(scratch);
  }
}

static void check_part(const session *file, const char *start, const char *end, int line) {
  mr_arena *scratch = mr_arena_create_child(file->arena);
  // Blank lines stand for the parts before, so that messages count lines as the file does.
  mr_writer text = {.arena = scratch};
  for (int i = 1; i < line; i++) mr_write_text(&text, "\n");
  mr_write(&text, start, (size_t)(end - start));
  mr_module *module = NULL;
  mr_bytes bytes = {mr_writer_text(&text), text.size};
  mr_status status = mr_parse_text(scratch, bytes, file->file_name, &module);
  if (!status) status = mr_verify_module(module);
  if (status) {
    mr_check_case verdict = {mr_arena_format(scratch, "%s:%d", file->file_name, line)};
    add_case(file, scratch, verdict, status, MR_CHECK_MALFORMED);
  } else {
    check_module(file, module, line);
  }
  mr_arena_destroy(scratch);
}

void mr_check_text(mr_arena *arena, mr_bytes text, const char *file_name, int device_count,
                   mr_check_runner run, void *state, mr_check_cases *cases) {
  static const char separator[] = "// -----";
  const size_t separator_length = strlen(separator);
  session file = {arena, file_name, device_count, run, state, cases};
  int old_count = cases->count;
  const char *part = text.size ? text.data : "";
  const char *end = part + text.size;
  int part_line = 1;
  const char *cursor = part;
  for (int line = 1; cursor < end; line++) {
    size_t rest = (size_t)(end - cursor);
    if (rest >= separator_length && memcmp(cursor, separator, separator_length) == 0) {
      check_part(&file, part, cursor, part_line);
      part = cursor;
      part_line = line;
    }
    const char *newline = memchr(cursor, '\n', rest);
    cursor = newline ? newline + 1 : end;
  }
  check_part(&file, part, end, part_line);
  if (cases->count > old_count) return;
  mr_check_case empty = {file_name, MR_CHECK_MALFORMED, "expected a test function, but found none"};
  add_case(&file, arena, empty, MR_OK, MR_CHECK_MALFORMED);
}
