// RUN: layoutc-opt %s --persistent-reduction="threshold=32768" --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=scf.for

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @forced(
// CHECK: tt.load %{{.*}} : tensor<32768x!tt.ptr<f32>>
tt.func public @forced(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 32768 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{length 32768 <= threshold 32768; a tensor of 32768 elements may spill}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  tt.store %out, %total : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @lanes_stay_apart_for_another_op(
// CHECK: %[[BLOCKS:.*]] = tt.reshape %{{[^ ]*}} : tensor<64xf32> -> tensor<4x16xf32>
// CHECK: %[[PART:.*]] = "tt.reduce"(%[[BLOCKS]]) <{axis = 0 : i32}>
// CHECK: %[[SUM:.*]] = arith.addf %{{.*}}, %[[PART]] : !floats
// CHECK: "tt.reduce"(%[[SUM]])
tt.func public @lanes_stay_apart_for_another_op(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %next = arith.addf %acc, %v : !floats
    scf.yield %next : !floats
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maxnumf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  tt.store %out, %total : !tt.ptr<f32>
  tt.return
}
