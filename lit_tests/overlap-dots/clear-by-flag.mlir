// RUN: layoutc-opt %s --warp-specialize="schedule-stages=1" | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#wide = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!b = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!p = tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_cleared_sum_is_ignored_instead
  // CHECK: scf.for {{.*}} %[[KEEPS:keeps]] = %true
  // CHECK: ttng.warp_group_dot %ones, %{{[a-z_0-9]+}}, %sum, %[[KEEPS]] {{[{:]}}
  // CHECK-NOT: arith.select %is_end
  tt.func public @a_cleared_sum_is_ignored_instead(%b: !tt.tensordesc<64x64xf16, #shared>, %c: !tt.tensordesc<64x64xf32, #wide>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %ones = arith.constant dense<1.0> : !p
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x64xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %ones, %b_buffer, %sum : !p * !b -> !sum
      tt.descriptor_store %c[%k, %c0], %next : !tt.tensordesc<64x64xf32, #wide>, !sum
      %is_end = arith.cmpi eq, %k, %c64 : i32
      %cleared = arith.select %is_end, %zero, %next : !sum
      scf.yield %cleared : !sum
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_cleared_operand_leaves_the_sum_alone
  // CHECK: ttng.warp_group_dot %p, %{{[a-z_0-9]+}}, %sum {{[{:]}}
  // CHECK: arith.select %is_end, %nothing, %ones
  tt.func public @a_cleared_operand_leaves_the_sum_alone(%b: !tt.tensordesc<64x64xf16, #shared>, %c: !tt.tensordesc<64x64xf32, #wide>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %ones = arith.constant dense<1.0> : !p
    %nothing = arith.constant dense<0.0> : !p
    %result:2 = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero, %p = %ones) -> (!sum, !p) : i32 {
      %b_tile = tt.descriptor_load %b[%k, %c0] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %b_buffer = ttg.local_alloc %b_tile : (tensor<64x64xf16, #blocked>) -> !b
      %next = ttng.warp_group_dot %p, %b_buffer, %sum : !p * !b -> !sum
      tt.descriptor_store %c[%k, %c0], %next : !tt.tensordesc<64x64xf32, #wide>, !sum
      %is_end = arith.cmpi eq, %k, %c64 : i32
      %left = arith.select %is_end, %nothing, %ones : !p
      scf.yield %next, %left : !sum, !p
    } {tt.warp_specialize}
    tt.return
  }
}
