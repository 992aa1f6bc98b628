// Without fit-rings and order-accesses the code would be wrong, so a later step runs them.
// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --lower-channels --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @rings_are_fitted
  // CHECK: ttg.local_alloc : () -> !ttg.memdesc<{{1?[0-9]|2[0-8]}}x64x64xf16
  // CHECK: ttg.warp_specialize
  tt.func public @rings_are_fitted(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 40 : i32}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @accesses_are_ordered
  // CHECK: ttg.warp_specialize
  // CHECK: tt.store
  // CHECK-NEXT: barrier
  // CHECK-NEXT: tt.load
  tt.func public @accesses_are_ordered(%a: !desc, %c: !desc, %out: !tt.ptr<f32>, %x: f32, %n: i32) -> f32 {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.store %out, %x : !tt.ptr<f32>
    %y = tt.load %out : !tt.ptr<f32>
    tt.return %y : f32
  }
}
