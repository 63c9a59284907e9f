// The lowerings of gathers, scatters, windows, reductions and empty tensors.
#include "support/passes.h"
#include "support/test.h"

static const mr_pass_case cases[] = {
    {"a single gather clamps", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4x5x6xf32>, %i: tensor<1x2xi8>) -> tensor<1x2x3xf32> {\n"
     "  %r = \"stablehlo.gather\"(%x, %i) {dimension_numbers = #stablehlo.gather<offset_dims ="
     "     [1, 2], collapsed_slice_dims = [0], start_index_map = [2, 0], index_vector_dim ="
     "     1>, slice_sizes = array<i64: 1, 2, 3>} : (tensor<4x5x6xf32>, tensor<1x2xi8>) ->"
     "     tensor<1x2x3xf32>\n"
     "  return %r : tensor<1x2x3xf32>\n"
     "}\n",
     "gather=0 dynamic_slice=1"},
    {"a gather by empty index vectors", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4xf32>, %i: tensor<3x0xi32>) -> tensor<3x2xf32> {\n"
     "  %r = \"stablehlo.gather\"(%x, %i) {dimension_numbers = #stablehlo.gather<offset_dims ="
     "     [1], index_vector_dim = 1>, slice_sizes = array<i64: 2>} : (tensor<4xf32>,"
     "     tensor<3x0xi32>) -> tensor<3x2xf32>\n"
     "  return %r : tensor<3x2xf32>\n"
     "}\n",
     "gather=1"},
    {"a single scatter drops what is out of range", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<7x3xf32>, %i: tensor<1xi32>, %d: tensor<3xf32>) ->"
     "   tensor<7x3xf32> {\n"
     "  %r = \"stablehlo.scatter\"(%x, %i, %d) ({\n"
     "  ^bb0(%u: tensor<f32>, %v: tensor<f32>):\n"
     "    %w = stablehlo.subtract %u, %v : tensor<f32>\n"
     "    stablehlo.return %w : tensor<f32>\n"
     "  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],"
     "     inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>} :"
     "     (tensor<7x3xf32>, tensor<1xi32>, tensor<3xf32>) -> tensor<7x3xf32>\n"
     "  return %r : tensor<7x3xf32>\n"
     "}\n",
     "scatter=0 dynamic_update_slice=1"},
    {"a window that may straddle an edge stays", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<7xf32>, %i: tensor<1xi32>, %d: tensor<3xf32>) ->"
     "   tensor<7xf32> {\n"
     "  %r = \"stablehlo.scatter\"(%x, %i, %d) ({\n"
     "  ^bb0(%u: tensor<f32>, %v: tensor<f32>):\n"
     "    %w = stablehlo.subtract %u, %v : tensor<f32>\n"
     "    stablehlo.return %w : tensor<f32>\n"
     "  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],"
     "     scatter_dims_to_operand_dims = [0]>} : (tensor<7xf32>, tensor<1xi32>,"
     "     tensor<3xf32>) -> tensor<7xf32>\n"
     "  return %r : tensor<7xf32>\n"
     "}\n",
     "scatter=1"},
    {"a scatter by empty index vectors", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4xf32>, %i: tensor<3x0xi32>, %d: tensor<3x2xf32>) ->"
     "   tensor<4xf32> {\n"
     "  %r = \"stablehlo.scatter\"(%x, %i, %d) ({\n"
     "  ^bb0(%u: tensor<f32>, %v: tensor<f32>):\n"
     "    %w = stablehlo.subtract %u, %v : tensor<f32>\n"
     "    stablehlo.return %w : tensor<f32>\n"
     "  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],"
     "     index_vector_dim = 1>} : (tensor<4xf32>, tensor<3x0xi32>, tensor<3x2xf32>) ->"
     "     tensor<4xf32>\n"
     "  return %r : tensor<4xf32>\n"
     "}\n",
     "scatter=1"},
    {"a scatter of nothing", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4xf32>, %i: tensor<0x1xi32>, %d: tensor<0xf32>) ->"
     "   tensor<4xf32> {\n"
     "  %r = \"stablehlo.scatter\"(%x, %i, %d) ({\n"
     "  ^bb0(%u: tensor<f32>, %v: tensor<f32>):\n"
     "    %w = stablehlo.subtract %u, %v : tensor<f32>\n"
     "    stablehlo.return %w : tensor<f32>\n"
     "  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],"
     "     scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4xf32>,"
     "     tensor<0x1xi32>, tensor<0xf32>) -> tensor<4xf32>\n"
     "  return %r : tensor<4xf32>\n"
     "}\n",
     "scatter=0"},
    {"a reversed cumulative sum", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3x5xi32>) -> tensor<3x5xi32> {\n"
     "  %c = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %r = \"stablehlo.reduce_window\"(%x, %c) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %w = stablehlo.add %u, %v : tensor<i32>\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {window_dimensions = array<i64: 1, 5>, padding = dense<[[0, 0], [0, 4]]> :"
     "     tensor<2x2xi64>} : (tensor<3x5xi32>, tensor<i32>) -> tensor<3x5xi32>\n"
     "  return %r : tensor<3x5xi32>\n"
     "}\n",
     "scan=1 reduce_window=0"},
    {"padding that counts", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3x5xi32>) -> tensor<3x5xi32> {\n"
     "  %c = stablehlo.constant dense<2> : tensor<i32>\n"
     "  %r = \"stablehlo.reduce_window\"(%x, %c) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %w = stablehlo.add %u, %v : tensor<i32>\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {window_dimensions = array<i64: 1, 5>, padding = dense<[[0, 0], [4, 0]]> :"
     "     tensor<2x2xi64>} : (tensor<3x5xi32>, tensor<i32>) -> tensor<3x5xi32>\n"
     "  return %r : tensor<3x5xi32>\n"
     "}\n",
     "scan=0 reduce_window=1"},
    {"select and scatter skips padding", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<5x6xi32>, %s: tensor<3x3xi32>, %c: tensor<i32>) ->"
     "   tensor<5x6xi32> {\n"
     "  %r = \"stablehlo.select_and_scatter\"(%x, %s, %c) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %p = stablehlo.compare GE, %u, %v : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %p : tensor<i1>\n"
     "  }, {\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %w = stablehlo.add %u, %v : tensor<i32>\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {window_dimensions = array<i64: 3, 3>, window_strides = array<i64: 2, 2>, padding"
     "     = dense<[[1, 1], [1, 0]]> : tensor<2x2xi64>} : (tensor<5x6xi32>, tensor<3x3xi32>,"
     "     tensor<i32>) -> tensor<5x6xi32>\n"
     "  return %r : tensor<5x6xi32>\n"
     "}\n",
     "select_and_scatter=0"},
    {"a long sum counts its initial value once", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<12000xi32>) -> tensor<i32> {\n"
     "  %c = stablehlo.constant dense<7> : tensor<i32>\n"
     "  %r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = [0] :"
     "     (tensor<12000xi32>, tensor<i32>) -> tensor<i32>\n"
     "  return %r : tensor<i32>\n"
     "}\n",
     "reduce=2 concatenate=0"},
    {"a prime length leaves a tail", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<10007x2xi32>) -> tensor<2xi32> {\n"
     "  %c = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = [0] :"
     "     (tensor<10007x2xi32>, tensor<i32>) -> tensor<2xi32>\n"
     "  return %r : tensor<2xi32>\n"
     "}\n",
     "reduce=3 concatenate=1"},
    {"a long sum over several axes", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3x2x70x50xi32>) -> tensor<2xi32> {\n"
     "  %c = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = [0, 2,"
     "     3] : (tensor<3x2x70x50xi32>, tensor<i32>) -> tensor<2xi32>\n"
     "  return %r : tensor<2xi32>\n"
     "}\n",
     "reduce=2"},
    {"a sum of nothing", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<0x2xi32>) -> tensor<2xi32> {\n"
     "  %c = stablehlo.constant dense<7> : tensor<i32>\n"
     "  %r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = [0] :"
     "     (tensor<0x2xi32>, tensor<i32>) -> tensor<2xi32>\n"
     "  return %r : tensor<2xi32>\n"
     "}\n",
     "reduce=0"},
    {"a reduction with a loop in its region", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3x4x2xi32>, %c: tensor<i32>) -> tensor<4xi32> {\n"
     "  %r = \"stablehlo.reduce\"(%x, %c) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %sum = stablehlo.add %u, %v : tensor<i32>\n"
     "    %five = stablehlo.constant dense<5> : tensor<i32>\n"
     "    %w = stablehlo.while(%k = %sum) : tensor<i32> cond {\n"
     "      %p = stablehlo.compare GT, %k, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "      stablehlo.return %p : tensor<i1>\n"
     "    } do {\n"
     "      %less = stablehlo.subtract %k, %five : tensor<i32>\n"
     "      stablehlo.return %less : tensor<i32>\n"
     "    }\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {dimensions = array<i64: 2, 0>} : (tensor<3x4x2xi32>, tensor<i32>) ->"
     "     tensor<4xi32>\n"
     "  return %r : tensor<4xi32>\n"
     "}\n",
     "reduce=0 while=2"},
    {"a window with a loop in its region", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<5x4xi32>, %c: tensor<i32>) -> tensor<5x2xi32> {\n"
     "  %r = \"stablehlo.reduce_window\"(%x, %c) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %sum = stablehlo.add %u, %v : tensor<i32>\n"
     "    %five = stablehlo.constant dense<5> : tensor<i32>\n"
     "    %w = stablehlo.while(%k = %sum) : tensor<i32> cond {\n"
     "      %p = stablehlo.compare GT, %k, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "      stablehlo.return %p : tensor<i1>\n"
     "    } do {\n"
     "      %less = stablehlo.subtract %k, %five : tensor<i32>\n"
     "      stablehlo.return %less : tensor<i32>\n"
     "    }\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 1, 4>,"
     "     window_dilations = array<i64: 2, 1>, base_dilations = array<i64: 1, 2>, padding ="
     "     dense<[[1, 1], [0, 1]]> : tensor<2x2xi64>} : (tensor<5x4xi32>, tensor<i32>) ->"
     "     tensor<5x2xi32>\n"
     "  return %r : tensor<5x2xi32>\n"
     "}\n",
     "reduce_window=0 while=2"},
    {"a scatter with a loop in its region", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<2x6x4xi32>, %i: tensor<2x5x1xi8>, %d: tensor<2x3x5xi32>) ->"
     "   tensor<2x6x4xi32> {\n"
     "  %r = \"stablehlo.scatter\"(%x, %i, %d) ({\n"
     "  ^bb0(%u: tensor<i32>, %v: tensor<i32>):\n"
     "    %sum = stablehlo.add %u, %v : tensor<i32>\n"
     "    %five = stablehlo.constant dense<5> : tensor<i32>\n"
     "    %w = stablehlo.while(%k = %sum) : tensor<i32> cond {\n"
     "      %p = stablehlo.compare GT, %k, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "      stablehlo.return %p : tensor<i1>\n"
     "    } do {\n"
     "      %less = stablehlo.subtract %k, %five : tensor<i32>\n"
     "      stablehlo.return %less : tensor<i32>\n"
     "    }\n"
     "    stablehlo.return %w : tensor<i32>\n"
     "  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],"
     "     inserted_window_dims = [1], input_batching_dims = [0],"
     "     scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1],"
     "     index_vector_dim = 2>} : (tensor<2x6x4xi32>, tensor<2x5x1xi8>, tensor<2x3x5xi32>)"
     "     -> tensor<2x6x4xi32>\n"
     "  return %r : tensor<2x6x4xi32>\n"
     "}\n",
     "scatter=0 while=2"},
    {"a long search", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<9001xi32>) -> (tensor<i32>, tensor<i32>) {\n"
     "  %n = stablehlo.iota dim = 0 : tensor<9001xi32>\n"
     "  %c = stablehlo.constant dense<-99> : tensor<i32>\n"
     "  %r:2 = \"stablehlo.reduce\"(%x, %n, %c, %c) ({\n"
     "  ^bb0(%a: tensor<i32>, %i: tensor<i32>, %b: tensor<i32>, %j: tensor<i32>):\n"
     "    %p = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    %v = stablehlo.select %p, %a, %b : tensor<i1>, tensor<i32>\n"
     "    %k = stablehlo.select %p, %i, %j : tensor<i1>, tensor<i32>\n"
     "    stablehlo.return %v, %k : tensor<i32>, tensor<i32>\n"
     "  }) {dimensions = array<i64: 0>} : (tensor<9001xi32>, tensor<9001xi32>, tensor<i32>,"
     "     tensor<i32>) -> (tensor<i32>, tensor<i32>)\n"
     "  return %r#0, %r#1 : tensor<i32>, tensor<i32>\n"
     "}\n",
     "reduce=3"},
};

static void cases_keep_their_values(mr_arena *arena) {
  mr_test_pass_cases(arena, cases, MR_COUNT_OF(cases));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(cases_keep_their_values),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
