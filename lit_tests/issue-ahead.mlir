// RUN: layoutc-opt %s --open-scopes --simplify-accumulators --partition --place-buffers \
// RUN:   --make-channels --split-partitions --issue-ahead --verify-diagnostics \
// RUN:   | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#rows = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #rows>
!half = tensor<64x64xf16, #rows>
!accumulator = !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  // CHECK-LABEL: @the_first_mma_runs_a_trip_ahead
  // CHECK: partition0
  // The prologue.
  // CHECK: lc.acquire @scores
  // CHECK: ttng.tc_gen5_mma
  // CHECK: lc.publish @scores
  // CHECK: scf.for
  // CHECK: ttng.tc_gen5_mma
  // CHECK: lc.publish @scores
  // CHECK: lc.wait @p
  // CHECK: ttng.tc_gen5_mma
  // The epilogue.
  // CHECK: lc.wait @p
  // CHECK: ttng.tc_gen5_mma
  // CHECK: partition1
  tt.func public @the_first_mma_runs_a_trip_ahead(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.tmem_alloc : () -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %scores, %false, %true : !buffer, !buffer, !accumulator
      %s = ttng.tmem_load %scores : !accumulator -> !sum
      %weights = math.exp2 %s : !sum
      %half = arith.truncf %weights : !sum to !half
      %p = ttg.local_alloc %half : (!half) -> !buffer
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      ttng.tc_gen5_mma %p, %v_buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
    } {tt.warp_specialize}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result : !sum
  }

  // CHECK-LABEL: @a_loader_with_one_slot_cannot_be_ahead
  // CHECK: partition0
  // CHECK-NOT: ttng.tc_gen5_mma
  // CHECK: scf.for
  // CHECK-COUNT-2: ttng.tc_gen5_mma
  // CHECK-NOT: ttng.tc_gen5_mma
  tt.func public @a_loader_with_one_slot_cannot_be_ahead(%a: !desc, %b: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc = ttng.tmem_alloc %zero : (!sum) -> !accumulator
    scf.for %k = %c0 to %n step %c64 : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %scores = ttng.tmem_alloc : () -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %scores, %false, %true : !buffer, !buffer, !accumulator
      %s = ttng.tmem_load %scores : !accumulator -> !sum
      %weights = math.exp2 %s : !sum
      %half = arith.truncf %weights : !sum to !half
      %p = ttg.local_alloc %half : (!half) -> !buffer
      %v_tile = tt.descriptor_load %b[%c0, %k] : !desc -> !tile
      %v_buffer = ttg.local_alloc %v_tile : (!tile) -> !buffer
      ttng.tc_gen5_mma %p, %v_buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
    } {tt.warp_specialize, tt.num_stages = 1 : i32}
    %result = ttng.tmem_load %acc : !accumulator -> !sum
    tt.return %result : !sum
  }

  // CHECK-LABEL: @one_mma_waits_for_no_register_code
  // CHECK: partition0
  // CHECK-NOT: ttng.tc_gen5_mma
  // CHECK: scf.for
  // CHECK: ttng.tc_gen5_mma
  // CHECK-NOT: ttng.tc_gen5_mma
  tt.func public @one_mma_waits_for_no_register_code(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
    %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
    %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %false, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
      scf.yield %true, %next : i1, !ttg.async.token
    } {tt.warp_specialize}
    %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
    tt.return %result : !sum
  }
}
