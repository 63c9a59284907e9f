// Pretty forms of StableHLO and Shardy that portable bytecode can also hold.
!matrix = tensor<4x4xf32>
#rows = #sdy.sharding<@mesh, [{"x"}, {}]>
module @forms attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=2, "y"=2], device_ids=[3, 2, 1, 0]>
  func.func public @main(%a: !matrix {sdy.sharding = #rows} loc("a"), %s: tensor<f32>, %i: tensor<i32>)
      -> (!matrix {jax.result_info = "result"}) {
    %flags = stablehlo.constant dense<[true, false, true, true, false, false, true, false, true]> : tensor<9xi1>
    %few = stablehlo.constant dense<[true, false]> : tensor<2xi1>
    %all = stablehlo.constant dense<true> : tensor<20xi1>
    %small = stablehlo.constant dense<[-8, 7, 0]> : tensor<3xi4>
    %wide = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
    %pairs = stablehlo.constant dense<[(1.5, -0.0), (0x7F800000, 0x7FC00001)]> : tensor<2xcomplex<f32>>
    %empty = stablehlo.constant dense<> : tensor<0x3xbf16>
    %hex = stablehlo.constant dense<"0x003C00C0"> : tensor<2xf16>
    %0 = stablehlo.exponential %a {result_accuracy = #stablehlo.result_accuracy<atol = 1.0e-5, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : !matrix loc(#site)
    %1 = stablehlo.compare GT, %0, %a, FLOAT : (!matrix, !matrix) -> tensor<4x4xi1>
    %2 = stablehlo.select %1, %0, %a : tensor<4x4xi1>, !matrix
    %3 = stablehlo.dot_general %2, %a, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT],
        algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1,
                     rhs_component_count = 1, num_primitive_operations = 3, allow_imprecise_accumulation = false> : (!matrix, !matrix) -> !matrix
    %4 = stablehlo.slice %3 [0:4:2, 1:3] : (!matrix) -> tensor<2x2xf32>
    %5 = stablehlo.pad %4, %s, low = [0, 1], high = [1, 1], interior = [1, 0] : (tensor<2x2xf32>, tensor<f32>) -> !matrix
    %6 = stablehlo.reduce(%5 init: %s) applies stablehlo.maximum across dimensions = [0] : (!matrix, tensor<f32>) -> tensor<4xf32>
    %iota = stablehlo.iota dim = 1 : tensor<4x4xi32>
    %7:2 = stablehlo.reduce(%5 init: %s), (%iota init: %i) across dimensions = [1]
        : (!matrix, tensor<4x4xi32>, tensor<f32>, tensor<i32>) -> (tensor<4xf32>, tensor<4xi32>)
      reducer(%p: tensor<f32>, %q: tensor<f32>) (%m: tensor<i32>, %n: tensor<i32>) {
      stablehlo.return %q, %m : tensor<f32>, tensor<i32>
    }
    %8 = stablehlo.reshape %a : (!matrix) -> tensor<1x4x4xf32>
    %9 = stablehlo.convolution(%8, %8) dim_numbers = [b, 0, f]x[0, i, o]->[b, f, 0],
        window = {stride = [2], pad = [[1, 0]], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x4x4xf32>, tensor<1x4x4xf32>) -> tensor<1x4x3xf32>
    %10 = stablehlo.fft %6, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
    %11 = stablehlo.reduce_precision %a, format = e5m10 : !matrix
    %12 = stablehlo.dynamic_slice %11, %i, %i, sizes = [1, 2] : (!matrix, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
    %13 = "stablehlo.gather"(%a, %7#1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
        start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 4>}> : (!matrix, tensor<4xi32>) -> !matrix
    %14:2 = stablehlo.while(%count = %i, %state = %13) : tensor<i32>, !matrix
    cond {
      %more = stablehlo.compare LT, %count, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = func.call @"odd name"(%state) : (!matrix) -> !matrix
      stablehlo.return %count, %next : tensor<i32>, !matrix
    }
    %15 = stablehlo.tuple %14#1, %s : tuple<!matrix, tensor<f32>>
    %16 = stablehlo.get_tuple_element %15[0] : (tuple<!matrix, tensor<f32>>) -> !matrix
    %17 = stablehlo.uniform_quantize %4 : (tensor<2x2xf32>) -> tensor<2x2x!quant.uniform<u8<1:200>:f32:1, {0.5:3, 0.25:4}>>
    %18 = stablehlo.set_dimension_size %6, %i, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>>
    %19 = stablehlo.custom_call @solve(%16) {api_version = 4 : i32, backend_config = {mode = 76 : ui8, note = "a\0A\22b\22"},
        output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>],
        sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([i, j]) {i=4, j=4} need_replication={j}, custom>} : (!matrix) -> !matrix
    %20 = stablehlo.composite "my.twice" %19 {composite_attributes = {scale = 2.5 : f32}, decomposition = @"odd name"} : (!matrix) -> !matrix
    %21 = sdy.sharding_constraint %20 <@mesh, [{"x", ?}p1, {?}], replicated={"y"}> : !matrix
    sdy.sharding_group %21 group_id=3 : !matrix
    %22 = sdy.manual_computation(%21) in_shardings=[<@mesh, [{"x"}, {}]>] out_shardings=[<@mesh, [{"x"}, {}]>] manual_axes={"x"}
        (%part: tensor<2x4xf32>) {
      %moved = "stablehlo.collective_permute"(%part) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>,
          source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>}> : (tensor<2x4xf32>) -> tensor<2x4xf32>
      sdy.return %moved : tensor<2x4xf32>
    } : (!matrix) -> !matrix
    return %22 : !matrix
  }
  func.func private @"odd name"(%x: !matrix) -> !matrix {
    %0 = stablehlo.add %x, %x : !matrix loc(fused["sum", "model.py":9:2])
    return %0 : !matrix
  }
}
#line = loc("model.py":12:8)
#site = loc("jit(f)/exp"(callsite("layer"(#line) at "train.py":3:1)))
