// RUN: layoutc-opt %s --choose-loops 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!a = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_matmul_keeps_the_mark
  // CHECK: } {tt.warp_specialize}
  tt.func public @a_matmul_keeps_the_mark(%a: !tt.tensordesc<64x64xf16, #shared>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %next = ttng.warp_group_dot %a_buffer, %a_buffer, %sum : !a * !a -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // REMARK: remark: did not specialize the loop: it makes only 1 trip(s)
  // CHECK-LABEL: @one_trip
  // CHECK-NOT: tt.warp_specialize
  tt.func public @one_trip(%a: !tt.tensordesc<64x64xf16, #shared>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %c64 step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %a_buffer = ttg.local_alloc %a_tile : (tensor<64x64xf16, #blocked>) -> !a
      %next = ttng.warp_group_dot %a_buffer, %a_buffer, %sum : !a * !a -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // REMARK: remark: did not specialize the loop: without work for the tensor core
  // CHECK-LABEL: @no_dot
  // CHECK-NOT: tt.warp_specialize
  tt.func public @no_dot(%a: !tt.tensordesc<64x64xf16, #shared>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %a_tile = tt.descriptor_load %a[%c0, %k] : !tt.tensordesc<64x64xf16, #shared> -> tensor<64x64xf16, #blocked>
      %moved = ttg.convert_layout %a_tile : tensor<64x64xf16, #blocked> -> tensor<64x64xf16, #mma>
      %wide = arith.extf %moved : tensor<64x64xf16, #mma> to !sum
      %next = arith.addf %sum, %wide : !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }
}
