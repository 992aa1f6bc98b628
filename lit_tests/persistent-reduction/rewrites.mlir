// RUN: layoutc-opt %s --persistent-reduction --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=scf.for

!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

// CHECK-LABEL: @pads_to_a_power_of_two(
// CHECK: %[[COVERED:.*]] = arith.constant 48
// CHECK: %[[BOUND:.*]] = tt.splat %[[COVERED]]
// CHECK: %[[REAL:.*]] = arith.cmpi slt, %{{.*}}, %[[BOUND]]
// CHECK: %[[ROW:.*]] = tt.load %{{.*}}, %[[REAL]] : tensor<64x!tt.ptr<f32>>
// CHECK: %[[PADDED:.*]] = arith.select %{{.*}}, %[[ROW]], %
// CHECK: "tt.reduce"(%[[PADDED]])
tt.func public @pads_to_a_power_of_two(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{made 1 loop persistent: length 48 <= threshold 1024}}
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

// CHECK-LABEL: @starting_value_and_subtraction(
// CHECK: %[[ROW:.*]] = tt.load %{{[^,]*}} : tensor<64x!tt.ptr<f32>>
// CHECK: arith.constant dense<2.0> : tensor<1xf32>
// CHECK-COUNT-4: arith.addf {{.*}} : tensor<1xf32>
// CHECK-NEXT: %[[START:.*]] = "tt.reduce"
// CHECK: %[[PART:.*]] = "tt.reduce"(%[[ROW]])
// CHECK: arith.subf %[[START]], %[[PART]]
tt.func public @starting_value_and_subtraction(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %two) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %next = arith.subf %acc, %v : !floats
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

// CHECK-LABEL: @storing_loop_follows_behind_a_barrier(
// CHECK: tt.store %out
// CHECK: gpu.barrier
// CHECK-NEXT: tt.store %{{.*}} : tensor<64x!tt.ptr<f32>>
tt.func public @storing_loop_follows_behind_a_barrier(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  // expected-remark @below {{made 2 loops persistent}}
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
  scf.for %i = %c0 to %end step %c16 : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %at = tt.addptr %xs, %index : !pointers, !ints
    %v = tt.load %at : !pointers
    %to = tt.addptr %outs, %index : !pointers, !ints
    tt.store %to, %v : !pointers
  }
  tt.return
}

// CHECK-LABEL: @padded_lanes_divide_by_one(
// CHECK: %[[ONE:.*]] = arith.constant dense<1> : tensor<64xi32>
// CHECK: %[[DIVISOR:.*]] = arith.select %{{.*}}, %{{.*}}, %[[ONE]]
// CHECK: arith.divsi %{{.*}}, %[[DIVISOR]]
tt.func public @padded_lanes_divide_by_one(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %start = tt.splat %i : i32 -> !ints
    %index = arith.addi %start, %lanes : !ints
    %q = arith.divsi %index, %index : !ints
    %v = arith.sitofp %q : !ints to !floats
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

// CHECK-LABEL: @strided_offsets_get_64_bits(
// CHECK: %[[OFFSETS:.*]] = arith.muli %{{.*}} : tensor<64xi64>
// CHECK: tt.addptr %{{.*}}, %[[OFFSETS]]
tt.func public @strided_offsets_get_64_bits(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %N: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 64 : i32
  %zero = arith.constant dense<0.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %stride = tt.splat %N : i32 -> !ints
  %offsets = arith.muli %lanes, %stride : !ints
  // expected-remark @below {{length 64 <= threshold 64}}
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %i64 = arith.extsi %i : i32 to i64
    %n64 = arith.extsi %N : i32 to i64
    %row = arith.muli %i64, %n64 : i64
    %base = tt.addptr %x, %row : !tt.ptr<f32>, i64
    %bases = tt.splat %base : !tt.ptr<f32> -> !pointers
    %at = tt.addptr %bases, %offsets : !pointers, !ints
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
