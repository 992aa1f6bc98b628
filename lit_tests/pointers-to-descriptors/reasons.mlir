// RUN: layoutc-opt %s --pointers-to-descriptors --remarks 2>&1 >/dev/null | FileCheck %s

!i = tensor<16x16xi32>
!p = tensor<16x16x!tt.ptr<f16>>
!t = tensor<16x16xf16>

// CHECK: remark: TMA cannot move this tile: its rows are gathered through a table
tt.func public @gathered(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !tt.tensordesc<16x16xf16>, %table: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %stride = arith.constant dense<32> : !i
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.broadcast %down : tensor<16x1xi32> -> !i
  %column = tt.trans %row {order = array<i32: 1, 0>} : !i -> !i
  %bases = tt.splat %a : !tt.ptr<f16> -> !p
  %tables = tt.splat %table : !tt.ptr<i32> -> tensor<16x16x!tt.ptr<i32>>
  %entries = tt.addptr %tables, %row : tensor<16x16x!tt.ptr<i32>>, !i
  %token = tt.load %entries : tensor<16x16x!tt.ptr<i32>>
  %starts = arith.muli %token, %stride : !i
  %offsets = arith.addi %starts, %column : !i
  %at = tt.addptr %bases, %offsets : !p, !i
  %tile = tt.load %at : !p
  tt.descriptor_store %out[%c0, %c0], %tile : !tt.tensordesc<16x16xf16>, !t
  tt.return
}

// CHECK: remark: TMA cannot move this tile: its mask is not made of bounds on its rows and columns
tt.func public @triangle(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !tt.tensordesc<16x16xf16>) {
  %c0 = arith.constant 0 : i32
  %stride = arith.constant dense<32> : !i
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.broadcast %down : tensor<16x1xi32> -> !i
  %column = tt.trans %row {order = array<i32: 1, 0>} : !i -> !i
  %bases = tt.splat %a : !tt.ptr<f16> -> !p
  %starts = arith.muli %row, %stride : !i
  %offsets = arith.addi %starts, %column : !i
  %at = tt.addptr %bases, %offsets : !p, !i
  %below = arith.cmpi sge, %row, %column : !i
  %tile = tt.load %at, %below : !p
  tt.descriptor_store %out[%c0, %c0], %tile : !tt.tensordesc<16x16xf16>, !t
  tt.return
}

// CHECK: remark: TMA cannot move this tile: 'tt.store' may write the same memory before
tt.func public @after_a_store(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !tt.tensordesc<16x16xf16>, %other: !tt.ptr<f16>, %x: f16) {
  %c0 = arith.constant 0 : i32
  %stride = arith.constant dense<32> : !i
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.broadcast %down : tensor<16x1xi32> -> !i
  %column = tt.trans %row {order = array<i32: 1, 0>} : !i -> !i
  %bases = tt.splat %a : !tt.ptr<f16> -> !p
  %starts = arith.muli %row, %stride : !i
  %offsets = arith.addi %starts, %column : !i
  %at = tt.addptr %bases, %offsets : !p, !i
  tt.store %other, %x : !tt.ptr<f16>
  %tile = tt.load %at : !p
  tt.descriptor_store %out[%c0, %c0], %tile : !tt.tensordesc<16x16xf16>, !t
  tt.return
}

// CHECK: remark: TMA cannot move this tile: it is volatile
tt.func public @volatile(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !tt.tensordesc<16x16xf16>) {
  %c0 = arith.constant 0 : i32
  %stride = arith.constant dense<32> : !i
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.broadcast %down : tensor<16x1xi32> -> !i
  %column = tt.trans %row {order = array<i32: 1, 0>} : !i -> !i
  %bases = tt.splat %a : !tt.ptr<f16> -> !p
  %starts = arith.muli %row, %stride : !i
  %offsets = arith.addi %starts, %column : !i
  %at = tt.addptr %bases, %offsets : !p, !i
  %tile = tt.load %at {isVolatile = true} : !p
  tt.descriptor_store %out[%c0, %c0], %tile : !tt.tensordesc<16x16xf16>, !t
  tt.return
}
