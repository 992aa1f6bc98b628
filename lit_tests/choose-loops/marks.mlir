// RUN: layoutc-opt %s --choose-loops="unmarked=true" | FileCheck %s
// RUN: layoutc-opt %s --choose-loops | FileCheck %s --check-prefix=OFF

// OFF-NOT: tt.warp_specialize

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!a = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_dot_with_register_work_gets_the_mark
  // CHECK: } {tt.warp_specialize, lc.unasked, lc.plan = {options = {baseline = {programs = 4,
  tt.func public @a_dot_with_register_work_gets_the_mark(%a: !tt.tensordesc<64x64xf16, #shared>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %squares = arith.mulf %a_tile, %a_tile : tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %squares : (tensor<64x64xf16, #blocked>) -> !a
      %next = ttng.warp_group_dot %a_buffer, %a_buffer, %sum : !a * !a -> !sum
      scf.yield %next : !sum
    }
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_stage
  // CHECK: tt.warp_specialize, lc.unasked, {{.*}}prefetches = false
  tt.func public @one_stage(%a: !tt.tensordesc<64x64xf16, #shared>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %next = ttng.warp_group_dot %a_buffer, %a_buffer, %sum : !a * !a -> !sum
      scf.yield %next : !sum
    } {tt.num_stages = 1 : i32}
    tt.return %result : !sum
  }
}
