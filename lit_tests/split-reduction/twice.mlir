// RUN: layoutc-opt %s --split-reduction="splits=2" | layoutc-opt - --split-reduction="splits=2" 2>&1 \
// RUN:   | FileCheck %s

// CHECK-COUNT-2: not split: the module already has a plan of several launches
!floats = tensor<16xf32>
!ints = tensor<16xi32>
!pointers = tensor<16x!tt.ptr<f32>>

tt.func public @kernel(%out: !tt.ptr<f32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %end = arith.constant 48 : i32
  %zero = arith.constant dense<0.0> : !floats
  %two = arith.constant dense<2.0> : !floats
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %outs = tt.splat %out : !tt.ptr<f32> -> !pointers
  %sum = scf.for %i = %c0 to %end step %c16 iter_args(%acc = %zero) -> (!floats) : i32 {
    %next = arith.addf %acc, %two : !floats
    scf.yield %next : !floats
  }
  %to = tt.addptr %outs, %lanes : !pointers, !ints
  tt.store %to, %sum : !pointers
  tt.return
}
