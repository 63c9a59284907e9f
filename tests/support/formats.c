#include "support/formats.h"

#include <string.h>

#include "base/file.h"
#include "formats/program.h"
#include "formats/text.h"
#include "support/test.h"

mr_bytes mr_sample_text(const char *text) {
  return (mr_bytes){text, strlen(text)};
}

mr_bytes mr_sample_file(mr_arena *arena, const char *path) {
  mr_file file;
  assert_ok(mr_file_read(NULL, path, &file));
  mr_bytes contents = {mr_arena_copy_text(arena, file.data, file.size), file.size};
  mr_file_close(&file);
  return contents;
}

mr_module *mr_sample_read(mr_arena *arena, mr_bytes contents, const char *name) {
  mr_module *module = NULL;
  assert_ok(mr_read_program(arena, contents, (mr_read_options){name}, &module));
  return module;
}

const char *mr_sample_print(mr_arena *arena, const mr_module *module, bool with_locations) {
  mr_writer writer = {.arena = arena};
  mr_print_module(&writer, module, (mr_print_options){with_locations});
  return writer.data;
}

mr_bytes mr_sample_write(mr_arena *arena, const mr_module *module, mr_stablehlo_version target) {
  mr_writer writer = {.arena = arena};
  assert_ok(mr_write_bytecode(&writer, module, target));
  return (mr_bytes){writer.data, writer.size};
}

static void assert_same_values(int count, mr_value *const *a, mr_value *const *b) {
  for (int i = 0; i < count; i++) {
    assert_true(mr_type_equal(a[i]->type, b[i]->type));
    assert_int_equal(a[i]->index, b[i]->index);
    assert_string_equal(a[i]->producer ? a[i]->producer->name : "",
                        b[i]->producer ? b[i]->producer->name : "");
  }
}

static void assert_same_block(const mr_block *a, const mr_block *b) {
  assert_int_equal(a->arguments.count, b->arguments.count);
  assert_same_values(a->arguments.count, a->arguments.items, b->arguments.items);
  const mr_op *x = a->first;
  const mr_op *y = b->first;
  for (; x && y; x = x->next, y = y->next) {
    assert_string_equal(x->name, y->name);
    if (!mr_attribute_equal(x->attributes, y->attributes)) {
      fail_msg("%s", mr_status_message(mr_op_error(x, MR_INTERNAL, "the attributes differ")));
    }
    assert_int_equal(x->operand_count, y->operand_count);
    assert_same_values(x->operand_count, x->operands, y->operands);
    assert_int_equal(x->result_count, y->result_count);
    assert_same_values(x->result_count, x->results, y->results);
    assert_int_equal(x->region_count, y->region_count);
    for (int i = 0; i < x->region_count; i++) assert_same_block(x->regions[i], y->regions[i]);
  }
  assert_true(!x && !y);
}

void mr_assert_same_module(const mr_module *a, const mr_module *b) {
  assert_true(mr_attribute_equal(a->attributes, b->attributes));
  assert_same_block(a->globals, b->globals);
  assert_int_equal(a->functions.count, b->functions.count);
  for (int i = 0; i < a->functions.count; i++) {
    const mr_function *x = a->functions.items[i];
    const mr_function *y = b->functions.items[i];
    assert_string_equal(x->name, y->name);
    assert_int_equal(x->is_public, y->is_public);
    assert_same_block(x->body, y->body);
    for (int j = 0; j < x->argument_attributes.count; j++) {
      assert_true(
          mr_attribute_equal(x->argument_attributes.items[j], y->argument_attributes.items[j]));
    }
    assert_int_equal(x->results.count, y->results.count);
    for (int j = 0; j < x->results.count; j++) {
      assert_true(
          mr_attribute_equal(x->results.items[j].attributes, y->results.items[j].attributes));
    }
  }
}
