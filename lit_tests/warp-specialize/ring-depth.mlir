// RUN: layoutc-opt %s --warp-specialize | FileCheck %s --check-prefixes=CHECK,LOOP
// RUN: layoutc-opt %s --warp-specialize="num-stages=4" | FileCheck %s --check-prefixes=CHECK,OPTION
// RUN: layoutc-opt %s --warp-specialize="shared-bytes=20000" --remarks 2>&1 | FileCheck %s --check-prefix=TIGHT
// RUN: layoutc-opt %s --warp-specialize="shared-bytes=4096" 2>&1 | FileCheck %s --check-prefix=NONE

// TIGHT: remark: ring 'a' has 2 slot(s), not 5
// TIGHT: !ttg.memdesc<2x64x64xf16
// NONE: remark: did not specialize the loop: it needs {{[0-9]+}} bytes of shared memory even with rings of one slot
// NONE-NOT: ttg.warp_specialize

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @depth
  // LOOP: !ttg.memdesc<5x64x64xf16
  // OPTION: !ttg.memdesc<4x64x64xf16
  tt.func public @depth(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.warp_group_dot %buffer, %buffer, %sum : !buffer * !buffer -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize, tt.num_stages = 5 : i32}
    tt.return %result : !sum
  }
}
