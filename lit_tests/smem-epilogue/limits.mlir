// RUN: layoutc-opt %s --smem-epilogue='capability=80 force' --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=OLD
// RUN: layoutc-opt %s --smem-epilogue='smem=65536 force' --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=FIT
// RUN: layoutc-opt %s --smem-epilogue='smem=300000' --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=FEWER
// RUN: layoutc-opt %s --smem-epilogue='capability=120' --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=NEW

// NEW:   kept the store: the shared memory of sm_120 is not known (give smem)
// OLD:   kept the store: sm_80 has no TMA
// FIT:   kept the store: 262144 bytes > smem 65536
// FEWER: kept the store: with 262144 bytes, an SM would hold

!tile = tensor<256x256xf32>
!indices = tensor<256x256xi32>
!pointers = tensor<256x256x!tt.ptr<f32>>
!left = tensor<256x16xf16>
!right = tensor<16x256xf16>

tt.func public @large(%x: !left, %y: !right, %a: !tile, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
  %sum = tt.dot %x, %y, %a : !left * !right -> !tile
  %range = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<256xi32> -> tensor<256x1xi32>
  %across = tt.expand_dims %range {axis = 0 : i32} : tensor<256xi32> -> tensor<1x256xi32>
  %rows = tt.broadcast %down : tensor<256x1xi32> -> !indices
  %columns = tt.broadcast %across : tensor<1x256xi32> -> !indices
  %strides = tt.splat %stride : i32 -> !indices
  %starts = arith.muli %rows, %strides : !indices
  %offsets = arith.addi %starts, %columns : !indices
  %bases = tt.splat %c : !tt.ptr<f32> -> !pointers
  %out = tt.addptr %bases, %offsets : !pointers, !indices
  tt.store %out, %sum : !pointers
  tt.return
}
