// RUN: layoutc-opt %s --split-reduction="splits=5 reorder-floats=false" --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

!ints = tensor<16xi32>

// CHECK-LABEL: @half_maximum_of_any_length(
// CHECK-SAME: !tt.ptr<f32> {tt.divisibility = 16 : i32})
// CHECK: arith.extf
// CHECK-LABEL: @half_maximum_of_any_length_combine(
// CHECK: %[[LEAST:.*]] = arith.constant dense<0xFF800000> : tensor<8xf32>
// CHECK: tt.load %{{.*}}, %{{.*}}, %[[LEAST]]
// CHECK: arith.truncf
tt.func public @half_maximum_of_any_length(%x: !tt.ptr<f16>, %out: !tt.ptr<f16>, %N: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : tensor<16xf16>
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f16> -> tensor<16x!tt.ptr<f16>>
  // expected-remark @below {{split 5 ways: as asked}}
  %sum = scf.for %i = %c0 to %N step %c16 iter_args(%acc = %zero) -> (tensor<16xf16>) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : tensor<16x!tt.ptr<f16>>, !ints
    %v = tt.load %at : tensor<16x!tt.ptr<f16>>
    %next = arith.maxnumf %acc, %v : tensor<16xf16>
    scf.yield %next : tensor<16xf16>
  }
  %total = "tt.reduce"(%sum) <{axis = 0 : i32}> ({
  ^bb0(%a: f16, %b: f16):
    %c = arith.maxnumf %a, %b : f16
    tt.reduce.return %c : f16
  }) : (tensor<16xf16>) -> f16
  tt.store %out, %total : !tt.ptr<f16>
  tt.return
}

// -----

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @float_sum(
// CHECK: scf.for
tt.func public @float_sum(%out: !tt.ptr<f32>, %N: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{not split: it would reorder a float sum, and reorder-floats is false}}
  %sum = scf.for %i = %c0 to %N step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}
