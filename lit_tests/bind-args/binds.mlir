// RUN: layoutc-opt %s --bind-args="N=1008 1=0.5" --verify-diagnostics | FileCheck %s

// CHECK: layoutc.launch
// CHECK-LABEL: @folds(%N: i32 {tt.divisibility = 16 : i32}, %scale: f32, %M: i32)
// CHECK-DAG: %[[HALF:.*]] = arith.constant 5.0{{0*}}e-01 : f32
// CHECK-DAG: %[[BLOCKS:.*]] = arith.constant 4 : i32
// CHECK-NOT: arith.select
// CHECK: %[[UNDEFINED:.*]] = arith.divsi
// CHECK: tt.return %[[BLOCKS]], %M, %[[UNDEFINED]], %[[HALF]]
// expected-remark @below {{bound N = 1008}}
// expected-remark @below {{bound scale = 0.5}}
tt.func public @folds(%N: i32 {tt.divisibility = 16 : i32}, %scale: f32, %M: i32) -> (i32, i32, i32, f32) {
  %c0 = arith.constant 0 : i32
  %c255 = arith.constant 255 : i32
  %c256 = arith.constant 256 : i32
  %padded = arith.addi %N, %c255 : i32
  %blocks = arith.divsi %padded, %c256 : i32
  %is_long = arith.cmpi sgt, %N, %c256 : i32
  %chosen = arith.select %is_long, %M, %N : i32
  %undefined = arith.divsi %N, %c0 : i32
  tt.return %blocks, %chosen, %undefined, %scale : i32, i32, i32, f32
}
