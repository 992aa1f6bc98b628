// RUN: layoutc-opt %s --partition --verify-diagnostics | FileCheck %s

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
  // The store may overwrite the tile, and waits for its load only through the accumulator.
  // CHECK-LABEL: @a_store_needs_the_wait_for_the_accumulator
  // CHECK: %old = {{.*}} {ttg.partition = array<i32: 0>}
  tt.func public @a_store_needs_the_wait_for_the_accumulator(%a: !desc, %flag: !tt.ptr<i32>, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    lc.scope attributes {stages = 3 : i32, disjoint = false, lc.plan = {after = "simplify-accumulators", roles = ["compute", "mma", "load", "rescale"]}} {
      scf.for %k = %c0 to %n step %c128 : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
        %old = ttng.tmem_load %acc : !accumulator -> !sum
        %new = arith.mulf %old, %old : !sum
        ttng.tmem_store %new, %acc, %true : !sum -> !accumulator
        // expected-remark @below {{no 'rescale' worker: this 'tt.store' must stay in order}}
        tt.store %flag, %k : !tt.ptr<i32>
      } {lc.pipelined}
      lc.yield
    }
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result : !sum
  }
}
