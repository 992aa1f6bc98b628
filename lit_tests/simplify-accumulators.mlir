// RUN: layoutc-opt %s --open-scopes --simplify-accumulators --verify-diagnostics \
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
  // CHECK-LABEL: @tokens_go
  // CHECK-NOT: async.token
  // CHECK: %[[ACC:.+]] = ttng.tmem_alloc : () -> !accumulator
  // CHECK-NOT: async.token
  // CHECK: ttng.tc_gen5_mma %buffer, %buffer, %[[ACC]], %add
  // CHECK-NOT: async.token
  // CHECK: ttng.tmem_load %[[ACC]] :
  tt.func public @tokens_go(%a: !desc, %n: i32) -> !sum {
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

  // CHECK-LABEL: @it_is_cleared_only_if_the_loop_makes_no_trip
  // CHECK: %[[ACC:.+]] = ttng.tmem_alloc
  // CHECK-NOT: ttng.tmem_store
  // CHECK: ttng.tc_gen5_mma
  // CHECK: scf.if
  // CHECK-NEXT: ttng.tmem_store %zero, %[[ACC]]
  tt.func public @it_is_cleared_only_if_the_loop_makes_no_trip(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %false = arith.constant false
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
      %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
      %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %false, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
        scf.yield %true, %next : i1, !ttg.async.token
      } {tt.warp_specialize}
      %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%m, %c0], %half : !desc, !half
    }
    tt.return
  }

  // CHECK-LABEL: @it_is_cleared_first_if_the_mma_adds_to_it
  // CHECK: ttng.tmem_store %zero
  // CHECK: ttng.tc_gen5_mma
  // CHECK-NOT: ttng.tmem_store
  tt.func public @it_is_cleared_first_if_the_mma_adds_to_it(%a: !desc, %c: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !sum
    %first = tt.get_program_id x : i32
    scf.for %m = %first to %n step %c64 : i32 {
      %acc, %fresh = ttng.tmem_alloc : () -> (!accumulator, !ttg.async.token)
      %cleared = ttng.tmem_store %zero, %acc[%fresh], %true : !sum -> !accumulator
      %last:2 = scf.for %k = %c0 to %n step %c64 iter_args(%add = %true, %token = %cleared) -> (i1, !ttg.async.token) : i32 {
        %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
        %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
        %next = ttng.tc_gen5_mma %buffer, %buffer, %acc[%token], %add, %true : !buffer, !buffer, !accumulator
        scf.yield %true, %next : i1, !ttg.async.token
      } {tt.warp_specialize}
      %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
      %half = arith.truncf %result : !sum to !half
      tt.descriptor_store %c[%m, %c0], %half : !desc, !half
    }
    tt.return
  }

  // CHECK-LABEL: @a_sum_carried_in_registers_stays_in_tensor_memory
  // CHECK: %[[ACC:.+]] = ttng.tmem_alloc
  // CHECK: scf.for
  // CHECK-NOT: ttng.tmem_
  // CHECK: ttng.tc_gen5_mma %buffer, %buffer, %[[ACC]]
  // CHECK-NEXT: }
  // CHECK: ttng.tmem_load %[[ACC]]
  tt.func public @a_sum_carried_in_registers_stays_in_tensor_memory(%a: !desc, %n: i32) -> !sum {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%sum = %zero) -> (!sum) : i32 {
      %tile = tt.descriptor_load %a[%c0, %k] : !desc -> !tile
      %buffer = ttg.local_alloc %tile : (!tile) -> !buffer
      %acc = ttng.tmem_alloc %sum : (!sum) -> !accumulator
      ttng.tc_gen5_mma %buffer, %buffer, %acc, %true, %true : !buffer, !buffer, !accumulator
      %next = ttng.tmem_load %acc : !accumulator -> !sum
      scf.yield %next : !sum
    } {tt.warp_specialize}
    tt.return %result : !sum
  }

  // CHECK-LABEL: @an_unmarked_loop_keeps_its_tokens
  // CHECK: ttng.tc_gen5_mma %buffer, %buffer, %acc[%token]
  tt.func public @an_unmarked_loop_keeps_its_tokens(%a: !desc, %n: i32) -> !sum {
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
    }
    %result, %read = ttng.tmem_load %acc[%last#1] : !accumulator -> !sum
    tt.return %result : !sum
  }
}
