// RUN: layoutc-opt %s --stream-k='sms=5 tiles=6' --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK:       layoutc.launch
// CHECK-SAME:  {arguments = [0 : i64, "x", "y", "z"], function = "matmul", grid = [5 : i64, 1 : i64, 1 : i64]
// CHECK-SAME:  {arguments = [0 : i64, "x", "y", "z"], function = "matmul_combine", grid = [2 : i64, 1 : i64, 1 : i64]
// CHECK-SAME:  workspaces = [{count = 1280 : i64, element = f32, per_program = false}]
// CHECK-LABEL: tt.func public @matmul(
// CHECK:       scf.for
// CHECK:         %[[SUM:.*]] = scf.for
// CHECK:           tt.dot
// CHECK:         scf.if
// CHECK-NEXT:      %[[RESULT:.*]] = math.exp %[[SUM]]
// CHECK-NEXT:      tt.store %out, %[[RESULT]]
// CHECK-NEXT:    } else {
// CHECK:           tt.addptr %partials
// CHECK:           tt.store %{{.*}}, %[[SUM]]
// CHECK-LABEL: tt.func public @matmul_combine(
// CHECK-NOT:   tt.dot
// CHECK:       %[[TOTAL:.*]] = scf.for
// CHECK:         %[[PART:.*]] = tt.load
// CHECK:         arith.addf %{{.*}}, %[[PART]]
// CHECK:       %[[RESULT:.*]] = math.exp %[[TOTAL]]
// CHECK-NEXT:  tt.store %out, %[[RESULT]]
tt.func public @matmul(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !tile
  // expected-remark @below {{streamed 1 of 6 tiles, in 4 segments each, over 5 SMs}}
  %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  %result = math.exp %sum : !tile
  tt.store %out, %result : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// Only a tile's first segment starts from the old value.
// CHECK-LABEL: tt.func public @starts_from_a_bias(
// CHECK:       %[[START:.*]] = arith.select %{{.*}}, %a, %{{.*}} :
// CHECK:       iter_args(%{{.*}} = %[[START]])
tt.func public @starts_from_a_bias(%a: !tile, %out: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  // expected-remark @below {{streamed 1 of 6}}
  %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%acc = %a) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}

// -----

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>
// CHECK-LABEL: tt.func public @own_range_of_equal_length(
// CHECK-NOT:   tt.get_program_id z
// CHECK:       tt.func public @own_range_of_equal_length_combine(
tt.func public @own_range_of_equal_length(%a: !tile, %out: !pointers, %n: i32) {
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %zero = arith.constant dense<0.0> : !tile
  %id = tt.get_program_id z : i32
  %first = arith.muli %id, %c32 : i32
  %last = arith.addi %first, %c32 : i32
  // expected-remark @below {{streamed 1 of 6}}
  %sum = scf.for %k = %first to %last step %c1 iter_args(%acc = %zero) -> (!tile) : i32 {
    %next = tt.dot %a, %a, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.store %out, %sum : !pointers
  tt.return
}
