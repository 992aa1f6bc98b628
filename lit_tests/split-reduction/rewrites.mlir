// RUN: layoutc-opt %s --split-reduction --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @long_sum(
// CHECK-SAME: %[[SLOTS:[a-z_0-9]*]]: !tt.ptr<f32> {tt.divisibility = 16 : i32})
// CHECK: %[[TWO:.*]] = arith.constant dense<2.0
// CHECK: tt.get_program_id x
// CHECK: %[[START:.*]] = arith.select %{{.*}}, %[[TWO]], %
// CHECK: scf.for {{.*}} = %[[START]])
// CHECK: tt.num_stages = 4
// CHECK: %[[PART:.*]] = "tt.reduce"
// CHECK: %[[SLOT:.*]] = tt.addptr %[[SLOTS]]
// CHECK: tt.store %[[SLOT]], %[[PART]]
// CHECK-LABEL: @long_sum_combine(
// CHECK-NOT: scf.for
// CHECK: %[[PARTS:.*]] = tt.load %{{.*}} : tensor<8x!tt.ptr<f32>>
// CHECK: %[[TOTAL:.*]] = "tt.reduce"(%[[PARTS]])
// CHECK: tt.store %out, %[[TOTAL]]
tt.func public @long_sum(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 65536 : i32
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{split 8 ways: length 65536, 1 program on 132 SMs; the float sum is reordered}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %two) -> (!floats) : i32 {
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

// -----

!floats = tensor<16xf32>

// CHECK-LABEL: @counts_blocks(
// CHECK: %[[SUM:.*]] = scf.for
// CHECK: tt.store %{{.*}}, %[[SUM]] : tensor<16x!tt.ptr<f32>>
// CHECK-LABEL: @counts_blocks_combine(
// CHECK: %[[SUM:.*]] = "tt.reduce"
// CHECK: (tensor<8x16xf32>) -> !floats
// CHECK: math.sqrt %[[SUM]]
tt.func public @counts_blocks(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end = arith.constant 4096 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  // expected-remark @below {{split 8 ways: length 65536}}
  %sum = scf.for %i = %c0 to %end step %c1 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %roots = math.sqrt %sum : !floats
  %total = "tt.reduce"(%roots) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (!floats) -> f32
  tt.store %out, %total : !tt.ptr<f32>
  tt.return
}
