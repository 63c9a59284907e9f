// Each public function runs on 4 devices, and its attributes say what to expect:
//   like         a function that gives the same results on one device
//   shardings    those of the arguments and results
//   collectives  each with its bytes, and then the ops that gathered their operands
//   census       how many ops of a kind the partitioned program has
//   error        part of the message
sdy.mesh @m = <["x"=2, "y"=2]>
sdy.mesh @flat = <["f"=4]>
sdy.mesh @shuffled = <["x"=2, "y"=2], device_ids=[3, 0, 2, 1]>
sdy.mesh @third = <[], device_ids=[2]>
sdy.mesh @large = <["z"=8]>

func.func private @same(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {
  return %a : tensor<64x64xf32>
}

func.func private @square(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

func.func private @halves_added(%a: tensor<64x64xf32>) -> tensor<32x64xf32> {
  %0 = stablehlo.slice %a [0:32, 0:64] : (tensor<64x64xf32>) -> tensor<32x64xf32>
  %1 = stablehlo.slice %a [32:64, 0:64] : (tensor<64x64xf32>) -> tensor<32x64xf32>
  %2 = stablehlo.add %0, %1 : tensor<32x64xf32>
  return %2 : tensor<32x64xf32>
}

func.func @all_to_all(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}, {}]>}) -> (tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {"x", "y"}]>})
    attributes {like = "same", collectives = "all_to_all:4096"} {
  return %a : tensor<64x64xf32>
}

func.func @permute(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {"y"}]>}) -> (tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@shuffled, [{"y"}, {"x"}]>})
    attributes {like = "same", collectives = "collective_permute:4096"} {
  return %a : tensor<64x64xf32>
}

func.func @slice_then_permute(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {}]>}) -> (tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"y", "x"}, {}]>})
    attributes {like = "same", collectives = "collective_permute:4096"} {
  return %a : tensor<64x64xf32>
}

func.func @from_one_device(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@third, []>}) -> (tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {}]>})
    attributes {like = "same", collectives = "collective_broadcast:16384"} {
  return %a : tensor<64x64xf32>
}

func.func @sideways(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {"x"}]>}, %b: tensor<64x64xf32>) -> (tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {}]>})
    attributes {like = "square", shardings = "[{}, {x}] [{x}, {}] [{}, {}]"} {
  %0 = call @square(%a, %b) : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

func.func @sums_are_added_first(%a: tensor<8x256xf32> {sdy.sharding = #sdy.sharding<@flat, [{}, {"f"}]>}, %b: tensor<8x256xf32>) -> (tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}, {}]>})
    attributes {like = "sums_are_added_first", collectives = "reduce_scatter:64"} {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [1] : (tensor<8x256xf32>, tensor<8x256xf32>) -> tensor<8x8xf32>
  %1 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [1] : (tensor<8x256xf32>, tensor<8x256xf32>) -> tensor<8x8xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %3 = stablehlo.add %0, %2 : tensor<8x8xf32>
  return %3 : tensor<8x8xf32>
}

func.func @unreduced(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {"x"}]>}, %b: tensor<64x64xf32>) -> tensor<64x64xf32>
    attributes {like = "square", collectives = "all_reduce:16384"} {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] {sdy.sharding = #sdy.sharding_per_value<[<@m, [{}, {}], unreduced={"x"}>]>} : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %1 = sdy.all_reduce {"x"} %0 out_sharding=<@m, [{}, {}]> : tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

func.func @explicit_collectives(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {}]>}) -> tensor<64x64xf32>
    attributes {like = "same", collectives = "all_gather:16384 reduce_scatter:8192"} {
  %0 = sdy.all_gather [{"x"}, {}] %a out_sharding=<@m, [{}, {}]> : tensor<64x64xf32>
  %1 = sdy.replicated_to_unreduced {"y"} %0 out_sharding=<@m, [{}, {}], unreduced={"y"}> : tensor<64x64xf32>
  %2 = sdy.reshard %1 <@m, [{}, {"y"}]> : tensor<64x64xf32>
  return %2 : tensor<64x64xf32>
}

func.func @halo(%a: tensor<64x8xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}, {}]>}) -> (tensor<63x8xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}, {}]>})
    attributes {like = "halo", collectives = "collective_permute:32"} {
  %0 = stablehlo.slice %a [1:64, 0:8] : (tensor<64x8xf32>) -> tensor<63x8xf32>
  return %0 : tensor<63x8xf32>
}

func.func @fallback(%a: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {"y"}]>}, %i: tensor<i32>) -> tensor<8x3xf32>
    attributes {like = "fallback", collectives = "all_gather:128 stablehlo.dynamic_slice"} {
  %0 = stablehlo.dynamic_slice %a, %i, %i, sizes = [8, 3] : (tensor<8x8xf32>, tensor<i32>, tensor<i32>) -> tensor<8x3xf32>
  return %0 : tensor<8x3xf32>
}

func.func @priorities(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}p1]>}, %b: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"y"}p0]>}) -> tensor<8xf32>
    attributes {like = "priorities", shardings = "[{x}p1] [{y}p0] [{y}]"} {
  %0 = stablehlo.add %a, %b : tensor<8xf32>
  return %0 : tensor<8xf32>
}

func.func @open_and_replicated(%a: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x", ?}, {?}]>}, %b: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@m, [{?}, {?}], replicated={"x"}>}) -> (tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@m, [{?}, {"y"}]>})
    attributes {shardings = "[{x}, {y}] [{}, {y}] [{x}, {y}]"} {
  %0 = stablehlo.add %a, %b : tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

func.func @sub_axes(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}]>}) -> tensor<2x4xf32>
    attributes {like = "sub_axes", shardings = "[{f}] [{f:(1)2}, {f:(2)2}]", collectives = ""} {
  %0 = stablehlo.reshape %a : (tensor<8xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

func.func @groups_and_barriers(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}]>}, %b: tensor<8xf32>, %c: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
    attributes {shardings = "[{x}] [{x}] [{}] [{x}] [{x}]"} {
  sdy.sharding_group %a group_id=7 : tensor<8xf32>
  sdy.sharding_group %b group_id=7 : tensor<8xf32>
  %0 = sdy.propagation_barrier %c allowed_direction=FORWARD : tensor<8xf32>
  %1 = stablehlo.add %0, %a : tensor<8xf32>
  return %b, %1 : tensor<8xf32>, tensor<8xf32>
}

func.func @constants_tie_nothing(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}]>}, %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
    attributes {shardings = "[{x}] [{}] [{x}] [{}]"} {
  %places = stablehlo.iota dim = 0 : tensor<8xf32>
  %0 = stablehlo.add %a, %places : tensor<8xf32>
  %1 = stablehlo.add %b, %places : tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}

func.func @backward_through_a_loop(%a: tensor<8xf32>, %n: tensor<i32>) -> (tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"y"}]>})
    attributes {like = "backward_through_a_loop", shardings = "[{y}] [] [{y}]", collectives = ""} {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %x = %a) : tensor<i32>, tensor<8xf32> cond {
    %goes_on = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %y = stablehlo.negate %x : tensor<8xf32>
    stablehlo.return %next, %y : tensor<i32>, tensor<8xf32>
  }
  return %0#1 : tensor<8xf32>
}

func.func @on_a_call(%a: tensor<64x64xf32>) -> tensor<64x64xf32> attributes {shardings = "[{y}, {x}] [{y}, {x}]"} {
  %0 = call @same(%a) {sdy.sharding = #sdy.sharding_per_value<[<@m, [{"y"}, {?}]>]>} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %1 = sdy.named_computation<"inner">(%0) in_shardings=[<@m, [{?}, {"x"}]>] (%x: tensor<64x64xf32>) {
    sdy.return %x : tensor<64x64xf32>
  } : (tensor<64x64xf32>) -> tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

func.func @custom_rule(%a: tensor<8x6xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {"y"}]>}) -> tensor<4x2xf32>
    attributes {shardings = "[{x}, {y}] [{x}, {}]", collectives = "all_reduce:16"} {
  %0 = stablehlo.custom_call @row_sums(%a) {sdy.sharding_rule = #sdy.op_sharding_rule<([ij, k])->([i, j]) {i=4, j=2, k=6} reduction={k}, custom>} : (tensor<8x6xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

func.func @factors_of_results_alone_stay_whole(%a: tensor<8x6xf32>) -> (tensor<8x6xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {"y"}]>})
    attributes {shardings = "[{x}, {}] [{x}, {y}]", census = "partition_id=1"} {
  %0 = stablehlo.custom_call @solve(%a) {sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([i, k]) {i=8, j=6, k=6}, custom>} : (tensor<8x6xf32>) -> tensor<8x6xf32>
  return %0 : tensor<8x6xf32>
}

func.func @sort_along_a_split(%a: tensor<64x128xf32> {sdy.sharding = #sdy.sharding<@flat, [{}, {"f"}]>}) -> (tensor<64x128xf32> {sdy.sharding = #sdy.sharding<@flat, [{}, {"f"}]>})
    attributes {like = "sort_along_a_split", collectives = "all_to_all:8192 all_to_all:8192"} {
  %0 = "stablehlo.sort"(%a) ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %is_less = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %is_less : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<64x128xf32>) -> tensor<64x128xf32>
  return %0 : tensor<64x128xf32>
}

func.func @partly_manual(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {"y"}]>}) -> tensor<32x64xf32>
    attributes {like = "halves_added", shardings = "[{x}, {y}] [{}, {y}]", collectives = "all_reduce:4096"} {
  %0 = sdy.manual_computation(%a) in_shardings=[<@m, [{"x", ?}, {?}]>] out_shardings=[<@m, [{?}, {?}]>] manual_axes={"x"} (%b: tensor<32x64xf32>) {
    %1 = "stablehlo.all_reduce"(%b) ({
    ^bb0(%x: tensor<f32>, %y: tensor<f32>):
      %sum = stablehlo.add %x, %y : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>, replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @m, axes = [#stablehlo.axis_ref<name = "x">]>, use_global_device_ids} : (tensor<32x64xf32>) -> tensor<32x64xf32>
    sdy.return %1 : tensor<32x64xf32>
  } : (tensor<64x64xf32>) -> tensor<32x64xf32>
  return %0 : tensor<32x64xf32>
}

func.func @nested_in_another_order(%a: tensor<64x64xf32> {sdy.sharding = #sdy.sharding<@m, [{"y"}, {"x"}]>}) -> tensor<32x64xf32> attributes {like = "halves_added"} {
  %0 = sdy.manual_computation(%a) in_shardings=[<@shuffled, [{}, {"y"}]>] out_shardings=[<@shuffled, [{}, {"y"}]>] manual_axes={"y"} (%b: tensor<64x32xf32>) {
    %1 = sdy.manual_computation(%b) in_shardings=[<@shuffled, [{"x"}, {}]>] out_shardings=[<@shuffled, [{}, {}], unreduced={"x"}>] manual_axes={"x"} (%c: tensor<32x32xf32>) {
      sdy.return %c : tensor<32x32xf32>
    } : (tensor<64x32xf32>) -> tensor<32x32xf32>
    sdy.return %1 : tensor<32x32xf32>
  } : (tensor<64x64xf32>) -> tensor<32x64xf32>
  return %0 : tensor<32x64xf32>
}

func.func @round_trip(%a: tensor<64x64xf32> {mhlo.frontend_attributes = {xla.sdy.sharding = "#sdy.sharding<@m, [{\22x\22}, {}]>"}}) -> tensor<32x64xf32> attributes {like = "halves_added"} {
  %0 = stablehlo.custom_call @xla.sdy.GlobalToLocalShape(%a) {mhlo.frontend_attributes = {xla.sdy.in_shardings = "#sdy.sharding_per_value<[<@m, [{\22y\22}, {}]>]>"}} : (tensor<64x64xf32>) -> tensor<32x64xf32>
  %1 = stablehlo.custom_call @xla.sdy.LocalToGlobalShape(%0) {mhlo.frontend_attributes = {xla.sdy.out_shardings = "#sdy.sharding_per_value<[<@m, [{}, {}], unreduced={\22y\22}>]>"}} : (tensor<32x64xf32>) -> tensor<32x64xf32>
  return %1 : tensor<32x64xf32>
}

func.func @older_constraint(%a: tensor<8x8xf32> {mhlo.sharding = "{devices=[1,2,2]<=[2,2]T(1,0) last_tile_dim_replicate}"}) -> tensor<8x8xf32>
    attributes {like = "older_constraint", collectives = ""} {
  %0 = stablehlo.custom_call @Sharding(%a) {backend_config = "unspecified_dims=[1]", mhlo.sharding = "{devices=[2,1,2]<=[4] last_tile_dim_replicate}"} : (tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

func.func @older_manual(%a: tensor<64x64xf32> {mhlo.sharding = "{devices=[1,4]<=[4]}"}) -> tensor<32x64xf32> attributes {like = "halves_added"} {
  %0 = stablehlo.custom_call @Sharding(%a) {mhlo.sharding = "{devices=[2,2]3,0,2,1}"} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<64x64xf32>) -> tensor<32x32xf32>
  %2 = "stablehlo.all_reduce"(%1) ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %sum = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[3, 2], [0, 1]]> : tensor<2x2xi64>, use_global_device_ids} : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %3 = stablehlo.custom_call @Sharding(%2) {mhlo.sharding = "{manual}"} : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %4 = stablehlo.custom_call @SPMDShardToFullShape(%3) {mhlo.sharding = "{devices=[1,2,2]3,2,0,1 last_tile_dim_replicate}"} : (tensor<32x32xf32>) -> tensor<32x64xf32>
  return %4 : tensor<32x64xf32>
}

func.func @effect_on_one_device(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@flat, [{"f"}]>})
    attributes {collectives = "all_gather:32 stablehlo.custom_call @print", census = "case=1 partition_id=1"} {
  stablehlo.custom_call @print(%a) {has_side_effect = true, sdy.sharding = #sdy.sharding_per_value<[<@third, []>]>} : (tensor<8xf32>) -> ()
  return
}

func.func @wrong_rank(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {}]>}) attributes {error = "argument 0: #sdy.sharding<mesh<[\"x\"=2, \"y\"=2]>, [{\"x\"}, {}]>: the sharding has 2 dimensions"} {
  return
}

func.func @too_few_devices(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@large, [{"z"}]>}) attributes {error = "does not match the 4 devices"} {
  return
}

func.func @conflicting_group(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}]>}, %b: tensor<8xf32> {sdy.sharding = #sdy.sharding<@m, [{"y"}]>})
    attributes {error = "group 1 has both #sdy.sharding<@m, [{\"x\"}]> and #sdy.sharding<@m, [{\"y\"}]>"} {
  sdy.sharding_group %a group_id=1 : tensor<8xf32>
  sdy.sharding_group %b group_id=1 : tensor<8xf32>
  return
}

func.func @wrong_shard(%a: tensor<8xf32>) attributes {error = "has no shards of type tensor<3xf32>"} {
  sdy.manual_computation(%a) in_shardings=[<@m, [{"x"}]>] out_shardings=[] manual_axes={"x"} (%b: tensor<3xf32>) {
    sdy.return
  } : (tensor<8xf32>) -> ()
  return
}

func.func @bad_rule(%a: tensor<8xf32>) -> tensor<8xf32> attributes {error = "does not have the rank of its tensor"} {
  %0 = stablehlo.custom_call @f(%a) {sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([i]) {i=8, j=2}, custom>} : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
