// Any combiner is folded in the order of its group, and groups may differ in size.
module @order {
  func.func @device(%x: tensor<1xi32>) -> tensor<1xi32> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %ten = stablehlo.constant dense<10> : tensor<i32>
      %shifted = stablehlo.multiply %a, %ten : tensor<i32>
      %c = stablehlo.add %shifted, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<[[3, 0, 2], [1, -1, -1]]> : tensor<2x3xi64>}
      : (tensor<1xi32>) -> tensor<1xi32>
    return %r : tensor<1xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<1> : tensor<1xi32>
    %x1 = stablehlo.constant dense<2> : tensor<1xi32>
    %x2 = stablehlo.constant dense<3> : tensor<1xi32>
    %x3 = stablehlo.constant dense<4> : tensor<1xi32>
    %r:4 = "interpreter.run_parallel"(%x0, %x1, %x2, %x3) {
      programs = [[@device], [@device], [@device], [@device]]
    } : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>)
      -> (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>)
    check.expect_eq_const %r#0, dense<413> : tensor<1xi32>
    check.expect_eq_const %r#1, dense<2> : tensor<1xi32>
    check.expect_eq_const %r#2, dense<413> : tensor<1xi32>
    check.expect_eq_const %r#3, dense<413> : tensor<1xi32>
    return
  }
}

// -----

// On a channel a group of replicas takes in all their partitions, one partition after another.
module @partitions {
  func.func @device(%x: tensor<1xi32>) -> tensor<1xi32> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %ten = stablehlo.constant dense<10> : tensor<i32>
      %shifted = stablehlo.multiply %a, %ten : tensor<i32>
      %c = stablehlo.add %shifted, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>,
        channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>}
      : (tensor<1xi32>) -> tensor<1xi32>
    return %r : tensor<1xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<1> : tensor<1xi32>
    %x1 = stablehlo.constant dense<2> : tensor<1xi32>
    %x2 = stablehlo.constant dense<3> : tensor<1xi32>
    %x3 = stablehlo.constant dense<4> : tensor<1xi32>
    %r:4 = "interpreter.run_parallel"(%x0, %x1, %x2, %x3) {
      programs = [[@device, @device], [@device, @device]]
    } : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>)
      -> (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>)
    check.expect_eq_const %r#0, dense<1324> : tensor<1xi32>
    check.expect_eq_const %r#1, dense<1324> : tensor<1xi32>
    check.expect_eq_const %r#2, dense<1324> : tensor<1xi32>
    check.expect_eq_const %r#3, dense<1324> : tensor<1xi32>
    return
  }
}

// -----

// A reduce_scatter with a combiner of its own.
module @scatter {
  func.func @device(%x: tensor<2xi32>) -> tensor<1xi32> {
    %r = "stablehlo.reduce_scatter"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %ten = stablehlo.constant dense<10> : tensor<i32>
      %shifted = stablehlo.multiply %a, %ten : tensor<i32>
      %c = stablehlo.add %shifted, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>, scatter_dimension = 0 : i64}
      : (tensor<2xi32>) -> tensor<1xi32>
    return %r : tensor<1xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
    %x1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<2xi32>, tensor<2xi32>)
      -> (tensor<1xi32>, tensor<1xi32>)
    check.expect_eq_const %r#0, dense<42> : tensor<1xi32>
    check.expect_eq_const %r#1, dense<31> : tensor<1xi32>
    return
  }
}

// -----

// The combiner's type may be wider than the operand's.
module @promotion {
  func.func @device(%x: tensor<i8>) -> tensor<i32> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<> : tensor<0x0xi64>}
      : (tensor<i8>) -> tensor<i32>
    return %r : tensor<i32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<100> : tensor<i8>
    %x1 = stablehlo.constant dense<101> : tensor<i8>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<i8>, tensor<i8>)
      -> (tensor<i32>, tensor<i32>)
    check.expect_eq_const %r#0, dense<201> : tensor<i32>
    check.expect_eq_const %r#1, dense<201> : tensor<i32>
    return
  }
}

// -----

// Narrow integers wrap around.
module @narrow {
  func.func @device(%x: tensor<i4>) -> tensor<i4> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i4>, %b: tensor<i4>):
      %c = stablehlo.add %a, %b : tensor<i4>
      stablehlo.return %c : tensor<i4>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<i4>) -> tensor<i4>
    return %r : tensor<i4>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<7> : tensor<i4>
    %x1 = stablehlo.constant dense<2> : tensor<i4>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<i4>, tensor<i4>)
      -> (tensor<i4>, tensor<i4>)
    check.expect_eq_const %r#0, dense<-7> : tensor<i4>
    check.expect_eq_const %r#1, dense<-7> : tensor<i4>
    return
  }
}

// -----

// A combiner may be a whole program.
module @loop {
  func.func @device(%x: tensor<2xi32>) -> tensor<2xi32> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.while(%v = %a) : tensor<i32> cond {
        %less = stablehlo.compare LT, %v, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      } do {
        %twice = stablehlo.add %v, %v : tensor<i32>
        stablehlo.return %twice : tensor<i32>
      }
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<2xi32>) -> tensor<2xi32>
    return %r : tensor<2xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<[1, 3]> : tensor<2xi32>
    %x1 = stablehlo.constant dense<[5, 7]> : tensor<2xi32>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<2xi32>, tensor<2xi32>)
      -> (tensor<2xi32>, tensor<2xi32>)
    check.expect_eq_const %r#0, dense<[8, 12]> : tensor<2xi32>
    check.expect_eq_const %r#1, dense<[8, 12]> : tensor<2xi32>
    return
  }
}

// -----

// The root is chosen at run time, and a device outside the group gets zeros.
module @root {
  func.func @device(%x: tensor<2xi32>) -> tensor<2xi32> {
    %root = stablehlo.constant dense<1> : tensor<1xi32>
    %r = "stablehlo.collective_broadcast"(%x, %root) {
      replica_groups = dense<[[0, 2]]> : tensor<1x2xi64>, has_dynamic_root
    } : (tensor<2xi32>, tensor<1xi32>) -> tensor<2xi32>
    return %r : tensor<2xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
    %x1 = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
    %x2 = stablehlo.constant dense<[5, -6]> : tensor<2xi32>
    %r:3 = "interpreter.run_parallel"(%x0, %x1, %x2) {
      programs = [[@device], [@device], [@device]]
    } : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>)
      -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>)
    check.expect_eq_const %r#0, dense<[5, -6]> : tensor<2xi32>
    check.expect_eq_const %r#1, dense<0> : tensor<2xi32>
    check.expect_eq_const %r#2, dense<[5, -6]> : tensor<2xi32>
    return
  }
}

// -----

// A collective may be started and awaited apart.
module @started {
  func.func @device(%x: tensor<1xi32>) -> tensor<2xi32> {
    %future = "stablehlo.async_start"(%x) ({
    ^bb0(%y: tensor<1xi32>):
      %all = "stablehlo.all_gather"(%y) {
        all_gather_dim = 0 : i64, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>
      } : (tensor<1xi32>) -> tensor<2xi32>
      stablehlo.return %all : tensor<2xi32>
    }) : (tensor<1xi32>) -> !stablehlo.future<tensor<2xi32>>
    %r = "stablehlo.async_done"(%future) : (!stablehlo.future<tensor<2xi32>>) -> tensor<2xi32>
    return %r : tensor<2xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<1> : tensor<1xi32>
    %x1 = stablehlo.constant dense<2> : tensor<1xi32>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<1xi32>, tensor<1xi32>)
      -> (tensor<2xi32>, tensor<2xi32>)
    check.expect_eq_const %r#0, dense<[2, 1]> : tensor<2xi32>
    check.expect_eq_const %r#1, dense<[2, 1]> : tensor<2xi32>
    return
  }
}

// -----

// Nothing to sum is no error.
module @empty {
  func.func @device(%x: tensor<0xi32>) -> tensor<0xi32> {
    %r = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<0xi32>) -> tensor<0xi32>
    return %r : tensor<0xi32>
  }
  func.func @main() {
    %x0 = stablehlo.constant dense<> : tensor<0xi32>
    %x1 = stablehlo.constant dense<> : tensor<0xi32>
    %r:2 = "interpreter.run_parallel"(%x0, %x1) {
      programs = [[@device], [@device]]
    } : (tensor<0xi32>, tensor<0xi32>)
      -> (tensor<0xi32>, tensor<0xi32>)
    check.expect_eq_const %r#0, dense<> : tensor<0xi32>
    check.expect_eq_const %r#1, dense<> : tensor<0xi32>
    return
  }
}
