// The printed plan is edited as text, and `warp-specialize` takes it from there. The entries that
// follow from an edited one are deleted, to be decided anew.
// RUN: layoutc-opt %s --plan-specialization -o %t
// RUN: sed -e 's/depths = .3./depths = [2]/' %t | layoutc-opt --warp-specialize \
// RUN:   | FileCheck %s --check-prefix=DEPTH
// RUN: sed -e 's/consumers = 1/consumers = 2/' -e 's/, direct_stores.*]//' %t | layoutc-opt \
// RUN:   --warp-specialize | FileCheck %s --check-prefix=HALVES

// DEPTH: ttg.local_alloc : () -> !ttg.memdesc<2x128x128xf16
// HALVES-COUNT-2: ttng.warp_group_dot {{.*}} -> tensor<64x128xf32

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @matmul(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    %half = arith.truncf %result : !sum to !half
    tt.descriptor_store %c[%c0, %c0], %half : !desc, !half
    tt.return
  }
}
