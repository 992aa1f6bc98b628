// RUN: layoutc-opt %s --smem-epilogue --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tt.store

!tile = tensor<16x16xf32>
!indices = tensor<16x16xi32>
!pointers = tensor<16x16x!tt.ptr<f32>>

// CHECK-LABEL: @unmasked
// CHECK-NOT: scf.if
// CHECK: %[[MATRIX:.*]] = tt.make_tensor_descriptor %c,
// CHECK: tt.descriptor_store %[[MATRIX]][{{.*}}], %sum
tt.func public @unmasked(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  // expected-remark @below {{staged the 16x16 f32 tile: 1024 bytes, reusing}}
  tt.store %out, %sum : !pointers
  tt.return
}

// CHECK-LABEL: @masked_columns
// CHECK: scf.if
// CHECK: %[[MATRIX:.*]] = tt.make_tensor_descriptor %c, [%{{.*}}, %n]
// CHECK: tt.descriptor_store %[[MATRIX]][%{{.*}}, %first], %sum
tt.func public @masked_columns(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %first: i32 {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %shift = tt.splat %first : i32 -> !indices
  %shifted = arith.addi %columns, %shift : !indices
  %moved = tt.addptr %out, %shift : !pointers, !indices
  %sizes = tt.splat %n : i32 -> !indices
  %mask = arith.cmpi slt, %shifted, %sizes : !indices
  // expected-remark @below {{staged}}
  tt.store %moved, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @counts_what_is_left
// CHECK: tt.make_tensor_descriptor %c, [%{{.*}}, %n]
// CHECK: tt.descriptor_store
tt.func public @counts_what_is_left(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
  %c16 = arith.constant 16 : i32
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %id = tt.get_program_id x : i32
  %first = arith.muli %id, %c16 : i32
  %left = arith.subi %n, %first : i32
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %shift = tt.splat %first : i32 -> !indices
  %moved = tt.addptr %out, %shift : !pointers, !indices
  %sizes = tt.splat %left : i32 -> !indices
  %mask = arith.cmpi slt, %columns, %sizes : !indices
  // expected-remark @below {{staged}}
  tt.store %moved, %sum, %mask : !pointers
  tt.return
}

// CHECK-LABEL: @made_once_for_all_tiles
// CHECK: %[[MATRIX:.*]] = tt.make_tensor_descriptor %c
// CHECK: scf.for
// CHECK: tt.descriptor_store %[[MATRIX]]
tt.func public @made_once_for_all_tiles(%a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %a, %a, %a : !tile * !tile -> !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<16x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x16xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  scf.for %first = %c0 to %n step %c16 : i32 {
    %shift = tt.splat %first : i32 -> !indices
    %shifted = arith.addi %columns, %shift : !indices
    %moved = tt.addptr %out, %shift : !pointers, !indices
    %sizes = tt.splat %n : i32 -> !indices
    %mask = arith.cmpi slt, %shifted, %sizes : !indices
    // expected-remark @below {{beside the operands'}}
    tt.store %moved, %sum, %mask : !pointers
  }
  tt.return
}
