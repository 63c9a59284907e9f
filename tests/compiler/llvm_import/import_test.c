// Importing LLVM IR as text. test_clang.py has what a C compiler writes.
#include <string.h>

#include "support/api.h"

static const char program[] =
    "func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {\n"
    "%s = stablehlo.reshape %x : (tensor<1xf32>) -> tensor<f32>\n"
    "%t = stablehlo.custom_call @f(%s) : (tensor<f32>) -> tensor<f32> loc(\"model.py\":4:2)\n"
    "%y = stablehlo.reshape %t : (tensor<f32>) -> tensor<1xf32>\n"
    "return %y : tensor<1xf32>\n}";

static mr_status try_import(mr_client *client, const char *first, const char *second,
                            mr_executable **out_executable) {
  mr_llvm_module modules[] = {{"first.ll", first, strlen(first)},
                              {"second.ll", second, strlen(second)}};
  mr_compile_options options = {.llvm_modules = modules, .llvm_module_count = 2};
  return api_try_compile(client, program, options, out_executable);
}

static mr_executable *import(mr_client *client, const char *first, const char *second) {
  mr_executable *executable = NULL;
  api_ok(try_import(client, first, second, &executable));
  return api_keep_executable(executable);
}

static mr_array *call_with_eight(mr_client *client, mr_executable *executable) {
  return api_call(executable, (mr_array *[]){api_vector(client, 0, FLOATS(8))}, 1, NULL);
}

static void test_modules_are_linked_and_keep_their_variables(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *executable = import(client,
                                     "declare float @add_up(float)\n"
                                     "declare float @cbrtf(float)\n"
                                     "define float @f(float %x) {\n"
                                     "%r = call float @cbrtf(float %x)\n"
                                     "%y = call float @add_up(float %r)\nret float %y\n}",
                                     "@total = global float 0.0\n"
                                     "define float @add_up(float %x) {\n"
                                     "%t = load float, ptr @total\n%y = fadd float %t, %x\n"
                                     "store float %y, ptr @total\nret float %y\n}");
  assert_vector(call_with_eight(client, executable), 2);
  assert_vector(call_with_eight(client, executable), 4);
}

#define CONSTANT(value) "define float @f(float %x) {\nret float " value "\n}"

static void test_the_cache_tells_modules_and_llvm_options_apart(void) {
  mr_client *client = api_client((mr_client_options){.cache_directory = api_directory()});
  assert_vector(call_with_eight(client, import(client, CONSTANT("1.0"), "")), 1);
  assert_vector(call_with_eight(client, import(client, CONSTANT("2.0"), "")), 2);
  int64_t plain_size = mr_executable_memory(import(client, CONSTANT("1.0"), ""))->code_bytes;
  assert_ok(mr_set_llvm_option("-align-all-functions=11"));
  mr_executable *padded = import(client, CONSTANT("1.0"), "");
  assert_true(mr_executable_memory(padded)->code_bytes > plain_size);
  assert_vector(call_with_eight(client, padded), 1);
}

static void test_bad_options_are_refused(void) {
  static const char *const options[] = {"-no-such-option",       "--help", "-version", "x", NULL,
                                        "-inline-threshold=many"};
  for (size_t i = 0; i < MR_COUNT_OF(options); i++) {
    assert_error(mr_set_llvm_option(options[i]), "LLVM does not take the option");
  }
}

static void test_bad_modules_are_refused(void) {
  static const char *const cases[][3] = {
      {"define float @f(", "", "first.ll:1:"},
      {"", "BC\xc0\xde....", "the LLVM IR of second.ll"},
      {CONSTANT("1.0"), CONSTANT("2.0"), "multiply defined"},
      {"target triple = \"riscv64-unknown-linux-gnu\"", "", "it is for riscv64"},
      {"define double @f(double %x) {\nret double %x\n}", "",
       "model.py:4:2: the custom call @f: parameter 0"},
      {"define void @f(float %x) {\nret void\n}", "", "neither takes nor returns the result f32[]"},
      {"define void @f() {\nret void\n}", "", "0 parameters, for 1 operands and 1 results"},
      {"define void @meshrun_call_f() {\nret void\n}", "", "not an mr_call_function"},
      {"@v = thread_local global i32 0", "", "the thread-local 'v'"},
      {"declare void @nowhere()\n"
       "define void @f(ptr %x, ptr %y) {\ncall void @nowhere()\nret void\n}",
       "", "calls 'nowhere'"},
      {"define void @f(ptr %x, ptr %y) {\ncall void asm sideeffect \"nonsense\", \"\"()\n"
       "ret void\n}",
       "", "compiling the LLVM IR"},
      {"", "", "no target is registered"},
  };
  mr_client *client = api_client((mr_client_options){0});
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_executable *executable = NULL;
    assert_error(try_import(client, cases[i][0], cases[i][1], &executable), cases[i][2]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_modules_are_linked_and_keep_their_variables),
      api_test(test_bad_modules_are_refused),
      api_test(test_bad_options_are_refused),
      api_test(test_the_cache_tells_modules_and_llvm_options_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
