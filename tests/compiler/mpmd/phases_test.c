// What each option and rule does to the fragments, and what is refused.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "meshrun/program.h"
#include "support/formats.h"
#include "support/partitioned.h"
#include "support/test.h"

#define T "tensor<4xf32>"
#define STAGE(results, name, left, right, body)                                          \
  results " = mpmd.named_computation<" name "> (" left ", " right ") (%a: " T ", %b: " T \
          ") {\n" body "mpmd.return %c, %d : " T ", " T "\n} : (" T ", " T ") -> (" T ", " T ")\n"
#define FORWARD "%c = stablehlo.multiply %a, %b : " T "\n%d = stablehlo.cosine %c : " T "\n"
#define BACKWARD "%c = stablehlo.multiply %a, %b : " T "\n%d = stablehlo.subtract %c, %b : " T "\n"
#define CONSTANT "%c = stablehlo.add %a, %b : " T "\n%d = stablehlo.constant dense<2.0> : " T "\n"
#define HEADER "func.func @main(%w: " T ", %x: " T ") -> (" T ", " T ") {\n"
#define MESHES "{'meshes': [{'name': 'm0'}, {'name': 'm1'}], "
#define CONFIG(rest) MESHES "'assignment': {'a': 'm0', 'b': 'm1'}" rest "}"
#define OPTIONS(options) CONFIG(", 'options': {" options "}")
#define A(transposes, counter)                                               \
  "{'mesh': 'm0', 'origins': [{'name': 'a', 'transpose_count': " #transposes \
  "}], 'call_counter': " #counter "}"

// clang-format off
static const char training[] =
    HEADER
    "%zero = stablehlo.constant dense<0.0> : " T "\n"
    "%r:2 = mpmd.for (%zero, %zero) {iterations = 3 : ui32} (%p: " T ", %q: " T ", %i: tensor<ui32>) {\n"
    STAGE("%f:2", "\"a\"", "%w", "%x", FORWARD)
    STAGE("%g:2", "\"b\"", "%f#0", "%f#0", FORWARD)
    STAGE("%h:2", "\"b\"(1)", "%g#0", "%g#1", BACKWARD)
    STAGE("%k:2", "\"a\"(1)", "%h#0", "%f#1", BACKWARD)
    "%s = stablehlo.add %p, %k#1 : " T "\n"
    "%t = stablehlo.add %q, %h#1 : " T "\n"
    "mpmd.return %s, %t : " T ", " T "\n} : " T ", " T "\n"
    "return %r#0, %r#1 : " T ", " T "\n}";

#define TWO_STAGES(first, second)                      \
    HEADER                                             \
    STAGE("%f:2", "\"a\"", "%w", "%x", first)          \
    STAGE("%g:2", "\"b\"", "%f#0", "%f#1", second)     \
    "return %g#0, %g#1 : " T ", " T "\n}"

static const char there_and_back[] =
    HEADER
    STAGE("%f:2", "\"a\"", "%w", "%x", FORWARD)
    STAGE("%g:2", "\"b\"", "%f#0", "%f#0", FORWARD)
    STAGE("%h:2", "\"c\"", "%g#0", "%f#1", FORWARD)
    "return %h#0, %h#1 : " T ", " T "\n}";

static const char crossing_sum[] =
    HEADER
    STAGE("%f:2", "\"a\"", "%w", "%w", FORWARD)
    STAGE("%g:2", "\"b\"", "%x", "%x", FORWARD)
    "%s = stablehlo.add %f#0, %g#0 : " T "\n"
    "return %s, %s : " T ", " T "\n}";

static const char nested[] =
    TWO_STAGES(STAGE("%n:2", "\"b\"", "%a", "%b", FORWARD)
               "%c = stablehlo.sine %n#0 : " T "\n%d = stablehlo.sine %n#1 : " T "\n", FORWARD);

static const char offloading[] =
    HEADER
    STAGE("%f:2", "\"a\"", "%w", "%x", FORWARD)
    "%kept = mpmd.named_tensor %f#1 name=\"saved\" : " T "\n"
    STAGE("%g:2", "\"b\"", "%f#0", "%f#0", FORWARD)
    STAGE("%h:2", "\"a\"(1)", "%g#0", "%kept", BACKWARD)
    "return %h#0, %kept : " T ", " T "\n}";

#define ON(mesh) "!mpmd.mesh_tensor<\"" mesh "\", " T ">"
static const char partitioned_already[] =
    "func.func @step(%x: " ON("p") ") -> " ON("q") " attributes {\n"
    "  topology = #mpmd.topology<<\"p\" : <[\"x\"=1]>>, <\"q\" : <[\"x\"=1]>>>} {\n"
    "%0 = mpmd.fragment<mesh=\"p\", origin=[\"a\"]> (%x) (%a: " T ") {\n"
    "  %c = stablehlo.sine %a : " T "\n  mpmd.return %c : " T "\n"
    "} : (" ON("p") ") -> " ON("p") "\n"
    "%1 = mpmd.transfer %0 : (" ON("p") ") -> " ON("q") "\n"
    "%2 = mpmd.transfer %0 : (" ON("p") ") -> " ON("q") "\n"
    "%3 = mpmd.fragment<mesh=\"q\", origin=[\"b\"(1)], stage=1> (%1, %2) (%a: " T ", %b: " T ") {\n"
    "  %c = stablehlo.add %a, %b : " T "\n  mpmd.return %c : " T "\n"
    "} : (" ON("q") ", " ON("q") ") -> " ON("q") "\n"
    "return %3 : " ON("q") "\n}";

static const char sharded[] =
    "sdy.mesh @mesh = <[\"x\"=2]>\n"
    "func.func @main(%w: " T " {sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}]>}, %x: " T ") -> (" T ", " T ") {\n"
    STAGE("%f:2", "\"a\"", "%w", "%w", FORWARD)
    STAGE("%g:2", "\"b\"", "%f#0", "%x", FORWARD)
    "return %g#0, %g#1 : " T ", " T "\n}";
// clang-format on

typedef struct shape_case {
  const char *name;
  const char *program;
  const char *config;
  const char *fragments[2];
  int transfer_count;
  int body_count;  // 0 for any.
} shape_case;

static const shape_case shape_cases[] = {
    {"GPipe is the default, and microbatches share bodies",
     training,
     CONFIG(""),
     {"_ a#0 a#1 a#2 a'#0 a'#1 a'#2", "_ b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6,
     6},
    {"absorbing on the entry function",
     training,
     OPTIONS("'mpmd_absorb_inferred_fragments_on_entry_point_function': true"),
     {"a#0 a#1 a#2 a'#0 a'#1 a'#2", "b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6},
    {"merging after scheduling",
     training,
     OPTIONS("'merge_inferred_after_scheduling': true"),
     {"_ a#0 a#1 a#2 a'#0 a'#1 a'#2", "_ b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6},
    {"an order that only late merging allows",
     training,
     CONFIG(", 'options': {'merge_inferred_after_scheduling': true}, 'schedule_rules': [[" A(
         1, 1) ", " A(1, 0) "]]"),
     {"_ a#0 a#1 a#2 a'#1 a'#0 _ a'#2", "_ b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6},
    {"splitting",
     training,
     CONFIG(", 'schedule': 'None', 'options': {'split_bwd_fragments': true}"),
     {"_ a#0 a'#0 a#1 a'#1 a#2 a'#2",
      "_ b#0 b'#0:keep b'#0:drop b#1 b'#1:keep b'#1:drop b#2 b'#2:keep b'#2:drop"},
     6},
    {"merged rematerialisation",
     training,
     CONFIG(", 'schedule': '1F1B', 'options': {'fragment_remat': true, 'merge_remat_fragments': "
            "true}"),
     {"_ a#0 a#1 a+a'#0:remat a#2 a+a'#1:remat a+a'#2:remat", "_ b#0 b'#0 b#1 b'#1 b#2 b'#2"},
     6},
    {"a rule overrides the schedule",
     training,
     CONFIG(", 'schedule_rules': [[" A(0, 1) ", " A(0, 0) "]]"),
     {"_ a#1 a#0 a#2 a'#0 a'#1 a'#2", "_ b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6},
    {"a merge rule",
     training,
     CONFIG(", 'merge_rules': [{'sources': [" A(0, 0) ", " A(0, 2) "], 'target': " A(0, 7) "}]"),
     {"_ a#7 a#1 a'#0 a'#1 a'#2", "_ b#0 b#1 b#2 b'#0 b'#1 b'#2"},
     6},
    {"each mesh has its own bodies", TWO_STAGES(FORWARD, FORWARD), CONFIG(""), {"a", "b"}, 2, 2},
    {"homogeneous devices",
     TWO_STAGES(FORWARD, FORWARD),
     OPTIONS("'assume_homogeneous_devices': true"),
     {"a", "b"},
     2,
     1},
    {"merged transfers",
     TWO_STAGES(FORWARD, FORWARD),
     OPTIONS("'apply_merge_transfers_pass': true"),
     {"a", "b"},
     1},
    {"a constant is sent", TWO_STAGES(CONSTANT, FORWARD), CONFIG(""), {"a", "b"}, 2},
    {"a constant is copied",
     TWO_STAGES(CONSTANT, FORWARD),
     OPTIONS("'copy_constant_creation_from_producer_to_consumer': true"),
     {"a", "b"},
     1},
    {"names of one mesh merge",
     TWO_STAGES(FORWARD, FORWARD),
     MESHES "'assignment': {'a': 'm1', 'b': 'm1'}}",
     {"", "a+b"},
     0},
    {"a sum across meshes, returned twice",
     crossing_sum,
     OPTIONS("'infer_cross_mesh_reductions': true"),
     {"a", "b _"},
     1},
    {"already partitioned", partitioned_already, NULL, {"a", "b'"}, 1},
};

static void test_fragments_and_transfers(mr_arena *arena) {
  for (size_t i = 0; i < MR_COUNT_OF(shape_cases); i++) {
    const shape_case *row = &shape_cases[i];
    mr_partitioned found = mr_test_partition(arena, row->program, row->config);
    for (int mesh = 0; mesh < 2; mesh++) {
      const char *fragments = mr_test_fragments(arena, &found, mesh, true);
      if (strcmp(fragments, row->fragments[mesh]) != 0) fail_msg("%s: %s", row->name, fragments);
    }
    int transfer_count = mr_test_count_transfers(&found);
    if (transfer_count != row->transfer_count ||
        (row->body_count && row->body_count != found.body_count)) {
      fail_msg("%s: %d transfers, %d bodies", row->name, transfer_count, found.body_count);
    }
  }
}

static const struct {
  const char *program;
  const char *config;
  const char *message;
} refusals[] = {
    {training, MESHES "'assignment': {'a': 'm0'}}", "the name \"b\" is unassigned"},
    {crossing_sum, CONFIG(""), "conflicting meshes: stablehlo.add"},
    {nested, CONFIG(""), "is nested inside \"a\""},
    {training, NULL, "the pipeline has no meshes"},
    {training, CONFIG(", 'schedule_rules': [[" A(0, 9) "]]"), "a call 9 on m0 matches no fragment"},
    {training, CONFIG(", 'schedule_rules': [[" A(1, 0) ", " A(0, 0) "]]"),
     "cycle: a call 0 on m0 ("},
    {training,
     CONFIG(", 'merge_rules': [{'sources': [" A(0, 0) ", " A(1, 0) "], 'target': " A(0, 0) "}]"),
     "the merge rules cannot be kept: there is a cycle"},
    {there_and_back,
     MESHES
     "'assignment': {'a': 'm0', 'b': 'm1', 'c': 'm0'}, 'options': {'fail_on_backward_deps': true}}",
     "a backward dependency"},
    {there_and_back,
     MESHES
     "'assignment': {'a': {'mesh': 'm0', 'stage': 0}, 'b': 'm1', 'c': {'mesh': 'm0', 'stage': 0}}}",
     "cannot form one fragment"},
    {training,
     "{'meshes': [{'name': 'a', 'devices': [0]}, {'name': 'b', 'devices': [0]}], 'assignment': {}}",
     "share device 0"},
    {training, OPTIONS("'fast': true"), "unknown option 'fast'"},
    {training, CONFIG(", 'shedule': 'GPipe'"), "unknown key 'shedule'"},
    {training, CONFIG(", 'input_meshes': ['m0']"), "has 1 entries, but the program has 2"},
    {training, CONFIG(", 'donate': [2]"), "cannot donate argument 2"},
    {training, MESHES "'assignment': {'a': 'm7'}}", "there is no mesh 'm7'"},
    {training, "{", "not valid JSON"},
    {training, "auto:0", "a positive number of stages"},
    {HEADER "return %w, %x : " T ", " T "\n}", CONFIG(""), "stripped of its locations"},
    {HEADER "return %w, %x : " T ", " T "\n}", "auto:2", "cannot cut 2 stages"},
    {HEADER "%r = mpmd.call @main(%w) : (" T ") -> " T "\nreturn %r, %r : " T ", " T "\n}",
     CONFIG(""), "do not fit a body"},
};

static void test_refusals_give_their_cause(mr_arena *arena) {
  for (size_t i = 0; i < MR_COUNT_OF(refusals); i++) {
    mr_partitioned unused;
    assert_error(mr_test_try_partition(arena, refusals[i].program, refusals[i].config, &unused),
                 refusals[i].message);
  }
}

static void test_offloaded_values_return_just_before_their_use(mr_arena *arena) {
  mr_partitioned found = mr_test_partition(
      arena, offloading, MESHES "'assignment': {'a': 'm0', 'b': 'm1', 'saved': 'm0#pinned_host'}}");
  const mr_mpmd_step *reload = &found.steps[found.step_count - 2];
  assert_int_equal(reload->kind, MR_MPMD_TRANSFER);
  assert_string_equal(found.values[reload->inputs[0]].memory_kind, "pinned_host");
  assert_null(found.values[reload->outputs[0]].memory_kind);
  assert_string_equal(found.values[found.outputs[1]].memory_kind, "pinned_host");
}

static void test_shardings_cross_to_a_mesh_of_another_shape(mr_arena *arena) {
  mr_partitioned found = mr_test_partition(
      arena, sharded,
      "{'meshes': [{'name': 'm0', 'devices': [5, 4]}, {'name': 'm1', 'devices': [0, 1, 2, 3]}], "
      "'assignment': {'a': 'm0', 'b': 'm1'}, 'donate': [1]}");
  assert_int_equal(mr_sharding_tile_count(found.values[found.inputs[0]].sharding, 0), 2);
  assert_int_equal(mr_sharding_tile_count(found.values[found.inputs[1]].sharding, 0), 4);
  assert_int_equal(mr_sharding_tile_count(found.values[found.outputs[1]].sharding, 0), 4);
  assert_true(found.is_donated[1] && !found.is_donated[0]);
}

// Eight equal layers, each of which widens its value and narrows it again.
static void test_automatic_cuts_are_even_and_narrow(mr_arena *arena) {
  mr_writer text = {.arena = arena};
  mr_write_text(&text, "func.func @main(%h0: " T ", %w: tensor<4x64xf32>) -> " T " {\n");
  for (int i = 0; i < 8; i++) {
    mr_write_format(&text,
                    "%%u%d = stablehlo.dot_general %%h%d, %%w, contracting_dims = [0] x [0] : (" T
                    ", tensor<4x64xf32>) -> tensor<64xf32>\n"
                    "%%v%d = stablehlo.tanh %%u%d : tensor<64xf32>\n"
                    "%%h%d = stablehlo.dot_general %%w, %%v%d, contracting_dims = [1] x [0] : "
                    "(tensor<4x64xf32>, tensor<64xf32>) -> " T "\n",
                    i, i, i, i, i + 1, i);
  }
  mr_write_text(&text, "return %h8 : " T "\n}");
  mr_partitioned found = mr_test_partition(arena, text.data, "auto:4");
  for (int s = 0; s < found.step_count; s++) {
    const mr_mpmd_step *step = &found.steps[s];
    if (step->kind != MR_MPMD_FRAGMENT) continue;
    assert_int_equal(mr_type_element_count(found.values[step->outputs[0]].type), 4);
    int op_count = 0;
    MR_FOR_EACH_OP (op, mr_module_entry(found.bodies[step->body].module)->body) op_count++;
    assert_int_equal(op_count, 7);
  }
  assert_string_equal(mr_test_fragments(arena, &found, 3, true), "stage3");
  mr_test_expect_values(arena, &found, text.data);
}

static void test_a_phase_gives_a_program_with_the_same_signature(mr_arena *arena) {
  mr_pipeline_config *config = NULL;
  mr_program *program = NULL;
  mr_program *optimized = NULL;
  const mr_signature *signature = NULL;
  assert_ok(mr_test_read_config(arena, CONFIG(""), &config));
  assert_ok(mr_program_read(training, strlen(training), NULL, &program));
  assert_ok(mr_pipeline_optimize(program, config, &optimized));
  assert_ok(mr_program_get_signature(optimized, &signature));
  assert_int_equal(signature->argument_count, 2);
  assert_string_equal(signature->results[1]->type_text, "f32[4]");
  mr_program_destroy(optimized);
  mr_program_destroy(program);
}

// lowering/test_pipeline_cases.py compares these with their references.
static void test_corpus_resumes_from_each_phase(mr_arena *arena) {
  const char *corpus = getenv("MESHRUN_CORPUS");
  glob_t cases;
  if (glob(mr_arena_format(arena, "%s/pipelines/*/", corpus ? corpus : "../shared"), 0, NULL,
           &cases)) {
    skip();
  }
  for (size_t i = 0; i < cases.gl_pathc; i++) {
    const char *folder = cases.gl_pathv[i];
    if (strstr(folder, "/reject_")) continue;
    mr_bytes program = mr_sample_file(arena, mr_arena_format(arena, "%sprogram.mlir", folder));
    mr_bytes config = mr_sample_file(arena, mr_arena_format(arena, "%sconfig.json", folder));
    mr_test_partition(arena, program.data, config.data);
  }
  globfree(&cases);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_fragments_and_transfers),
      arena_test(test_refusals_give_their_cause),
      arena_test(test_offloaded_values_return_just_before_their_use),
      arena_test(test_shardings_cross_to_a_mesh_of_another_shape),
      arena_test(test_automatic_cuts_are_even_and_narrow),
      arena_test(test_a_phase_gives_a_program_with_the_same_signature),
      arena_test(test_corpus_resumes_from_each_phase),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
