// RUN: layoutc-opt %s --smem-epilogue --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=descriptor

!tile = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>

// CHECK-LABEL: @copies
// expected-remark @below {{no pointer store takes a dot's result}}
tt.func public @copies(%a: !tile, %out: !pointers) {
  tt.store %out, %a : !pointers
  tt.return
}
