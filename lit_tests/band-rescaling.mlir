// RUN: layoutc-opt %s --open-scopes --fold-views --size-consumers --simplify-accumulators \
// RUN:   --partition --place-buffers --make-channels --share-rings \
// RUN:   --split-partitions --band-rescaling --verify-diagnostics | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 128], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
!desc = !tt.tensordesc<128x128xf16, #shared>
!tile = tensor<128x128xf16, #blocked>
!buffer = !ttg.memdesc<128x128xf16, #shared, #ttg.shared_memory>
!sum = tensor<128x128xf32, #rows>
!accumulator = !ttg.memdesc<128x128xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @a_factor_for_each_row
  // CHECK: partition2
  // CHECK: lc.wait @acc
  // CHECK: %[[LEFT:.*]] = ttng.tmem_subslice %{{.*}} {offset = 0 : i32}
  // CHECK: ttng.tmem_load %[[LEFT]] {{.*}} -> tensor<128x64xf32
  // CHECK: ttng.tmem_store %{{.*}}, %[[LEFT]],
  // CHECK: %[[RIGHT:.*]] = ttng.tmem_subslice %{{.*}} {offset = 64 : i32}
  // CHECK: ttng.tmem_load %[[RIGHT]] {{.*}} -> tensor<128x64xf32
  // CHECK: ttng.tmem_store %{{.*}}, %[[RIGHT]],
  // CHECK-NOT: ttng.tmem_store
  // CHECK: lc.release @acc
  tt.func public @a_factor_for_each_row(%a: !desc, %n: i32, %column: tensor<128x1xf32, #rows>) -> !sum {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    scf.for %k = %c0 to %n step %c128 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %decay = tt.broadcast %column : tensor<128x1xf32, #rows> -> !sum
      %old = ttng.tmem_load %acc : !accumulator -> !sum
      %new = arith.mulf %old, %decay : !sum
      ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
    } {tt.warp_specialize, lc.plan = {roles = ["compute", "mma", "load", "rescale"]}}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_mma_between_the_load_and_the_store
  // CHECK: partition2
  // CHECK-NOT: ttng.tmem_subslice
  // CHECK: ttng.tmem_load
  // CHECK-NEXT: lc.release @acc
  // CHECK-NOT: ttng.tmem_subslice
  // CHECK: ttng.tmem_store
  tt.func public @an_mma_between_the_load_and_the_store(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    scf.for %k = %c0 to %n step %c128 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %old = ttng.tmem_load %acc : !accumulator -> !sum
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
      %new = arith.mulf %old, %old : !sum
      ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
    } {tt.warp_specialize, lc.plan = {roles = ["compute", "mma", "load", "rescale"]}}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result : !sum
  }
}
