// RUN: layoutc-opt %s | FileCheck %s
// RUN: layoutc-opt %s -o %t && layoutc-opt %t | diff - %t

// CHECK: #vendor = #other.layout<tile = [4, 4]>
#vendor = #other.layout<tile = [4, 4]>

// CHECK-LABEL: @kept_as_written
tt.func @kept_as_written(%x: tensor<4xf32, #vendor>) {
  // CHECK-NEXT: %y:2 = other.split %x into [2, 2] {fast} : tensor<4xf32, #vendor> loc("k.py":1:2)
  %y:2 = other.split %x into [2, 2]
      {fast} : tensor<4xf32, #vendor> loc("k.py":1:2)
  // CHECK-NEXT: %z = "other.generic"(%y#1) <{a = 1 : i32}> {b = "}"} : (f32) -> f32
  %z = "other.generic"(%y#1) <{a = 1 : i32}> {b = "}"} : (f32) -> f32
  // CHECK-NEXT: other.repeat %i = %z {
  // CHECK-NEXT: arith.addf %i, %z : f32
  other.repeat %i = %z {
    %sum = arith.addf %i, %z : f32
  }
  tt.return
}
