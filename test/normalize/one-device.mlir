// RUN: %metalx-opt %s --split-input-file --metalx-one-device --metalx-simplify | FileCheck %s --implicit-check-not=sdy --implicit-check-not=sharding

// CHECK: %[[NEGATED:.*]] = stablehlo.negate %arg0
// CHECK-NEXT: %[[ID:.*]] = stablehlo.constant dense<0> : tensor<ui32>
// CHECK-NEXT: %[[ZEROS:.*]] = stablehlo.constant dense<0.0{{.*}}> : tensor<4xf32>
// CHECK-NEXT: return %[[NEGATED]], %[[ID]], %[[ZEROS]]
sdy.mesh @mesh = <["x"=1]>
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{replicated}"}) -> (tensor<4xf32>, tensor<ui32>, tensor<4xf32>) {
  %0 = sdy.sharding_constraint %x <@mesh, [{"x"}]> : tensor<4xf32>
  %1 = stablehlo.custom_call @Sharding(%0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"}
      (%y: tensor<4xf32>) {
    %negated = stablehlo.negate %y : tensor<4xf32>
    %all = "stablehlo.all_gather"(%negated) {all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>}
      : (tensor<4xf32>) -> tensor<4xf32>
    sdy.return %all : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  %id = stablehlo.partition_id : tensor<ui32>
  %none = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<> : tensor<0x2xi64>}
    : (tensor<4xf32>) -> tensor<4xf32>
  return %2, %id, %none : tensor<4xf32>, tensor<ui32>, tensor<4xf32>
}

// -----

// A collective that involves a second device stays, with the reason for metalx-check-normalized to report.
// CHECK: stablehlo.all_gather{{.*}}involves device 1
func.func @main(%x: tensor<4xf32>) -> tensor<8xf32> {
  %all = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
    : (tensor<4xf32>) -> tensor<8xf32>
  return %all : tensor<8xf32>
}
