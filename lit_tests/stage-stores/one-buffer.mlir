// RUN: layoutc-opt %s --open-scopes --partition --place-buffers --make-channels \
// RUN:   --split-partitions --stage-stores --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
!half = tensor<64x64xf16, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // CHECK-LABEL: @a_store_in_a_loop_is_waited_for_a_trip_later
  // CHECK: %[[STAGED:.+]] = ttg.local_alloc : () -> !ttg.memdesc<64x64xf16
  // CHECK: scf.for
  // CHECK-NOT: tt.descriptor_store
  // CHECK: ttng.async_tma_store_wait {pendings = 0
  // CHECK-NEXT: ttg.local_store %{{.+}}, %[[STAGED]]
  // CHECK-NEXT: ttng.fence_async_shared
  // CHECK-NEXT: ttng.async_tma_copy_local_to_global %c[%c0, %k] %[[STAGED]]
  // CHECK-NEXT: }
  // CHECK-NEXT: ttng.async_tma_store_wait {pendings = 0
  // CHECK: ttg.local_dealloc %[[STAGED]]
  tt.func public @a_store_in_a_loop_is_waited_for_a_trip_later(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_store_that_is_read_back_stays
  // CHECK-NOT: ttng.async_tma_store_wait
  // CHECK: tt.descriptor_store
  tt.func public @a_store_that_is_read_back_stays(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    scf.for %k = %c0 to %n step %c64 : i32 {
      %new_tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %old_tile = tt.descriptor_load %c[%c0, %c0] : !desc -> !tile
      %tile = arith.addf %new_tile, %old_tile : !tile
      tt.descriptor_store %c[%c0, %k], %tile : !desc, !tile
    } {tt.warp_specialize}
    tt.return
  }

  // CHECK-LABEL: @a_store_after_the_scope_stays
  // CHECK-NOT: ttng.async_tma_store_wait
  // CHECK: tt.descriptor_store
  tt.func public @a_store_after_the_scope_stays(%a: !desc, %c: !desc, %n: i32) {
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
