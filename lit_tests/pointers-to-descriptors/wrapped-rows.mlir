// RUN: layoutc-opt %s --pointers-to-descriptors="stores=false" | FileCheck %s

// Wrapped rows that the store hides need not be loaded, but its bound must then be computed before the
// load. Here that would divide by %groups where the kernel does not.

// CHECK-NOT: arith.divsi %m, %groups
// CHECK: tt.descriptor_load
// CHECK: scf.if %has_groups
// CHECK-NEXT: arith.divsi %m, %groups

!i = tensor<16x16xi32>
!p = tensor<16x16x!tt.ptr<f16>>
tt.func public @a_guarded_division(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !p, %m: i32, %groups: i32) {
  %c0 = arith.constant 0 : i32
  %stride = arith.constant dense<32> : !i
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.broadcast %down : tensor<16x1xi32> -> !i
  %column = tt.trans %row {order = array<i32: 1, 0>} : !i -> !i
  %ms = tt.splat %m : i32 -> !i
  %wrapped = arith.remsi %row, %ms : !i
  %starts = arith.muli %wrapped, %stride : !i
  %offsets = arith.addi %starts, %column : !i
  %bases = tt.splat %a : !tt.ptr<f16> -> !p
  %at = tt.addptr %bases, %offsets : !p, !i
  %tile = tt.load %at : !p
  %has_groups = arith.cmpi sgt, %groups, %c0 : i32
  scf.if %has_groups {
    %end = arith.divsi %m, %groups : i32
    %ends = tt.splat %end : i32 -> tensor<16x1xi32>
    %above = arith.cmpi slt, %down, %ends : tensor<16x1xi32>
    %live = tt.broadcast %above : tensor<16x1xi1> -> tensor<16x16xi1>
    tt.store %out, %tile, %live : !p
  }
  tt.return
}
